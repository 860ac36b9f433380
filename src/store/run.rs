//! A run as callers see it, and what identifies it.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use itertools::{Itertools, izip};
use miette::{IntoDiagnostic, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    change::Change,
    id::{CommitId, RunId, TestId},
    results::Outcome,
};

/// The outcomes of some tests after one change.
#[derive(Clone, PartialEq)]
pub struct Run {
    /// `None` for a tree with uncommitted edits.
    pub commit: Option<CommitId>,
    pub base: Option<CommitId>,
    /// The topic branch or pull request.
    pub topic: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Not part of the id, so that recording twice is harmless.
    pub recorded: SystemTime,
    /// The model did not choose the tests.
    pub full: bool,
    /// False for a run that came from a job without write access.
    pub trusted: bool,
    /// Where the run was read from, such as a ResultCloud submission.
    pub source: Option<String>,
    /// The shards of one plan make one run.
    pub plan: Option<String>,
    pub change: Change,
    /// Tests that are new, or whose own source the change edits.
    pub edited: Vec<TestId>,
    pub roster: Arc<Roster>,
    /// Parallel to the roster, as are `seconds` and `details`.
    pub outcomes: Vec<Outcome>,
    /// Stored as milliseconds, to two significant digits.
    pub seconds: Vec<Option<f32>>,
    /// Digests of sub-results.
    pub details: Vec<Option<u64>>,
    /// Tests that ran as a random sample of those that the model did not choose.
    pub audited: Vec<TestId>,
}

/// The tests of a run. Runs with the same tests share one.
#[derive(Debug, PartialEq, Eq)]
pub struct Roster {
    pub hash: String,
    /// Sorted, and none twice.
    pub tests: Vec<TestId>,
    /// The file of each test, from the top of the repository.
    pub files: Vec<Option<String>>,
}

/// All that a run holds about one test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub test: TestId,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<u64>,
}

/// The small fields of a run, in the form in which they are stored and exported.
#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    commit: Option<CommitId>,
    base: Option<CommitId>,
    topic: Option<String>,
    env: BTreeMap<String, String>,
    full: bool,
    trusted: bool,
    source: Option<String>,
    plan: Option<String>,
    edited: Vec<TestId>,
    audited: Vec<TestId>,
}

impl Default for Run {
    /// A full, trusted run of no tests, recorded now.
    fn default() -> Self {
        Self {
            commit: None,
            base: None,
            topic: None,
            env: BTreeMap::new(),
            recorded: SystemTime::now(),
            full: true,
            trusted: true,
            source: None,
            plan: None,
            change: Change::default(),
            edited: Vec::new(),
            roster: Arc::new(Roster::new([])),
            outcomes: Vec::new(),
            seconds: Vec::new(),
            details: Vec::new(),
            audited: Vec::new(),
        }
    }
}

impl Run {
    /// The run with these results, given in any order and one for each test.
    pub fn with_results(self, mut results: Vec<TestResult>) -> Self {
        results.sort_unstable_by(|a, b| a.test.cmp(&b.test));
        Self {
            outcomes: results.iter().map(|result| result.outcome).collect(),
            seconds: results.iter().map(|result| result.seconds).collect(),
            details: results.iter().map(|result| result.detail).collect(),
            roster: Arc::new(Roster::new(
                results.into_iter().map(|result| (result.test, result.file)),
            )),
            ..self
        }
    }

    pub fn results(&self) -> impl Iterator<Item = TestResult> {
        let columns = izip!(
            self.roster.entries(),
            &self.outcomes,
            &self.seconds,
            &self.details
        );
        columns.map(|((test, file), &outcome, &seconds, &detail)| TestResult {
            test,
            outcome,
            file,
            seconds,
            detail,
        })
    }

    /// The hash of all but `recorded`. It fails for a run that is not well formed.
    pub fn id(&self) -> Result<RunId> {
        let Roster { hash, tests, files } = &*self.roster;
        let lengths = [
            files.len(),
            self.outcomes.len(),
            self.seconds.len(),
            self.details.len(),
        ];
        ensure!(
            lengths == [tests.len(); 4],
            "a run needs one result for each of its tests"
        );
        if let Some((_, test)) = tests.iter().tuple_windows().find(|(a, b)| a >= b) {
            miette::bail!("a run has the test `{test}` twice or out of order");
        }
        let mut content =
            serde_json::to_vec(&(self.facts(), &self.change, hash)).into_diagnostic()?;
        for (&outcome, &seconds, detail) in izip!(&self.outcomes, &self.seconds, &self.details) {
            content.push(letter(outcome));
            if let Some(time) = seconds.and_then(milliseconds) {
                content.push(b'T');
                content.extend(time.to_le_bytes());
            }
            if let Some(detail) = detail {
                content.push(b'D');
                content.extend(detail.to_le_bytes());
            }
        }
        Ok(short_hex(Sha256::new_with_prefix(content)).into())
    }

    pub(super) fn facts(&self) -> Facts {
        Facts {
            commit: self.commit.clone(),
            base: self.base.clone(),
            topic: self.topic.clone(),
            env: self.env.clone(),
            full: self.full,
            trusted: self.trusted,
            source: self.source.clone(),
            plan: self.plan.clone(),
            edited: self.edited.clone(),
            audited: self.audited.clone(),
        }
    }

    pub(super) fn from_facts(facts: Facts, change: Change) -> Self {
        Self {
            commit: facts.commit,
            base: facts.base,
            topic: facts.topic,
            env: facts.env,
            full: facts.full,
            trusted: facts.trusted,
            source: facts.source,
            plan: facts.plan,
            edited: facts.edited,
            audited: facts.audited,
            change,
            ..Self::default()
        }
    }
}

impl Roster {
    /// A roster of tests and their files, which come sorted by test.
    pub fn new(entries: impl IntoIterator<Item = (TestId, Option<String>)>) -> Self {
        let (tests, files): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        let mut hasher = Sha256::new();
        for (test, file) in tests.iter().zip(&files) {
            // Neither separator occurs in UTF-8.
            hasher.update(test.as_str());
            if let Some(file) = file {
                hasher.update([0xfe]);
                hasher.update(file);
            }
            hasher.update([0xff]);
        }
        let hash = short_hex(hasher);
        Self { hash, tests, files }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (TestId, Option<String>)> {
        self.tests.iter().cloned().zip(self.files.iter().cloned())
    }

    /// For each of our tests, its place in `other`, if it is there with the same file.
    pub(super) fn places_in(&self, other: &Self) -> impl Iterator<Item = Option<usize>> {
        let mut place = 0;
        self.tests.iter().zip(&self.files).map(move |(test, file)| {
            place += other.tests[place..]
                .iter()
                .take_while(|&theirs| theirs < test)
                .count();
            (other.tests.get(place) == Some(test) && other.files[place] == *file).then_some(place)
        })
    }
}

/// The first 128 bits of a hash.
fn short_hex(hasher: Sha256) -> String {
    format!("{:02x}", hasher.finalize()[..16].iter().format(""))
}

pub(super) fn letter(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Pass => b'p',
        Outcome::Fail => b'f',
        Outcome::Skip => b's',
        Outcome::Flaky => b'~',
        Outcome::Same => b'=',
        Outcome::Changed => b'c',
    }
}

pub(super) fn outcome(letter: u8) -> Option<Outcome> {
    Some(match letter {
        b'p' => Outcome::Pass,
        b'f' => Outcome::Fail,
        b's' => Outcome::Skip,
        b'~' => Outcome::Flaky,
        b'=' => Outcome::Same,
        b'c' => Outcome::Changed,
        _ => return None,
    })
}

/// Keeps two significant digits: the rest is noise, and would be most of a run's size.
pub(super) fn milliseconds(seconds: f32) -> Option<u32> {
    if !(0.0..1e6).contains(&seconds) {
        return None;
    }
    let exact = (f64::from(seconds) * 1e3).round() as u32;
    let unit = 10_u32.pow(exact.max(10).ilog10() - 1);
    Some((exact + unit / 2) / unit * unit)
}

pub(super) fn seconds(milliseconds: u32) -> f32 {
    (f64::from(milliseconds) / 1e3) as f32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_duration_is_kept_within_five_percent_and_rounded_only_once(exact in 0.02_f32..9e5) {
            let kept = milliseconds(exact).unwrap();
            prop_assert!((seconds(kept) / exact - 1.0).abs() < 0.055);
            prop_assert_eq!(milliseconds(seconds(kept)), Some(kept));
        }
    }

    #[test]
    fn an_impossible_duration_is_unknown() {
        for odd in [-1.0, f32::NAN, f32::INFINITY] {
            assert_eq!(milliseconds(odd), None);
        }
    }
}
