//! The common ways to keep expected output in git.

use std::collections::BTreeSet;

use itertools::Itertools;
use regex::Regex;

use super::suites::Found;
use crate::runner::{self, folder_of, inside, name_of};

/// Adds the layouts that the sorted `paths` have. Patterns displace a runner's own idea of its
/// tests, so a layout is a suite of its own. It is only suggested where a larger suite around it
/// has a runner of a family that would run those tests too.
pub(super) fn add(paths: &[String], found: &mut Vec<Found>) {
    let any = runner::ALL
        .iter()
        .map(|runner| runner.family())
        .collect_vec();
    let layouts = [
        Some(("pg_regress", &[][..], pg_regress())),
        Some(("jest-snapshots", &["javascript"][..], jest())),
        Some(("insta", &["rust"][..], insta())),
        stderr(paths).map(|keys| ("stderr", &["rust"][..], keys)),
        cases(paths).map(|keys| ("cases", &any[..], keys)),
    ];
    for (kind, families, keys) in layouts.into_iter().flatten() {
        let regex = |wanted| {
            let (_, pattern) = keys.iter().find(|(key, _)| *key == wanted)?;
            Regex::new(pattern).ok()
        };
        let matching = |regex: Regex| paths.iter().filter(move |path| regex.is_match(path));
        let expected = regex("snapshot_pattern").into_iter().flat_map(matching);
        let expected = expected.collect_vec();
        let has_inputs = regex("pattern").is_none_or(|regex| matching(regex).next().is_some());
        let Some(first) = expected.first().filter(|_| has_inputs) else {
            continue;
        };
        let is_larger = |suite: &Found| {
            suite
                .family
                .is_some_and(|family| families.contains(&family))
                && inside(&suite.root, first).is_some()
                && suite.tests >= expected.len()
        };
        let is_active = !found.iter().any(is_larger);
        found.push(Found {
            name: kind.into(),
            kind,
            family: None,
            root: String::new(),
            tests: expected.len(),
            keys,
            is_active,
        });
    }
}

type Keys = Vec<(&'static str, String)>;

fn pg_regress() -> Keys {
    vec![
        ("pattern", r"^(?:(.*)/)?sql/(.+)\.sql$".into()),
        ("snapshot_pattern", r"^(?:(.*)/)?expected/(.+)\.out$".into()),
    ]
}

fn jest() -> Keys {
    vec![
        ("pattern", r"^(.+\.(?:test|spec)\.[cm]?[jt]sx?)$".into()),
        (
            "snapshot_pattern",
            r"^(?:(.*)/)?__snapshots__/(.+)\.snap$".into(),
        ),
    ]
}

fn insta() -> Keys {
    vec![(
        "snapshot_pattern",
        r"^(?:(.*)/)?snapshots/(.+)\.snap$".into(),
    )]
}

/// Rust files with the compiler's messages beside them, as for trybuild and ui_test.
fn stderr(paths: &[String]) -> Option<Keys> {
    let sources = paths.iter().filter_map(|path| path.strip_suffix(".stderr"));
    let folders = sources
        .filter(|stem| paths.binary_search(&format!("{stem}.rs")).is_ok())
        .map(|stem| family_folder(folder_of(stem)))
        .filter(|folder| !folder.is_empty());
    let folders = folders.sorted().dedup().map(regex::escape).join("|");
    let stem = format!("^((?:{folders})/[^.]+)");
    (!folders.is_empty()).then(|| {
        vec![
            ("pattern", format!(r"{stem}\.rs$")),
            (
                "snapshot_pattern",
                format!(r"{stem}(?:\.[^/]+)?\.(?:stderr|stdout|fixed)$"),
            ),
            ("exclude", "/auxiliary/".into()),
        ]
    })
}

/// A folder for each test, with `input.*` and `expected.*` or `output.*`. Source code has such
/// names too, so it takes two of them side by side, below a folder that is named for tests.
fn cases(paths: &[String]) -> Option<Keys> {
    const EXPECTED: [&str; 3] = ["expected", "_expected", "output"];
    const TELLING: [&str; 5] = ["test", "fixture", "spec", "cases", "golden"];
    let folders_with = |stems: &[&str]| -> BTreeSet<_> {
        let is_wanted = |path: &&String| {
            (name_of(path).split_once('.')).is_some_and(|(stem, _)| stems.contains(&stem))
        };
        let wanted = paths.iter().filter(is_wanted);
        wanted.map(|path| folder_of(path)).collect()
    };
    let parents = (&folders_with(&["input"]) & &folders_with(&EXPECTED))
        .into_iter()
        .map(folder_of)
        .filter(|parent| TELLING.iter().any(|word| parent.contains(word)))
        .duplicates()
        .map(family_folder);
    let parents = parents.sorted().dedup().map(regex::escape).join("|");
    let case = format!("^((?:{parents})/.+)");
    (!parents.is_empty()).then(|| {
        vec![
            ("pattern", format!(r"{case}/input\.[^/]+$")),
            (
                "snapshot_pattern",
                format!(r"{case}/(?:{})\.[^/]+$", EXPECTED.join("|")),
            ),
        ]
    })
}

/// `tests/ui` for `tests/ui/lints/unused`, so that a new folder there needs no new pattern.
fn family_folder(folder: &str) -> &str {
    let start = folder.find("tests/").map(|at| at + "tests/".len());
    let end = start.and_then(|start| Some(start + folder[start..].find('/')?));
    &folder[..end.unwrap_or(folder.len())]
}
