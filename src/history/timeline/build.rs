//! Puts commits and runs in order, and compares each run with its ancestors.

use std::{borrow::Cow, sync::Arc};

use itertools::Itertools;
use roaring::{MultiOps, RoaringBitmap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Label, Moment, Step, Timeline};
use crate::{
    history::{
        Digest, Env, Index, Observation, TestNo, baseline::Baseline, digest::ChangeId,
        index::Commit, terms::Term,
    },
    id::CommitId,
};

/// The weight of a flip of a test that gave both outcomes on the same commit.
const FLAKY: f32 = 0.2;

pub(super) fn timeline<'a>(index: &'a Index, env: &Env) -> Timeline<'a> {
    let positions = index.positions();
    let position = |commit: &Option<CommitId>| positions.get(commit.as_ref()?).copied();
    let is_wanted = |run: &&Observation| {
        env.iter()
            .all(|(key, value)| run.env.get(key) == Some(value))
    };

    // The runs of each commit, and those that branch off just before it.
    let mut own_runs = vec![Vec::new(); index.commits.len()];
    let mut branches = vec![Vec::new(); index.commits.len() + 1];
    let mut side_bases = FxHashSet::default();
    for run in index.runs.iter().filter(is_wanted) {
        if let Some(position) = position(&run.commit) {
            own_runs[position].push(run);
        } else if let Some(base) = position(&run.base) {
            branches[base + 1].push(run);
        } else if let Some(slot) = slot_off_mainline(run, position(&run.fork), index) {
            side_bases.extend(&run.base);
            branches[slot].push(run);
        }
    }

    let mut builder = Builder::new(index, side_bases);
    for (slot, runs) in branches.into_iter().enumerate() {
        let commit = index.commits.get(slot);
        let (merged, unmerged): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| {
            commit.is_some_and(|commit| (&run.base, run.change) == (&commit.parent, commit.change))
        });
        let changes = unmerged
            .into_iter()
            .into_group_map_by(|run| (&run.base, run.change));
        for runs in changes
            .into_values()
            .sorted_by_key(|runs| (runs[0].recorded, &runs[0].id))
        {
            builder.push_branch(runs, slot);
        }
        if commit.is_some() {
            builder.push_commit(slot, &own_runs[slot], merged);
        }
    }
    builder.timeline
}

/// How many commits of the mainline come before a run whose base is not one of them.
fn slot_off_mainline(run: &Observation, fork: Option<usize>, index: &Index) -> Option<usize> {
    match (fork, &run.fork) {
        (Some(position), _) => Some(position + 1),
        (None, Some(_older_than_the_mainline)) => Some(0),
        // The clone lacks the base, or the base is ahead of it. Only what was recorded before the
        // newest commit is surely not from its future.
        (None, None) => Some(
            index
                .commits
                .partition_point(|commit| commit.time <= run.recorded),
        )
        .filter(|&slot| slot < index.commits.len()),
    }
}

struct Builder<'a> {
    index: &'a Index,
    timeline: Timeline<'a>,
    mainline: FxHashMap<&'a Env, Baseline<'a>>,
    /// Commits off the mainline, as on a release branch, that other runs are based on.
    side_bases: FxHashSet<&'a CommitId>,
    sides: FxHashMap<(&'a CommitId, &'a Env), Baseline<'a>>,
    /// The position of the last full run on the mainline.
    last_full: Option<usize>,
    /// The latest step of each change on a branch.
    unmerged: FxHashMap<ChangeId, usize>,
    failing: Arc<RoaringBitmap>,
    ever_listed: RoaringBitmap,
    ever_ran: RoaringBitmap,
    /// Tests that lost their definition, and have not run since.
    undefined: RoaringBitmap,
    /// Tests that are known by their file alone: an edit to it is an edit to them.
    by_file: FxHashMap<Term, Vec<TestNo>>,
}

impl<'a> Builder<'a> {
    fn new(index: &'a Index, side_bases: FxHashSet<&'a CommitId>) -> Self {
        let register = &index.register;
        let by_file = (0..register.len() as TestNo)
            .filter(|&test| !register.defined.contains(test))
            .filter_map(|test| Some((Term::of(register.file(test)?), test)));
        Self {
            index,
            timeline: Timeline {
                steps: Vec::new(),
                register,
                index,
                commit_steps: Vec::new(),
                outliving: FxHashMap::default(),
                first_listed: vec![usize::MAX; register.len()],
            },
            mainline: FxHashMap::default(),
            side_bases,
            sides: FxHashMap::default(),
            last_full: None,
            unmerged: FxHashMap::default(),
            failing: Arc::default(),
            ever_listed: RoaringBitmap::new(),
            ever_ran: RoaringBitmap::new(),
            undefined: RoaringBitmap::new(),
            by_file: by_file.into_group_map().into_iter().collect(),
        }
    }

    fn push_commit(
        &mut self,
        position: usize,
        own: &[&'a Observation],
        merged: Vec<&'a Observation>,
    ) {
        let commit = &self.index.commits[position];
        // A full run answers for every commit since the last one.
        let is_full = own.iter().any(|run| run.full && run.trusted);
        let since = is_full.then(|| self.last_full.replace(position)).flatten();
        let span = &self.index.commits[since.map_or(position, |since| since + 1)..=position];

        let digests = span
            .iter()
            .map(|commit| &self.index.digests[&commit.change.digest])
            .collect_vec();
        let mut edited: RoaringBitmap = span.iter().flat_map(|commit| &commit.edited).collect();
        let files = digests.iter().flat_map(|digest| digest.files.terms());
        let by_file = files.filter_map(|file| self.by_file.get(&file)).flatten();
        edited.extend(by_file.filter(|&&test| self.ever_listed.contains(test)));

        let now = self.timeline.steps.len();
        let pull_request = self.unmerged.remove(&commit.change);
        let mut step = Step {
            base: span[0].parent.as_ref(),
            commit: Some(&commit.id),
            known_before: pull_request.filter(|_| merged.is_empty()).unwrap_or(now),
            moment: moment(Some(commit), None),
            digest: match digests[..] {
                [digest] => Cow::Borrowed(digest),
                _ => Cow::Owned(Digest::merge(&digests)),
            },
            edited: Vec::new(),
            changed: commit
                .changed
                .iter()
                .map(|&test| Label { test, weight: 1.0 })
                .collect(),
            flipped: RoaringBitmap::new(),
            settled: None,
            renamed: &commit.renamed,
            runs: [&merged, own].concat(),
            flaky: RoaringBitmap::new(),
            began_failing: None,
            failing: Arc::default(),
        };
        step.flaky = flaky(&step.runs);
        for run in merged {
            step.changed
                .extend(self.compare(run, &run.edited, step.base));
        }
        for run in own {
            let labels = self.compare(run, &edited, step.base);
            let flipped = labels.iter().map(|label| label.test);
            step.flipped
                .extend(flipped.filter(|test| run.trusted && !commit.changed.contains(test)));
            step.changed.extend(labels);
        }
        self.absorb(own, &mut step);
        self.note_outliving(commit, own);
        self.timeline.commit_steps.push(now);
        self.finish(step, edited);
    }

    /// A definition may move to where it is not seen, such as a base class in another file. Then
    /// runs go on naming its test.
    fn note_outliving(&mut self, commit: &Commit, runs: &[&Observation]) {
        let next = self.timeline.steps.len() + 1;
        if !commit.removed.is_empty() {
            self.undefined.extend(&commit.removed);
            // Tests go a file at a time, and ranges are compared far faster than numbers.
            self.undefined.optimize();
        }
        for &test in &commit.edited {
            self.undefined.remove(test);
            if let Some(steps) = self.timeline.outliving.get_mut(&test) {
                steps.end = steps.end.min(next);
            }
        }
        for run in runs.iter().filter(|run| run.trusted) {
            if self.undefined.is_disjoint(&run.ran) {
                continue;
            }
            for test in &self.undefined & &run.ran {
                self.undefined.remove(test);
                self.timeline.outliving.insert(test, next..usize::MAX);
            }
        }
    }

    fn push_branch(&mut self, runs: Vec<&'a Observation>, slot: usize) {
        let (first, now) = (runs[0], self.timeline.steps.len());
        self.unmerged.insert(first.change, now);
        let mut step = Step {
            base: first.base.as_ref(),
            commit: first.commit.as_ref(),
            known_before: now,
            moment: moment(self.index.commits[..slot].last(), Some(first)),
            digest: Cow::Borrowed(&self.index.digests[&first.change.digest]),
            edited: Vec::new(),
            changed: Vec::new(),
            flipped: RoaringBitmap::new(),
            settled: None,
            renamed: &[],
            flaky: flaky(&runs),
            runs: runs.clone(),
            began_failing: None,
            failing: Arc::default(),
        };
        for &run in &runs {
            step.changed
                .extend(self.compare(run, &run.edited, step.base));
            if let Some(commit) = run
                .commit
                .as_ref()
                .filter(|commit| run.trusted && self.side_bases.contains(commit))
            {
                let own = self.sides.get(&(commit, &run.env));
                let mut side = own.or(self.baseline(run)).cloned().unwrap_or_default();
                side.absorb(run, &step.flaky);
                self.sides.insert((commit, &run.env), side);
            }
        }
        // Before the oldest commit in view, the mainline is the runs that were on no topic branch.
        if slot == 0 {
            let is_mainline = |run: &&Observation| run.topic.is_none() && run.commit.is_some();
            self.absorb(
                &runs.iter().copied().filter(is_mainline).collect_vec(),
                &mut step,
            );
        }
        self.finish(step, runs.iter().map(|run| &run.edited).union());
    }

    fn baseline(&self, run: &'a Observation) -> Option<&Baseline<'a>> {
        let side = run
            .base
            .as_ref()
            .and_then(|base| self.sides.get(&(base, &run.env)));
        side.or(self.mainline.get(&run.env))
    }

    fn compare(
        &self,
        run: &'a Observation,
        edited: &RoaringBitmap,
        base: Option<&CommitId>,
    ) -> Vec<Label> {
        let defined = &self.index.register.defined;
        let is_known = |test| self.ever_ran.contains(test) || defined.contains(test);
        let nothing = Baseline::default();
        let mut labels = (self.baseline(run).unwrap_or(&nothing)).compare(run, base, is_known);
        labels.retain(|label| !edited.contains(label.test));
        labels
    }

    /// Makes runs of the mainline the baseline of what follows.
    fn absorb(&mut self, runs: &[&'a Observation], step: &mut Step<'a>) {
        for run in runs.iter().filter(|run| run.trusted) {
            let baseline = self.mainline.entry(&run.env).or_default();
            *step.began_failing.get_or_insert_default() |= &run.failed - &baseline.failing;
            baseline.absorb(run, &step.flaky);
        }
        if step.began_failing.is_some() {
            self.failing = Arc::new(
                self.mainline
                    .values()
                    .map(|baseline| &baseline.failing)
                    .union(),
            );
        }
    }

    fn finish(&mut self, mut step: Step<'a>, mut edited: RoaringBitmap) {
        let is_first_run = self.ever_ran.is_empty();
        for run in step.runs.iter().filter(|run| run.trusted) {
            for test in take_in(&mut self.ever_listed, &run.listed) {
                self.timeline.first_listed[test as usize] = self.timeline.steps.len();
            }
            let new = take_in(&mut self.ever_ran, &run.ran);
            if !is_first_run && !new.is_empty() {
                edited.extend(
                    new.iter()
                        .filter(|&test| !self.index.register.defined.contains(test)),
                );
            }
        }
        for label in step
            .changed
            .iter_mut()
            .filter(|label| step.flaky.contains(label.test))
        {
            label.weight = FLAKY;
        }
        step.changed
            .sort_by(|a, b| a.test.cmp(&b.test).then(b.weight.total_cmp(&a.weight)));
        step.changed.dedup_by_key(|label| label.test);
        step.edited = edited.iter().collect();
        step.failing = Arc::clone(&self.failing);
        self.timeline.steps.push(step);
    }
}

/// Adds `tests` to `known`, and gives those that were new to it.
fn take_in(known: &mut RoaringBitmap, tests: &RoaringBitmap) -> RoaringBitmap {
    // This is the usual case, and takes one walk over the ranges where a difference takes many.
    if tests.is_subset(known) {
        return RoaringBitmap::new();
    }
    let new = tests - &*known;
    *known |= &new;
    known.optimize();
    new
}

fn moment(commit: Option<&Commit>, branch: Option<&Observation>) -> Moment {
    Moment {
        commit: commit.map(|commit| (commit.id.clone(), commit.time)),
        branch: branch.map(|run| run.recorded),
    }
}

/// The tests that both passed and failed on one commit, in one environment.
fn flaky(runs: &[&Observation]) -> RoaringBitmap {
    let runs = || runs.iter().filter(|run| run.trusted);
    let mut flaky = runs().map(|run| &run.flaky).union();
    for [a, b] in runs().array_combinations() {
        if a.commit.is_some() && (&a.commit, &a.env) == (&b.commit, &b.env) {
            flaky |= (&a.failed ^ &b.failed) & &a.ran & &b.ran;
        }
    }
    flaky
}
