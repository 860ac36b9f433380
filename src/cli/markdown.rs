//! A selection as Markdown, for a job summary or a comment on a pull request.

use std::io::{self, Write};

use super::terminal::{chance, printable};
use crate::select::Prediction;

const ROWS: usize = 50;

/// It has no width, and keeps what is on its two sides from being read as one.
const WORD_JOINER: &str = "&#8288;";

pub(super) fn markdown(out: &mut dyn Write, prediction: &Prediction) -> io::Result<()> {
    writeln!(out, "{}\n", text(&prediction.summary()))?;
    writeln!(out, "| Chance | Test | Why |\n|---:|---|---|")?;
    for test in prediction.selected().take(ROWS) {
        writeln!(
            out,
            "| {} | {} | {} |",
            text(&chance(test.probability)),
            code(test.id.as_str()),
            text(&test.reasons.join("; "))
        )?;
    }
    match prediction.selected().skip(ROWS).count() {
        0 => Ok(()),
        more => writeln!(out, "\nAnd {more} more."),
    }
}

/// Text of which no markup, link or mention comes. Mentions, references and bare addresses are
/// looked for after escapes are read, so those are broken up.
fn text(plain: &str) -> String {
    let mut escaped = String::new();
    for character in printable(plain).chars() {
        if r"\`*_[]<>|&~#@!$:".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        if "@#".contains(character) || escaped.ends_with("www") {
            escaped += WORD_JOINER;
        }
    }
    escaped
}

/// A table's cell that can be copied as it stands.
fn code(plain: &str) -> String {
    let runs = plain.split(|character| character != '`');
    let fence = "`".repeat(runs.map(str::len).max().unwrap_or(0) + 1);
    format!("{fence} {} {fence}", printable(plain).replace('|', r"\|"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_make_no_mention_link_or_new_cell() {
        assert_eq!(
            text("@all www.example.org"),
            r"\@&#8288;all www&#8288;.example.org"
        );
        assert_eq!(code("a``b|@c"), r"``` a``b\|@c ```");
    }
}
