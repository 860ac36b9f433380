//! Listing the stored runs, and removing some.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use itertools::Itertools;
use miette::{Result, ensure, miette};
use rayon::prelude::*;
use serde::Serialize;

use super::{Project, rfc3339};
use crate::{
    id::{CommitId, RunId},
    progress::Progress,
    results::Outcome,
    store::{Damaged, Run},
};

/// Fewer digits of an id could match a run by accident.
const SHORTEST_PREFIX: usize = 4;

/// What tells one run from another in a list.
#[derive(Serialize)]
pub struct RunSummary {
    pub id: RunId,
    #[serde(serialize_with = "rfc3339")]
    pub recorded: SystemTime,
    pub commit: Option<CommitId>,
    pub base: Option<CommitId>,
    pub topic: Option<String>,
    pub env: BTreeMap<String, String>,
    pub full: bool,
    pub trusted: bool,
    pub tests: usize,
    pub failed: usize,
}

impl RunSummary {
    fn new(id: RunId, run: Run) -> Self {
        Self {
            id,
            recorded: run.recorded,
            commit: run.commit,
            base: run.base,
            topic: run.topic,
            env: run.env,
            full: run.full,
            trusted: run.trusted,
            tests: run.outcomes.len(),
            failed: run
                .outcomes
                .iter()
                .filter(|&&outcome| outcome == Outcome::Fail)
                .count(),
        }
    }
}

impl Project {
    /// Every run, newest first. A damaged one is noted and left out.
    pub fn runs(&self, progress: &dyn Progress) -> Result<Vec<RunSummary>> {
        let ids = self.store.list()?;
        progress.stage("reading runs", ids.len());
        self.store.fetch(&ids)?;
        let summarise = |id| {
            progress.step();
            match self.store.read(&id) {
                Err(error) if error.is::<Damaged>() => {
                    progress.note(&error.to_string());
                    None
                }
                run => Some(run.map(|run| RunSummary::new(id, run))),
            }
        };
        let mut runs: Vec<_> = ids
            .into_par_iter()
            .filter_map(summarise)
            .collect::<Result<_>>()?;
        runs.sort_by_key(|run| Reverse(run.recorded));
        Ok(runs)
    }

    /// The runs whose ids start so, damaged or not. Each prefix must name exactly one.
    pub fn runs_named(&self, prefixes: &[String]) -> Result<Vec<RunId>> {
        let ids = self.store.list()?;
        let named = prefixes.iter().map(|prefix| named(&ids, prefix).cloned());
        named.process_results(|ids| ids.unique().collect())
    }

    /// The runs that were recorded more than `age` ago.
    pub fn runs_older_than(&self, age: Duration, progress: &dyn Progress) -> Result<Vec<RunId>> {
        let is_old = |run: &RunSummary| run.recorded.elapsed().is_ok_and(|elapsed| elapsed > age);
        let runs = self.runs(progress)?.into_iter();
        Ok(runs.filter(is_old).map(|run| run.id).collect())
    }

    pub fn forget(&self, ids: &[RunId]) -> Result<()> {
        self.store.remove(ids)
    }
}

fn named<'a>(ids: &'a [RunId], prefix: &str) -> Result<&'a RunId> {
    let help = "`testcast runs` lists the ids";
    ensure!(
        prefix.len() >= SHORTEST_PREFIX,
        help = help,
        "`{prefix}` is too short to name a run: give at least {SHORTEST_PREFIX} digits"
    );
    let digits = prefix.to_ascii_lowercase();
    let matching = ids.iter().filter(|id| id.as_str().starts_with(&digits));
    matching
        .exactly_one()
        .map_err(|matching| match matching.count() {
            0 => miette!(help = help, "there is no run `{prefix}`"),
            count => miette!(
                help = "give more digits",
                "the ids of {count} runs start with `{prefix}`"
            ),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_names_exactly_one_run() {
        let ids = ["abcd12", "abcd34"].map(RunId::from);
        assert_eq!(named(&ids, "ABCD3").unwrap(), &ids[1]);
        for (prefix, reason) in [("abcd", "2 runs"), ("ffff", "no run"), ("", "too short")] {
            assert!(
                named(&ids, prefix)
                    .unwrap_err()
                    .to_string()
                    .contains(reason)
            );
        }
    }
}
