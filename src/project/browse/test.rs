//! One test: its past, its own models and what it covers.

use std::{cmp::Reverse, time::SystemTime};

use itertools::Itertools;
use miette::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::{Seen, has_snapshot, rfc3339};
use crate::{
    history::{Catalogue, Digest, Env, Piece, Step, TestNo, Timeline, terms::Term},
    id::{CommitId, TestId},
    model::{Syllabus, per_test::Assessment},
    progress::Silent,
    project::{CounterInUse, OwnModels, Project},
};

const MOVERS: usize = 10;

#[derive(Debug, Serialize)]
pub struct TestView {
    pub id: TestId,
    pub files: Vec<String>,
    pub seconds: Option<f32>,
    /// Oldest first.
    pub outcomes: Vec<PastOutcome>,
    pub moved_by: Vec<Mover>,
    /// The K best of its trained models; empty if it has none.
    pub counters: Vec<CounterInUse>,
    /// `None` where it has too little history.
    pub models: Option<[Assessment; 7]>,
    /// The functions that it executed; `None` unless a coverage map measured it.
    pub covers: Option<Vec<String>>,
}

#[derive(Debug, Serialize)]
pub struct PastOutcome {
    pub outcome: Seen,
    /// `None` for a run of a dirty tree.
    pub commit: Option<CommitId>,
    /// `None` where the clone lacks the commit.
    pub subject: Option<String>,
    #[serde(serialize_with = "rfc3339")]
    pub time: SystemTime,
}

/// A file, the changes that edited it while the test ran, and those of them that changed the test.
#[derive(Debug, Serialize)]
pub struct Mover {
    pub file: String,
    pub edits: usize,
    pub changes: usize,
}

impl Project {
    /// `None` for a test that history has never met.
    pub fn browse_test(&self, id: &str) -> Result<Option<TestView>> {
        let history = self.history(&Silent)?;
        let timeline = Timeline::new(&history.index, &Env::new());
        let (register, catalogue) = (timeline.register, &history.index.catalogue);
        let Some(test) = register.number(id) else {
            return Ok(None);
        };
        let id = register.id(test);
        let pieces = catalogue.pieces(id);
        let files = files_of(pieces, register.file(test), catalogue);
        let is_snapshot = has_snapshot(pieces);
        let steps = match is_snapshot {
            true => self.since_added(&timeline.steps, test, &files),
            false => &timeline.steps,
        };
        let seen = steps
            .iter()
            .filter_map(|step| Some((step, Seen::in_step(step, test, is_snapshot)?)))
            .collect_vec();

        let counters = self.latest_checkpoint().and_then(|saved| {
            let models = saved.blend.panel.models(id.as_str())?;
            Some(OwnModels::new(models, &Digest::default(), catalogue).counters)
        });
        let map = self.coverage_map().ok().filter(|map| map.knows(id));
        Ok(Some(TestView {
            id: id.clone(),
            files,
            seconds: register.seconds(test),
            outcomes: (seen.par_iter())
                .filter_map(|&(step, outcome)| self.past_outcome(step, outcome))
                .collect(),
            moved_by: movers(&seen),
            counters: counters.unwrap_or_default(),
            models: Syllabus::new(self.lesson(&history, &timeline)).assess(test, self.k_best()),
            covers: map.map(|map| map.covered_by(id).iter().map(ToString::to_string).collect()),
        }))
    }

    /// Leaves out the commits before the test was written, which are no runs of it.
    fn since_added<'s, 'a>(
        &self,
        steps: &'s [Step<'a>],
        test: TestNo,
        files: &[String],
    ) -> &'s [Step<'a>] {
        let lacks_it = |base: &CommitId| {
            (files.iter()).all(|file| matches!(self.repo.blob_at(base, file), Ok(None)))
        };
        let first = (steps.iter())
            .position(|step| step.has_changed(test) || step.has_edited(test))
            .filter(|&at| steps[at].base.is_none_or(lacks_it));
        &steps[first.unwrap_or(0)..]
    }

    fn past_outcome(&self, step: &Step, outcome: Seen) -> Option<PastOutcome> {
        let info = step.commit.and_then(|id| self.repo.commit_info(id).ok());
        let recorded = step.runs.first().map(|run| run.recorded);
        Some(PastOutcome {
            outcome,
            commit: step.commit.cloned(),
            time: info.as_ref().map(|info| info.time).or(recorded)?,
            subject: info.map(|info| info.subject),
        })
    }
}

fn files_of(pieces: &[Piece], reported: Option<&str>, catalogue: &Catalogue) -> Vec<String> {
    let holds_it = |path: &&str| {
        pieces
            .iter()
            .map(|piece| piece.file)
            .contains(&Term::of(path))
    };
    let files = catalogue.paths().filter(holds_it).chain(reported);
    files.sorted().dedup().map(str::to_owned).collect()
}

fn movers(seen: &[(&Step, Seen)]) -> Vec<Mover> {
    let edits_where = |wanted: fn(Seen) -> bool| {
        let steps = seen.iter().filter(|&&(_, seen)| wanted(seen));
        steps.flat_map(|&(step, _)| &step.digest.paths).counts()
    };
    let edits = edits_where(|_| true);
    let changes = edits_where(|seen| seen == Seen::Changed).into_iter();
    changes
        .k_smallest_by_key(MOVERS, |&(file, count)| (Reverse(count), edits[file], file))
        .map(|(file, changes)| Mover {
            file: file.clone(),
            edits: edits[file],
            changes,
        })
        .collect()
}
