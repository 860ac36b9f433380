//! The coverage map: making it, and what it says of a change.

mod build;
mod predict;
mod selection;
mod tools;

use testcast::{
    change,
    impact::{Impact, Map},
};

use crate::support::Repo;

/// What the committed map says of the working tree.
fn impact(repo: &Repo) -> Impact {
    let git = change::Repo::open(repo.path()).unwrap();
    let head = git.resolve("HEAD").unwrap();
    let map = Map::at(&git, &head, "default").unwrap().unwrap();
    let diff = git.diff_working_tree(&head).unwrap();
    map.impact(&diff, &git, &head, |_| true).unwrap()
}

/// A report from a test, a file, and the lines of it that the test executes.
fn lcov(records: &[(&str, &str, &[u32])]) -> String {
    let record = |(test, file, lines): &(&str, &str, &[u32])| {
        let lines = String::from_iter(lines.iter().map(|line| format!("DA:{line},1\n")));
        format!("TN:{test}\nSF:{file}\n{lines}end_of_record\n")
    };
    records.iter().map(record).collect()
}

fn edit(repo: &Repo, path: &str, from: &str, to: &str) {
    let text = repo.read(path);
    assert!(text.contains(from), "{path} lacks {from}");
    repo.write(path, text.replacen(from, to, 1));
}

/// The last parts of the affected tests' ids, or "everything". It then undoes the edits.
fn affected(repo: &Repo) -> String {
    let impact = impact(repo);
    repo.git(&["reset", "-q", "--hard"]);
    repo.git(&["clean", "-qfd"]);
    let names = impact
        .tests
        .keys()
        .filter_map(|test| test.as_str().rsplit(':').next());
    match impact.everything {
        Some(_) => "everything".to_owned(),
        None => Vec::from_iter(names).join(" "),
    }
}

fn affected_by(repo: &Repo, path: &str, from: &str, to: &str) -> String {
    edit(repo, path, from, to);
    affected(repo)
}
