//! `nightly` and `status --check`, on made-up histories.

use crate::support::{Repo, has_program};

const TESTS: usize = 12;

fn project(config: &str) -> Repo {
    let tests = String::from_iter((0..TESTS).map(|n| format!("def test_{n}(): pass\n")));
    let repo = Repo::new();
    repo.commit(&[
        (".gitignore", "__pycache__\n"),
        ("testcast.toml", config),
        ("test_all.py", &tests),
    ]);
    repo
}

/// Records that the first `count` tests ran on `HEAD`, and that the one numbered `failing` failed.
fn record(repo: &Repo, count: usize, failing: usize) {
    let status = |n| if n == failing { "fail" } else { "pass" };
    let rows = (0..count).map(|n| format!("test_all.py::test_{n},{}\n", status(n)));
    let report = ".testcast/report.csv";
    repo.write(report, format!("test,status\n{}", String::from_iter(rows)));
    let partial = (count < TESTS).then_some("--partial");
    repo.ok(&Vec::from_iter(
        ["record", report].into_iter().chain(partial),
    ));
}

/// A topic branch that runs only the first test, and is squashed into `main`.
fn merge_topic(repo: &Repo, number: usize) {
    let topic = format!("topic-{number}");
    repo.git(&["switch", "-qc", &topic]);
    repo.commit(&[(&format!("part{number}.py"), "size = 1\n")]);
    record(repo, 1, TESTS);
    repo.git(&["switch", "-q", "main"]);
    repo.git(&["merge", "-q", "--squash", &topic]);
    repo.git(&["commit", "-qm", &format!("Add part {number}")]);
}

#[test]
fn a_stale_full_run_fails_the_check_and_makes_run_run_everything() {
    let repo = project("[check]\nfull_run_age = '0s'\n");
    assert!(repo.fails(&["status", "--check"]).contains("no full run"));
    record(&repo, TESTS, TESTS);
    repo.ok(&["status", "--check"]);
    repo.commit(&[("shop.py", "size = 1\n")]);
    assert!(
        repo.fails(&["status", "--check"])
            .contains("last full run is more than 0s old")
    );
    repo.ok(&["status"]);
    let said = repo.ok(&[
        "predict",
        "--budget",
        "10%",
        "--save-plan",
        ".testcast/plan.json",
    ]);
    assert!(
        said.contains("Selected all 12 tests: the mainline's last full run"),
        "{said}"
    );
}

#[test]
fn failures_that_selections_missed_are_traced_and_fail_the_check() {
    let repo = project("[check]\nuntrained_changes = 5\n");
    record(&repo, TESTS, TESTS);
    for number in 1..=10 {
        merge_topic(&repo, number);
        record(&repo, TESTS, number);
    }
    let refusal = repo.fails(&["status", "--check"]);
    assert!(
        refusal.contains("caught 0% of the failures of 10 recent changes"),
        "{refusal}"
    );
    assert!(refusal.contains("the model has not learned"), "{refusal}");

    merge_topic(&repo, 11);
    repo.commit(&[("pushed.py", "size = 2\n")]);
    assert!(repo.fails(&["nightly"]).contains("no full run of HEAD"));
    record(&repo, TESTS, 11);
    let assert = repo.testcast(&["nightly"]).assert().code(1);
    let said = String::from_utf8_lossy(&assert.get_output().stdout);
    let lines = Vec::from_iter(said.lines());
    assert!(
        lines[0].starts_with("test_all.py::test_11 fails since"),
        "{said}"
    );
    assert!(lines[1].starts_with("  skipped by") && lines[1].ends_with("Add part 11 (topic-11)"));
    assert!(lines[2].starts_with("  no run of"), "{said}");

    repo.write(
        "testcast.toml",
        "[check]\nuntrained_changes = 5\ncatch_window = '0s'\n",
    );
    repo.ok(&["status", "--check"]);
}

#[test]
fn a_nightly_run_that_is_not_full_is_not_green() {
    if has_program("pytest") {
        let refusal = project("").fails(&["nightly", "--", "pytest", "-k", "test_1"]);
        assert!(refusal.contains("not recorded as a full run"), "{refusal}");
    }
}
