//! What a patch that does not apply leaves unknown.

use std::{collections::BTreeSet, ops::Range};

use itertools::Itertools;
use miette::{Result, bail};

use crate::{
    change::{Content, Diff, FileDiff, Plugin, Plugins, Repo, hunks},
    id::CommitId,
};

/// How many kinds of definition a line is tried on, to see if it marks a test.
const MAX_PROBES: usize = 32;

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
                        .or_else(|| lone_mark(plugins.for_path(path), old, new, &current))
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

/// Finds a line such as `#[test]` that comes or goes above a function which the excerpt lacks.
fn lone_mark(plugin: &Plugin, old: &str, new: &str, current: &str) -> Option<String> {
    let probes = unmarked_definitions(plugin, current);
    let is_mark = |lines: &str| {
        let makes_a_test = |probe| !plugin.tests(&format!("{lines}{probe}")).is_empty();
        !lines.is_empty() && plugin.definitions(lines).is_empty() && probes.iter().any(makes_a_test)
    };
    let is_shown = |text: &str, lines: &Range<usize>| {
        let tests = plugin.tests(text);
        (tests.iter()).any(|test| test.span.start < lines.end && lines.start < test.span.end)
    };
    hunks::between(old, new).iter().find_map(|hunk| {
        let doubt = match (
            is_mark(&old[hunk.old.clone()]),
            is_mark(&new[hunk.new.clone()]),
        ) {
            (false, true) if !is_shown(new, &hunk.new) => "makes a test of",
            (true, false) if !is_shown(old, &hunk.old) => "takes the mark of a test from",
            _ => return None,
        };
        Some(format!("{doubt} a function that it does not show"))
    })
}

/// One definition of each kind in the text, less its attributes.
fn unmarked_definitions<'a>(plugin: &Plugin, text: &'a str) -> Vec<&'a str> {
    let definitions = plugin.definitions(text).into_iter();
    let sources = definitions.filter(|one| !one.is_scope).filter_map(|one| {
        let source = &text[one.span];
        let name = source.find(&one.name)?;
        let line = source[..name].rfind('\n').map_or(0, |end| end + 1);
        Some((&source[line..name], &source[line..]))
    });
    sources
        .filter(|(_, source)| plugin.tests(source).is_empty())
        .unique_by(|&(keywords, _)| keywords)
        .map(|(_, source)| source)
        .take(MAX_PROBES)
        .collect()
}

/// The names that ids are made of: those of tests, and of classes and modules.
fn names<'a>(plugin: &Plugin, texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let found = texts.into_iter().flat_map(|text| {
        let scopes = plugin.definitions(text).into_iter();
        scopes.filter(|d| d.is_scope).chain(plugin.tests(text))
    });
    found.map(|definition| definition.name).collect()
}
