//! Puts a patch's hunks into a text.
//!
//! diffy's own `apply` starts a line too early for a hunk that only deletes, as `-U0` writes them,
//! and takes quadratic time over a long hunk that does not fit.

use diffy::{Hunk, Line, Patch};
use memchr::{memchr_iter, memmem};

/// The lines that a hunk expects, and those that it leaves.
pub fn sides(hunk: &Hunk<'_, str>) -> (String, String) {
    let (mut old, mut new) = (String::new(), String::new());
    for line in hunk.lines() {
        if let Line::Context(line) | Line::Delete(line) = line {
            old.push_str(line);
        }
        if let Line::Context(line) | Line::Insert(line) = line {
            new.push_str(line);
        }
    }
    (old, new)
}

/// The patched text, if every hunk fits at or near its place.
pub fn apply(text: &str, patch: &Patch<'_, str>) -> Option<String> {
    // With a line end before every line, whole lines can be searched for as bytes.
    let text = format!("\n{text}");
    let starts = Vec::from_iter(memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1));
    let (mut patched, mut done, mut drift) = (String::new(), 1, 0);
    for hunk in patch.hunks() {
        let (old, new) = sides(hunk);
        // An empty range names the line before it.
        let range = hunk.old_range();
        let stated = range.start().saturating_sub(usize::from(!range.is_empty()));
        let expected = starts.get(stated.saturating_add_signed(drift));
        let expected = expected.map_or(text.len(), |&start| start.max(done));
        let at = find(&text, &old, done, expected)?;
        drift = (starts.partition_point(|&start| start < at)).wrapping_sub(stated) as isize;
        patched.extend([&text[done..at], &new]);
        done = at + old.len();
    }
    Some(patched + &text[done..])
}

/// The start of `lines` that is nearest to `expected`, and not before `from`.
fn find(text: &str, lines: &str, from: usize, expected: usize) -> Option<usize> {
    if lines.is_empty() {
        return Some(expected);
    }
    let (text, needle) = (text.as_bytes(), format!("\n{lines}"));
    if !lines.ends_with('\n') {
        let at = text
            .ends_with(needle.as_bytes())
            .then(|| text.len() - lines.len());
        return at.filter(|&at| at >= from);
    }
    let below = memmem::find(&text[expected - 1..], needle.as_bytes());
    let above = &text[from - 1..text.len().min(expected + lines.len())];
    let above = memmem::rfind(above, needle.as_bytes());
    let found = [above.map(|at| from + at), below.map(|at| expected + at)];
    found
        .into_iter()
        .flatten()
        .min_by_key(|at| at.abs_diff(expected))
}
