//! `testcast matrix`: makes covering arrays, and checks and updates those that are kept in git.

use std::{
    fs,
    io::Write,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use itertools::Itertools;
use miette::{IntoDiagnostic, Result, WrapErr, bail};

use super::{Global, Terminal, matrix_blame::Blame, matrix_tune::Tune, print};
use crate::{
    matrix::{Array, Effort, Format, Model, Options, Source, Strength, Syntax},
    progress::Progress,
    store::write_whole,
};

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    after_help = "Examples:
  testcast matrix shop.pict --effort best > shop.tsv
  testcast matrix shop.pict --rows 10 --format github

PICT's flags work too: /o:3 /d:C /a:C /n:C /e:FILE /r[:N] /c /s /f:json"
)]
pub struct Matrix {
    #[command(subcommand)]
    action: Option<Action>,
    /// The model, in PICT's language
    #[arg(required = true)]
    model: Option<PathBuf>,
    #[command(flatten)]
    search: Search,
    /// A table of rows, whole or partial, that must come first
    #[arg(long, value_name = "FILE")]
    seed_rows: Option<PathBuf>,
    /// A table of configurations with their counts; what is used most is covered first
    #[arg(long, value_name = "CSV")]
    usage: Option<PathBuf>,
    /// Print only the first rows, and say what they cover
    #[arg(long, value_name = "N")]
    rows: Option<NonZeroUsize>,
    /// How to print the rows
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Print the numbers of combinations and rows, in place of the rows
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    syntax: SyntaxArgs,
}

#[derive(Subcommand)]
enum Action {
    /// Verify that rows are valid and hold every reachable combination
    #[command(after_help = "Example:
  testcast matrix check shop.pict shop.tsv")]
    Check {
        #[command(flatten)]
        files: Files,
        /// Combine this many parameters at a time, or `max` for all [default: 2]
        #[arg(long, value_name = "N", value_parser = strength)]
        strength: Option<Strength>,
    },
    /// Rewrite rows for a changed model, keeping all that can be kept
    #[command(after_help = "Example:
  testcast matrix update shop.pict shop.tsv")]
    Update {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        search: Search,
    },
    /// Name the smallest combinations of values that explain the failing rows
    Blame(Blame),
    /// Find how values influence a measured figure, and the best configuration
    Tune(Tune),
}

#[derive(Args)]
struct Files {
    /// The model, in PICT's language
    model: PathBuf,
    /// The array, as TSV or CSV
    rows: PathBuf,
    #[command(flatten)]
    syntax: SyntaxArgs,
}

#[derive(Args)]
struct Search {
    /// Combine this many parameters at a time, or `max` for all [default: 2]
    #[arg(long, value_name = "N", value_parser = strength)]
    strength: Option<Strength>,
    /// How long to search for fewer rows
    #[arg(long, value_enum, default_value_t)]
    effort: Effort,
    /// Find other rows: those of this seed, or of a fresh one
    #[arg(long, value_name = "SEED", require_equals = true)]
    random: Option<Option<u64>>,
}

#[derive(Args)]
#[command(next_help_heading = "Model syntax")]
pub struct SyntaxArgs {
    /// Between values; also `space` or `tab`
    #[arg(long, value_name = "C", value_parser = character, default_value_t = Syntax::default().value_separator)]
    value_separator: char,
    /// Between the names of one value
    #[arg(long, value_name = "C", value_parser = character, default_value_t = Syntax::default().alias_separator)]
    alias_separator: char,
    /// Before a value that is invalid on purpose
    #[arg(long, value_name = "C", value_parser = character, default_value_t = Syntax::default().negative_prefix)]
    negative_prefix: char,
    /// Tell upper from lower case in names and values
    #[arg(long)]
    case_sensitive: bool,
}

fn strength(text: &str) -> Result<Strength, &'static str> {
    match text.parse::<NonZeroUsize>() {
        Ok(strength) => Ok(Strength::Exactly(strength.get())),
        Err(_) if text.eq_ignore_ascii_case("max") => Ok(Strength::Max),
        Err(_) => Err("expected a number from 1, or `max`"),
    }
}

fn character(text: &str) -> Result<char, &'static str> {
    match &*text.to_lowercase() {
        "space" => Ok(' '),
        "tab" => Ok('\t'),
        _ => text
            .parse()
            .or(Err("expected one character, `space` or `tab`")),
    }
}

impl SyntaxArgs {
    pub fn read(&self, path: &Path) -> Result<Model> {
        let syntax = Syntax {
            value_separator: self.value_separator,
            alias_separator: self.alias_separator,
            negative_prefix: self.negative_prefix,
            case_sensitive: self.case_sensitive,
        };
        let model = Model::parse(&Source::read(path)?, syntax)?;
        model.notes.iter().for_each(note);
        Ok(model)
    }
}

impl Search {
    fn options(&self) -> Options {
        let fresh = || {
            let seed = fastrand::u32(..);
            note(format!("--random={seed} gives these rows again"));
            seed.into()
        };
        Options {
            strength: self.strength.unwrap_or_default(),
            effort: self.effort,
            random_seed: self.random.map_or(0, |seed| seed.unwrap_or_else(fresh)),
            ..Options::default()
        }
    }
}

pub fn note(text: impl AsRef<str>) {
    Terminal::default().note(text.as_ref());
}

impl Matrix {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        match (&self.action, &self.model) {
            (Some(Action::Check { files, strength }), _) => {
                check(files, strength.unwrap_or_default())
            }
            (Some(Action::Update { files, search }), _) => update(files, search),
            (Some(Action::Blame(blame)), _) => blame.execute(global),
            (Some(Action::Tune(tune)), _) => tune.execute(),
            (None, Some(model)) => self.generate(&self.syntax.read(model)?),
            (None, None) => unreachable!("clap requires a model or a subcommand"),
        }
    }

    fn generate(&self, model: &Model) -> Result<()> {
        let mut options = self.search.options();
        let mut notes = Vec::new();
        if let Some(path) = &self.seed_rows {
            options.seeds = model.read_seeds(&Source::read(path)?, &mut notes)?;
        }
        if let Some(path) = &self.usage {
            options.usage = model.read_usage(&Source::read(path)?, &mut notes)?;
        }
        notes.iter().for_each(note);

        let array = model.generate(&options)?;
        let rows = self
            .rows
            .map_or(usize::MAX, NonZeroUsize::get)
            .min(array.rows.len());
        let text = if self.stats {
            let combinations = array.covered_by(rows).combinations;
            format!("Combinations:    {combinations}\nGenerated tests: {rows}\n")
        } else {
            model.sheet(&array.rows[..rows])?.render(self.format)?
        };
        if self.rows.is_some() {
            note(coverage(&array, rows));
        }
        print(|out| out.write_all(text.as_bytes()))
    }
}

fn coverage(array: &Array, rows: usize) -> String {
    let all_rows = array.rows.len();
    let (part, all) = (array.covered_by(rows), array.covered_by(all_rows));
    // Rounded down, so that 100% means all.
    let percent = |part: u64, all: u64| (u128::from(part) * 100).checked_div(all.into());
    let by_number = percent(part.combinations, all.combinations).unwrap_or(100);
    let by_use =
        percent(part.usage, all.usage).map_or(String::new(), |p| format!(", and {p}% by use"));
    format!(
        "{rows} of {all_rows} rows cover {} of {} combinations ({by_number}%{by_use})",
        part.combinations, all.combinations
    )
}

fn check(files: &Files, strength: Strength) -> Result<()> {
    let model = files.syntax.read(&files.model)?;
    let verdict = model.check(&Source::read(&files.rows)?, strength)?;
    let (covered, missing, strength) = (verdict.covered, verdict.missing, verdict.strength);
    if verdict.invalid.is_empty() && missing == 0 {
        let rows = verdict.rows;
        return print(|out| {
            writeln!(
                out,
                "{rows} rows cover all {covered} reachable combinations at strength {strength}"
            )
        });
    }
    let examples = verdict
        .examples
        .iter()
        .map(|values| format!("missing: {}", model.describe(values)));
    let more = missing - verdict.examples.len();
    let more = (more > 0).then(|| format!("missing: {more} more"));
    let problems = verdict
        .invalid
        .iter()
        .cloned()
        .chain(examples)
        .chain(more)
        .join("\n");
    print(|out| writeln!(out, "{problems}"))?;
    bail!(
        help = "`testcast matrix update`, with the same arguments, mends it",
        "{} does not fit the model at strength {strength} (invalid: {}, missing: {missing} of {} combinations)",
        files.rows.display(),
        verdict.invalid.len(),
        covered + missing
    )
}

fn update(files: &Files, search: &Search) -> Result<()> {
    let model = files.syntax.read(&files.model)?;
    let update = model.update(&Source::read(&files.rows)?, &search.options())?;
    replace(&files.rows, &update.sheet.delimited(update.delimiter)?)
        .into_diagnostic()
        .wrap_err_with(|| format!("can't write {}", files.rows.display()))?;
    update.notes.iter().for_each(note);
    let (kept, dropped) = (update.kept, update.dropped);
    let added = update.sheet.rows.len() - kept;
    print(|out| writeln!(out, "rows kept: {kept}, dropped: {dropped}, added: {added}"))
}

/// Writes all of the text or none of it.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = fs::canonicalize(path)?;
    write_whole(&path, |file| {
        file.write_all(text.as_bytes())?;
        file.set_permissions(fs::metadata(&path)?.permissions())
    })
}
