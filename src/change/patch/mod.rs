//! Patches: `git diff`, `format-patch` mail and `diff -u`.
//!
//! A patch is applied to the base's files in memory, which gives the same two texts as a commit.

mod apply;
mod paths;
mod splice;
mod unapplied;

use diffy::patch_set::{FilePatch, ParseOptions, PatchSet};
use miette::{Result, bail, miette};

use self::apply::PatchedTree;
use super::{Diff, Repo, diff::decode};
use crate::id::CommitId;

/// A larger patch is refused. Whoever reads one need read only a byte more than this.
pub const MAX_PATCH_BYTES: usize = 512 << 20;

/// A line that is parsed takes some fifty bytes, however short it is.
const MAX_LINES: usize = 20_000_000;

const HELP: &str = "give the output of `git diff`, `git format-patch` or `diff -u`";

impl Repo {
    /// The difference that a patch, or a series of them, makes to `base`.
    pub fn diff_patch(&self, base: &CommitId, patch: &[u8]) -> Result<Diff> {
        let has_too_many = |end| memchr::memchr_iter(end, patch).count() > MAX_LINES;
        if patch.len() > MAX_PATCH_BYTES || has_too_many(b'\n') || has_too_many(b'\r') {
            let limit = MAX_PATCH_BYTES >> 20;
            bail!(
                help = "commit the change and pass --rev",
                "the patch is over the limit of {limit} MiB or {MAX_LINES} lines"
            );
        }
        let text = prepare(patch)?;
        if text.trim().is_empty() {
            return Ok(Diff::default());
        }
        let is_git = text.contains("\ndiff --git ");
        let patches = parse(&text, is_git)?;
        let mut tree = PatchedTree::new(self.files_at(base)?, self, is_git);
        let roots = paths::Roots::of(&patches, &tree);
        for patch in &patches {
            let (from, to) = roots.paths(patch.operation(), &tree);
            tree.apply(patch, from, to)?;
        }
        Ok(tree.into_diff())
    }
}

fn prepare(patch: &[u8]) -> Result<String> {
    let mut text = with_line_feeds(decode(patch))?;
    // Colour starts a line, where a patch of a file that holds escape codes has a sign.
    if text.contains("\n\x1b[") {
        let lines = text.split('\n').map(anstream::adapter::strip_str);
        // Decoded again, since a colour code can stand between `\r` and `\n`.
        text = decode(itertools::join(lines, "\n").as_bytes());
    }
    // Files are read without their byte-order marks, so the patch's lines must be too.
    if text.contains('\u{feff}') {
        for sign in ["\n ", "\n+", "\n-"] {
            text = text.replace(&format!("{sign}\u{feff}"), sign);
        }
    }
    if !text.ends_with('\n') {
        text.push('\n');
    }
    // diffy drops all up to a mail's first `---` line, even where that is past the first patch.
    text.insert(0, '\n');
    Ok(text)
}

/// Mends a patch whose lines all end in a carriage return alone.
fn with_line_feeds(text: String) -> Result<String> {
    let lines = text.trim_end();
    if lines.contains('\n') {
        return Ok(text);
    }
    // Two in a row may be an empty line, or the end of one line of a file that has CRLF.
    let is_ambiguous = |hunk: &str| {
        let mut lines = hunk.split('\r').skip(1);
        lines.find(|line| !line.starts_with([' ', '+', '-', '\\'])) == Some("")
    };
    if lines.split("\r@@ -").skip(1).any(is_ambiguous) {
        bail!(
            help = "make the patch again, and save it with LF or CRLF",
            "the patch's lines end in CR alone, which can't be told from a CR in its files"
        );
    }
    Ok(text.replace('\r', "\n"))
}

/// diffy passes over what it does not know, and whatever is lost would be a change left untested.
fn parse(text: &str, is_git: bool) -> Result<Vec<FilePatch<'_, str>>> {
    let has_line = |start: &str| text.contains(&format!("\n{start}"));
    if has_line("diff --cc ") || has_line("diff --combined ") {
        bail!(
            help = "pass the merge as --rev, or give `git diff MERGE^ MERGE`",
            "the patch is a combined diff, which leaves out most of what a merge changes"
        );
    }
    if !is_git && !has_line("@@ -") {
        bail!(help = HELP, "this is not a patch");
    }
    if let Some(line) = text.lines().find(|line| is_omission(line, is_git)) {
        bail!(
            help = "use `git diff --submodule=short`, or `diff -ruNa`",
            "the patch mentions a change that it does not show: {line}"
        );
    }
    let options = if is_git {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    };
    let patches: Result<Vec<_>, _> = PatchSet::parse(text, options).collect();
    let patches = patches.map_err(|error| miette!(help = HELP, "the patch is damaged: {error}"))?;

    let texts = patches.iter().filter_map(|patch| patch.patch().as_text());
    if texts.map(|patch| patch.hunks().len()).sum::<usize>() != text.matches("\n@@ -").count() {
        bail!(help = HELP, "the patch has a hunk that belongs to no file");
    }
    Ok(patches)
}

fn is_omission(line: &str, is_git: bool) -> bool {
    let is_range = |word: &str| {
        let (from, _) = word.split_once("..").unwrap_or_default();
        from.len() >= 7 && from.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    let is_plain_note = (line.starts_with("Only in ") && line.contains(": "))
        || (line.starts_with("Binary files ") && line.ends_with(" differ"));
    (is_plain_note && !is_git) || (line.starts_with("Submodule ") && line.split(' ').any(is_range))
}
