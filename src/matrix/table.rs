//! Reads rows: TSV as it is printed, or CSV as a spreadsheet saves it.

use std::{cmp::Reverse, fmt::Display};

use itertools::Itertools;
use miette::{Report, Result, bail, ensure, miette};

use super::{
    language::number,
    model::Model,
    source::Source,
    space::{Combination, Value},
};

/// How far down the header may be, below titles and comments.
const HEADER_WITHIN: usize = 20;

const MAX_CELLS: usize = 20_000_000;

const DELIMITERS: &[u8] = b"\t,;|";

pub struct Table<'a> {
    model: &'a Model,
    name: &'a str,
    pub delimiter: u8,
    header: Vec<String>,
    /// The model's column for each of the header's.
    columns: Vec<Option<usize>>,
    pub records: Vec<Record>,
    /// Some figure, such as 0.5, shows that a point is a decimal mark.
    has_decimal_points: bool,
}

pub struct Record {
    pub line: u64,
    cells: Vec<String>,
}

impl Record {
    pub fn cell(&self, at: usize) -> &str {
        self.cells.get(at).map_or("", String::as_str)
    }
}

impl<'a> Table<'a> {
    /// The header is the line that names most parameters, under whichever delimiter makes it so.
    pub fn read(model: &'a Model, source: &'a Source) -> Result<Self> {
        let ends_cell = |byte: &u8| *byte == b'\n' || DELIMITERS.contains(byte);
        ensure!(
            source
                .text
                .bytes()
                .filter(ends_cell)
                .nth(MAX_CELLS)
                .is_none(),
            help = "leave out other columns, and give equal rows once with a count",
            "{} has more than {MAX_CELLS} cells",
            source.name
        );
        let column = |name: &String| quoted_or_not(name, |name| model.column(name));
        let candidates = DELIMITERS.iter().flat_map(|&delimiter| {
            let first = records(&source.text, delimiter)
                .take(HEADER_WITHIN)
                .enumerate();
            first.map(move |(at, record)| {
                (
                    record.cells.iter().filter_map(column).count(),
                    at,
                    delimiter,
                )
            })
        });
        let (at, delimiter) = match candidates.min_by_key(|&(named, at, _)| (Reverse(named), at)) {
            None => (0, b'\t'),
            Some((0, ..)) => bail!(
                help = format!("its first line should name them: {}", model.some_names()),
                "{} has no column for any parameter of the model",
                source.name
            ),
            Some((_, at, delimiter)) => (at, delimiter),
        };
        let mut records = records(&source.text, delimiter).skip(at);
        let header = records.next().map_or_else(Vec::new, |record| record.cells);
        let columns = header.iter().map(column).collect_vec();
        if let Some(&twice) = columns.iter().flatten().duplicates().next() {
            let name = &model.parameters[twice].name;
            bail!(
                help = "remove one",
                "{} has two columns `{name}`",
                source.name
            );
        }
        let records = records
            .filter(|record| record.cells != header)
            .collect_vec();
        let figures = records
            .iter()
            .flat_map(|record| record.cells.iter().zip(&columns));
        let has_decimal_points = figures
            .filter(|(cell, column)| column.is_none() && cell.contains('.'))
            .any(|(cell, _)| number(cell).is_some() && !may_be_thousands(cell));
        Ok(Self {
            model,
            name: &source.name,
            delimiter,
            header,
            columns,
            records,
            has_decimal_points,
        })
    }

    /// The position and name of each column that is not a parameter.
    pub fn extras(&self) -> impl Iterator<Item = (usize, &str)> {
        let named = self
            .header
            .iter()
            .map(|name| name.trim_matches('"'))
            .enumerate();
        named.filter(|&(at, name)| self.columns[at].is_none() && !name.is_empty())
    }

    /// A complaint of each extra column, for tables that should have none.
    pub fn unknown_columns(&self) -> impl Iterator<Item = String> {
        self.extras()
            .map(|(_, name)| format!("{}: the model has no parameter `{name}`", self.name))
    }

    /// The first of `names` that is an extra column, or else the only extra column.
    pub fn extra(&self, names: &[&str]) -> Option<usize> {
        let named = |name: &&str| {
            self.extras()
                .find(|(_, other)| other.eq_ignore_ascii_case(name))
        };
        let found = names
            .iter()
            .find_map(named)
            .or_else(|| self.extras().exactly_one().ok());
        found.map(|(at, _)| at)
    }

    /// Refuses a table that lacks a parameter.
    pub fn require_inputs(&self) -> Result<()> {
        let inputs = self.model.inputs().into_iter();
        let lacking = inputs.filter(|&column| !self.columns.contains(&Some(column)));
        let names = lacking
            .map(|column| &self.model.parameters[column].name)
            .collect_vec();
        if names.is_empty() {
            return Ok(());
        }
        bail!(
            help = "add the column; for an array, `testcast matrix update` does that",
            "{} has no column for {}",
            self.name,
            names.iter().join(", ")
        )
    }

    /// The record's text for each parameter that the table has.
    pub fn cells<'r>(&self, record: &'r Record) -> impl Iterator<Item = (usize, &'r str)> {
        let columns = self.columns.iter().enumerate();
        columns.filter_map(|(at, &column)| Some((column?, record.cell(at))))
    }

    /// The values that a record gives, and complaints of those that the model lacks.
    /// Blank cells and results are left out.
    pub fn partial(&self, record: &Record) -> (Combination, Vec<String>) {
        let given = self
            .cells(record)
            .filter(|&(c, text)| !matches!(text, "" | r#""""#) && !self.is_result(c));
        given
            .map(|(column, text)| self.value(column, text))
            .partition_result()
    }

    /// A value for every parameter that the table has, but for results.
    pub fn whole(&self, record: &Record) -> Result<Combination, String> {
        let inputs = self
            .cells(record)
            .filter(|&(column, _)| !self.is_result(column));
        inputs
            .map(|(column, text)| self.value(column, text))
            .collect()
    }

    /// Like [`Self::whole`], where a record that does not fit the model stops the work.
    pub fn configuration(&self, record: &Record) -> Result<Combination> {
        let help = "correct it, or use the model from which the row was made";
        self.whole(record)
            .map_err(|problem| self.error(record, problem, help))
    }

    pub fn value(&self, column: usize, text: &str) -> Result<Value, String> {
        let name = &self.model.parameters[column].name;
        let find = |text: &str| match text {
            "" => self.model.blank(column),
            // Data frames write whole numbers as 5.0 in a column that has blanks.
            _ => self
                .model
                .value(column, text)
                .or_else(|| self.model.value(column, text.strip_suffix(".0")?))
                .or_else(|| self.model.value(column, &self.with_decimal_point(text)))
                .or_else(|| self.model.value(column, &self.without_exponent(text)?)),
        };
        quoted_or_not(text, find).ok_or_else(|| match text {
            "" => format!("{name} is blank"),
            _ => format!("{name} has no value `{text}`"),
        })
    }

    pub fn number(&self, record: &Record, at: usize) -> Result<f64> {
        let text = record.cell(at).trim_matches('"');
        let refuse = |why: &str, help| {
            let problem = format!("{} is `{text}`, which {why}", self.header[at]);
            self.error(record, problem, help)
        };
        if self.delimiter == b';' && !self.has_decimal_points && may_be_thousands(text) {
            let help = "write thousands with no separator, and fractions with a comma";
            return Err(refuse("may be a fraction or thousands", help));
        }
        number(&self.with_decimal_point(text))
            .or_else(|| grouped_number(text))
            .ok_or_else(|| refuse("is not a number", "write it like 1234.5, with no unit"))
    }

    /// Spreadsheets separate with semicolons where the comma is the decimal mark.
    fn with_decimal_point(&self, text: &str) -> String {
        match self.delimiter {
            b';' => text.replace(',', "."),
            _ => text.to_owned(),
        }
    }

    /// Spreadsheets write a large number as 1E+09.
    fn without_exponent(&self, text: &str) -> Option<String> {
        let number = number(&self.with_decimal_point(text))?;
        text.contains(['e', 'E']).then(|| number.to_string())
    }

    /// A remark on a record, with its file and line.
    pub fn about(&self, record: &Record, remark: impl Display) -> String {
        format!("{}:{}: {remark}", self.name, record.line)
    }

    pub fn error(&self, record: &Record, problem: impl Display, help: &str) -> Report {
        miette!(help = help.to_owned(), "{}", self.about(record, problem))
    }

    fn is_result(&self, column: usize) -> bool {
        self.model.parameters[column].is_result()
    }
}

/// The lines that are not blank. TSV has no quoting, since a value may well start with `"`.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Record> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).quoting(delimiter != b'\t');
    reader
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All);
    // Nothing can fail: the text is in memory and valid, and any number of cells will do.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    records
        .map(|record| Record {
            line: record.position().map_or(0, |position| {
                // The reader counts from before the blank lines that it skips.
                let skipped = text
                    .bytes()
                    .skip(position.byte() as usize)
                    .take_while(|&b| b == b'\n');
                position.line() + skipped.count() as u64
            }),
            cells: record.iter().map(str::to_owned).collect(),
        })
        .filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

/// Such as 12.000.
fn may_be_thousands(text: &str) -> bool {
    text.split_once('.').is_some_and(|(head, tail)| {
        matches!(head.parse(), Ok(1..1000_u16)) && tail.len() == 3 && tail.parse::<u16>().is_ok()
    })
}

/// A number whose thousands are set off by what can't be its decimal mark: 1,234.5 or 1,234,567.
fn grouped_number(text: &str) -> Option<f64> {
    let last = text.matches(['.', ',']).next_back();
    let mark = last.filter(|mark| text.matches(mark).count() == 1);
    let parts = mark.and_then(|mark| text.split_once(mark));
    let (whole, fraction) = parts.unwrap_or((text, ""));
    let separators = ['.', ',', '\'', ' ', '\u{a0}', '\u{202f}'];
    let groups = whole.split(separators).collect_vec();
    let is_grouped = groups.len() > 1 && groups[1..].iter().all(|group| group.len() == 3);
    number(&format!("{}.{fraction}", groups.concat())).filter(|_| is_grouped)
}

/// Spreadsheets put quotes round cells even in TSV.
fn quoted_or_not<T>(text: &str, find: impl Fn(&str) -> Option<T>) -> Option<T> {
    find(text).or_else(|| find(text.strip_prefix('"')?.strip_suffix('"')?))
}
