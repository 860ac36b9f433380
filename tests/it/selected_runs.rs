//! Catch rates where changes run only their selection, and full runs are far apart.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;
use testcast::{
    history::{Env, Timeline},
    progress::Silent,
    project::{Options, Project},
};

use crate::{
    labels::record,
    shop::{self, MODULES, selected, test_of},
    support::Repo,
};

const COMMITS: usize = 121;
const FULL_RUN_EVERY: usize = 10;

/// The made-up shop without its snapshots, and the module that each commit after the first edits.
fn shop_with_reports() -> (Repo, Vec<(String, usize)>) {
    let repo = shop::regular(COMMITS);
    let config = "ignore = ['cases/*.out']\n[tests]\npattern = '^cases/(.+)\\.in$'\n";
    repo.write("testcast.toml", config);
    let log = repo.git(&[
        "log",
        "--reverse",
        "--format=%H",
        "--name-only",
        "--",
        "src",
    ]);
    let words = log.split_whitespace().skip(1 + MODULES);
    let edits = words.tuples().map(|(commit, path): (&str, &str)| {
        let module = path.trim_matches(|c: char| !c.is_ascii_digit());
        (commit.to_owned(), module.parse().unwrap())
    });
    let edits = edits.collect();
    (repo, edits)
}

fn rows(commit: &str, modules: impl Iterator<Item = usize>, failing: &BTreeSet<usize>) -> String {
    let status = |module| {
        if failing.contains(&module) {
            "fail"
        } else {
            "pass"
        }
    };
    let row = |module| format!("{commit},{},{}\n", test_of(module), status(module));
    modules.map(row).collect()
}

fn load(repo: &Repo, rows: &str, options: &[&str]) {
    repo.write(".git/runs.csv", format!("commit,test,status\n{rows}"));
    repo.ok(&[&["record", ".git/runs.csv"], options].concat());
}

fn trained_prediction(repo: &Repo) -> Value {
    repo.ok(&["train"]);
    repo.json(&["predict", "--rev", "HEAD"])
}

/// Each commit flips its module's test, which its selected run shows, and those of `unseen`.
fn landed(full_run_every: usize, mut unseen: impl FnMut(usize) -> Option<usize>) -> Repo {
    let (repo, edits) = shop_with_reports();
    let (mut full, mut partial, mut failing) = (String::new(), String::new(), BTreeSet::new());
    for (at, &(ref commit, module)) in edits.iter().enumerate() {
        failing = &failing ^ &unseen(at).into_iter().chain([module]).collect();
        match at % full_run_every {
            0 => full += &rows(commit, 0..MODULES, &failing),
            _ => partial += &rows(commit, [module, MODULES - 1].into_iter(), &failing),
        }
    }
    load(&repo, &full, &[]);
    load(&repo, &partial, &["--partial"]);
    repo
}

#[test]
fn selected_runs_alone_promise_nothing() {
    let prediction = trained_prediction(&landed(COMMITS, |_| None));
    assert_eq!(selected(&prediction).len(), MODULES);
}

#[test]
fn what_only_the_full_runs_show_widens_the_selection() {
    let percent_run = |repo: Repo| repo.json(&["backtest"])["run"].as_f64().unwrap();
    let never_missed = percent_run(landed(FULL_RUN_EVERY, |_| None));
    let mut random = fastrand::Rng::with_seed(1);
    let at_random = |at| (at % 2 == 0).then(|| random.usize(MODULES / 3..MODULES - 1));
    let often_missed = percent_run(landed(FULL_RUN_EVERY, at_random));
    assert!(never_missed < 40.0, "{never_missed}");
    assert!(often_missed > 60.0, "{often_missed}");
}

#[test]
fn failures_that_were_mended_before_their_merge_count_as_caught() {
    let (repo, edits) = shop_with_reports();
    let nothing = BTreeSet::new();
    let full = edits.iter().step_by(FULL_RUN_EVERY);
    let full = full.map(|(commit, _)| rows(commit, 0..MODULES, &nothing));
    load(&repo, &full.collect::<String>(), &[]);
    for (commit, module) in edits.iter().step_by(2) {
        let (parent, tree) = (format!("{commit}~"), format!("{commit}^{{tree}}"));
        let red = repo.git(&["commit-tree", "-p", &parent, "-m", "red", &tree]);
        let run = rows(&red, [*module, MODULES - 1].into_iter(), &[*module].into());
        load(&repo, &run, &["--partial"]);
    }
    let prediction = trained_prediction(&repo);
    assert_eq!(prediction["expected_catch"], 0.95);
    assert!(selected(&prediction).len() <= MODULES / 2, "{prediction}");
}

/// Each flip's test with the files of its suspects, and each changed test that a branch keeps.
fn traced(repo: &Repo) -> Vec<String> {
    let project = Project::open(repo.path(), &Options::default()).unwrap();
    let index = project.history(&Silent).unwrap().index;
    let timeline = Timeline::new(&index, &Env::new());
    let (untangled, flips) = timeline.untangled(timeline.steps.len());
    let file = |&step: &usize| untangled.steps[step].digest.paths.join("+");
    let flips = flips
        .iter()
        .map(|flip| (flip.label.test, flip.suspects.clone()));
    let steps = untangled.steps.iter().enumerate();
    let kept =
        steps.flat_map(|(at, step)| step.changed.iter().map(move |label| (label.test, vec![at])));
    let lines = flips.chain(kept).map(|(test, steps)| {
        format!(
            "{}: {}",
            index.register.id(test),
            steps.iter().map(file).join(" ")
        )
    });
    lines.sorted().collect()
}

#[test]
fn a_flip_is_traced_to_the_commits_that_their_own_runs_do_not_clear() {
    let repo = Repo::new();
    repo.commit(&[("start.c", "int x;\n")]);
    record(&repo, "a+ b+ c+ d+", &[]);
    let pull_requests = [
        ("one.c", "a+ d+", true),
        ("two.c", "b+ d+", true),
        ("never.c", "c- d-", false),
        ("three.c", "b- d+", true),
        ("four.c", "d+", true),
    ];
    for (file, outcomes, is_merged) in pull_requests {
        repo.git(&["switch", "-qc", file]);
        repo.commit(&[(file, "int x;\n")]);
        record(&repo, outcomes, &["--partial"]);
        repo.git(&["switch", "-q", "main"]);
        if is_merged {
            repo.git(&["merge", "-q", "--squash", file]);
            repo.git(&["commit", "-qm", "squashed"]);
        }
    }
    record(&repo, "a- b- c- d+", &[]);
    assert_eq!(
        traced(&repo),
        [
            "a: two.c three.c four.c",
            "b: one.c three.c",
            "c: one.c two.c three.c four.c",
            "d: never.c",
        ]
    );
}

#[test]
fn a_pull_request_on_an_older_base_is_counted_once_and_is_no_evidence_for_its_own_commit() {
    let repo = Repo::new();
    repo.commit(&[("start.c", "int x;\n")]);
    record(&repo, "a+ b+", &[]);
    repo.git(&["switch", "-qc", "topic"]);
    repo.commit(&[("topic.c", "int x;\n")]);
    record(&repo, "a- b+", &[]);
    repo.git(&["switch", "-q", "main"]);
    repo.commit(&[("other.c", "int x;\n")]);
    repo.git(&["merge", "-q", "--squash", "topic"]);
    repo.git(&["commit", "-qm", "squashed"]);
    record(&repo, "a- b+", &[]);
    assert_eq!(traced(&repo), ["a: other.c topic.c"]);

    let project = Project::open(repo.path(), &Options::default()).unwrap();
    let index = project.history(&Silent).unwrap().index;
    let steps = Timeline::new(&index, &Env::new()).steps;
    let known_before = steps.iter().map(|step| step.known_before).collect_vec();
    assert_eq!(known_before, [0, 1, 2, 1]);
}
