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

#[test]
fn the_help_of_each_command_with_options_has_an_example() {
    fn walk(repo: &Repo, path: &[&str]) {
        let help = repo.ok(&[path, &["--help"]].concat());
        let is_plain = matches!(path, [] | ["sync" | "train" | "completions" | "man"]);
        assert!(is_plain || help.contains("\nExample"), "{path:?}");
        let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let entries = lines.take_while(|line| !line.is_empty());
        let names = entries.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for name in names.filter(|name| !["", "help"].contains(name)) {
            walk(repo, &[path, &[name]].concat());
        }
    }
    walk(&Repo::new(), &[]);
}

#[test]
fn a_note_is_one_line_of_plain_text() {
    let repo = Repo::new();
    repo.write("model", "os: linux, macos\ndb: mysql, sqlite\n");
    repo.write("seeds", "os,db\n\"bsd\n::error::\u{7}\",mysql\n");
    let said = repo.notes(&["matrix", "model", "--seed-rows", "seeds"]);
    assert!(said.contains("`bsd ::error::\u{fffd}`"), "{said}");
}
