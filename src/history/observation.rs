//! A stored run, as sets of numbered tests.

use std::{collections::BTreeMap, time::SystemTime};

use roaring::RoaringBitmap;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Register, TestNo, digest::ChangeId, terms::Term};
use crate::{
    change::Kind,
    id::{CommitId, RunId},
    results::Outcome,
    store::{Roster, Run},
};

/// The share of the unselected tests that `run` adds, to see what the model misses.
pub const AUDIT_SHARE: f64 = 0.02;

/// The values of `--env`. Runs are compared only where these are equal.
pub type Env = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub struct Observation {
    pub id: RunId,
    pub commit: Option<CommitId>,
    pub base: Option<CommitId>,
    /// Where a base that is off the mainline left it.
    pub(super) fork: Option<CommitId>,
    pub topic: Option<String>,
    pub env: Env,
    pub recorded: SystemTime,
    pub full: bool,
    pub trusted: bool,
    /// What a shard's run, or a joined one, says of its plan.
    pub plan: Option<String>,
    pub(super) change: ChangeId,
    pub edited: RoaringBitmap,
    /// Every test that the reports named, skipped ones too.
    pub listed: RoaringBitmap,
    pub ran: RoaringBitmap,
    pub failed: RoaringBitmap,
    /// Failed, then passed on a retry.
    pub flaky: RoaringBitmap,
    /// Said to have changed, by a source that gives no outcomes.
    pub flagged: RoaringBitmap,
    /// Of no use, as that source flags them whether they change or not.
    pub unclear: RoaringBitmap,
    /// Ran by lot, not by the model's choice.
    pub audited: RoaringBitmap,
    /// Digests of sub-results, by test.
    pub(super) details: BTreeMap<TestNo, u64>,
}

/// Reads runs in turn. Most share their roster with the one before, and skip its look-ups.
#[derive(Default)]
pub(super) struct Observer {
    roster: String,
    /// The roster's tests with their places in it, by number.
    numbers: Vec<(TestNo, usize)>,
}

impl Observer {
    pub fn observe(
        &mut self,
        id: RunId,
        run: &Run,
        change: ChangeId,
        register: &mut Register,
    ) -> Observation {
        if self.roster != run.roster.hash {
            self.number(&run.roster, register);
        }
        let having = |wanted: fn(Outcome) -> bool| {
            let tests = self
                .numbers
                .iter()
                .filter(|&&(_, at)| wanted(run.outcomes[at]));
            RoaringBitmap::from_sorted_iter(tests.map(|&(test, _)| test))
                .expect("the numbers are sorted, and a roster names a test once")
        };
        for &(test, at) in &self.numbers {
            if let Some(seconds) =
                run.seconds[at].filter(|_| run.trusted && run.outcomes[at] != Outcome::Skip)
            {
                register.add_duration(test, seconds);
            }
        }
        let added = run
            .change
            .files
            .iter()
            .filter(|file| file.kind == Kind::Added || file.old_path.is_some());
        register
            .transient_files
            .extend(added.map(|file| Term::of(&file.path)));

        let mut edited = RoaringBitmap::from_iter(register.define(&run.edited));
        let paths: FxHashSet<&str> = run.change.files.iter().map(|file| &*file.path).collect();
        edited.extend(self.numbers.iter().filter_map(|&(test, at)| {
            let is_touched = paths.contains(run.roster.files[at].as_deref()?);
            (is_touched && !register.defined.contains(test)).then_some(test)
        }));
        let details = self.numbers.iter();
        Observation {
            id,
            commit: run.commit.clone(),
            base: run.base.clone(),
            fork: None,
            topic: run.topic.clone(),
            env: run.env.clone(),
            recorded: run.recorded,
            full: run.full,
            trusted: run.trusted,
            plan: run.plan.clone(),
            change,
            edited,
            listed: as_ranges(having(|_| true)),
            ran: as_ranges(having(|outcome| outcome != Outcome::Skip)),
            failed: having(|outcome| outcome == Outcome::Fail),
            flaky: having(|outcome| outcome == Outcome::Flaky),
            flagged: having(|outcome| outcome == Outcome::Changed),
            unclear: match run.outcomes.contains(&Outcome::Same) {
                true => having(|outcome| outcome == Outcome::Skip),
                false => RoaringBitmap::new(),
            },
            audited: run.audited.iter().map(|id| register.enter(id)).collect(),
            details: details
                .filter_map(|&(test, at)| Some((test, run.details[at]?)))
                .collect(),
        }
    }

    fn number(&mut self, roster: &Roster, register: &mut Register) {
        self.roster.clone_from(&roster.hash);
        self.numbers = roster
            .tests
            .iter()
            .map(|id| register.enter(id))
            .zip(0..)
            .collect();
        for &(test, at) in &self.numbers {
            if let Some(file) = &roster.files[at] {
                register.set_file(test, file);
            }
        }
        self.numbers.sort_unstable();
    }
}

/// For a set that holds nearly every test, and so is a few long ranges.
fn as_ranges(mut set: RoaringBitmap) -> RoaringBitmap {
    set.optimize();
    set
}
