//! Finding and reading reports, which needs no repository.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Repo, own, shared, testcast};

const GREEN: &str = r#"<testsuite><testcase classname="Cart" name="adds"/></testsuite>"#;

fn dry_run(report: &Path) -> Value {
    let outside = TempDir::new().unwrap();
    let mut command = testcast();
    command
        .current_dir(&outside)
        .args(["record", "--dry-run", "--format", "json"]);
    serde_json::from_slice(&command.arg(report).assert().success().get_output().stdout).unwrap()
}

#[test]
fn real_reports_give_their_counts_and_their_hidden_failures() {
    let Some(folder) = shared("reports") else {
        return;
    };
    let mut table = csv::Reader::from_path(folder.join("expected.csv")).unwrap();
    for row in table.records().map(Result::unwrap) {
        let [passed, failed, skipped] =
            [3, 4, 5].map(|column| row[column].parse::<usize>().unwrap());
        let expected = match &row[0] {
            "junit/ctest.xml" => (passed, failed + 1, skipped - 1),
            "gotest/multi-package.jsonl"
            | "gotest/build-failed.jsonl"
            | "gotest/missing-test-fail.jsonl" => (passed, failed + 1, skipped),
            _ => (passed, failed, skipped),
        };
        let report = testcast::results::read(&[folder.join(&row[0])]).unwrap();
        assert_eq!(
            (report.passed, report.failed, report.skipped),
            expected,
            "{}",
            &row[0]
        );
    }
}

#[test]
fn between_two_binutils_runs_one_test_is_new_and_none_changed() {
    let Some(folder) = shared("reports/dejagnu") else {
        return;
    };
    let [before, after] = ["02-27", "03-02"].map(|day| {
        let report = testcast::results::read(&[folder.join(format!("binutils-2015-{day}.sum"))]);
        let cases = report.unwrap().cases.into_iter();
        Vec::from_iter(cases.map(|case| (case.id.unwrap(), case.outcome, case.detail)))
    });
    let different = after.iter().filter(|case| !before.contains(case));
    let different = Vec::from_iter(different.map(|case| case.0.as_str()));
    assert_eq!(different, ["binutils-all/update-section.exp"]);
}

#[test]
fn a_dry_run_needs_no_repository() {
    let report = own("tests/fixtures/reports/dejagnu.sum");
    let read = dry_run(&report);
    assert_eq!(
        [&read["passed"], &read["failed"], &read["skipped"]],
        [3, 2, 1]
    );
    assert_eq!(
        read["tests"],
        json!([
            "cart/add.exp",
            "cart/round.exp",
            "cart/ship.exp",
            "cart/tax.exp"
        ])
    );
}

#[test]
fn a_folder_or_glob_gives_each_report_once_and_passes_over_the_rest() {
    let repo = Repo::new();
    repo.commit(&[]);
    repo.write("out/[a]/test.xml", GREEN);
    repo.write("out/[a]/test.log", "1..1\nok 1 - adds");
    repo.write("out/b.xml", GREEN);
    repo.write("out/coverage.xml", "<coverage/>");
    repo.write("out/logo.png", b"\x89PNG\0\xff");
    let passed =
        |paths: &[&str]| repo.json(&[&["record", "--dry-run"], paths].concat())["passed"].clone();
    assert_eq!(passed(&["out"]), 2);
    assert_eq!(passed(&["out/**/*.xml"]), 2);
    assert_eq!(passed(&["out/[a]/test.xml"]), 1);
    assert_eq!(passed(&["out", "./out/b.xml"]), 2);
    assert!(!repo.path().join(".testcast").exists());
}

#[test]
fn what_is_missing_broken_or_no_report_is_refused_and_nothing_is_stored() {
    let repo = Repo::new();
    repo.commit(&[
        ("docs/notes.txt", "hello"),
        ("out/a.xml", GREEN),
        ("none.xml", "<testsuites/>"),
    ]);
    let refusal = |path| repo.fails(&["record", "out/a.xml", path]);
    assert!(refusal("docs/notes.txt").contains("docs/notes.txt is not a test report"));
    assert!(refusal("docs").contains("docs holds no test report"));
    assert!(refusal("absent/*.xml").contains("no file at absent/*.xml"));
    for end in [0, 5, 20, GREEN.len() - 12] {
        fs::write(repo.path().join("out/b.xml"), &GREEN[..end]).unwrap();
        assert!(
            refusal("out").contains("b.xml, line 1: the report is cut off"),
            "{end}"
        );
    }
    assert!(repo.fails(&["record", "none.xml"]).contains("no results"));
    assert!(!repo.path().join(".testcast").exists());
}
