//! A file's text, and errors that point into it.

use std::{fmt::Display, fs::File, io::Read, ops::Range, path::Path};

use miette::{IntoDiagnostic, LabeledSpan, NamedSource, Report, Result, WrapErr, ensure, miette};

const MAX_BYTES: u64 = 256 << 20;

/// An error in a file with longer lines gives its line's number, and does not draw it.
const MAX_DRAWN_LINE: usize = 2000;

#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .into_diagnostic()
            .wrap_err_with(|| format!("can't read {name}"))?;
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "{name} is larger than {} MiB",
            MAX_BYTES >> 20
        );
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(
            !malformed,
            help = "save it as UTF-8",
            "{name} is not Unicode text"
        );
        Ok(Self::new(
            name,
            text.replace("\r\n", "\n").replace('\r', "\n"),
        ))
    }

    /// Where a slice of the text lies in it.
    pub(super) fn span(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    pub(super) fn line(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    /// An error about a slice of the text.
    pub(super) fn error(&self, part: &str, message: impl Display, help: impl Display) -> Report {
        self.error_at([self.span(part)], message, help)
    }

    pub(super) fn error_at(
        &self,
        spans: impl IntoIterator<Item = Range<usize>>,
        message: impl Display,
        help: impl Display,
    ) -> Report {
        let labels: Vec<_> = spans.into_iter().map(LabeledSpan::underline).collect();
        if self.text.lines().any(|line| line.len() > MAX_DRAWN_LINE) {
            let line = self.line(labels.first().map_or(0, LabeledSpan::offset));
            let (name, message) = (&self.name, message.to_string());
            let message = &message[..message.floor_char_boundary(MAX_DRAWN_LINE)];
            return miette!(help = help.to_string(), "{name}:{line}: {message}");
        }
        miette!(labels = labels, help = help.to_string(), "{message}")
            .with_source_code(NamedSource::new(&self.name, self.text.clone()))
    }
}
