//! What a diff does to the tests themselves.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use itertools::Itertools;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{Reader, Role, path_words, terms::Term};
use crate::{
    change::{Content, Diff, Kind},
    id::TestId,
};

#[derive(Debug, Default)]
pub struct TestEdits {
    /// Tests that are new, or whose own source is edited.
    pub edited: BTreeSet<TestId>,
    /// Tests whose expected output is modified, and nothing else of them.
    pub changed: BTreeSet<TestId>,
    /// Tests that lose their definition, or one of their files.
    pub removed: BTreeSet<TestId>,
    /// Tests whose file's helpers, fixtures or imports are edited.
    pub surrounded: BTreeSet<TestId>,
    /// Tests that only take another id, as (old, new).
    pub renamed: Vec<(TestId, TestId)>,
}

impl TestEdits {
    pub fn of(diff: &Diff, reader: Reader) -> Self {
        let mut edits = Self::default();
        // A hash of the source of each test in the touched files.
        let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
        for file in &diff.files {
            let mut surroundings = None;
            let old_path = file.old_path.as_deref().unwrap_or(&file.path);
            let in_place = file.kind == Kind::Modified && file.old_path.is_none();
            let old = (file.kind != Kind::Added).then(|| reader.finder.role(old_path));
            let new = (file.kind != Kind::Deleted).then(|| reader.finder.role(&file.path));
            match new {
                Some(Role::Expected(test)) if in_place => drop(edits.changed.insert(test)),
                Some(Role::Expected(test) | Role::Input(test)) => {
                    if let Some(Role::Input(old)) = old.clone().filter(|_| !in_place) {
                        edits.renamed.push((old, test.clone()));
                    }
                    edits.edited.insert(test);
                }
                Some(Role::Holder) => {
                    let Sources { tests, rest } = Sources::of(&file.path, &file.new, reader);
                    surroundings = Some(rest);
                    after.extend(tests);
                }
                Some(Role::None) | None => {}
            }
            match old {
                Some(Role::Holder) => {
                    let Sources { tests, rest } = Sources::of(old_path, &file.old, reader);
                    if surroundings != Some(rest) {
                        edits.surrounded.extend(tests.keys().cloned());
                    }
                    before.extend(tests);
                }
                Some(Role::Expected(test) | Role::Input(test)) if !in_place => {
                    edits.edited.insert(test.clone());
                    edits.removed.insert(test);
                }
                _ => {}
            }
        }
        edits.compare(&before, &after);
        edits.changed.retain(|test| !edits.edited.contains(test));
        edits.renamed.retain(|(old, new)| old != new);
        edits
    }

    fn compare(&mut self, before: &BTreeMap<TestId, u64>, after: &BTreeMap<TestId, u64>) {
        let gone = before.iter().filter(|(test, _)| !after.contains_key(*test));
        let gone = gone.map(|(test, source)| (source, test)).into_group_map();
        for (test, source) in after {
            match (before.get(test), gone.get(source).map(Vec::as_slice)) {
                (Some(old), _) if old == source => continue,
                (None, Some([old])) => self.renamed.push(((*old).clone(), test.clone())),
                _ => {}
            }
            self.edited.insert(test.clone());
        }
        self.removed.extend(gone.into_values().flatten().cloned());
    }
}

/// A hash of the source of each test that a file defines, and one of its other test code.
struct Sources {
    tests: BTreeMap<TestId, u64>,
    rest: u64,
}

impl Sources {
    fn of(path: &str, content: &Content, reader: Reader) -> Self {
        let text = content.text(reader.repo).unwrap_or_default();
        let (mut tests, mut rest) = (BTreeMap::new(), Xxh3::new());
        let found = reader.finder.tests_in(path, &text);
        let test_code = test_code(path, &text, &found, reader);
        let mut add_to_rest = |between: Range<usize>| {
            // Indentation counts, as it does in Python.
            let lines = text.get(between).unwrap_or_default().lines();
            lines.for_each(|line| rest.update(line.trim_end().as_bytes()))
        };
        let mut end = test_code.start;
        for (test, span) in found {
            add_to_rest(end..span.start.min(test_code.end));
            end = end.max(span.end);
            tests.insert(test, xxh3_64(text[span].trim_end().as_bytes()));
        }
        add_to_rest(end..test_code.end);
        Self {
            tests,
            rest: rest.digest(),
        }
    }
}

/// The bytes of a file that are there for its tests. Some languages keep tests beside the code
/// that they test, which is no helper of theirs: then it is the module that holds them.
fn test_code(
    path: &str,
    text: &str,
    tests: &[(TestId, Range<usize>)],
    reader: Reader,
) -> Range<usize> {
    if is_only_for_tests(path) {
        return 0..text.len();
    }
    let module = tests.last().and_then(|(_, test)| {
        let definitions = reader.plugins.for_path(path).definitions(text);
        let spans = definitions.into_iter().map(|definition| definition.span);
        spans
            .filter(|span| span.contains(&test.start))
            .max_by_key(Range::len)
    });
    module.unwrap_or_default()
}

fn is_only_for_tests(path: &str) -> bool {
    let words = path_words(path);
    ["test", "tests", "testing", "spec"]
        .iter()
        .any(|word| words.contains(Term::of(word)))
}
