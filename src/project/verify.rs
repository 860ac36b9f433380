//! The last step of a sharded run: proving that the plan was carried out, and joining its runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    path::PathBuf,
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result};
use rayon::prelude::*;
use serde::Serialize;
use walkdir::WalkDir;

use super::{Plan, Project, in_a_line, invoke::CONDITIONAL_SHARE, listing::has, receipt::Receipt};
use crate::{
    id::TestId,
    progress::Progress,
    results::Outcome,
    select::Shard,
    store::{Damaged, Run, TestResult, artifact},
};

/// How many tests a problem names.
const NAMED: usize = 10;

#[derive(Debug, Default, Serialize)]
pub struct Proof {
    /// The tests that the plan chose from.
    pub known: usize,
    pub planned: usize,
    pub passed: usize,
    /// Failed, then passed on a retry of the test or of its shard.
    pub flaky: usize,
    pub skipped: usize,
    /// Planned tests that the command does not have, by its filter or on this platform.
    pub absent: usize,
    /// The planned tests that no shard reported.
    pub unreported: Vec<TestId>,
    /// Whether the shards together are a full run.
    pub full: bool,
    /// Empty if the plan is proved.
    pub problems: Vec<String>,
}

/// What `verify` is to take on the user's word.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowed {
    /// The command rightly lacks many of the planned tests.
    pub absent: bool,
    /// A later job with a shard's command and platform is a retry of it.
    pub retries: bool,
}

type Attempt = (Receipt, Run);

impl Project {
    /// Checks the shards' runs against the plan, and if all reported, stores them as one run. They
    /// are read from `exports`, which are files or folders, or if there are none, from the store.
    /// A planned test may go unreported only where every shard's command lacks it.
    pub fn verify(
        &self,
        plan: &Plan,
        exports: &[PathBuf],
        allowed: Allowed,
        progress: &dyn Progress,
    ) -> Result<Proof> {
        let mut attempts = self.attempts(plan, exports)?;
        attempts.sort_by_key(|(receipt, _)| receipt.ended);
        let mut proof = Proof {
            known: plan.prediction.tests.len(),
            planned: plan.prediction.selected().count(),
            ..Proof::default()
        };
        let Some((newest, _)) = attempts.last() else {
            proof.problems.push("no shard of this plan reported".into());
            return Ok(proof);
        };

        let (mut latest, mut is_complete) = (Vec::new(), true);
        for (shard, planned) in plan.prediction.parts(newest.shard) {
            match attempts.iter().rfind(|(receipt, _)| receipt.shard == shard) {
                Some(attempt) => {
                    is_complete &= proof.judge(shard, &planned, attempt);
                    latest.push(attempt);
                }
                None if planned.is_empty() && !shard.is_first() => {}
                None => {
                    is_complete = false;
                    proof.problems.push(format!("shard {shard} did not report"));
                }
            }
        }
        let mut joined = join(&latest, &attempts);
        let count = |wanted| joined.outcomes.iter().filter(|&&one| one == wanted).count();
        [proof.passed, proof.flaky, proof.skipped] =
            [Outcome::Pass, Outcome::Flaky, Outcome::Skip].map(count);
        if proof.passed + proof.flaky == 0 && proof.problems.is_empty() {
            proof.problems.push("every test was skipped".into());
        }
        let planned = plan.prediction.selected().map(|test| &test.id);
        proof.unreported = planned
            .filter(|test| !has(&joined, test))
            .cloned()
            .collect();
        let receipts = latest.iter().map(|(receipt, _)| receipt).collect_vec();
        let is_filtered = receipts.iter().any(|receipt| receipt.is_filtered);
        is_complete &= proof.judge_retries(&attempts, &latest, allowed.retries);
        if let Some(shard) = shared_shard(&attempts).filter(|_| !allowed.retries) {
            proof.problems.push(format!(
                "shard {shard} ran in several jobs, as in a matrix; give each kind of job its own plan"
            ));
            is_complete = false;
        }
        if let Some(problem) = proof.doubt_absences(&receipts, is_filtered, allowed.absent) {
            proof.problems.push(problem);
            is_complete = false;
        }
        if is_complete {
            let share = if is_filtered { 0.0 } else { CONDITIONAL_SHARE };
            proof.full = plan.prediction.unselected().next().is_none()
                && proof.skipped < joined.outcomes.len()
                && !(is_filtered && proof.planned == 0)
                && proof.absent as f64 <= share * proof.planned as f64;
            joined.full = proof.full;
            joined.trusted &= plan.trusted;
            joined.plan = Some(plan.id.clone());
            if let Err(error) = self.record(&[joined]) {
                progress.note(&format!("nothing is recorded: {}", in_a_line(&error)));
            }
        }
        Ok(proof)
    }

    /// The runs that count towards the plan. A stranger's never do, unless the plan is one too.
    fn attempts(&self, plan: &Plan, exports: &[PathBuf]) -> Result<Vec<Attempt>> {
        let attempt = |run: Run| {
            let receipt =
                Receipt::parse(run.plan.as_ref()?).filter(|receipt| receipt.plan == plan.id)?;
            (run.trusted || !plan.trusted).then_some((receipt, run))
        };
        if exports.is_empty() {
            let ids = self.store.list()?;
            self.store.fetch(&ids)?;
            let runs = ids.par_iter().map(|id| self.store.read(id));
            return runs
                .filter(|run| !run.as_ref().is_err_and(|error| error.is::<Damaged>()))
                .filter_map(|run| run.map(attempt).transpose())
                .collect();
        }
        let mut attempts = Vec::new();
        for entry in exports.iter().flat_map(WalkDir::new) {
            let path = entry.into_diagnostic()?.into_path();
            if !path.is_dir() {
                let runs = artifact::read(&path, &self.suite.name)?;
                attempts.extend(runs.into_iter().filter_map(attempt));
            }
        }
        Ok(attempts)
    }
}

impl Proof {
    /// Notes what is wrong with a shard's run, and tells whether it ran to its end.
    fn judge(&mut self, shard: Shard, planned: &[&TestId], (receipt, run): &Attempt) -> bool {
        let missing = planned.iter().filter(|test| !has(run, test)).collect_vec();
        let failed = failures(run);

        let mut complain = |what: String| self.problems.push(format!("shard {shard} {what}"));
        if run.outcomes.is_empty() {
            complain(format!(
                "exited with code {}, and reported no test",
                receipt.exit_code
            ));
            return false;
        }
        if !failed.is_empty() {
            complain(format!("failed {}", names(&failed)));
        } else if receipt.exit_code != 0 {
            complain(format!("exited with code {}", receipt.exit_code));
        }
        let is_short = missing.len() > receipt.absent;
        if is_short {
            complain(format!("did not report {}", names(&missing)));
        } else if receipt.has_stopped {
            complain("stopped before its last test".into());
        }
        self.absent += receipt.absent;
        !is_short && !receipt.has_stopped
    }

    /// Notes each failure of an earlier attempt that no retry has put right, and tells whether
    /// there is none.
    fn judge_retries(&mut self, all: &[Attempt], latest: &[&Attempt], allow_retries: bool) -> bool {
        let before = self.problems.len();
        let is_latest =
            |attempt: &&Attempt| latest.iter().any(|last| std::ptr::eq(*last, *attempt));
        for (receipt, run) in all.iter().filter(|attempt| !is_latest(attempt)) {
            let (shard, mut failed) = (receipt.shard, failures(run));
            if failed.is_empty() && receipt.exit_code == 0 {
                continue;
            }
            let Some((last, retry)) = latest.iter().find(|(last, _)| last.follows(receipt)) else {
                self.problems.push(format!(
                    "shard {shard} failed in a job that no later one repeats with the same command and platform; give each kind of job its own plan"
                ));
                continue;
            };
            let outcome = |test| Some(retry.outcomes[retry.roster.tests.binary_search(test).ok()?]);
            failed.retain(|test| outcome(test).is_none_or(|outcome| outcome == Outcome::Skip));
            if !failed.is_empty() {
                let failed = names(&failed);
                (self.problems).push(format!(
                    "shard {shard} failed {failed}, which its retry did not run"
                ));
            } else if !allow_retries && last.is_same_job(receipt).is_none() {
                self.problems.push(format!(
                    "shard {shard} failed, and then ran with other variables; give each job of a matrix its own plan, or if that was a retry, pass --allow-retries"
                ));
            }
        }
        self.problems.len() == before
    }

    /// Why a test that one shard's command lacks may be one that should have run, if so.
    fn doubt_absences(
        &self,
        receipts: &[&Receipt],
        is_filtered: bool,
        allow_absent: bool,
    ) -> Option<String> {
        let listings = || receipts.iter().map(|receipt| &receipt.listed);
        if !listings().flatten().all_equal() {
            return Some("the shards found different tests, so some may have run in none; give all the same filters, dependencies and platform".into());
        }
        if allow_absent || self.unreported.is_empty() {
            return None;
        }
        let absent = names(&self.unreported);
        let are_alike = listings().all(Option::is_some)
            || receipts.iter().map(|receipt| &receipt.setting).all_equal();
        if !are_alike {
            return Some(format!(
                "no shard reported {absent}, and their commands or platforms differ; make them the same, or pass --allow-absent"
            ));
        }
        let lacks_many = self.absent as f64 > (CONDITIONAL_SHARE * self.known as f64).max(1.0);
        (lacks_many && !is_filtered).then(|| format!(
            "the command does not have {absent}; check its folder and paths, or pass --allow-absent"
        ))
    }

    /// The first few of the planned tests that no shard reported, if there are any.
    pub fn name_unreported(&self) -> Option<String> {
        (!self.unreported.is_empty()).then(|| names(&self.unreported))
    }
}

/// A shard that two jobs ran. Then a third, which left no run, would go unnoticed.
fn shared_shard(attempts: &[Attempt]) -> Option<Shard> {
    let receipts = attempts.iter().map(|(receipt, _)| receipt);
    let mut pairs = receipts.array_combinations();
    let [shared, _] = pairs
        .find(|[one, other]| one.shard == other.shard && one.is_same_job(other) == Some(false))?;
    Some(shared.shard)
}

fn failures(run: &Run) -> Vec<&TestId> {
    let outcomes = run.roster.tests.iter().zip(&run.outcomes);
    let failed = outcomes.filter(|(_, outcome)| **outcome == Outcome::Fail);
    failed.map(|(test, _)| test).collect()
}

fn names(tests: &[impl Display]) -> String {
    let named = tests.iter().take(NAMED).join(", ");
    match tests.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// One run from each shard's latest. A test that passes there and failed before is flaky.
fn join(latest: &[&Attempt], all: &[Attempt]) -> Run {
    let runs = || latest.iter().map(|(_, run)| run);
    let mut results = BTreeMap::<TestId, TestResult>::new();
    for result in runs().flat_map(Run::results) {
        let outcome = result.outcome;
        let kept = results.entry(result.test.clone()).or_insert(result);
        kept.outcome = kept.outcome.and(outcome);
    }
    let earlier = all.iter().flat_map(|(_, run)| run.results());
    for failed in earlier.filter(|result| result.outcome == Outcome::Fail) {
        if let Some(kept) = results.get_mut(&failed.test)
            && kept.outcome == Outcome::Pass
        {
            kept.outcome = Outcome::Flaky;
        }
    }
    // If one shard's tree was not the commit's, then neither is the whole.
    let model = runs().min_by_key(|run| run.commit.is_some());
    let audited: BTreeSet<_> = runs().flat_map(|run| &run.audited).cloned().collect();
    let joined = Run {
        recorded: std::time::SystemTime::now(),
        trusted: runs().all(|run| run.trusted),
        audited: audited.into_iter().collect(),
        ..model.cloned().unwrap_or_default()
    };
    joined.with_results(results.into_values().collect())
}
