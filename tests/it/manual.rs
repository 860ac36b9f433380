//! The manual shows what works.

use std::{fs, path::Path};

use regex::Regex;
use testcast::config::Config;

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

#[test]
fn the_first_commands_run_as_shown() {
    let repo = shop::regular(20);
    let pages = [page("README.md"), page("docs/getting-started.md")];
    let lines = pages
        .iter()
        .flat_map(|page| blocks(page, "sh"))
        .flat_map(str::lines);
    let commands: Vec<_> = lines
        .filter_map(|line| {
            line.strip_prefix("testcast ")
                .or(line.strip_prefix("cargo run --release -- "))
        })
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
    let docs = fs::read_dir(own("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.chain([own("README.md"), own("models/README.md")]);
    for path in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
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
