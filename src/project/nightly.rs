//! What fails on the mainline, and which changes let it through.

use miette::{Result, bail};
use serde::Serialize;

use super::Project;
use crate::{
    history::{Env, Suspects, Timeline, Treatment},
    id::{CommitId, TestId},
    progress::Progress,
};

/// A test that fails in the full run of `HEAD`.
#[derive(Debug, Serialize)]
pub struct Failure {
    pub test: TestId,
    /// The first commit of the mainline on which it was seen to fail.
    pub since: Option<CommitId>,
    /// It has given both outcomes on one commit.
    pub flaky: bool,
    /// The changes between its last pass and that commit, oldest first.
    pub changes: Vec<SuspectChange>,
}

#[derive(Debug, Serialize)]
pub struct SuspectChange {
    pub commit: CommitId,
    pub subject: String,
    pub topic: Option<String>,
    pub treatment: Treatment,
}

impl Project {
    /// The failures in the latest full run of `HEAD`, newest first. It fails without such a run.
    pub fn failures(&self, env: &Env, progress: &dyn Progress) -> Result<Vec<Failure>> {
        let head = Some(self.repo.resolve("HEAD")?);
        let history = self.history(progress)?;
        let timeline = Timeline::new(&history.index, env);
        let runs = timeline.steps.iter().flat_map(|step| &step.runs);
        let full = runs.filter(|run| run.full && run.trusted && run.commit == head);
        let Some(run) = full.max_by_key(|run| run.recorded) else {
            bail!(
                help = "run `testcast nightly -- COMMAND` with no filter, in a checkout where `git status` lists nothing",
                "the store has no full run of HEAD"
            );
        };
        let (suspects, flakiness) = (Suspects::new(&timeline), timeline.flakiness());
        let mut failures = Vec::new();
        for test in &run.failed {
            let began = timeline.steps.iter().rposition(|step| {
                (step.began_failing.as_ref()).is_some_and(|began| began.contains(test))
            });
            let changes = began.into_iter().flat_map(|step| suspects.of(test, step));
            let changes = changes.map(|suspect| {
                Ok(SuspectChange {
                    commit: suspect.commit.clone(),
                    subject: self.repo.commit_info(suspect.commit)?.subject,
                    topic: suspect.topic.map(str::to_owned),
                    treatment: suspect.treatment,
                })
            });
            let failure = Failure {
                test: timeline.register.id(test).clone(),
                since: began.and_then(|step| timeline.steps[step].commit.cloned()),
                flaky: flakiness.contains_key(&test),
                changes: changes.collect::<Result<_>>()?,
            };
            failures.push((began, failure));
        }
        failures.sort_by(|(a, one), (b, other)| b.cmp(a).then(one.test.cmp(&other.test)));
        Ok(failures.into_iter().map(|(_, failure)| failure).collect())
    }
}
