//! Results go to standard output; progress, notes and errors to standard error.

use std::io::{self, BufWriter, ErrorKind, Write};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use miette::{IntoDiagnostic, MietteHandlerOpts, Result, WrapErr};
use serde::Serialize;

use crate::progress::Progress;

/// Writes a result, without colour where that is unwanted. A closed pipe is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    print_to(anstream::stdout().lock(), write)
}

fn print_to(out: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.into_diagnostic().wrap_err("can't write the result"),
    }
}

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

/// How a command that has one result gives it.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
}

impl Format {
    pub fn print<T: Serialize>(
        self,
        result: &T,
        table: impl FnOnce(&mut dyn Write, &T) -> io::Result<()>,
    ) -> Result<()> {
        match self {
            Self::Table => print(|out| table(out, result)),
            Self::Json => print_json(result),
        }
    }
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    let mut text = serde_json::to_vec(result).into_diagnostic()?;
    text.push(b'\n');
    // JSON has no colour to strip.
    print_to(io::stdout().lock(), |out| out.write_all(&text))
}

/// Text from a report or a repository, with nothing in it that would command a terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// A probability in percent. A small one is not shown as none.
pub(super) fn chance(probability: f64) -> String {
    match 100.0 * probability {
        ..0.05 => "<0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

/// Keeps each message on one line, so that a search of a CI log finds it.
pub(super) fn install_error_style() {
    let handler = || MietteHandlerOpts::new().wrap_lines(false).build();
    miette::set_hook(Box::new(move |_| Box::new(handler()))).expect("it is installed once");
}

/// A progress bar, drawn only on a terminal and cleared when it is dropped.
pub struct Terminal(ProgressBar);

impl Default for Terminal {
    fn default() -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }
}

impl Progress for Terminal {
    fn stage(&self, name: &str, steps: usize) {
        self.0.reset();
        self.0.set_length(steps as u64);
        self.0.set_message(name.to_owned());
    }

    fn step(&self) {
        self.0.inc(1);
    }

    fn note(&self, text: &str) {
        // On one line, since a CI service obeys lines that start with its commands.
        let text = printable(&text.replace(char::is_whitespace, " "));
        self.0.suspend(|| anstream::eprintln!("note: {text}"));
    }
}
