//! `testcast record`.

use testcast::{id::CommitId, results::Outcome, store::Run};

use crate::support::{Repo, runs};

const REPORT: &str = "test,status,seconds\nb,pass,1\na,pass,\nb,fail,2\nc,skip,\nc,flaky,\n";

fn only_run(repo: &Repo) -> Run {
    let mut runs = runs(repo);
    assert_eq!(runs.len(), 1);
    runs.remove(0)
}

fn id(hash: &str) -> Option<CommitId> {
    Some(hash.into())
}

fn paths(run: &Run) -> Vec<&str> {
    run.change.files.iter().map(|file| &*file.path).collect()
}

#[test]
fn a_report_becomes_one_run_of_head_however_often_it_is_recorded() {
    let repo = Repo::new();
    let base = repo.commit(&[("a.c", "int a;\n")]);
    let head = repo.commit(&[("b.c", "int b;\n")]);
    repo.write("out/results.csv", REPORT);
    for _ in 0..2 {
        repo.ok(&["record", "--env", "os=linux=6", "out"]);
    }
    let run = only_run(&repo);
    assert_eq!((&run.commit, &run.base), (&id(&head), &id(&base)));
    assert_eq!(paths(&run), ["b.c"]);
    assert_eq!(run.outcomes, [Outcome::Pass, Outcome::Fail, Outcome::Flaky]);
    assert_eq!(run.seconds, [None, Some(3.0), None]);
    assert_eq!(run.env["os"], "linux=6");
    assert!(run.full);
}

#[test]
fn a_dirty_tree_is_never_recorded_as_head() {
    for edited in ["a.c", "untracked.c"] {
        let repo = Repo::new();
        let head = repo.commit(&[("a.c", "int a;\n")]);
        repo.write(edited, "int b;\n");
        repo.write("results.csv", REPORT);
        repo.ok(&["record", "--partial", "results.csv"]);
        let run = only_run(&repo);
        assert_eq!((&run.commit, &run.base), (&None, &id(&head)));
        assert_eq!(paths(&run), [edited]);
        assert!(!run.full);
    }
}

#[test]
fn a_root_commit_has_no_base() {
    let repo = Repo::new();
    let root = repo.commit(&[("a.c", "int a;\n")]);
    repo.commit(&[("a.c", "int b;\n")]);
    repo.write("results.csv", REPORT);
    repo.ok(&["record", "--rev", &root, "results.csv"]);
    let run = only_run(&repo);
    assert_eq!((run.commit, run.base), (id(&root), None));
}

#[test]
fn a_commit_column_loads_runs_that_follow_one_another_in_either_order() {
    for newest_first in [false, true] {
        let repo = Repo::new();
        let commits = ["a.c", "b.c", "c.c", "d.c"].map(|path| repo.commit(&[(path, "int a;\n")]));
        let mut rows = [
            format!("a,pass,{}", commits[1]),
            format!("a,fail,{}", commits[3]),
            format!("b,pass,{}", &commits[3][..8]),
        ];
        if newest_first {
            rows.reverse();
        }
        repo.write(
            "results.csv",
            format!("test,status,commit\n{}", rows.join("\n")),
        );
        repo.ok(&["record", "results.csv"]);
        let mut runs = runs(&repo);
        runs.sort_by_key(|run| run.outcomes.len());
        let bases = Vec::from_iter(runs.iter().map(|run| run.base.clone()));
        assert_eq!(bases, [id(&commits[0]), id(&commits[1])]);
        assert_eq!(paths(&runs[1]), ["c.c", "d.c"]);
    }
}

#[test]
fn one_unknown_commit_keeps_all_runs_out_of_the_store() {
    let repo = Repo::new();
    repo.commit(&[]);
    repo.write(
        "results.csv",
        "test,status,commit\na,pass,HEAD\na,fail,0badc0de\n",
    );
    assert!(repo.fails(&["record", "results.csv"]).contains("0badc0de"));
    assert!(
        repo.fails(&["record", "--rev", "HEAD", "results.csv"])
            .contains("own commits")
    );
    repo.testcast(&["record", "--env", "os", "results.csv"])
        .assert()
        .code(2);
    assert!(runs(&repo).is_empty());
}
