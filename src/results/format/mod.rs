//! One file a format. A new one implements [`Format`] and joins [`FORMATS`].

mod csv;
mod ctrf;
mod dejagnu;
mod gotest;
mod junit;
mod libtest;
mod nunit;
mod tap;
mod trx;
mod xunit;

pub use dejagnu::test_id as dejagnu_test_id;

use std::{path::Path, sync::Arc};

use anstream::adapter::strip_str;
use itertools::Itertools;
use miette::Result;
use rustc_hash::FxHashMap;

use super::{Case, Outcome, Report, source::Source, xml};

const INHERITED_BYTES: usize = 1024;

trait Format {
    fn name(&self) -> &'static str;

    fn is_xml(&self) -> bool {
        false
    }

    /// Whether a file that starts with `head` is of this format, sound or not.
    fn recognises(&self, head: &str) -> bool;

    /// Adds the file's cases to the report.
    fn read(&self, source: Source, report: &mut Report) -> Result<()>;
}

/// The strictest come first, since a report may quote output of another format.
const FORMATS: &[&dyn Format] = &[
    &junit::JUnit,
    &trx::Trx,
    &nunit::NUnit,
    &xunit::XUnit,
    &gotest::GoTest,
    &ctrf::Ctrf,
    &dejagnu::DejaGnu,
    &csv::Csv,
    &libtest::Libtest,
    &tap::Tap,
];

/// Adds a file's cases to the report. Gives false for a file that is no report.
pub fn read(source: Source, report: &mut Report) -> Result<bool> {
    let head = source.head();
    // Other XML is no report, whatever it quotes.
    let is_xml = xml::root(head).is_some();
    let mut formats = FORMATS.iter().filter(|format| format.is_xml() == is_xml);
    match formats.find(|format| format.recognises(head)) {
        Some(format) => format.read(source, report).map(|()| true),
        None if !is_xml && is_stub(&source) => Err(source.cut_off("its first result")),
        None => Ok(false),
    }
}

/// Whether a runner was killed before it wrote enough to tell the format by.
fn is_stub(source: &Source) -> bool {
    let path = source.path();
    let head = source.head().trim_start();
    (path.extension()).is_some_and(|end| end == "xml" || end == "trx" || end == "tap")
        && (head.is_empty() || head.starts_with('<'))
}

pub fn help() -> String {
    let names = FORMATS.iter().map(|format| format.name()).join(", ");
    format!("the formats are: {names}")
}

/// Like [`Source::next_line`], for what was written to a terminal and may be coloured or padded.
fn next_plain_line(source: &mut Source, line: &mut String) -> Result<bool> {
    let is_line = source.next_line(line)?;
    if line.contains('\x1b') {
        *line = strip_str(line).to_string();
    }
    line.truncate(line.trim_end().len());
    Ok(is_line)
}

fn plain_lines(head: &str) -> impl Iterator<Item = String> {
    head.lines()
        .map(|line| strip_str(line.trim_end()).to_string())
}

/// A duration in seconds, with a decimal point or comma. With both, the first groups thousands.
fn seconds(text: &str) -> Option<f32> {
    let text = text.trim();
    let value = text.parse().ok().or_else(|| {
        let (whole, fraction) = text.rsplit_once([',', '.'])?;
        let whole = whole.replace([',', '.', ' ', '\u{a0}', '\u{202f}', '\''], "");
        format!("{whole}.{fraction}").parse().ok()
    });
    value.filter(|value: &f32| value.is_finite() && *value >= 0.0)
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// A name that is written once and copied to many cases. Cutting it short keeps memory in
/// proportion to the file.
fn inherited(name: &str) -> &str {
    &name[..name.floor_char_boundary(INHERITED_BYTES)]
}

/// Whether an attribute holds a count above zero.
fn is_positive(count: &str) -> bool {
    count.trim().parse().is_ok_and(|count: u64| count > 0)
}

/// A suite, package or assembly whose cases are being read.
///
/// A group can fail though none of its cases does: it did not build, crashed or failed in
/// tear-down. Such a failure becomes a case without a name, so that the report stays red.
struct Group {
    name: String,
    path: Arc<Path>,
    first_case: usize,
    failed: bool,
}

impl Group {
    fn open(name: &str, source: &Source, report: &Report) -> Self {
        Self {
            name: inherited(name).to_owned(),
            path: source.path(),
            first_case: report.cases.len(),
            failed: false,
        }
    }

    fn case(&self, outcome: Outcome) -> Case {
        Case {
            suite: self.name.clone(),
            ..Case::new(self.path.clone(), outcome)
        }
    }

    fn close(self, report: &mut Report) {
        let explains = |case: &Case| matches!(case.outcome, Outcome::Fail | Outcome::Flaky);
        if self.failed && !report.cases[self.first_case..].iter().any(explains) {
            report.push(self.case(Outcome::Fail));
        }
    }
}

/// Marks as flaky the earlier attempts of each test whose last attempt passed, if they ended as
/// `retried`. It is for runners whose names repeat only on a retry: elsewhere two tests may share
/// a name, and the pass of one must not excuse the failure of the other.
fn settle_retries(cases: &mut [Case], retried: Outcome) {
    let mut last = FxHashMap::default();
    for case in cases.iter_mut().rev() {
        let Case {
            class,
            name,
            outcome,
            ..
        } = case;
        let names = (class.as_str(), name.as_str());
        if last.get(&names) == Some(&Outcome::Pass) && *outcome == retried {
            *outcome = Outcome::Flaky;
        }
        last.entry(names).or_insert(*outcome);
    }
}

/// Splits a .NET name such as `Shop.Cart.Adds(1.5)` into its class and the rest.
fn split_dotted(full_name: &str) -> (&str, &str) {
    let end = full_name.find(['(', '<']).unwrap_or(full_name.len());
    match full_name[..end].rfind('.') {
        Some(dot) => (&full_name[..dot], &full_name[dot + 1..]),
        None => ("", full_name),
    }
}

#[cfg(test)]
mod tests;
