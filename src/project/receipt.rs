//! What a shard's run says of itself, beyond its outcomes.

use std::{
    collections::BTreeSet,
    env::{self, consts},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Part, TestCommand, invoke::Observed};
use crate::{id::TestId, select::Shard};

/// What a shell changes between one command and the next.
const SHELL_VARIABLES: [&str; 3] = ["_", "OLDPWD", "SHLVL"];

/// It is kept in the run's `plan`.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub plan: String,
    pub shard: Shard,
    #[serde(default)]
    started: Option<SystemTime>,
    /// Orders the attempts at a shard.
    pub ended: SystemTime,
    pub exit_code: i32,
    /// The runner set out to run tests that it never reported.
    pub has_stopped: bool,
    /// How many planned tests the command does not have, as on another platform.
    pub absent: usize,
    pub is_filtered: bool,
    /// A digest of the platform and the command, whose words may hold a secret.
    #[serde(default)]
    pub setting: Option<String>,
    /// A digest of the tests that the runner found before any were left out, where it tells.
    #[serde(default)]
    pub listed: Option<String>,
    /// One digest of all the environment's variables. Two jobs hardly ever have the same.
    #[serde(default)]
    variables: Option<String>,
    /// The job's name and number, where its CI service tells.
    #[serde(default)]
    attempt: Option<(String, u64)>,
}

/// What the runner has told of its tests, in all of a job's invocations.
pub(super) struct Account {
    started: SystemTime,
    /// Those that it set out to run.
    promised: BTreeSet<TestId>,
    listed: Option<String>,
}

impl Account {
    pub fn open() -> Self {
        Self {
            started: SystemTime::now(),
            promised: BTreeSet::new(),
            listed: None,
        }
    }

    pub fn add(&mut self, observed: &Observed) {
        self.promised
            .extend(observed.expected.iter().flatten().cloned());
        let listed = || observed.listed.as_ref().map(digest);
        self.listed = self.listed.take().or_else(listed);
    }

    /// `observed` is the invocation that stands for the job.
    pub fn close(
        self,
        part: &Part,
        command: &TestCommand,
        planned: &BTreeSet<TestId>,
        observed: &Observed,
    ) -> Receipt {
        let words = command.words.iter().map(String::as_str);
        Receipt {
            plan: part.plan.clone(),
            shard: part.shard,
            started: Some(self.started),
            ended: SystemTime::now(),
            exit_code: observed.exit.code,
            has_stopped: !observed.missing(&self.promised).is_empty(),
            absent: observed.missing(planned.difference(&self.promised)).len(),
            is_filtered: command.is_filtered(),
            setting: Some(digest(words.chain([consts::OS, consts::ARCH]))),
            listed: self.listed,
            variables: Some(digest(variables())),
            attempt: part.attempt.clone(),
        }
    }
}

impl Receipt {
    /// `None` for the `plan` of a joined run, which is only the plan's id.
    pub fn parse(plan: &str) -> Option<Self> {
        serde_json::from_str(plan).ok()
    }

    /// Whether this job could be a retry of that one. So could the next job of a matrix.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.shard == earlier.shard
            && self.setting == earlier.setting
            && self.started.is_none_or(|started| started >= earlier.ended)
    }

    /// Whether the two are attempts at one job, if anything tells.
    pub fn is_same_job(&self, other: &Self) -> Option<bool> {
        if self.variables == other.variables {
            return Some(true);
        }
        let ((name, number), (other_name, other_number)) =
            self.attempt.as_ref().zip(other.attempt.as_ref())?;
        Some(name == other_name && number != other_number)
    }
}

fn variables() -> BTreeSet<String> {
    env::vars_os()
        .filter(|(name, _)| SHELL_VARIABLES.iter().all(|own| name != own))
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .collect()
}

fn digest(items: impl IntoIterator<Item: std::fmt::Display>) -> String {
    format!("{:016x}", xxh3_64(itertools::join(items, "\0").as_bytes()))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn a_job_that_overlaps_another_is_no_retry_of_it() {
        let time = |seconds| UNIX_EPOCH + Duration::from_secs(seconds);
        let job = |started, ended| {
            let receipt = serde_json::json!({
                "plan": "p", "shard": "1/2", "started": time(started), "ended": time(ended),
                "exit_code": 0, "has_stopped": false, "absent": 0, "is_filtered": false,
            });
            Receipt::parse(&receipt.to_string()).unwrap()
        };
        assert!(job(20, 30).follows(&job(0, 10)));
        assert!(!job(5, 30).follows(&job(0, 10)));
    }
}
