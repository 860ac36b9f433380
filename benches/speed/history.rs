//! The commands whose cost lies in history and in the size of the suite.

use crate::{
    clock::{REPEATS, Report, median},
    subject::Subject,
    web,
};

const MODULES: usize = 500;
const RUNS: usize = 60;

/// Made-up history: each commit edits one module, and the latest ones each flip a few of that
/// module's tests in a recorded run.
pub fn generated(commits: usize, tests: usize) -> Subject {
    let subject = Subject::new(&format!("generated-{commits}-commits-{tests}-tests"));
    let mut random = fastrand::Rng::with_seed(1);
    let modules: Vec<usize> = (0..commits).map(|_| random.usize(..MODULES)).collect();
    subject.import(modules.iter().enumerate().map(|(at, &module)| {
        // With no store, only tests in the tree are known.
        let test = (at == 0).then(|| {
            (
                "tests/test_start.py".into(),
                "def test_start():\n    pass\n".into(),
            )
        });
        test.into_iter().chain([source(module, at)]).collect()
    }));

    let mut is_failing = vec![false; tests];
    for back in (0..RUNS).rev() {
        for _ in 0..3 {
            let test = modules[commits - 1 - back] + MODULES * random.usize(..tests / MODULES);
            is_failing[test] ^= true;
        }
        let rows = is_failing.iter().enumerate().map(|(test, &fails)| {
            let status = if fails { "fail" } else { "pass" };
            format!("suite/module_{}/case_{test},{status}\n", test % MODULES)
        });
        subject.write(
            ".git/run.csv",
            &format!("test,status\n{}", rows.collect::<String>()),
        );
        subject.testcast(&format!("record --rev HEAD~{back} .git/run.csv"));
    }
    subject
}

fn source(module: usize, version: usize) -> (String, String) {
    let function = |n: usize| {
        let step = (version + n) / 5000;
        format!("int step_{module}_{n}(int x)\n{{\n    return x + {step};\n}}\n")
    };
    let functions = (0..20).map(|n| function(n * 250));
    let text = functions.chain([format!("int version = {version};\n")]);
    (
        format!("src/part_{}/module_{module}.c", module % 20),
        text.collect(),
    )
}

pub fn measure(subject: &Subject, report: Report) {
    report(
        "first predict",
        subject.once("--store .git/empty predict --rev HEAD"),
    );
    let head = String::from_utf8(subject.git(&["rev-parse", "HEAD"])).expect("an id is text");
    let sync_to = |back: usize| {
        subject.git_quietly(&["update-ref", "HEAD", &format!("{}~{back}", head.trim())]);
        subject.once("sync")
    };
    report("first sync", sync_to(REPEATS));
    report(
        "sync of one commit",
        median(|repeat| sync_to(REPEATS - 1 - repeat)),
    );
    report("train", subject.once("train"));
    report("backtest", subject.once("backtest"));
    report("predict", subject.often("predict --rev HEAD"));
    report(
        "predict as JSON",
        subject.often("predict --rev HEAD --format json"),
    );
    report("status", subject.often("status"));

    let rows = (0..3000).map(|test| format!("extra/test_{test},pass,0.1\n"));
    subject.write(
        ".git/report.csv",
        &format!("test,status,seconds\n{}", rows.collect::<String>()),
    );
    let record = |repeat| {
        subject.once(&format!(
            "record --rev HEAD --env try={repeat} .git/report.csv"
        ))
    };
    report("record of 3000 results", median(record));
    subject.write(".git/empty.patch", "");
    report(
        "explain",
        subject.often("explain extra/test_1 --diff .git/empty.patch"),
    );
    web::measure(subject, report);
    for (what, words) in [
        ("runs", "runs"),
        ("export", "export .git/runs.json"),
        ("import", "--store .git/other import .git/runs.json"),
        ("forget", "forget --older-than 1s"),
    ] {
        report(what, subject.once(words));
    }
}
