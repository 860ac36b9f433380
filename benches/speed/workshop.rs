//! The commands that need a working tree. The test command only copies a report, so what is timed
//! is testcast's own work.

use itertools::{Itertools, iproduct};

use crate::{clock::Report, subject::Subject};

const FUNCTIONS: usize = 10;
const COMMITS: usize = 20;
const SMALL_RUNS: usize = 3000;
const MATRIX: &str = "os: linux, mac, windows\ndb: pg, mysql, sqlite, none\ntls: on, off\npython: 3.11, 3.12, 3.13\n";

/// A made-up Python project, with a test for each function of each file, and its reports.
pub fn generated(files: usize) -> Subject {
    let subject = Subject::new(&format!("workshop-{}-tests", files * FUNCTIONS));
    let source = |file: usize, version: usize| {
        let function = |n| {
            format!(
                "def step_{file}_{n}(x):\n    return x + {}\n\n",
                version * usize::from(n == 0)
            )
        };
        (
            format!("shop/part_{file}.py"),
            (0..FUNCTIONS).map(function).collect(),
        )
    };
    let tests = |file: usize| {
        let test = |n| format!("def test_{n}():\n    assert step_{file}_{n}(1)\n\n");
        (
            format!("tests/test_{file}.py"),
            (0..FUNCTIONS).map(test).collect(),
        )
    };
    let start = (0..files).flat_map(|file| [source(file, 0), tests(file)]);
    let start = start.chain([("pytest.ini".into(), "[pytest]\n".into())]);
    let edits = (1..=COMMITS).map(|at| vec![source(at, at)]);
    subject.import([start.collect()].into_iter().chain(edits));
    subject.git_quietly(&["reset", "-q", "--hard"]);

    let ids = || {
        iproduct!(0..files, 0..FUNCTIONS)
            .map(|(file, n)| (format!("tests/test_{file}.py::test_{n}"), file, n))
    };
    let rows = ids().map(|(id, ..)| format!("{id},pass,0.1\n")).join("");
    subject.write(".git/passed.csv", &format!("test,status,seconds\n{rows}"));
    let record = |(id, file, n)| {
        format!(
            "TN:{id}\nSF:shop/part_{file}.py\nDA:{},1\nend_of_record\n",
            3 * n + 2
        )
    };
    subject.write(".git/all.info", &ids().map(record).join(""));
    subject.write(".git/one.info", &ids().take(1).map(record).join(""));
    subject.write(
        ".git/some.txt",
        &ids().take(100).map(|(id, ..)| id).join("\n"),
    );
    subject.write(".git/model.pict", MATRIX);
    subject
}

pub fn measure(subject: &Subject, report: Report) {
    let tested = |report: &str| {
        let passed = subject.path(".git/passed.csv");
        format!("--report {report} -- cp {} {report}", passed.display())
    };
    let (out, scratch_out) = (tested(".git/out.csv"), tested("out.csv"));
    for (what, words) in [
        ("init", "init --dry-run".to_owned()),
        (
            "backfill of 5 commits",
            format!("backfill --commits 5 {scratch_out}"),
        ),
        ("run", format!("run {out}")),
        (
            "predict --save-plan",
            "predict --rev HEAD --save-plan .git/plan.json".into(),
        ),
        ("run --plan", format!("run --plan .git/plan.json {out}")),
        ("verify", "verify --plan .git/plan.json".into()),
        ("nightly", format!("nightly {out}")),
        (
            "impact build of 100 tests",
            "impact build --tests .git/some.txt -- env TEST={test} cp .git/one.info {out}".into(),
        ),
        ("impact import", "impact import .git/all.info".into()),
    ] {
        report(what, subject.once(&words));
    }

    subject.git_quietly(&["add", "testcast.map"]);
    subject.git_quietly(&[
        "-c",
        "user.name=bench",
        "-c",
        "user.email=",
        "commit",
        "-qm",
        "Map",
    ]);
    subject.write("shop/part_0.py", "def step_0_0(x):\n    return -x\n");
    for (what, words) in [
        ("predict --model impact", "predict --model impact"),
        ("impact show", "impact show shop/part_1.py"),
        ("impact uncovered", "impact uncovered"),
        ("impact redundant", "impact redundant"),
        ("matrix", "matrix .git/model.pict"),
    ] {
        report(what, subject.often(words));
    }

    subject.import((0..SMALL_RUNS).map(|at| vec![("notes.md".into(), at.to_string())]));
    let rows = (0..SMALL_RUNS).map(|back| format!("HEAD~{back},tests/test_0.py::test_0,pass\n"));
    subject.write(
        ".git/small.csv",
        &format!("commit,test,status\n{}", rows.collect::<String>()),
    );
    subject.testcast("record --partial .git/small.csv");
    let compaction = subject.once("sync");
    report(
        &format!("sync and compaction of {SMALL_RUNS} runs"),
        compaction,
    );
}
