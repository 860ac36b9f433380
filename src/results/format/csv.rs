//! A table with the columns `test` and `status`, and optionally `file`, `seconds` and `commit`.

use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;
use miette::Result;

use super::{Format, seconds};
use crate::results::{Case, Outcome, Report, source::Source};

/// How many lines may stand above the header, such as a title and a date.
const TITLE_LINES: usize = 20;

/// A cell takes eight bytes or more, even if it is empty.
const MAX_SEPARATORS: usize = 1_000_000;

const STATUSES: &[(Outcome, &[&str])] = &[
    (Outcome::Pass, &["pass", "passed", "ok", "success"]),
    (Outcome::Fail, &["fail", "failed", "failure", "error"]),
    (Outcome::Skip, &["skip", "skipped", "ignored"]),
    (Outcome::Flaky, &["flaky"]),
];

pub struct Csv;

impl Format for Csv {
    fn name(&self) -> &'static str {
        "CSV with the columns `test` and `status`"
    }

    fn recognises(&self, head: &str) -> bool {
        Header::find(head).is_some()
    }

    fn read(&self, source: Source, report: &mut Report) -> Result<()> {
        let header = Header::find(source.head()).ok_or_else(|| source.error("no header"))?;
        let mut rows = dialect(header.separator).from_reader(Rows {
            source,
            separator: header.separator,
            separators: 0,
        });
        let mut row = StringRecord::new();
        let mut below_header = false;
        while (rows.read_record(&mut row)).map_err(|error| rows.get_ref().source.error(error))? {
            rows.get_mut().release();
            // Files that were joined repeat their header.
            if header.is(&row) {
                below_header = true;
            } else if below_header && !row.iter().all(|cell| cell.trim().is_empty()) {
                report.push(header.case(&row, &rows.get_ref().source)?);
            }
        }
        let source = &rows.get_ref().source;
        match below_header {
            true => Ok(()),
            false => Err(source.error("a quote above the header is not closed")),
        }
    }
}

/// The text, with a limit on the separators of a row.
struct Rows {
    source: Source,
    separator: u8,
    separators: usize,
}

impl Rows {
    /// Says that a row has ended.
    fn release(&mut self) {
        self.source.release();
        self.separators = 0;
    }
}

impl Read for Rows {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.separators > MAX_SEPARATORS {
            let problem = format!("a row is over the limit of {MAX_SEPARATORS} separators");
            return Err(io::Error::other(problem));
        }
        let amount = self.source.read(out)?;
        self.separators += memchr::memchr_iter(self.separator, &out[..amount]).count();
        Ok(amount)
    }
}

fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true);
    builder
}

/// Where each column is.
struct Header {
    separator: u8,
    width: usize,
    test: usize,
    status: usize,
    file: Option<usize>,
    seconds: Option<usize>,
    commit: Option<usize>,
}

impl Header {
    fn find(head: &str) -> Option<Self> {
        let lines = head.split(['\r', '\n']).filter(|line| !line.is_empty());
        // Setting up a parser is costly, and a folder may hold thousands of other files.
        let may_be_header = |line: &&str| line.to_ascii_lowercase().contains("status");
        let lines = lines.take(TITLE_LINES + 1).filter(may_be_header);
        let mut guesses = lines.cartesian_product(*b",;\t|");
        guesses.find_map(|(line, separator)| Self::parse(line, separator))
    }

    fn parse(line: &str, separator: u8) -> Option<Self> {
        let mut rows = dialect(separator).from_reader(line.as_bytes());
        let names = rows.records().next()?.ok()?;
        let column = |name| names.iter().position(|cell| spells(cell, name));
        Some(Self {
            separator,
            width: names.len(),
            test: column("test")?,
            status: column("status")?,
            file: column("file"),
            seconds: column("seconds"),
            commit: column("commit"),
        })
    }

    fn is(&self, row: &StringRecord) -> bool {
        let holds = |column, name| row.get(column).is_some_and(|cell| spells(cell, name));
        holds(self.status, "status") && holds(self.test, "test")
    }

    fn case(&self, row: &StringRecord, source: &Source) -> Result<Case> {
        let line = row.position().map_or(0, |position| position.line());
        let refuse = |problem: &str, help| source.error_at(line, problem, help);
        let cell = |column: Option<usize>| {
            let cell = row.get(column?)?.trim();
            (!cell.is_empty()).then_some(cell)
        };
        let required = |column, name| {
            let help = "fill it in; if the file is cut off, write it again";
            cell(Some(column)).ok_or_else(|| refuse(&format!("the row has no {name}"), help))
        };

        if (self.width..row.len()).any(|column| cell(Some(column)).is_some()) {
            let help = "put quotes around a cell that holds the separator";
            return Err(refuse("the row has more cells than the header", help));
        }
        let test = required(self.test, "test")?;
        // Tests that differ only in the letters lost would become one.
        if !test.is_ascii() && test.contains(char::REPLACEMENT_CHARACTER) {
            let problem = format!("`{test}` is not UTF-8");
            return Err(refuse(&problem, "save the file as UTF-8"));
        }
        let status = required(self.status, "status")?;
        let outcome = outcome(status).ok_or_else(|| {
            let problem = format!("`{status}` is not a status");
            refuse(&problem, "a status is pass, fail, skip or flaky")
        })?;
        let duration = cell(self.seconds).filter(|text| text.contains(char::is_numeric));
        let duration = duration.map(|text| {
            let problem = || format!("`{text}` is not a number of seconds");
            seconds(text).ok_or_else(|| refuse(&problem(), "write it as 1.5, or leave it empty"))
        });
        let commit = self.commit.map(|column| required(column, "commit"));
        Ok(Case {
            id: Some(test.into()),
            file: cell(self.file).map(str::to_owned),
            seconds: duration.transpose()?,
            commit: commit.transpose()?.map(str::to_owned),
            ..Case::new(source.path(), outcome)
        })
    }
}

fn spells(cell: &str, word: &str) -> bool {
    cell.trim().eq_ignore_ascii_case(word)
}

fn outcome(status: &str) -> Option<Outcome> {
    let is_status = |word: &&str| word.eq_ignore_ascii_case(status);
    let found = STATUSES
        .iter()
        .find(|(_, words)| words.iter().any(is_status));
    found.map(|&(outcome, _)| outcome)
}
