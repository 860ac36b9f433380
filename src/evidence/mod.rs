//! Why a change may move a test, as numbers for a model and as sentences for people.
//!
//! Each kind of evidence is one file with one function, listed in [`KINDS`]. Training and
//! prediction both call [`Evidence::gather`], which shows a kind only the steps before the change.

mod names;
mod past;
mod postings;
mod reach;
mod record;
mod shared_keys;
mod sheet;
mod similar;
mod spread;
mod words;

use rustc_hash::FxHashMap;

use self::{
    names::{Name, Names},
    past::{Move, Past, PastStep},
    similar::Vectors,
};
use crate::{
    change::{self, Change},
    history::{Catalogue, Digest, Piece, TestNo, Timeline, terms::Term},
    runner::folder_of,
};
pub use sheet::Sheet;

/// In order: `spread` builds on the others.
const KINDS: &[for<'a> fn(&'a Case, &mut Sheet<'a>)] = &[
    record::gather,
    shared_keys::gather,
    similar::gather,
    words::gather,
    reach::gather,
    spread::gather,
];

/// A timeline, made ready to answer many questions.
pub struct Evidence<'a> {
    timeline: &'a Timeline<'a>,
    past: Past,
    names: Names,
    vectors: Vectors,
}

/// A change, and the tests to weigh against it.
pub struct Question<'a> {
    /// The number of steps that came before the change.
    pub now: usize,
    pub digest: &'a Digest,
    /// The tree that the change applies to.
    pub catalogue: &'a Catalogue,
    pub tests: &'a [(TestNo, &'a [Piece])],
    /// Needed only for reasons.
    pub spelling: &'a Spelling,
}

/// A question, with the part of history that may be used to answer it.
struct Case<'a> {
    question: &'a Question<'a>,
    evidence: &'a Evidence<'a>,
    steps: &'a [PastStep],
    /// For each test, the number that its past is kept under, from before any renaming.
    lineage: Vec<TestNo>,
}

impl<'a> Evidence<'a> {
    /// With `snapshots`, every commit counts as a run.
    pub fn new(timeline: &'a Timeline<'a>, snapshots: bool) -> Self {
        let (names, (past, vectors)) = rayon::join(
            || Names::new(timeline.register),
            || {
                let past = Past::new(timeline, snapshots);
                let vectors = Vectors::new(timeline, &past);
                (past, vectors)
            },
        );
        Self {
            timeline,
            past,
            names,
            vectors,
        }
    }

    /// Fills a sheet with one row for each of the question's tests, and hands it to `read`.
    pub fn gather<T>(&self, question: &Question, read: impl FnOnce(&Sheet) -> T) -> T {
        let lineage = question.tests.iter();
        let case = Case {
            question,
            evidence: self,
            steps: &self.past.steps[..question.now],
            lineage: lineage
                .map(|&(test, _)| self.past.first_number(test, question.now))
                .collect(),
        };
        let mut sheet = Sheet::new(question.tests.len());
        for gather in KINDS {
            gather(&case, &mut sheet);
        }
        read(&sheet)
    }
}

impl<'a> std::ops::Deref for Case<'a> {
    type Target = Question<'a>;

    fn deref(&self) -> &Self::Target {
        self.question
    }
}

impl Case<'_> {
    /// One value for every number that a past step may name.
    fn tally<T: Clone>(&self, start: T) -> Vec<T> {
        vec![start; self.evidence.timeline.register.len()]
    }

    /// The values of a tally that belong to the question's tests.
    fn rows<T: Copy>(&self, tally: &[T]) -> Vec<T> {
        self.lineage
            .iter()
            .map(|&test| tally[test as usize])
            .collect()
    }

    /// For each test, the sum of the weights of the steps in which it moved that way.
    fn votes(&self, how: Move, steps: impl IntoIterator<Item = (usize, f32)>) -> Vec<f32> {
        let mut tally = self.tally(0.0);
        for (step, weight) in steps {
            for (test, share) in self.steps[step].moved(how).shares() {
                tally[test as usize] += weight * share;
            }
        }
        self.rows(&tally)
    }

    fn names(&self) -> impl Iterator<Item = &Name> {
        self.tests
            .iter()
            .map(|&(test, _)| self.evidence.names.of(test))
    }

    /// The term that a file's past is kept under, from before any renaming.
    fn first_path(&self, file: Term) -> Term {
        let renamed = self.digest.renames.iter().find(|&&(_, new)| new == file);
        let file = renamed.map_or(file, |&(old, _)| old);
        self.evidence.past.first_path(file, self.now)
    }
}

/// The text behind a change's terms.
#[derive(Default)]
pub struct Spelling(FxHashMap<Term, String>);

impl Spelling {
    pub fn of(change: &Change) -> Self {
        let mut spelling = FxHashMap::default();
        let mut add = |key: &str, text: &str| {
            spelling
                .entry(Term::of(key))
                .or_insert_with(|| text.to_owned());
        };
        for file in &change.files {
            let folder = folder_of(&file.path);
            add(&file.path, &file.path);
            add(folder, folder);
            for symbol in &file.symbols {
                add(&symbol.to_lowercase(), symbol);
            }
            for (word, _) in [&file.added.words, &file.removed.words, &file.context]
                .into_iter()
                .flatten()
            {
                add(word, word);
            }
            let names = format!("{} {}", file.path.replace('-', "_"), file.symbols.join(" "));
            change::words::each(&names, |word| add(word, word));
        }
        Self(spelling)
    }

    fn get(&self, term: Term) -> Option<&str> {
        self.0.get(&term).map(String::as_str)
    }
}

/// The weight of what happened `age` steps ago.
fn decay(age: usize, half_life: f32) -> f32 {
    (-(age as f32) / half_life).exp2()
}
