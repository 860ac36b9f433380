//! Rust's two runners. Both use nextest's names: `demo::it cart::adds` is the test `cart::adds`
//! in the binary `demo::it`.

mod cargo_test;
mod nextest;
mod transcript;
mod workspace;

use std::collections::BTreeMap;

pub use cargo_test::CargoTest;
pub use nextest::Nextest;

use super::Job;
use crate::id::TestId;

const FAMILY: &str = "rust";

const PINS: &[&str] = &["Cargo.lock", "rust-toolchain", "rust-toolchain.toml"];

/// The name of one test that stands for all of a library's doctests, whose own names hold line
/// numbers. They always run.
const DOCTESTS: &str = "(doctests)";

/// nextest's name for the binary of a target of this kind.
fn binary_id(package: &str, kind: &str, target: &str) -> String {
    match kind {
        "test" => format!("{package}::{target}"),
        "bin" | "bench" | "example" => format!("{package}::{kind}/{target}"),
        _ => package.to_owned(),
    }
}

fn test_id(binary: &str, name: &str) -> TestId {
    format!("{binary} {name}").trim_end().into()
}

/// A test's binary and name.
fn parts(test: &str) -> (&str, &str) {
    test.split_once(' ').unwrap_or(("", test))
}

fn by_binary(tests: &[TestId]) -> BTreeMap<&str, Vec<&str>> {
    let mut binaries: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (binary, name) in tests.iter().map(|test| parts(test.as_str())) {
        binaries.entry(binary).or_default().push(name);
    }
    binaries
}

/// Macros turn a function into a module of cases, which run whenever the function is selected.
fn is_skipped(job: &Job, test: &TestId) -> bool {
    let mut functions = test
        .as_str()
        .rmatch_indices("::")
        .map(|(end, _)| &test.as_str()[..end]);
    job.scope.leaves_out(test) && !functions.any(|function| job.scope.keep.contains(function))
}

/// How many words come before and with `cargo`'s subcommand, if it is this one.
fn cargo_subcommand(words: &[&str], subcommand: &[&str]) -> Option<usize> {
    let ["cargo", rest @ ..] = words else {
        return None;
    };
    let options = rest
        .iter()
        .take_while(|word| word.starts_with(['+', '-']))
        .count();
    rest[options..]
        .starts_with(subcommand)
        .then_some(1 + options + subcommand.len())
}
