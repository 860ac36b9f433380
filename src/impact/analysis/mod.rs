//! Which tests a change can affect.

mod rules;

use std::collections::{BTreeMap, BTreeSet};

use miette::Result;

use super::{map::Map, sources::content_digest};
use crate::{
    change::{Diff, Repo},
    id::{CommitId, TestId},
};
use rules::Analysis;

/// What a change can affect, among the tests that the map knows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Impact {
    /// Affected tests, each with the reason. They stay the first suspects if everything is affected.
    pub tests: BTreeMap<TestId, String>,
    /// Why every test is affected, if it is.
    pub everything: Option<String>,
    /// New and edited functions that no test executed, as `file:function`.
    pub uncovered: Vec<String>,
    /// Whether the change is all comments and layout, and so spares even the tests that the map lacks.
    pub is_cosmetic: bool,
    /// Whether more changed than comments, layout and prose.
    has_code: bool,
    /// The functions whose tests are affected, as `file:function`.
    pub(super) changed: BTreeSet<String>,
}

impl Map {
    /// The tests that `diff`, which starts from `base`, can affect. It skips files not to `keep`.
    pub fn impact(
        &self,
        diff: &Diff,
        repo: &Repo,
        base: &CommitId,
        keep: impl Fn(&str) -> bool,
    ) -> Result<Impact> {
        let mut impact = Analysis::run(self, diff, repo, base, &keep);
        if impact.has_code && impact.everything.is_none() {
            // A test that was affected since it was measured may execute anything by now.
            let stale = self.outdated(repo, base, &keep)?;
            let explain = |why| format!("the map is older than the base: {why}");
            impact.everything = stale.everything.map(explain);
            for (test, why) in stale.tests {
                impact.tests.entry(test).or_insert_with(|| explain(why));
            }
        }
        Ok(impact)
    }

    /// The tests whose entries may no longer hold at `commit`.
    pub(super) fn outdated(
        &self,
        repo: &Repo,
        commit: &CommitId,
        keep: &dyn Fn(&str) -> bool,
    ) -> Result<Impact> {
        if repo.contains(&self.commit) {
            let diff = repo.diff(Some(&self.commit), commit)?;
            return Ok(Analysis::run(self, &diff, repo, commit, keep));
        }
        let is_current = content_digest(&repo.touched(None, commit)?) == self.content;
        let why = || {
            format!(
                "this clone lacks {}, where it was measured",
                self.commit.short()
            )
        };
        Ok(Impact {
            everything: (!is_current).then(why),
            ..Impact::default()
        })
    }
}
