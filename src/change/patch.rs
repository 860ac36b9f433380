//! Patches: `git diff`, `format-patch` mail and `diff -u`.
//!
//! A patch is applied to the base's files in memory, which gives the same two texts as a commit.

use std::collections::BTreeMap;

use diffy::{
    Line, Patch,
    patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet},
};
use miette::{Result, bail, miette};

use super::{Content, Diff, FileDiff, Repo, diff::decode};
use crate::id::CommitId;

/// A larger patch is refused. Whoever reads one need read only a byte more than this.
pub const MAX_PATCH_BYTES: usize = 512 << 20;

const HELP: &str = "give the output of `git diff --no-color`, `git format-patch` or `diff -u`";

impl Repo {
    /// The difference that a patch, or a series of them, makes to `base`.
    pub fn diff_patch(&self, base: &CommitId, patch: &[u8]) -> Result<Diff> {
        if patch.len() > MAX_PATCH_BYTES {
            let limit = MAX_PATCH_BYTES >> 20;
            bail!(
                help = "commit the change and pass --rev",
                "the patch is over the limit of {limit} MiB"
            );
        }
        let text = prepare(patch);
        if text.trim().is_empty() {
            return Ok(Diff::default());
        }
        let mut tree = PatchedTree {
            repo: self,
            base,
            files: BTreeMap::new(),
        };
        for patch in parse(&text)? {
            tree.apply(&patch)?;
        }
        let files = tree.files.into_iter();
        Ok(files
            .map(|(path, (old, new))| FileDiff::new(path, old, new))
            .collect())
    }
}

fn prepare(patch: &[u8]) -> String {
    let mut text = decode(patch);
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
    text
}

fn parse(text: &str) -> Result<Vec<FilePatch<'_, str>>> {
    let has_line = |start: &str| text.contains(&format!("\n{start}"));
    if has_line("diff --cc ") || has_line("diff --combined ") {
        bail!(
            help = "pass the merge as --rev, or give `git diff MERGE^ MERGE`",
            "the patch is a combined diff, which leaves out most of what a merge changes"
        );
    }
    let is_git = has_line("diff --git ");
    if !is_git && !has_line("@@ -") {
        bail!(help = HELP, "this is not a patch");
    }
    let options = match is_git {
        true => ParseOptions::gitdiff(),
        false => ParseOptions::unidiff(),
    };
    let patches: Result<Vec<_>, _> = PatchSet::parse(text, options).collect();
    let patches = patches.map_err(|error| miette!(help = HELP, "the patch is damaged: {error}"))?;

    // diffy passes over what it does not know, and a lost hunk would be a change left untested.
    let texts = patches.iter().filter_map(|patch| patch.patch().as_text());
    if texts.map(|patch| patch.hunks().len()).sum::<usize>() != text.matches("\n@@ -").count() {
        bail!(help = HELP, "the patch has a hunk that belongs to no file");
    }
    Ok(patches)
}

/// The files that the patches so far have touched, before and after.
struct PatchedTree<'a> {
    repo: &'a Repo,
    base: &'a CommitId,
    files: BTreeMap<String, (Content, Content)>,
}

impl PatchedTree<'_> {
    fn apply(&mut self, patch: &FilePatch<'_, str>) -> Result<()> {
        let (from, to) = self.paths(patch.operation());
        let current = match &from {
            Some(path) => self.entry(path)?.1.clone(),
            None => Content::Absent,
        };
        let (before, after) = match patch.patch().as_text().filter(|p| !is_submodule(p)) {
            Some(hunks) => patched(current, hunks, self.repo),
            None => (current, Content::Opaque),
        };

        let is_copy = patch.operation().is_copy();
        if let Some(path) = from.as_ref().filter(|_| !is_copy) {
            let (old, new) = self.entry(path)?;
            if old == new {
                // `diff -N` shows a new file as one that was empty.
                let is_new = *old == Content::Absent && before == Content::Text(String::new());
                *old = match before {
                    _ if is_new => Content::Absent,
                    Content::Absent if patch.new_mode().is_none() => Content::Opaque,
                    before => before,
                };
            }
            *new = Content::Absent;
        }
        if let Some(path) = &to {
            let is_untouched = !self.files.contains_key(path);
            let (old, new) = self.entry(path)?;
            if is_untouched && !patch.operation().is_rename() {
                // The patch creates the file, even if the base has had it applied already.
                *old = Content::Absent;
            }
            *new = after;
        }
        if is_copy && let Some(path) = from {
            // Being copied changes nothing.
            if self.files.get(&path).is_some_and(|(old, new)| old == new) {
                self.files.remove(&path);
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: &str) -> Result<&mut (Content, Content)> {
        use std::collections::btree_map::Entry;
        Ok(match self.files.entry(path.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let content = Content::from(self.repo.blob_at(self.base, path)?);
                entry.insert((content.clone(), content))
            }
        })
    }

    /// The paths in the repository that a patch reads and writes.
    fn paths(&self, operation: &FileOperation<'_, str>) -> (Option<String>, Option<String>) {
        match operation {
            FileOperation::Create(path) => (None, Some(self.locate(&[path]))),
            FileOperation::Delete(path) => (Some(self.locate(&[path])), None),
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(from.to_string()), Some(to.to_string()))
            }
            FileOperation::Modify { original, modified } => {
                let path = self.locate(&[modified, original]);
                (Some(path.clone()), Some(path))
            }
        }
    }

    /// Strips from a header's names what is not in the repository: `b/`, `project-1.2/`, `/tmp/x/`.
    fn locate(&self, names: &[&str]) -> String {
        let name = names[0].trim_start_matches("./");
        let has_two_roots = names.get(1).and_then(|other| other.split_once('/'));
        let stripped = name.split_once('/').filter(|&(root, rest)| {
            match has_two_roots {
                Some((other_root, other_rest)) => root != other_root && rest == other_rest,
                // Git's prefixes, with those of `diff.mnemonicPrefix`.
                None => ["a", "b", "c", "i", "o", "w"].contains(&root),
            }
        });
        let likeliest = stripped.map_or(name, |(_, rest)| rest);
        let exists = |path: &&str| {
            self.files.contains_key(*path)
                || matches!(self.repo.blob_at(self.base, path), Ok(Some(_)))
        };
        // A new file has no namesake to find, and may well share its name with one at the top.
        let tails = names.iter().filter(|_| names.len() > 1).flat_map(|name| {
            let starts = name.match_indices('/').map(|(slash, _)| slash + 1);
            [0].into_iter().chain(starts).map(|start| &name[start..])
        });
        let tails = tails.filter(|_| stripped.is_none() && names.first() != names.last());
        let found = [likeliest, name].into_iter().chain(tails).find(exists);
        found.unwrap_or(likeliest).to_owned()
    }
}

fn is_submodule(patch: &Patch<'_, str>) -> bool {
    let mut lines = patch.hunks().iter().flat_map(|hunk| hunk.lines());
    matches!(lines.next(), Some(Line::Insert(line) | Line::Delete(line))
        if line.starts_with("Subproject commit "))
}

/// A file before and after a patch, as well as can be told from its `current` content.
fn patched(current: Content, patch: &Patch<'_, str>, repo: &Repo) -> (Content, Content) {
    let text = match &current {
        Content::Absent => Some("".into()),
        _ if patch.hunks().is_empty() => return (current.clone(), current),
        _ => current.text(repo),
    };
    if let Some(text) = text {
        if let Ok(after) = diffy::apply(&text, patch) {
            let before = match current {
                Content::Absent if !patch.hunks().is_empty() => Content::Text(String::new()),
                _ => current.clone(),
            };
            return (before, Content::Text(after));
        }
        // The patch is often that of the commit which is checked out.
        if current != Content::Absent
            && let Ok(before) = diffy::apply(&text, &patch.reverse())
        {
            return (Content::Text(before), current.clone());
        }
    }
    let (mut before, mut after) = (String::new(), String::new());
    for line in patch.hunks().iter().flat_map(|hunk| hunk.lines()) {
        if let Line::Context(line) | Line::Delete(line) = line {
            before.push_str(line);
        }
        if let Line::Context(line) | Line::Insert(line) = line {
            after.push_str(line);
        }
    }
    (Content::Excerpt(before), Content::Excerpt(after))
}
