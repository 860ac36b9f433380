//! What holds for the command line as a whole.

use std::io;

use crate::{shop, support::Repo};

#[test]
fn a_wrong_call_exits_with_2() {
    Repo::new().testcast(&["frobnicate"]).assert().code(2);
}

#[test]
fn a_command_without_its_dashes_gets_a_tip() {
    let repo = Repo::new();
    let said = |args| {
        let assert = repo.testcast(args).assert().code(2);
        String::from_utf8(assert.get_output().stderr.clone()).unwrap()
    };
    for args in [
        &["run", "pytest", "-x"][..],
        &["backfill", "--quick", "pytest"],
        &["nightly", "pytest"],
        &["impact", "build", "pytest"],
    ] {
        assert!(said(args).contains("command: -- pytest"), "{args:?}");
    }
    assert!(!said(&["predict", "pytest"]).contains("-- pytest"));
}

#[test]
fn each_shell_gets_completions_for_the_options() {
    let repo = Repo::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(
            repo.ok(&["completions", shell]).contains("save-plan"),
            "{shell}"
        );
    }
}

#[test]
fn each_page_that_the_manual_page_names_can_be_written() {
    let repo = Repo::new();
    repo.ok(&["man", "--out", "share/man1"]);
    let first = repo.ok(&["man"]).replace(r"\-", "-");
    let named = Vec::from_iter(first.lines().filter_map(|line| line.strip_suffix("(1)")));
    assert!(named.contains(&"testcast-run"), "{first}");
    for name in named
        .into_iter()
        .chain(["testcast", "testcast-impact-build"])
    {
        assert!(
            repo.read(&format!("share/man1/{name}.1"))
                .contains("Example"),
            "{name}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let repo = shop::regular(3);
    for args in [
        &["--help"][..],
        &["predict"],
        &["predict", "--format", "json"],
        &["completions", "zsh"],
        &["man"],
        &["run", "--", "git", "diff", "--quiet"],
    ] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut process = repo.process(args);
        process.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert!(process.status().unwrap().success(), "{args:?}");
    }
}

#[test]
fn no_color_is_obeyed_where_there_would_be_colour() {
    let repo = shop::regular(3);
    for args in [
        &["--help"][..],
        &["predict"],
        &["predict", "--rev", "unknown"],
    ] {
        let has_colour = |no_color| {
            let mut command = repo.testcast(args);
            command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
            let output = command.output().unwrap();
            [output.stdout, output.stderr].concat().contains(&0x1b)
        };
        assert!(!has_colour("1"), "{args:?}");
        assert!(args.contains(&"unknown") || has_colour(""), "{args:?}");
    }
}

#[test]
fn a_note_is_one_line_of_plain_text() {
    let repo = Repo::new();
    repo.write("model", "os: linux, macos\ndb: mysql, sqlite\n");
    repo.write("seeds", "os,db\n\"bsd\n::error::\u{7}\",mysql\n");
    let said = repo.notes(&["matrix", "model", "--seed-rows", "seeds"]);
    assert!(said.contains("`bsd ::error::\u{fffd}`"), "{said}");
}
