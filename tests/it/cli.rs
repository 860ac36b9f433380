//! What holds for the command line as a whole.

use crate::support::Repo;

#[test]
fn a_wrong_call_exits_with_2() {
    Repo::new().testcast(&["frobnicate"]).assert().code(2);
}

#[test]
fn completions_and_the_manual_know_the_options() {
    let repo = Repo::new();
    assert!(repo.ok(&["completions", "bash"]).contains("--store"));
    assert!(repo.ok(&["man"]).contains("store"));
}
