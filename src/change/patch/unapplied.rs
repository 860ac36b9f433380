//! What a patch that does not apply leaves unknown.

use std::collections::BTreeSet;

use miette::{Result, bail};

use crate::{
    change::{Content, Diff, FileDiff, Plugin, Plugins, Repo, hunks},
    id::CommitId,
};

impl Diff {
    /// Refuses a patch after which the list of tests can't be known.
    ///
    /// A file that a patch does not apply to is taken to keep the tests that it has at `base`. The
    /// few lines shown can tell that this is wrong, but not what the new tests' ids are.
    pub fn require_known_tests(
        &self,
        repo: &Repo,
        base: &CommitId,
        plugins: &Plugins,
        has_tests: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for FileDiff { path, old, new, .. } in &self.files {
            let Content::Excerpt(new) = new else { continue };
            if !has_tests(path) {
                continue;
            }
            let doubt = match old {
                Content::Excerpt(old) => {
                    let current = repo.text_at(base, path).unwrap_or_default();
                    unmatched(plugins.for_path(path), old, new, &current)
                }
                _ => Some("moves tests there".to_owned()),
            };
            if let Some(doubt) = doubt {
                bail!(
                    help = "pass --base with the commit that the patch was made from, or rebase the patch",
                    "the patch does not apply to {path} at {}, and {doubt}",
                    base.short()
                );
            }
        }
        Ok(())
    }
}

/// How the edit from one excerpt to the other would change the names in the `current` text.
fn unmatched(plugin: &Plugin, old: &str, new: &str, current: &str) -> Option<String> {
    // An excerpt may start inside a string or leave a bracket open, so each hunk is also read alone.
    let hunks = hunks::between(old, new);
    let removed = hunks.iter().map(|hunk| &old[hunk.old.clone()]);
    let added = hunks.iter().map(|hunk| &new[hunk.new.clone()]);
    let before = names(plugin, removed.chain([old]));
    let after = names(plugin, added.chain([new]));
    let current = names(plugin, [current]);
    if let Some(name) = (&after - &before).difference(&current).next() {
        return Some(format!("adds `{name}` to it"));
    }
    let gone = &before - &after;
    let name = gone.intersection(&current).next()?;
    Some(format!("removes `{name}` from it"))
}

/// The names that ids are made of: those of tests, and of classes and modules.
fn names<'a>(plugin: &Plugin, texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let found = texts.into_iter().flat_map(|text| {
        let scopes = plugin.definitions(text).into_iter();
        scopes.filter(|d| d.is_scope).chain(plugin.tests(text))
    });
    found.map(|definition| definition.name).collect()
}
