//! One file a format. A new one implements [`Format`] and joins [`FORMATS`].

mod csv;

use itertools::Itertools;
use miette::Result;

use super::{Report, source::Source};

trait Format {
    fn name(&self) -> &'static str;

    /// Whether a file that starts with `head` is of this format, sound or not.
    fn recognises(&self, head: &str) -> bool;

    /// Adds the file's cases to the report.
    fn read(&self, source: Source, report: &mut Report) -> Result<()>;
}

/// The strictest come first, since a report may quote output of another format.
const FORMATS: &[&dyn Format] = &[&csv::Csv];

/// Adds a file's cases to the report. Gives false for a file that is no report.
pub fn read(source: Source, report: &mut Report) -> Result<bool> {
    let head = source.head();
    match FORMATS.iter().find(|format| format.recognises(head)) {
        Some(format) => format.read(source, report).map(|()| true),
        None => Ok(false),
    }
}

pub fn help() -> String {
    let names = FORMATS.iter().map(|format| format.name()).join(", ");
    format!("the formats are: {names}")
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
