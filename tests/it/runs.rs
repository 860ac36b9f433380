//! `runs`, `forget`, `export` and `import`.

use std::{fs, time::SystemTime};

use serde_json::{Value, json};
use testcast::store::Run;

use crate::{
    bucket::{Bucket, KEY, READER_KEY, SECRET},
    store::{assert_holds, files, flip_a_bit, open, rich_run, run, write_all},
    support::Repo,
};

/// A repository whose store has an old run of another commit, and the given run of `HEAD`.
fn recorded() -> (Repo, Run) {
    let repo = Repo::new();
    let commit = Some(repo.commit(&[("a.py", "")]).into());
    let latest = Run {
        commit,
        recorded: SystemTime::now(),
        ..rich_run()
    };
    write_all(&open(repo.path()), &[run(1, 0..5), latest.clone()]);
    (repo, latest)
}

/// The path of an export of `HEAD`'s run.
fn export(repo: &Repo) -> String {
    repo.ok(&["export", "run.json"]);
    repo.path().join("run.json").to_str().unwrap().to_owned()
}

#[test]
fn runs_are_listed_newest_first() {
    let (repo, latest) = recorded();
    let id = latest.id().unwrap();
    let runs = &repo.json(&["runs"])["runs"];
    assert_eq!(runs[0]["id"], id.as_str());
    assert_eq!([&runs[0]["tests"], &runs[0]["failed"]], [30, 5]);
    assert_eq!(runs[1]["recorded"], "2023-11-14T22:13:21Z");
    let table = repo.ok(&["runs"]);
    let first = table.lines().nth(1).unwrap();
    assert!(
        first.starts_with(&id.as_str()[..12]) && first.ends_with("selected fix/rounding os=linux")
    );
}

#[test]
fn forget_removes_what_is_named_or_old_and_nothing_on_a_mistake() {
    let (repo, latest) = recorded();
    let id = latest.id().unwrap();
    let prefix = &id.as_str()[..6];
    assert!(
        repo.fails(&["forget", prefix, "00000000"])
            .contains("no run `00000000`")
    );
    for wrong in [
        &["forget"][..],
        &["forget", prefix, "--older-than=1d"],
        &["forget", "--older-than=6m"],
    ] {
        repo.testcast(wrong).assert().code(2);
    }
    assert_eq!(
        repo.ok(&["forget", "--dry-run", prefix]).trim(),
        id.as_str()
    );
    repo.ok(&["forget", "--older-than", "30d"]);
    assert_holds(&open(repo.path()), &[latest]);
    repo.ok(&["forget", prefix]);
    assert_holds(&open(repo.path()), &[]);
}

#[test]
fn a_damaged_run_is_named_and_can_be_forgotten() {
    let (repo, latest) = recorded();
    let id = latest.id().unwrap();
    flip_a_bit(&files(repo.path(), id.as_str())[0]);
    assert!(repo.notes(&["runs"]).contains(id.as_str()));
    repo.ok(&["forget", id.as_str()]);
    assert_holds(&open(repo.path()), &[run(1, 0..5)]);
}

#[test]
fn an_imported_run_is_untrusted_and_counts_once() {
    let ((fork, exported), team) = (recorded(), Repo::new());
    let file = export(&fork);
    let id = team.ok(&["import", &file, &file]);
    let run = open(team.path()).read(&id.trim().into()).unwrap();
    assert!(run.recorded > exported.recorded);
    assert_holds(
        &open(team.path()),
        &[Run {
            trusted: false,
            source: None,
            recorded: run.recorded,
            ..exported
        }],
    );
    assert_eq!(team.ok(&["import", &file]), "");
    assert_eq!(fork.ok(&["import", &file]), "");
}

#[test]
fn an_export_survives_an_editor() {
    let (fork, team) = (recorded().0, Repo::new());
    let content: Value = serde_json::from_slice(&fs::read(export(&fork)).unwrap()).unwrap();
    team.write(
        "run.json",
        format!("\u{feff}{content:#}\n").replace('\n', "\r\n"),
    );
    assert_eq!(team.ok(&["import", "run.json"]).lines().count(), 1);
}

#[test]
fn one_bad_file_stops_the_whole_import() {
    let (fork, team) = (recorded().0, Repo::new());
    let good = export(&fork);
    let text = fs::read_to_string(&good).unwrap();
    let with = |pointer: &str, value: Value| {
        let mut content: Value = serde_json::from_str(&text).unwrap();
        *content.pointer_mut(pointer).unwrap() = value;
        content.to_string()
    };
    let cases = [
        (
            with("/runs/0/results/0/outcome", json!("fail")),
            "does not match its hash",
        ),
        (with("/runs/0/facts/commit", json!("main")), "full hash"),
        (with("/testcast_export", json!(2)), "newer testcast"),
        (with("/suite", json!("web")), "--suite"),
        (with("/runs", json!([])), "no run"),
        (text[..text.len() / 2].to_owned(), "not an export"),
        ("[".repeat(100_000), "not an export"),
        (String::new(), "not an export"),
    ];
    for (content, reason) in cases {
        team.write("bad.json", content);
        let message = team.fails(&["import", &good, "bad.json"]);
        assert!(
            message.contains("bad.json") && message.contains(reason),
            "{message}"
        );
    }
    let huge = fs::File::create(team.path().join("bad.json")).unwrap();
    huge.set_len(257 << 20).unwrap();
    assert!(team.fails(&["import", "bad.json"]).contains("256 MiB"));
    assert!(!team.path().join(".testcast").exists());
}

#[test]
fn exporting_nothing_is_a_failure() {
    let (repo, latest) = recorded();
    repo.commit(&[]);
    assert!(
        repo.fails(&["export", "run.json"])
            .contains("no run of HEAD")
    );
    assert!(!repo.path().join("run.json").exists());
    repo.ok(&["export", "run.json", latest.id().unwrap().as_str()]);
}

#[test]
fn only_a_job_that_may_write_imports_into_a_bucket() {
    let Some(bucket) = Bucket::start() else {
        return;
    };
    let (fork, team) = (recorded().0, Repo::new());
    let (file, url) = (export(&fork), bucket.url());
    let import = |key| {
        team.testcast(&["--store", &url, "import", &file])
            .envs(bucket.variables(key))
            .assert()
    };
    let denied = import(READER_KEY).code(1);
    let message = String::from_utf8_lossy(&denied.get_output().stderr);
    assert!(
        message.contains("testcast export") && !message.contains(SECRET),
        "{message}"
    );
    import(KEY).success();
    assert_eq!(bucket.open(fork.path()).list().unwrap().len(), 1);
    assert_eq!(team.git(&["status", "--porcelain"]), "");
}
