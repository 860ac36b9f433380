//! The tests and source files of one commit, with their words.

use std::sync::Arc;

use miette::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    Reader, Role,
    terms::{Bag, Census, Term},
};
use crate::{
    change::{Content, Diff, FileDiff, Kind},
    id::{CommitId, TestId},
};

/// Bytes of a file whose words are read. Expected output runs to megabytes and repeats itself.
const TEXT_LIMIT: usize = 100_000;
const MAX_WORDS: usize = 2500;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catalogue {
    /// `None` when it is empty, or shows a tree that was never committed.
    commit: Option<CommitId>,
    files: FxHashMap<Arc<str>, File>,
    tests: FxHashMap<TestId, Vec<Piece>>,
    /// Which words the tests' pieces hold.
    pub test_words: Census,
    /// Which words the source files hold.
    pub source_words: Census,
}

#[derive(Clone, Serialize, Deserialize)]
struct File {
    tests: Vec<TestId>,
    /// Present for source code that is not itself one test.
    words: Option<Arc<Bag>>,
}

/// A part of a test's text: its function, or one of its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    pub file: Term,
    pub is_expected_output: bool,
    pub words: Arc<Bag>,
}

/// What one version of a file adds to a catalogue.
#[derive(Default)]
struct Reading {
    pieces: Vec<(TestId, Piece)>,
    words: Option<Arc<Bag>>,
}

impl Catalogue {
    pub fn commit(&self) -> Option<&CommitId> {
        self.commit.as_ref()
    }

    pub fn tests(&self) -> impl Iterator<Item = (&TestId, &[Piece])> {
        self.tests.iter().map(|(id, pieces)| (id, &pieces[..]))
    }

    pub fn pieces(&self, test: &TestId) -> &[Piece] {
        self.tests.get(test).map_or(&[], Vec::as_slice)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(|path| &**path)
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// The words of a source file.
    pub fn source(&self, path: &str) -> Option<&Bag> {
        self.files.get(path)?.words.as_deref()
    }

    pub fn sources(&self) -> impl Iterator<Item = (&str, &Bag)> {
        let files = self.files.iter();
        files.filter_map(|(path, file)| Some((&**path, file.words.as_deref()?)))
    }

    /// Becomes the catalogue of another commit, older or newer, by reading the files that differ.
    pub fn move_to(&mut self, commit: &CommitId, reader: Reader) -> Result<()> {
        if !(self.commit.as_ref()).is_some_and(|own| reader.repo.contains(own)) {
            *self = Self::default();
        }
        let touched = reader.repo.touched(self.commit.as_ref(), commit)?;
        let readings: Vec<_> = (touched.par_iter())
            .map(|file| Some(read(&file.path, &Content::Blob(file.new.clone()?), reader)))
            .collect();
        for (file, reading) in touched.iter().zip(readings) {
            self.replace(&file.path, reading);
        }
        self.commit = Some(commit.clone());
        Ok(())
    }

    /// The catalogue of the tree that the diff leads to.
    pub fn after(&self, diff: &Diff, reader: Reader) -> Self {
        let mut after = Self {
            commit: None,
            ..self.clone()
        };
        for old_path in diff.files.iter().filter_map(|file| file.old_path.as_ref()) {
            after.replace(old_path, None);
        }
        // A patch that does not apply leaves a file's text unknown, and so its tests as they were.
        let is_known = |file: &&FileDiff| !matches!(file.new, Content::Excerpt(_));
        let files: Vec<_> = diff.files.iter().filter(is_known).collect();
        let readings: Vec<_> = (files.par_iter())
            .map(|file| (file.kind != Kind::Deleted).then(|| read(&file.path, &file.new, reader)))
            .collect();
        for (file, reading) in files.iter().zip(readings) {
            after.replace(&file.path, reading);
        }
        after
    }

    fn replace(&mut self, path: &str, reading: Option<Reading>) {
        if let Some(file) = self.files.remove(path) {
            self.forget(Term::of(path), file);
        }
        let Some(Reading { pieces, words }) = reading else {
            return;
        };
        let tests = pieces.iter().map(|(test, _)| test.clone()).collect();
        for (test, piece) in pieces {
            self.test_words.add(&piece.words);
            self.tests.entry(test).or_default().push(piece);
        }
        if let Some(words) = &words {
            self.source_words.add(words);
        }
        self.files.insert(path.into(), File { tests, words });
    }

    fn forget(&mut self, path: Term, file: File) {
        if let Some(words) = &file.words {
            self.source_words.remove(words);
        }
        for test in &file.tests {
            let Some(pieces) = self.tests.get_mut(test) else {
                continue;
            };
            for piece in pieces.extract_if(.., |piece| piece.file == path) {
                self.test_words.remove(&piece.words);
            }
            if pieces.is_empty() {
                self.tests.remove(test);
            }
        }
    }
}

fn read(path: &str, content: &Content, reader: Reader) -> Reading {
    let role = reader.finder.role(path);
    if role == Role::None && reader.plugins.for_path(path).is_plain() {
        return Reading::default();
    }
    let text = content.text(reader.repo).unwrap_or_default();
    let words = |text: &str| {
        let start = &text[..text.floor_char_boundary(TEXT_LIMIT)];
        Arc::new(Bag::of_text(start).most_frequent(MAX_WORDS))
    };
    let is_expected_output = matches!(role, Role::Expected(_));
    let piece = |text: &str| Piece {
        file: Term::of(path),
        is_expected_output,
        words: words(text),
    };
    match role {
        Role::Input(test) | Role::Expected(test) => Reading {
            pieces: vec![(test, piece(&text))],
            words: None,
        },
        Role::Holder => Reading {
            pieces: (reader.finder.tests_in(path, &text).into_iter())
                .map(|(test, span)| (test, piece(&text[span])))
                .collect(),
            words: Some(words(&text)),
        },
        Role::None => Reading {
            pieces: Vec::new(),
            words: Some(words(&text)),
        },
    }
}
