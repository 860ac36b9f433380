//! Applies patches to a commit's files, in memory.

use std::collections::{BTreeMap, btree_map::Entry};

use diffy::{Line, Patch, patch_set::FilePatch};
use miette::Result;

use super::splice;
use crate::change::{Content, Diff, Repo, diff::MAX_FILE_BYTES, git::Files};

pub struct PatchedTree<'a> {
    repo: &'a Repo,
    base: Files<'a>,
    is_git: bool,
    /// The files that the patches so far have touched, before the first and after the last.
    files: BTreeMap<String, (Content, Content)>,
}

impl<'a> PatchedTree<'a> {
    pub fn new(base: Files<'a>, repo: &'a Repo, is_git: bool) -> Self {
        Self {
            repo,
            base,
            is_git,
            files: BTreeMap::new(),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path) || matches!(self.base.blob(path), Ok(Some(_)))
    }

    pub fn into_diff(self) -> Diff {
        self.files.into_iter().collect()
    }

    /// Patches the file at `from` into the one at `to`.
    pub fn apply(
        &mut self,
        patch: &FilePatch<'_, str>,
        from: Option<String>,
        to: Option<String>,
    ) -> Result<()> {
        let operation = patch.operation();
        let current = match from.as_ref().map(|path| (path, self.files.get(path))) {
            None => Content::Absent,
            // Git reads the source of a copy from before the patch, even if it comes later in it.
            Some((_, Some((old, _)))) if operation.is_copy() && *old != Content::Absent => {
                old.clone()
            }
            Some((_, Some((_, new)))) => new.clone(),
            Some((path, None)) => self.base.blob(path)?.into(),
        };
        let (before, after) = match patch.patch().as_text().filter(|p| !is_submodule(p)) {
            Some(hunks) if hunks.hunks().is_empty() && from.is_none() => {
                (current, Content::Text(String::new()))
            }
            Some(hunks) if hunks.hunks().is_empty() => (known(current.clone()), known(current)),
            Some(hunks) => patched(current, hunks, self.repo),
            None => (known(current), Content::Opaque),
        };

        // `diff -N` shows a deleted file as one that is emptied, which git never does.
        let is_emptied = matches!(&after, Content::Text(text) if text.is_empty());
        let to = to.filter(|_| self.is_git || !is_emptied);

        if let Some(path) = from.filter(|_| !operation.is_copy()) {
            self.files
                .entry(path)
                .or_insert((before, Content::Absent))
                .1 = Content::Absent;
        }
        match to.map(|path| self.files.entry(path)) {
            Some(Entry::Occupied(mut file)) => file.get_mut().1 = after,
            // The patch creates this file, even where the base has had it applied already.
            Some(Entry::Vacant(file)) => drop(file.insert((Content::Absent, after))),
            None => {}
        }
        Ok(())
    }
}

/// The patch says that there is a file, even if the base does not.
fn known(content: Content) -> Content {
    match content {
        Content::Absent => Content::Opaque,
        content => content,
    }
}

/// A huge file counts by its path alone, as it does in a commit.
fn whole(text: String) -> Content {
    match text.len() {
        ..=MAX_FILE_BYTES => Content::Text(text),
        _ => Content::Opaque,
    }
}

fn is_submodule(patch: &Patch<'_, str>) -> bool {
    let mut lines = patch.hunks().iter().flat_map(|hunk| hunk.lines());
    matches!(lines.next(), Some(Line::Insert(line) | Line::Delete(line))
        if line.starts_with("Subproject commit "))
}

/// A file before and after a patch, as well as can be told from its `current` content.
fn patched(current: Content, patch: &Patch<'_, str>, repo: &Repo) -> (Content, Content) {
    let is_absent = current == Content::Absent;
    let text = if is_absent {
        Some("".into())
    } else {
        current.text(repo)
    };
    if let Some(text) = text {
        if let Some(after) = splice::apply(&text, patch) {
            return (current.clone(), whole(after));
        }
        // The patch is often that of the commit which is checked out.
        if !is_absent && let Some(before) = splice::apply(&text, &patch.reverse()) {
            return (whole(before), current.clone());
        }
    }
    let (before, after) = patch.hunks().iter().map(splice::sides).unzip();
    (Content::Excerpt(before), Content::Excerpt(after))
}
