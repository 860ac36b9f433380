//! A commit as its author may first have had it: the new code with the old tests.

use std::collections::{BTreeSet, HashMap};

use crate::{
    change::{Content, Diff, FileDiff, Kind},
    history::{Reader, Role, TestEdits},
    id::TestId,
    runner::{folder_of, name_of},
};

/// Folders of tests and of what only tests use.
const TEST_FOLDERS: &[&str] = &[
    "test",
    "tests",
    "testing",
    "testsuite",
    "testdata",
    "spec",
    "__tests__",
    "__snapshots__",
];

pub struct Replay {
    /// The commit's change less its edits to tests.
    pub diff: Diff,
    /// What to write over the commit's files.
    pub restored: Vec<(String, Content)>,
    /// The tests that the commit adds, edits or removes.
    pub edited: BTreeSet<TestId>,
}

impl Replay {
    pub fn of(diff: &Diff, reader: Reader) -> Self {
        let TestEdits {
            edited,
            changed,
            removed,
            ..
        } = TestEdits::of(diff, reader);
        let mut replay = Self {
            diff: Diff::default(),
            restored: Vec::new(),
            edited: edited.into_iter().chain(changed).chain(removed).collect(),
        };
        for file in &diff.files {
            let old_path = file.old_path.as_ref().unwrap_or(&file.path);
            if is_only_for_tests(&file.path, reader) && is_only_for_tests(old_path, reader) {
                if *old_path != file.path {
                    replay.restored.push((file.path.clone(), Content::Absent));
                }
                replay.restored.push((old_path.clone(), file.old.clone()));
            } else if let Some(text) = with_old_tests(file, reader) {
                replay
                    .restored
                    .push((file.path.clone(), Content::Text(text.clone())));
                if file.old.text(reader.repo).as_deref() != Some(&text) {
                    replay.diff.files.push(FileDiff {
                        new: Content::Text(text),
                        ..file.clone()
                    });
                }
            } else {
                replay.diff.files.push(file.clone());
            }
        }
        replay
    }
}

fn is_only_for_tests(path: &str, reader: Reader) -> bool {
    let name = name_of(path);
    let is_named = match reader.finder.role(path) {
        Role::Input(_) | Role::Expected(_) => true,
        Role::Holder => name.to_lowercase().contains("test"),
        Role::None => name == "conftest.py",
    };
    is_named
        || folder_of(path)
            .split('/')
            .any(|folder| TEST_FOLDERS.contains(&folder))
}

/// Where code and tests share a file, as in Rust: the new text with each test as it was before.
fn with_old_tests(file: &FileDiff, reader: Reader) -> Option<String> {
    if file.kind != Kind::Modified || reader.finder.role(&file.path) != Role::Holder {
        return None;
    }
    let (old, new) = (file.old.text(reader.repo)?, file.new.text(reader.repo)?);
    let before: HashMap<_, _> = reader
        .finder
        .tests_in(&file.path, &old)
        .into_iter()
        .collect();
    let (mut text, mut copied) = (String::new(), 0);
    for (test, span) in reader.finder.tests_in(&file.path, &new) {
        if let Some(between) = new.get(copied..span.start) {
            text += between;
            text += before.get(&test).map_or("", |span| &old[span.clone()]);
            copied = span.end;
        }
    }
    text += &new[copied..];
    (text != new).then_some(text)
}
