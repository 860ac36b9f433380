//! History as one sequence of steps, each a change with what it did to the tests.

mod build;
mod flips;
mod suspects;

use std::{borrow::Cow, ops::Range, sync::Arc, time::SystemTime};

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use flips::Flip;
pub use suspects::{Suspect, Suspects, Treatment};

use super::{Catalogue, Digest, Env, Index, Observation, Piece, Register, TestNo, terms::Term};
use crate::id::CommitId;

/// A test with no file to look at retires after this many full runs without it.
const RUNS_TO_RETIRE: usize = 50;

/// Steps are ordered by their base's place on the mainline. Among those with one base, branches
/// come as they were recorded, and the mainline's next commit comes last.
#[derive(Clone)]
pub struct Timeline<'a> {
    pub steps: Vec<Step<'a>>,
    pub register: &'a Register,
    index: &'a Index,
    /// For each commit of the mainline, its step.
    commit_steps: Vec<usize>,
    /// For each test, the first step with a trusted run that lists it.
    first_listed: Vec<usize>,
    /// Tests that ran after their definition was lost, each with the steps for which that holds.
    outliving: FxHashMap<TestNo, Range<usize>>,
}

/// A change, and the runs that tested it.
#[derive(Clone)]
pub struct Step<'a> {
    pub base: Option<&'a CommitId>,
    pub commit: Option<&'a CommitId>,
    /// The steps before this one are what a prediction of it may know. It is the step's own place,
    /// but for a commit whose pull request, on an older base, has a step of its own.
    pub known_before: usize,
    pub moment: Moment,
    pub digest: Cow<'a, Digest>,
    pub edited: Vec<TestNo>,
    /// In the order of the tests' numbers.
    pub changed: Vec<Label>,
    /// Those of them that its runs on the mainline showed, at whichever commit they had changed.
    flipped: RoaringBitmap,
    /// In an [untangled](Timeline::untangled) timeline, the later step whose full run showed what
    /// the runs of this one may have missed.
    pub settled: Option<usize>,
    /// Tests that took another id, as (old, new).
    pub renamed: &'a [(TestNo, TestNo)],
    pub runs: Vec<&'a Observation>,
    /// Tests that gave both outcomes on one commit.
    pub flaky: RoaringBitmap,
    /// For a step with a run on the mainline, the tests that began to fail in it.
    pub began_failing: Option<RoaringBitmap>,
    /// The tests that fail on the mainline after this step.
    pub failing: Arc<RoaringBitmap>,
}

/// A changed test, and how surely the change is the cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    pub test: TestNo,
    pub weight: f32,
}

/// A step's place in history, in terms that another clone of the repository understands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    /// The newest commit of the mainline that the step has seen, with its time.
    commit: Option<(CommitId, SystemTime)>,
    /// For a branch off that commit, when it was recorded.
    branch: Option<SystemTime>,
}

impl<'a> Step<'a> {
    pub fn is_on_mainline(&self) -> bool {
        self.moment.branch.is_none()
    }

    pub fn has_changed(&self, test: TestNo) -> bool {
        self.changed
            .binary_search_by_key(&test, |label| label.test)
            .is_ok()
    }

    pub fn has_edited(&self, test: TestNo) -> bool {
        self.edited.binary_search(&test).is_ok()
    }

    /// Whether some run of it held every test, not those that a model chose.
    pub fn has_full_run(&self) -> bool {
        self.full_runs().next().is_some()
    }

    /// Whether every test ran on the mainline's commit itself.
    fn is_full_on_mainline(&self) -> bool {
        self.is_on_mainline()
            && self
                .full_runs()
                .any(|run| run.commit.as_ref() == self.commit)
    }

    fn full_runs(&self) -> impl Iterator<Item = &'a Observation> {
        self.runs
            .iter()
            .copied()
            .filter(|run| run.full && run.trusted)
    }
}

impl<'a> Timeline<'a> {
    /// Orders and labels the index's commits, and those of its runs whose environment has all the
    /// values of `env`.
    pub fn new(index: &'a Index, env: &Env) -> Self {
        build::timeline(index, env)
    }

    /// The same history as git alone tells it, to a project that has no results yet.
    pub fn without_results(&self) -> Self {
        let forget = |step: &Step<'a>| Step {
            changed: Vec::new(),
            flipped: RoaringBitmap::new(),
            runs: Vec::new(),
            flaky: RoaringBitmap::new(),
            began_failing: None,
            failing: Arc::default(),
            ..step.clone()
        };
        Self {
            steps: self.steps.iter().map(forget).collect(),
            commit_steps: self.commit_steps.clone(),
            first_listed: Vec::new(),
            outliving: FxHashMap::default(),
            ..*self
        }
    }

    /// The number of steps that came before a change on `base`. If the change is `commit`, its own
    /// runs and those recorded after them are no part of its past.
    pub fn before(&self, base: Option<&CommitId>, commit: Option<&CommitId>) -> usize {
        let Some(position) = base.and_then(|base| self.position(base)) else {
            return 0;
        };
        let next = self.commit_steps.get(position + 1).copied();
        let mut branches = self.commit_steps[position] + 1..next.unwrap_or(self.steps.len());
        let end = branches.end;
        // `backfill` tests a commit's change on its parent, as a run of no commit.
        let made = (self.index.commits.get(position + 1)).filter(|next| Some(&next.id) == commit);
        let is_own = |run: &&Observation| match &run.commit {
            Some(own) => Some(own) == commit,
            None => made.is_some_and(|made| run.recorded > made.time),
        };
        branches
            .find(|&at| self.steps[at].runs.iter().any(is_own))
            .unwrap_or(end)
    }

    /// Whether the first `now` steps hold all that happened up to the moment.
    pub fn has_passed(&self, moment: &Moment, now: usize) -> bool {
        let Some(latest) = now.checked_sub(1).map(|at| &self.steps[at].moment) else {
            return false;
        };
        let Some(((then, then_time), (tip, tip_time))) =
            moment.commit.as_ref().zip(latest.commit.as_ref())
        else {
            return moment.commit.is_none();
        };
        match self.position(then) {
            Some(position) => {
                (Some(position), moment.branch) <= (self.position(tip), latest.branch)
            }
            None => then_time < tip_time,
        }
    }

    /// The tests that exist after `now` steps, in the tree that the catalogue shows, by number.
    /// Each comes with its pieces, of which a test that only reports know has none.
    pub fn tests<'c>(&self, now: usize, catalogue: &'c Catalogue) -> Vec<(TestNo, &'c [Piece])> {
        let register = self.register;
        let mut found = vec![None; register.len()];
        for (id, pieces) in catalogue.tests() {
            if let Some(test) = register.number(id.as_str()) {
                found[test as usize] = Some(pieces);
            }
        }
        let lately_listed = self.lately_listed(now);
        // An empty catalogue is that of a commit that the clone lacks, and proves nothing gone.
        let has_tree = catalogue.paths().next().is_some();
        let outlives = |test| (self.outliving.get(&test)).is_some_and(|steps| steps.contains(&now));
        let is_undefined = |test: TestNo| found[test as usize].is_none() && !outlives(test);
        let is_alive = |test: TestNo| match register.file(test).filter(|_| has_tree) {
            Some(file) if outlives(test) => {
                catalogue.has_file(file) && lately_listed.contains(test)
            }
            _ if has_tree && register.defined.contains(test) => false,
            _ if has_tree && register.function(test).is_some_and(is_undefined) => false,
            Some(file) if catalogue.has_file(file) => true,
            Some(file) if register.transient_files.contains(&Term::of(file)) => false,
            _ => lately_listed.contains(test),
        };
        let recorded = |test| (self.is_listed(test, now) && is_alive(test)).then_some(&[][..]);
        (0..)
            .zip(&found)
            .filter_map(|(test, pieces)| Some((test, pieces.or_else(|| recorded(test))?)))
            .collect()
    }

    /// Every run, of any environment and wherever it is based, as they were recorded.
    pub fn all_runs(&self) -> &'a [Observation] {
        &self.index.runs
    }

    /// Whether the test fails on the mainline after `now` steps.
    pub fn is_failing(&self, test: TestNo, now: usize) -> bool {
        self.steps[..now]
            .last()
            .is_some_and(|step| step.failing.contains(test))
    }

    /// Whether a trusted run among the first `now` steps named the test.
    pub fn is_listed(&self, test: TestNo, now: usize) -> bool {
        (self.first_listed.get(test as usize)).is_some_and(|&first| first < now)
    }

    /// For each test that was ever flaky: the steps in which it was, and those in which it ran.
    pub fn flakiness(&self) -> FxHashMap<TestNo, (usize, usize)> {
        let mut counts = FxHashMap::<TestNo, (usize, usize)>::default();
        for test in self.steps.iter().flat_map(|step| &step.flaky) {
            counts.entry(test).or_default().0 += 1;
        }
        for (&test, (_, ran)) in &mut counts {
            let ran_in = |step: &&Step| step.runs.iter().any(|run| run.ran.contains(test));
            *ran = self.steps.iter().filter(ran_in).count();
        }
        counts
    }

    fn lately_listed(&self, now: usize) -> RoaringBitmap {
        let mut listed = RoaringBitmap::new();
        let mut full_runs = 0;
        for step in self.steps[..now].iter().rev() {
            for run in step.runs.iter().filter(|run| run.trusted) {
                listed |= &run.listed;
            }
            full_runs += usize::from(step.has_full_run());
            if full_runs == RUNS_TO_RETIRE {
                break;
            }
        }
        listed
    }

    /// Whether a commit is one of the mainline's.
    pub fn has_commit(&self, commit: &CommitId) -> bool {
        self.position(commit).is_some()
    }

    fn position(&self, commit: &CommitId) -> Option<usize> {
        self.index.commits.iter().rposition(|own| own.id == *commit)
    }
}
