//! Which commit a change is compared with, on a developer's machine and in CI.

use std::fs;

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};
use testcast::{
    change::{Repo, Revision, Target, ci::Job},
    config::Config,
};

use crate::{change::open, support};

const ZEROS: &str = "0000000000000000000000000000000000000000";

/// ```text
/// root ─ fork ─ main ────────── merge
///           └─ first ─ topic ───┘
/// ```
/// `main` and `topic` are branches, and `merge` is a pull request's trial merge.
struct History {
    scratch: support::Repo,
    root: String,
    fork: String,
    main: String,
    first: String,
    topic: String,
    merge: String,
}

impl History {
    fn new() -> Self {
        let scratch = support::Repo::new();
        let commit = |name| scratch.commit(&[(name, name)]);
        let (root, fork, main) = (commit("root"), commit("fork"), commit("on-main"));
        scratch.git(&["checkout", "-qb", "topic", &fork]);
        let (first, topic) = (commit("first"), commit("second"));
        scratch.git(&["checkout", "-q", "--detach", "main"]);
        scratch.git(&["merge", "-q", "--no-ff", "-m", "merge", "topic"]);
        let merge = scratch.git(&["rev-parse", "HEAD"]);
        scratch.git(&["tag", "trial"]);
        Self {
            scratch,
            root,
            fork,
            main,
            first,
            topic,
            merge,
        }
    }

    fn at(&self, revision: &str, job: Job) -> Repo {
        self.scratch.git(&["checkout", "-q", revision]);
        open(&self.scratch).with_job(job)
    }

    fn shallow(&self, reference: &str, depth: u32, job: Job) -> (TempDir, Repo) {
        let folder = TempDir::new().unwrap();
        let (depth, to) = (format!("--depth={depth}"), folder.path().to_str().unwrap());
        self.scratch.git(&[
            "clone",
            "-q",
            "--no-local",
            &depth,
            "-b",
            reference,
            ".",
            to,
        ]);
        let repo = Repo::open(folder.path()).unwrap().with_job(job);
        (folder, repo)
    }

    /// The payload's hash of the target is from before `main` moved on.
    fn pull_request(&self, source: &str) -> Job {
        let payload = json!({"pull_request": {
            "number": 7,
            "head": {"sha": self.topic, "ref": "topic", "repo": {"full_name": source}},
            "base": {"sha": self.fork, "ref": "main", "repo": {"full_name": "shop/shop"}},
        }});
        github("pull_request", "refs/pull/7/merge", &self.merge, payload)
    }
}

fn job(variables: &[(&str, &str)]) -> Job {
    Job::from_variables(|name| Some(variables.iter().find(|v| v.0 == name)?.1.to_owned()))
}

fn github(event: &str, reference: &str, commit: &str, mut payload: Value) -> Job {
    payload["repository"] = json!({"default_branch": "main"});
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, payload.to_string()).unwrap();
    job(&[
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_EVENT_NAME", event),
        ("GITHUB_EVENT_PATH", file.path().to_str().unwrap()),
        ("GITHUB_REF", reference),
        ("GITHUB_SHA", commit),
    ])
}

fn push(branch: &str, before: &str, commit: &str) -> Job {
    github(
        "push",
        &format!("refs/heads/{branch}"),
        commit,
        json!({"before": before}),
    )
}

fn gitlab(commit: &str, variables: &[(&str, &str)]) -> Job {
    let always = [
        ("GITLAB_CI", "true"),
        ("CI_DEFAULT_BRANCH", "main"),
        ("CI_COMMIT_SHA", commit),
    ];
    job(&[&always, variables].concat())
}

fn target(repo: &Repo, revision: &str, base: Option<&str>) -> miette::Result<Target> {
    repo.target(Revision::Commit(revision.into()), base, &Config::default())
}

fn base(repo: &Repo) -> String {
    target(repo, "HEAD", None)
        .unwrap()
        .base
        .unwrap()
        .to_string()
}

fn tip(repo: &Repo) -> String {
    repo.mainline_tip(&Config::default()).unwrap().to_string()
}

fn runs_everything(repo: &Repo) -> bool {
    repo.why_run_everything(&Config::default()).is_some()
}

#[test]
fn a_topic_branch_is_compared_with_where_it_left_the_default_branch() {
    let history = History::new();
    let repo = history.at("topic", Job::default());
    assert_eq!([base(&repo), tip(&repo)], [&*history.fork; 2]);
    history.scratch.write("dirty", "x");
    let dirty = repo
        .target(Revision::WorkingTree, None, &Config::default())
        .unwrap();
    assert_eq!(
        Vec::from_iter(dirty.diff.files.iter().map(|f| &f.path)),
        ["dirty", "first", "second"]
    );
    assert_eq!(dirty.topic.as_deref(), Some("topic"));
}

#[test]
fn the_default_branch_is_compared_with_its_first_parent() {
    let history = History::new();
    let repo = history.at("main", Job::default());
    assert_eq!([base(&repo), tip(&repo)], [&*history.fork, &history.main]);
    assert_eq!(target(&repo, "HEAD", None).unwrap().topic, None);
    assert_eq!(target(&repo, &history.root, None).unwrap().base, None);
    assert!(!runs_everything(&repo));
}

#[test]
fn ranges_and_the_base_option_name_a_base() {
    let history = History::new();
    let repo = history.at("topic", Job::default());
    for (revision, base, expected) in [
        ("main..topic", None, &history.main),
        ("main...", None, &history.fork),
        ("topic", Some("main"), &history.fork),
        ("topic", Some(&*history.main), &history.main),
    ] {
        assert_eq!(
            target(&repo, revision, base)
                .unwrap()
                .base
                .unwrap()
                .as_str(),
            expected
        );
    }
    assert!(target(&repo, "main..topic", Some("main")).is_err());
    let unknown = target(&repo, "tpoic", None).unwrap_err();
    assert_eq!(unknown.to_string(), "unknown revision `tpoic`");
}

#[test]
fn a_pull_request_is_compared_with_what_it_was_merged_into() {
    let history = History::new();
    let repo = history.at(&history.merge, history.pull_request("shop/shop"));
    assert_eq!([base(&repo), tip(&repo)], [&*history.main; 2]);
    assert!(!runs_everything(&repo) && !repo.job().is_fork);
    assert_eq!(
        target(&repo, "HEAD", None).unwrap().topic.as_deref(),
        Some("topic")
    );

    let repo = history.at(&history.topic, history.pull_request("guest/shop"));
    assert_eq!(base(&repo), history.fork);
    assert!(repo.job().is_fork);
    assert_eq!(
        target(&repo, "HEAD", None).unwrap().topic.as_deref(),
        Some("pull/7")
    );
}

#[test]
fn a_push_is_compared_with_the_commit_before_it() {
    let history = History::new();
    let repo = history.at("main", push("main", &history.root, &history.main));
    assert_eq!(base(&repo), history.root);
    assert!(runs_everything(&repo));
}

#[test]
fn a_push_to_a_topic_branch_answers_for_the_pushes_before_it() {
    let history = History::new();
    let repo = history.at("topic", push("topic", &history.first, &history.topic));
    assert_eq!([base(&repo), tip(&repo)], [&*history.fork; 2]);
    assert!(!runs_everything(&repo));
}

#[test]
fn all_of_a_new_or_rewritten_topic_branch_is_the_change() {
    let history = History::new();
    for before in [
        ZEROS,
        &ZEROS.replace('0', "1"),
        &history.main,
        &history.merge,
    ] {
        let repo = history.at("topic", push("topic", before, &history.topic));
        assert_eq!(base(&repo), history.fork, "{before}");
    }
}

#[test]
fn a_release_branch_is_a_main_line_of_its_own() {
    let history = History::new();
    let repo = history.at(
        &history.topic,
        push("release/1.x", &history.first, &history.topic),
    );
    assert_eq!([base(&repo), tip(&repo)], [&*history.first, &history.topic]);
    assert!(runs_everything(&repo));

    let repo = history.at(&history.topic, push("staging", ZEROS, &history.topic));
    let config = Config::parse("long_lived = ['staging']").unwrap();
    assert!(!runs_everything(&repo) && repo.why_run_everything(&config).is_some());
}

#[test]
fn a_merge_queue_a_schedule_a_tag_and_an_unknown_job_run_everything() {
    let history = History::new();
    let group = json!({"merge_group": {"base_sha": history.main}});
    let queue = github(
        "merge_group",
        "refs/heads/gh-readonly-queue/main/pr-7",
        &history.merge,
        group,
    );
    assert_eq!(
        base(&history.at(&history.merge, queue.clone())),
        history.main
    );
    for job in [
        queue,
        github("schedule", "refs/heads/main", &history.merge, json!({})),
        github(
            "push",
            "refs/tags/v1",
            &history.merge,
            json!({"before": ZEROS}),
        ),
        gitlab(
            &history.merge,
            &[
                ("CI_PIPELINE_SOURCE", "schedule"),
                ("CI_COMMIT_BRANCH", "topic"),
            ],
        ),
        gitlab(
            &history.merge,
            &[("CI_PIPELINE_SOURCE", "push"), ("CI_COMMIT_TAG", "v1")],
        ),
        job(&[("CI", "true")]),
    ] {
        assert!(
            runs_everything(&history.at(&history.merge, job.clone())),
            "{job:?}"
        );
    }
}

#[test]
fn each_kind_of_gitlab_merge_request_has_its_base() {
    let history = History::new();
    for (kind, commit, target, expected) in [
        ("detached", &history.topic, "", &history.fork),
        (
            "merged_result",
            &history.merge,
            &history.main,
            &history.main,
        ),
        ("merge_train", &history.merge, &history.main, &history.main),
    ] {
        let variables = [
            ("CI_PIPELINE_SOURCE", "merge_request_event"),
            ("CI_MERGE_REQUEST_IID", "7"),
            ("CI_MERGE_REQUEST_EVENT_TYPE", kind),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &history.fork),
            ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", target),
            ("CI_MERGE_REQUEST_PROJECT_ID", "1"),
            ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "2"),
        ];
        let repo = history.at(commit, gitlab(commit, &variables));
        assert_eq!(&base(&repo), expected, "{kind}");
        assert_eq!(runs_everything(&repo), kind == "merge_train");
        assert!(repo.job().is_fork);
    }
}

#[test]
fn a_forks_own_copy_of_the_target_branch_does_not_shorten_its_merge_request() {
    let history = History::new();
    (history.scratch).git(&["update-ref", "refs/remotes/origin/main", &history.first]);
    let variables = [
        ("CI_MERGE_REQUEST_IID", "7"),
        ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &history.fork),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"),
        ("CI_MERGE_REQUEST_PROJECT_ID", "1"),
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "2"),
        ("CI_PROJECT_ID", "2"),
    ];
    let repo = history.at(&history.topic, gitlab(&history.topic, &variables));
    assert_eq!(base(&repo), history.fork);
}

#[test]
fn a_merge_queue_is_known_by_its_branch_on_any_service() {
    let history = History::new();
    for (branch, is_queue) in [
        ("gh-readonly-queue/main/pr-7", true),
        ("mergify/merge-queue/5d41402abc", true),
        ("trunk-merge/pr-7/5d41402abc", true),
        ("mend-the-merge-queue", false),
    ] {
        history.scratch.git(&["branch", branch, "topic"]);
        for job in [job(&[("CI", "true")]), push(branch, ZEROS, &history.topic)] {
            assert_eq!(
                runs_everything(&history.at(branch, job)),
                is_queue,
                "{branch}"
            );
        }
    }
}

#[test]
fn the_last_commit_does_not_stand_for_several_that_are_not_pushed() {
    let history = History::new();
    for (branch, pushed, is_unlike) in [
        ("main", &history.root, true),
        ("main", &history.fork, false),
        ("topic", &history.root, false),
    ] {
        (history.scratch).git(&["update-ref", "refs/remotes/origin/main", pushed]);
        let why = history
            .at(branch, Job::default())
            .why_unlike_remote(&Config::default());
        assert_eq!(why.is_some(), is_unlike, "{branch}");
    }
}

#[test]
fn the_event_of_another_repository_is_ignored() {
    let history = History::new();
    let repo = history.at(
        "topic",
        push("main", &history.first, &ZEROS.replace('0', "1")),
    );
    assert_eq!(base(&repo), history.fork);
}

#[test]
fn a_checkout_without_the_events_change_runs_everything() {
    let history = History::new();
    let elsewhere = ZEROS.replace('0', "1");
    let merged = json!({"pull_request": {"head": {"sha": history.topic}, "base": {"ref": "main"}}});
    for (revision, job) in [
        (
            "topic",
            github("pull_request", "refs/pull/7/merge", &elsewhere, json!({})),
        ),
        ("topic", push("topic", ZEROS, &elsewhere)),
        ("main", history.pull_request("shop/shop")),
        (
            "main",
            github("pull_request", "refs/heads/main", &history.main, merged),
        ),
        ("main", push("new-topic", ZEROS, &history.main)),
        ("main", job(&[("TEAMCITY_VERSION", "2025.03")])),
    ] {
        assert!(
            runs_everything(&history.at(revision, job.clone())),
            "{job:?}"
        );
    }
}

#[test]
fn a_clone_without_its_base_fails_and_names_the_cure() {
    let history = History::new();
    for (reference, depth, job) in [
        ("trial", 1, history.pull_request("shop/shop")),
        ("main", 1, Job::default()),
        ("main", 2, push("main", &history.root, &history.main)),
        ("topic", 2, Job::default()),
        ("topic", 2, push("topic", ZEROS, &history.topic)),
    ] {
        let (_folder, repo) = history.shallow(reference, depth, job);
        let error = target(&repo, "HEAD", None).expect_err(reference);
        assert!(error.help().unwrap().to_string().contains("fetch-depth: 0"));
    }
}

#[test]
fn two_commits_of_history_are_enough_for_a_pull_request() {
    let history = History::new();
    let (_folder, repo) = history.shallow("trial", 2, history.pull_request("shop/shop"));
    assert_eq!(base(&repo), history.main);
    let edge = history.main.as_str().into();
    assert!(repo.is_shallow_edge(&edge) && repo.first_parent(&edge).unwrap().is_none());
    assert!(!open(&history.scratch).is_shallow_edge(&history.root.as_str().into()));
}
