//! Rows as text, in the formats that people and CI services read.

use itertools::Itertools;
use miette::{IntoDiagnostic, Result, bail, ensure};
use serde_json::json;

use super::{
    model::Model,
    solver::{Solver, complete_in_any},
    space::{Combination, Row},
};

const GITHUB_JOBS: usize = 256;
const GITLAB_JOBS: usize = 200;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// A header and rows, as PICT prints them
    #[default]
    Tsv,
    /// A list of plain objects
    Json,
    /// One line, for `strategy.matrix` in GitHub Actions
    Github,
    /// A hidden job `.matrix` for GitLab CI, to extend
    Gitlab,
    /// PICT's JSON: each row is a list of keys and values
    PictJson,
}

pub struct Sheet {
    pub header: Vec<String>,
    /// `None` where a parameter does not exist, or a seed leaves it open.
    pub rows: Vec<Vec<Option<String>>>,
}

impl Model {
    /// Spells out valid rows. Aliases take turns, and a result that is not determined is `?`.
    pub fn sheet(&self, rows: &[Row]) -> Result<Sheet> {
        let mut sheet = self.partial_sheet(rows);
        let inputs = self.inputs();
        let kinds = self.kinds();
        for column in self.parameters.iter().positions(|p| p.is_result()) {
            let mut solvers = kinds.iter().map(Solver::new).collect_vec();
            for (row, cells) in rows.iter().zip(&mut sheet.rows) {
                let others = self.space.values(column);
                for other in others.filter(|&value| value != row[column]) {
                    let values = inputs.iter().map(|&c| row[c]).chain([other]).collect_vec();
                    if complete_in_any(&mut solvers, &values)?.is_some() {
                        cells[column] = Some("?".to_owned());
                        break;
                    }
                }
            }
        }
        Ok(sheet)
    }

    /// Spells out rows that may have blanks, as seed rows do.
    pub fn partial_sheet(&self, rows: &[Combination]) -> Sheet {
        let mut turns = vec![0; self.choices.len()];
        let mut spell = |value: usize| {
            turns[value] += 1;
            self.spell(value, turns[value] - 1)
        };
        let cells = |row: &Combination| {
            self.space
                .spread(row)
                .into_iter()
                .map(|v| spell(v?))
                .collect()
        };
        Sheet {
            header: self.parameter_names().map(str::to_owned).collect(),
            rows: rows.iter().map(cells).collect(),
        }
    }
}

impl Sheet {
    pub fn render(&self, format: Format) -> Result<String> {
        let list = |rows: Vec<String>| format!("[\n  {}\n]\n", rows.join(",\n  "));
        Ok(match format {
            Format::Tsv => self.delimited(b'\t')?,
            Format::Json => list(self.objects()),
            Format::Github => {
                self.require_at_most(GITHUB_JOBS, "GitHub Actions")?;
                format!("{{\"include\": [{}]}}\n", self.objects().join(", "))
            }
            Format::Gitlab => {
                self.require_at_most(GITLAB_JOBS, "GitLab CI")?;
                self.require_variable_names()?;
                // JSON is YAML, and its quotes keep 3.10 and `no` from changing their meaning.
                let entries = self.objects().join("\n      - ");
                format!(".matrix:\n  parallel:\n    matrix:\n      - {entries}\n")
            }
            Format::PictJson => {
                let pair = |(key, value): (&String, &String)| json!({"key": key, "value": value});
                let row =
                    |row: &Vec<_>| json!(self.entries(row).map(pair).collect_vec()).to_string();
                list(self.rows.iter().map(row).collect())
            }
        })
    }

    pub fn delimited(&self, delimiter: u8) -> Result<String> {
        let quotes = match delimiter {
            b'\t' => csv::QuoteStyle::Never,
            _ => csv::QuoteStyle::Necessary,
        };
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .quote_style(quotes)
            .from_writer(Vec::new());
        writer.write_record(&self.header).into_diagnostic()?;
        for row in &self.rows {
            let cells = row.iter().map(|cell| cell.as_deref().unwrap_or(""));
            writer.write_record(cells).into_diagnostic()?;
        }
        String::from_utf8(writer.into_inner().into_diagnostic()?).into_diagnostic()
    }

    fn entries<'a>(
        &'a self,
        row: &'a [Option<String>],
    ) -> impl Iterator<Item = (&'a String, &'a String)> {
        let cells = self.header.iter().zip(row);
        cells.filter_map(|(name, cell)| Some((name, cell.as_ref()?)))
    }

    /// A JSON object for each row. Keys keep the model's order, since CI services name jobs by it.
    fn objects(&self) -> Vec<String> {
        let member =
            |(name, value): (&String, &String)| format!("{}: {}", json!(name), json!(value));
        let object = |row: &Vec<_>| format!("{{{}}}", self.entries(row).map(member).join(", "));
        self.rows.iter().map(object).collect()
    }

    fn require_at_most(&self, jobs: usize, service: &str) -> Result<()> {
        ensure!(
            self.rows.len() <= jobs,
            help = format!("lower the strength, or take the most useful with --rows {jobs}"),
            "{service} allows {jobs} jobs in a matrix, and there are {} rows",
            self.rows.len()
        );
        Ok(())
    }

    fn require_variable_names(&self) -> Result<()> {
        let unfit = |name: &&String| {
            name.is_empty() || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        };
        if let Some(name) = self.header.iter().find(unfit) {
            bail!(
                help = "rename the parameter, using only letters, digits and _",
                "GitLab CI can't name a variable `{name}`"
            );
        }
        Ok(())
    }
}
