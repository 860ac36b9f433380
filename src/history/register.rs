//! Every test that was ever met, by number, so that sets of tests are bitmaps.

use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Catalogue, terms::Term};
use crate::{
    change::{Diff, Kind},
    id::TestId,
};

/// A test's place in one [`Register`]. It means nothing to another index.
pub type TestNo = u32;

/// The weight of the newest duration in a test's running mean.
const DURATION_WEIGHT: f32 = 0.3;

#[derive(Default, Serialize, Deserialize)]
pub struct Register {
    entries: Vec<Entry>,
    #[serde(skip)]
    numbers: FxHashMap<TestId, TestNo>,
    /// Tests whose definition was found in some commit. Where it no longer is, they are gone.
    pub defined: RoaringBitmap,
    /// Files that some commit had and another lacked. Where one is absent, its tests are gone.
    pub transient_files: FxHashSet<Term>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    id: TestId,
    file: Option<Box<str>>,
    seconds: Option<f32>,
}

impl Register {
    /// Restores the part that is not stored.
    pub(super) fn reindex(&mut self) {
        let ids = self.entries.iter().map(|entry| entry.id.clone());
        self.numbers = ids.zip(0..).collect();
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn number(&self, id: &str) -> Option<TestNo> {
        self.numbers.get(id).copied()
    }

    pub fn id(&self, test: TestNo) -> &TestId {
        &self.entries[test as usize].id
    }

    /// The file that a report gave for the test.
    pub fn file(&self, test: TestNo) -> Option<&str> {
        self.entries[test as usize].file.as_deref()
    }

    /// The function of which the test is one parameter, if its definition was ever found.
    pub fn function(&self, test: TestNo) -> Option<TestNo> {
        let function = self.number(self.id(test).function()?)?;
        self.defined.contains(function).then_some(function)
    }

    pub fn seconds(&self, test: TestNo) -> Option<f32> {
        self.entries[test as usize].seconds
    }

    pub(super) fn enter(&mut self, id: &TestId) -> TestNo {
        self.number(id.as_str()).unwrap_or_else(|| {
            let test = self.entries.len() as TestNo;
            self.numbers.insert(id.clone(), test);
            self.entries.push(Entry {
                id: id.clone(),
                file: None,
                seconds: None,
            });
            test
        })
    }

    /// Enters tests whose definitions were found.
    pub fn define<'a>(&mut self, ids: impl IntoIterator<Item = &'a TestId>) -> Vec<TestNo> {
        let tests: Vec<TestNo> = ids.into_iter().map(|id| self.enter(id)).collect();
        self.defined.extend(&tests);
        tests
    }

    /// Enters the tests of a catalogue, in an order that no hash map decides.
    pub(super) fn define_all(&mut self, catalogue: &Catalogue) {
        let is_defined = |id: &TestId| {
            self.number(id.as_str())
                .is_some_and(|test| self.defined.contains(test))
        };
        let mut new: Vec<_> = catalogue
            .tests()
            .map(|(id, _)| id)
            .filter(|id| !is_defined(id))
            .collect();
        new.sort_unstable();
        self.define(new);
    }

    /// Learns which tests a diff that is no part of history adds, and which files it takes away.
    pub fn anticipate(&mut self, diff: &Diff, after: &Catalogue) {
        self.define_all(after);
        self.transient_files.extend(vacated(diff));
    }

    pub(super) fn set_file(&mut self, test: TestNo, file: &str) {
        if self.file(test) != Some(file) {
            self.entries[test as usize].file = Some(file.into());
        }
    }

    pub(super) fn add_duration(&mut self, test: TestNo, seconds: f32) {
        let mean = self.entries[test as usize].seconds.get_or_insert(seconds);
        *mean += DURATION_WEIGHT * (seconds - *mean);
    }
}

/// The paths that a diff leaves without a file.
pub(super) fn vacated(diff: &Diff) -> impl Iterator<Item = Term> {
    let paths = diff.files.iter().filter_map(|file| match file.kind {
        Kind::Deleted => Some(&file.path),
        _ => file.old_path.as_ref(),
    });
    paths.map(|path| Term::of(path))
}
