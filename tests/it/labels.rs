//! What counts as a changed test, and which tests exist.

use itertools::Itertools;
use testcast::{
    history::{Env, Timeline},
    progress::Silent,
    project::{Options, Project},
};

use crate::support::Repo;

/// Records outcomes written as `a+ b- c?`: passed, failed, skipped.
pub fn record(repo: &Repo, outcomes: &str, options: &[&str]) {
    let row = |outcome: &str| {
        let (test, sign) = outcome.split_at(outcome.len() - 1);
        let status = [("+", "pass"), ("-", "fail"), ("?", "skip")]
            .into_iter()
            .find(|pair| pair.0 == sign);
        format!("{test},{}\n", status.unwrap().1)
    };
    repo.write(
        ".git/report.csv",
        format!("test,status\n{}", outcomes.split(' ').map(row).join("")),
    );
    repo.ok(&[&["record", "--rev", "HEAD", ".git/report.csv"], options].concat());
}

fn commit(repo: &Repo, file: &str) -> String {
    repo.commit(&[(&format!("{file}.c"), "int x;\n")])
}

/// For each step with a run: the number of its files, and its changed tests with their weights.
fn labels(repo: &Repo) -> Vec<String> {
    let project = Project::open(repo.path(), &Options::default()).unwrap();
    let index = project.history(&Silent).unwrap().index;
    let timeline = Timeline::new(&index, &Env::new());
    let steps = timeline.steps.iter().filter(|step| !step.runs.is_empty());
    let describe = steps.map(|step| {
        let changed = step
            .changed
            .iter()
            .map(|label| format!(" {}={}", index.register.id(label.test), label.weight));
        format!("{}:{}", step.digest.file_count, changed.sorted().join(""))
    });
    describe.collect()
}

fn history(runs: &[&str]) -> Repo {
    let repo = Repo::new();
    for (at, outcomes) in runs.iter().enumerate() {
        commit(&repo, &format!("f{at}"));
        record(&repo, outcomes, &[]);
    }
    repo
}

#[test]
fn a_flip_either_way_is_a_change_and_a_lasting_failure_is_not() {
    assert_eq!(
        labels(&history(&["a+ b- c-", "a- b+ c-", "a- b+ c-"])),
        ["0:", "1: a=1 b=1", "1:"]
    );
}

#[test]
fn an_absent_or_skipped_test_did_not_run_and_its_older_outcome_weighs_less() {
    let repo = history(&["a- b- c+", "b? c+", "a+ b- c+ new-"]);
    assert_eq!(labels(&repo), ["0:", "1:", "1: a=0.5"]);
    assert_eq!(repo.json(&["status"])["tests"], 4);
}

#[test]
fn a_nightly_run_answers_for_what_no_run_has_shown_since_the_last_full_one() {
    let repo = history(&["a+ b+"]);
    commit(&repo, "one");
    commit(&repo, "two");
    record(&repo, "a-", &["--partial"]);
    commit(&repo, "three");
    record(&repo, "a- b-", &[]);
    assert_eq!(labels(&repo), ["0:", "1: a=0.5", "3: b=1"]);
}

#[test]
fn a_run_that_is_recorded_late_takes_its_place() {
    let repo = history(&["a+"]);
    let middle = commit(&repo, "middle");
    let last = commit(&repo, "last");
    record(&repo, "a-", &[]);
    assert_eq!(labels(&repo), ["0:", "2: a=1"]);
    repo.git(&["reset", "-q", "--hard", &middle]);
    record(&repo, "a-", &[]);
    repo.git(&["reset", "-q", "--hard", &last]);
    assert_eq!(labels(&repo), ["0:", "1: a=1", "1:"]);
}

#[test]
fn a_red_branch_and_its_green_merge_are_one_example() {
    let repo = history(&["a+ b+"]);
    repo.git(&["switch", "-qc", "topic"]);
    commit(&repo, "feature");
    record(&repo, "a- b+", &[]);
    repo.git(&["switch", "-q", "main"]);
    repo.git(&["merge", "-q", "--squash", "topic"]);
    repo.git(&["commit", "-qm", "squashed"]);
    repo.git(&["branch", "-qD", "topic"]);
    record(&repo, "a+ b+", &[]);
    assert_eq!(labels(&repo), ["0:", "1: a=1"]);
}

#[test]
fn environments_are_not_compared_with_each_other() {
    let repo = Repo::new();
    for file in ["one", "two"] {
        commit(&repo, file);
        record(&repo, "a+ b+", &["--env", "os=linux"]);
        record(&repo, "a- b+", &["--env", "os=windows"]);
    }
    assert_eq!(labels(&repo), ["0:", "1:"]);
    let is_failing =
        |os: &str| repo.json(&["explain", "a", "--env", os])["failing_at_base"] == true;
    assert!(is_failing("os=windows") && !is_failing("os=linux"));
}

#[test]
fn both_outcomes_on_one_commit_are_flaky_and_discounted() {
    let repo = history(&["a+ b+", "a- b+"]);
    record(&repo, "a+ b+", &[]);
    commit(&repo, "next");
    record(&repo, "a+ b+", &[]);
    assert_eq!(labels(&repo), ["0:", "1: a=0.2", "1:"]);
    assert_eq!(repo.json(&["status"])["flaky"][0]["id"], "a");
}

#[test]
fn a_test_with_no_file_retires_after_many_full_runs_without_it() {
    let repo = history(&["kept+ old+"]);
    let commits = (0..50)
        .map(|at| commit(&repo, &format!("later{at}")))
        .collect_vec();
    let record_all = |commits: &[String]| {
        let rows = commits
            .iter()
            .map(|commit| format!("{commit},kept,pass\n"))
            .join("");
        repo.write(".git/many.csv", format!("commit,test,status\n{rows}"));
        repo.ok(&["record", ".git/many.csv"]);
        repo.json(&["status"])["tests"].clone()
    };
    assert_eq!(record_all(&commits[..49]), 2);
    assert_eq!(record_all(&commits[49..]), 1);
}

#[test]
fn edits_that_differ_only_in_a_number_are_two_examples() {
    let repo = history(&["a+ b+"]);
    for (branch, outcomes) in [("1", "a- b+"), ("2", "a+ b-")] {
        repo.git(&["switch", "-qc", branch, "main"]);
        repo.commit(&[("f0.c", &format!("int x = {branch};\n"))]);
        record(&repo, outcomes, &[]);
    }
    assert_eq!(labels(&repo), ["0:", "1: a=1", "1: b=1"]);
}

#[test]
fn the_tests_of_a_first_report_are_known_on_its_own_commit() {
    assert_eq!(
        history(&["a+ b-"]).ok(&["predict", "--format", "names"]),
        "a\nb\n"
    );
}
