//! The manual shows what works.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::error::ErrorKind;
use regex::Regex;
use testcast::{cli, config::Config};
use walkdir::WalkDir;

use crate::{shop, support::own};

fn page(path: impl AsRef<Path>) -> String {
    fs::read_to_string(own(path)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn files(folder: &str, extension: &str) -> impl Iterator<Item = PathBuf> {
    let paths = WalkDir::new(own(folder))
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    paths.filter(move |path| path.extension().is_some_and(|own| own == extension))
}

fn pages() -> impl Iterator<Item = PathBuf> {
    files("docs", "md").chain(["README.md", "CHANGELOG.md", "models/README.md"].map(own))
}

/// The words of each call in a script, up to a pipe, a redirection or the spaces before a remark.
fn calls(script: &str) -> Vec<Vec<String>> {
    let call = r#"(?m)(?:^[ $]*(?:\w+=\S+ )?|\| |&& |\$\(|run: )(testcast(?: (?:[^\s|>)'"]+|'[^']*'|"[^"]*")+)+)"#;
    let call = Regex::new(call).unwrap();
    let found = call.captures_iter(script);
    found
        .map(|found| shlex::split(&found[1]).unwrap())
        .collect()
}

/// A command, and those below it.
fn family(command: &clap::Command) -> Vec<&clap::Command> {
    command
        .get_subcommands()
        .flat_map(family)
        .chain([command])
        .collect()
}

#[test]
fn every_command_has_examples_of_itself_that_parse() {
    let definition = cli::definition();
    for command in family(&definition) {
        let examples = command.get_after_help().unwrap_or_default().to_string();
        let calls = calls(&examples);
        let name = command.get_name();
        assert!(calls.iter().flatten().any(|word| word == name), "{name}");
        for call in calls {
            if let Err(error) = cli::definition().try_get_matches_from(&call) {
                panic!("{call:?}: {error}");
            }
        }
    }
}

#[test]
fn every_option_is_explained() {
    let definition = cli::definition();
    let unexplained = family(&definition).into_iter().flat_map(|command| {
        let bare = command
            .get_arguments()
            .filter(|option| option.get_help().is_none());
        bare.map(|option| format!("{} {}", command.get_name(), option.get_id()))
    });
    assert_eq!(Vec::from_iter(unexplained), [""; 0]);
}

#[test]
fn the_page_of_commands_has_every_command() {
    let page = page("docs/commands.md");
    for name in cli::definition()
        .get_subcommands()
        .map(clap::Command::get_name)
    {
        assert!(page.contains(&format!("`{name}")), "{name}");
    }
}

#[test]
fn every_call_in_the_manuals_scripts_parses() {
    let mut count = 0;
    for path in pages() {
        let page = page(&path);
        let scripts = ["", "sh", "console", "yaml"].map(|language| blocks(&page, language));
        for call in scripts.into_iter().flatten().flat_map(calls) {
            count += 1;
            // To clap, a call for help is an error too.
            if let Err(error) = cli::definition().try_get_matches_from(&call) {
                assert!(!error.use_stderr(), "{}: {call:?}: {error}", path.display());
            }
        }
    }
    assert!(count >= 40, "{count}");
}

/// These may lack an argument, or have a placeholder for a value.
#[test]
fn the_commands_and_options_that_prose_and_messages_name_exist() {
    let mention = Regex::new(r"`(testcast [a-z-][^`\n]*)`").unwrap();
    for path in pages().chain(files("src", "rs")) {
        for found in mention.captures_iter(&page(&path)) {
            let words = shlex::split(&found[1]).unwrap();
            if let Err(error) = cli::definition().try_get_matches_from(words) {
                let unknown = [ErrorKind::InvalidSubcommand, ErrorKind::UnknownArgument];
                assert!(
                    !unknown.contains(&error.kind()),
                    "{}: {}: {error}",
                    path.display(),
                    &found[1]
                );
            }
        }
    }
}

#[test]
fn the_first_commands_run_as_shown() {
    let repo = shop::regular(20);
    let pages = [page("README.md"), page("docs/getting-started.md")];
    let lines = pages
        .iter()
        .flat_map(|page| blocks(page, "sh"))
        .flat_map(str::lines);
    let commands: Vec<_> = lines
        .filter_map(|line| line.strip_prefix("testcast "))
        .collect();
    assert!(commands.len() >= 6, "{commands:?}");
    for command in commands {
        let words = shlex::split(command).unwrap();
        // `init` is for a project that has no configuration yet.
        let fresh = (words[0] == "init").then(|| {
            let fresh = shop::regular(0);
            fs::remove_file(fresh.path().join("testcast.toml")).unwrap();
            fresh.commit(&[("test_cart.py", "def test_total():\n    pass\n")]);
            fresh
        });
        fresh
            .as_ref()
            .unwrap_or(&repo)
            .ok(&words.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
fn the_shown_configurations_are_valid() {
    let page = page("docs/configuration.md");
    let suites = blocks(&page, "toml")
        .into_iter()
        .map(|block| Config::parse(block).unwrap().suites().len());
    assert_eq!(suites.collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn links_between_pages_lead_somewhere() {
    let link = Regex::new(r"\]\(([\w./-]+)[#)]").unwrap();
    for path in pages() {
        for found in link.captures_iter(&page(&path)) {
            assert!(
                path.with_file_name(&found[1]).exists(),
                "{} links to {}",
                path.display(),
                &found[1]
            );
        }
    }
}
