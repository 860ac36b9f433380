//! Which commits may have changed a test that was not run at each of them.
//!
//! A selected run shows only what the model chose, and the next full run only what is left. Either
//! alone would misjudge the model. Together they show every change between two full runs.

use std::borrow::Cow;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::{Label, Step, Suspect, Suspects, Timeline, Treatment};

/// Most pull requests are merged within this many steps of their last run.
const STEPS_TO_MERGE: usize = 20;

/// A changed test, and the steps of which one changed it.
pub struct Flip {
    pub label: Label,
    /// The step whose run showed it.
    pub seen: usize,
    /// Oldest first, and never none.
    pub suspects: Vec<usize>,
    /// Whether the last suspect's own selection held the test.
    pub is_caught: bool,
}

impl<'a> Timeline<'a> {
    /// The first `end` steps with each commit on its own, answered for by the next full run. The
    /// changed tests of those commits are left out, and given beside it to be [blamed](Self::blame).
    pub fn untangled(&self, end: usize) -> (Self, Vec<Flip>) {
        let mut untangled = self.clone();
        let suspects = Suspects::new(self);
        let mut flips = Vec::new();
        let full_runs = self.steps[..end]
            .iter()
            .positions(Step::is_full_on_mainline);
        for (opening, closing) in full_runs.tuple_windows() {
            let commits = (opening + 1..=closing).filter(|&at| self.steps[at].is_on_mainline());
            let is_one_commit = commits.count() == 1;
            let mut flips_later = RoaringBitmap::new();
            for at in (opening + 1..=closing).rev() {
                let (seen, step) = (&self.steps[at], &mut untangled.steps[at]);
                flips_later |= &seen.flipped;
                // A branch inherits what the mainline had not yet been seen to do.
                let is_inherited = |label: &Label| flips_later.contains(label.test);
                let is_plain = match step.is_on_mainline() {
                    true => is_one_commit,
                    false => !step.changed.iter().any(is_inherited),
                };
                if step.has_full_run() && is_plain {
                    continue;
                }
                step.settled = Some(closing);
                if at == closing {
                    self.stand_alone(step, at);
                } else if step.is_on_mainline() {
                    step.runs.extend(self.steps[closing].full_runs());
                }
                let own = seen.changed.iter().filter(|label| !is_inherited(label));
                step.changed = own.map(|&label| seen.certain(label)).collect();
                let flipped = seen
                    .changed
                    .iter()
                    .filter(|label| seen.flipped.contains(label.test));
                flips
                    .extend(flipped.filter_map(|&label| self.trace(label, opening, at, &suspects)));
            }
        }
        (untangled, flips)
    }

    /// Counts a test as changed by a step.
    pub fn blame(&mut self, at: usize, label: Label) {
        let changed = &mut self.steps[at].changed;
        if let Err(place) = changed.binary_search_by_key(&label.test, |label| label.test) {
            changed.insert(place, label);
        }
    }

    /// Cuts the step of a full run, which spans every commit since the last, down to its own.
    fn stand_alone(&self, step: &mut Step<'a>, at: usize) {
        if let Ok(position) = self.commit_steps.binary_search(&at) {
            let commit = &self.index.commits[position];
            step.base = commit.parent.as_ref();
            step.digest = Cow::Borrowed(&self.index.digests[&commit.change.digest]);
            step.edited = commit.edited.iter().copied().sorted().collect();
        }
    }

    /// Finds the commits after step `opening` that may have made a flip that step `at` showed. There
    /// are none if an edit of the test may have, or if each had the old outcome before its merge.
    fn trace(&self, label: Label, opening: usize, at: usize, suspects: &Suspects) -> Option<Flip> {
        let (test, seen) = (label.test, &self.steps[at]);
        let (before, after) = match (self.is_failing(test, at), self.is_failing(test, at + 1)) {
            (false, true) => (Some(Treatment::Passed), Some(Treatment::Failed)),
            (true, false) => (Some(Treatment::Failed), Some(Treatment::Passed)),
            _ => (None, None),
        };
        let left = (suspects.of(test, at).into_iter())
            .filter(|suspect| suspect.step > opening && Some(suspect.treatment) != before)
            .take_while_inclusive(|suspect| Some(suspect.treatment) != after)
            .collect_vec();
        let edits_it = |suspect: &Suspect| self.steps[suspect.step].has_edited(test);
        let last = left.last().filter(|_| !left.iter().any(edits_it))?;
        Some(Flip {
            label: seen.certain(label),
            seen: at,
            is_caught: Some(last.treatment) == after || last.step == at && !seen.has_full_run(),
            suspects: left.iter().map(|suspect| suspect.step).collect(),
        })
    }

    /// Whether a selection may have decided which failures are left for a step to show. On the
    /// mainline, a full run finds only those that got past the pull requests.
    pub fn is_sifted(&self, at: usize) -> bool {
        let step = &self.steps[at];
        let lately = &self.steps[at.saturating_sub(STEPS_TO_MERGE)..=at];
        let mut runs = lately.iter().flat_map(|step| &step.runs);
        !step.has_full_run() || step.is_on_mainline() && runs.any(|run| !run.full)
    }
}

impl Step<'_> {
    /// A label once it is known whose change it is. Only flakiness still casts doubt on it.
    fn certain(&self, label: Label) -> Label {
        match self.flaky.contains(label.test) {
            true => label,
            false => Label {
                weight: 1.0,
                ..label
            },
        }
    }
}
