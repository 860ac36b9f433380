//! What GitHub Actions and GitLab CI say about the job that is running.

use std::{env, fs};

use serde_json::Value;

use crate::id::CommitId;

/// Most services set `CI`. Jenkins, Azure Pipelines, TeamCity, CodeBuild, Bamboo and GoCD may not.
const OTHER_SERVICES: [&str; 7] = [
    "CI",
    "JENKINS_URL",
    "TF_BUILD",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
    "bamboo_buildKey",
    "GO_PIPELINE_NAME",
];

/// How the temporary branches of GitHub's, Mergify's and Trunk's merge queues start.
const QUEUE_PREFIXES: [&str; 3] = ["gh-readonly-queue/", "mergify/merge-queue/", "trunk-merge/"];

/// Why the job runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Event {
    /// No CI: a developer's machine.
    #[default]
    None,
    PullRequest,
    MergeQueue,
    Schedule,
    Tag,
    Push,
    /// Started by hand or by another job, or on a service that is not known here.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub event: Event,
    /// The commit that the service checks out.
    pub commit: Option<CommitId>,
    /// Whether `commit` is the service's trial merge of a pull request into its target.
    pub is_trial_merge: bool,
    /// A pull request's own last commit.
    pub head: Option<CommitId>,
    /// The base that the event names. A push of a new branch has none.
    pub base: Option<CommitId>,
    /// The branch at hand, or a pull request's source.
    pub branch: Option<String>,
    pub is_protected: bool,
    /// The branch that a pull request is to be merged into.
    pub target_branch: Option<String>,
    pub default_branch: Option<String>,
    pub pull_request: Option<String>,
    /// Whether the code comes from a fork, or can't be shown not to.
    pub is_fork: bool,
    /// Its name, and a number that rises when it is run again. On GitHub, the jobs of a matrix
    /// share both.
    pub attempt: Option<(String, u64)>,
}

impl Job {
    pub fn from_env() -> Self {
        Self::from_variables(|name| env::var(name).ok())
    }

    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let get = |name: &str| lookup(name).filter(|value| !value.is_empty());
        let is_set = |name: &str| get(name).is_some_and(|v| v != "false" && v != "0");
        if is_set("GITHUB_ACTIONS") {
            github(get)
        } else if is_set("GITLAB_CI") {
            gitlab(get)
        } else if OTHER_SERVICES.into_iter().any(is_set) {
            Self {
                event: Event::Other,
                ..Self::default()
            }
        } else {
            Self::default()
        }
    }
}

fn github(get: impl Fn(&str) -> Option<String>) -> Job {
    let payload = get("GITHUB_EVENT_PATH").and_then(|path| fs::read(path).ok());
    let payload = payload.and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    let field = |pointer: &str| match payload.as_ref()?.pointer(pointer)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let reference = get("GITHUB_REF").unwrap_or_default();
    let mut job = Job {
        commit: commit(get("GITHUB_SHA")),
        branch: reference.strip_prefix("refs/heads/").map(String::from),
        is_protected: get("GITHUB_REF_PROTECTED").is_some_and(|value| value == "true"),
        default_branch: field("/repository/default_branch"),
        attempt: attempt(get("GITHUB_JOB"), get("GITHUB_RUN_ATTEMPT")),
        ..Job::default()
    };
    job.event = match get("GITHUB_EVENT_NAME").unwrap_or_default().as_str() {
        name if name.starts_with("pull_request") => {
            let pull = reference.strip_prefix("refs/pull/");
            let number = pull.and_then(|rest| rest.strip_suffix("/merge"));
            job.is_trial_merge = number.is_some();
            job.pull_request = field("/pull_request/number").or(number.map(String::from));
            job.head = commit(field("/pull_request/head/sha"));
            job.base = commit(field("/pull_request/base/sha"));
            job.branch = get("GITHUB_HEAD_REF").or(field("/pull_request/head/ref"));
            job.target_branch = get("GITHUB_BASE_REF").or(field("/pull_request/base/ref"));
            let source = field("/pull_request/head/repo/full_name");
            job.is_fork = source.is_none() || source != field("/pull_request/base/repo/full_name");
            Event::PullRequest
        }
        "merge_group" => {
            job.base = commit(field("/merge_group/base_sha"));
            Event::MergeQueue
        }
        "schedule" => {
            // Schedules run on the default branch only.
            job.default_branch = job.default_branch.or(job.branch.clone());
            Event::Schedule
        }
        _ if reference.starts_with("refs/tags/") => Event::Tag,
        // The queue's temporary branches raise push events too.
        _ if job.branch.as_deref().is_some_and(is_queue_branch) => Event::MergeQueue,
        "push" => {
            job.base = commit(field("/before"));
            Event::Push
        }
        _ => Event::Other,
    };
    job
}

fn gitlab(get: impl Fn(&str) -> Option<String>) -> Job {
    let mut job = Job {
        commit: commit(get("CI_COMMIT_SHA")),
        branch: get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME").or(get("CI_COMMIT_BRANCH")),
        is_protected: get("CI_COMMIT_REF_PROTECTED").is_some_and(|value| value == "true"),
        default_branch: get("CI_DEFAULT_BRANCH"),
        pull_request: get("CI_MERGE_REQUEST_IID"),
        attempt: attempt(get("CI_JOB_NAME"), get("CI_JOB_ID")),
        ..Job::default()
    };
    job.event = match get("CI_PIPELINE_SOURCE").unwrap_or_default().as_str() {
        // Not by source, which in a child pipeline is its parent.
        _ if job.pull_request.is_some() => {
            // Only a trial merge has the target's hash, and only then is the diff's base too old.
            let target = commit(get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"));
            job.is_trial_merge = target.is_some();
            job.base = target.or(commit(get("CI_MERGE_REQUEST_DIFF_BASE_SHA")));
            job.head = commit(get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"));
            let project = get("CI_MERGE_REQUEST_PROJECT_ID");
            let source = get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID");
            job.is_fork = source.is_none() || source != project;
            // In a fork's own pipeline, the branch of that name may hold some of the request's commits.
            let is_in_fork = get("CI_PROJECT_ID").is_some_and(|own| Some(own) != project);
            job.target_branch = get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME").filter(|_| !is_in_fork);
            match get("CI_MERGE_REQUEST_EVENT_TYPE").as_deref() {
                Some("merge_train") => Event::MergeQueue,
                _ => Event::PullRequest,
            }
        }
        "schedule" => Event::Schedule,
        _ if get("CI_COMMIT_TAG").is_some() => Event::Tag,
        "push" => {
            job.base = commit(get("CI_COMMIT_BEFORE_SHA"));
            Event::Push
        }
        _ => Event::Other,
    };
    job
}

pub(super) fn is_queue_branch(branch: &str) -> bool {
    QUEUE_PREFIXES.iter().any(|start| branch.starts_with(start))
}

fn attempt(name: Option<String>, number: Option<String>) -> Option<(String, u64)> {
    Some((name?, number?.parse().ok()?))
}

/// Both services write "no commit" as a hash of zeros.
fn commit(hash: Option<String>) -> Option<CommitId> {
    hash.filter(|hash| hash.bytes().any(|digit| digit != b'0'))
        .map(CommitId::from)
}
