//! Which tests `impact build` runs, with a shell script for a coverage tool.
#![cfg(unix)]

use super::{affected_by, edit};
use crate::support::Repo;

/// Each test is a script that prints its own report.
const COMMAND: [&str; 4] = ["--", "sh", "-c", "echo {test} >> log; sh {file} > {out}"];

fn script(line: u32) -> String {
    format!("printf 'SF:lib.c\\nDA:{line},1\\nend_of_record\\n'\n")
}

fn project() -> Repo {
    let repo = Repo::new();
    repo.commit(&[
        ("testcast.toml", "[tests]\npattern = '^tests/(.+)\\.sh$'\n"),
        (".gitignore", "log\nstop\n"),
        ("lib.c", "int f() { return 1; }\nint g() { return 2; }\n"),
        ("tests/a.sh", &script(1)),
        ("tests/b.sh", &script(2)),
        ("tests/c.sh", &script(2)),
    ]);
    repo
}

fn arguments<'a>(options: &[&'a str]) -> Vec<&'a str> {
    [&["impact", "build"], options, &COMMAND].concat()
}

/// Builds, and gives the tests that ran.
fn build(repo: &Repo, options: &[&str]) -> String {
    repo.write("log", "");
    repo.ok(&arguments(options));
    let log = repo.read("log");
    let mut ran = Vec::from_iter(log.lines());
    ran.sort_unstable();
    ran.concat()
}

#[test]
fn a_second_build_measures_only_what_is_new_or_affected() {
    let repo = project();
    assert_eq!(build(&repo, &["--jobs", "3"]), "abc");
    repo.commit(&[]);
    assert_eq!(build(&repo, &[]), "");

    edit(&repo, "lib.c", "return 1", "return 3");
    repo.git(&["rm", "-q", "tests/c.sh"]);
    repo.commit(&[("tests/d.sh", &script(1))]);
    assert_eq!(build(&repo, &[]), "ad");
    repo.commit(&[("tests/b.sh", &script(1))]);
    assert_eq!(build(&repo, &[]), "b");
    repo.commit(&[]);
    assert_eq!(affected_by(&repo, "lib.c", "return 2", "return 4"), "");

    let updated = repo.read("testcast.map");
    assert_eq!(build(&repo, &["--all"]), "abd");
    assert!(
        updated
            .lines()
            .skip(2)
            .eq(repo.read("testcast.map").lines().skip(2))
    );
}

#[test]
fn an_interrupted_build_writes_no_map_and_resumes() {
    let repo = project();
    let stopping = format!("[ -e stop ] && echo nonsense && exit\n{}", script(2));
    repo.commit(&[("tests/c.sh", &stopping)]);
    repo.write("stop", "");
    assert!(
        repo.fails(&arguments(&[]))
            .contains("not a coverage report")
    );
    assert!(!repo.path().join("testcast.map").exists());
    std::fs::remove_file(repo.path().join("stop")).unwrap();
    assert_eq!(build(&repo, &[]), "c");
    assert!(repo.ok(&["impact", "show", "lib.c:f"]).contains(" a"));
}

#[test]
fn shards_split_the_work_and_the_last_writes_the_map() {
    let repo = project();
    let first = build(&repo, &["--shard", "2/2"]);
    assert!(!repo.path().join("testcast.map").exists());
    assert_eq!(first.len() + build(&repo, &["--shard", "1/2"]).len(), 3);
    let gathered = repo.read("testcast.map");
    std::fs::remove_file(repo.path().join("testcast.map")).unwrap();
    assert_eq!(build(&repo, &[]), "");
    assert_eq!(build(&repo, &["--all"]), "abc");
    assert_eq!(repo.read("testcast.map"), gathered);
}

#[test]
fn a_failing_test_is_left_out_of_the_map() {
    let repo = project();
    repo.commit(&[("tests/a.sh", &format!("{}exit 1", script(1)))]);
    assert_eq!(build(&repo, &[]), "abc");
    assert!(!repo.read("testcast.map").contains("\ta\n"));
    assert_eq!(build(&repo, &[]), "a");
}

#[test]
fn a_command_that_cannot_work_is_refused() {
    let repo = project();
    let refusal = |command: &[&str]| repo.fails(&[&["impact", "build", "--"], command].concat());
    assert!(refusal(&["true", "{out}"]).contains("no {test}"));
    assert!(refusal(&["true", "{test}"]).contains("no {out}"));
    assert!(refusal(&["no-such-tool", "{test}", "{out}"]).contains("can't start"));
    assert!(refusal(&["true", "{test}", "{out}"]).contains("wrote nothing"));
    assert!(refusal(&["sh", "-c", "echo broken; exit 3", "{test}", "{out}"]).contains("broken"));
    assert!(!repo.path().join("testcast.map").exists());
}
