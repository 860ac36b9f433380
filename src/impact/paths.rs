//! Paths: from a report's spelling to the repository's, and what they say about a file.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{
    change::words,
    runner::{join, name_of},
};

pub(super) fn is_among_tests(path: &str) -> bool {
    let mut found = false;
    words::each(path, |word| {
        found |= [
            "test", "tests", "testing", "testdata", "conftest", "spec", "specs", "fixtures",
        ]
        .contains(&word.trim_matches('_'));
    });
    found
}

/// Whether the file is only for people. Among tests, even Markdown may be an input.
pub(super) fn is_prose(path: &str) -> bool {
    let name = name_of(path);
    let extensions = [".md", ".rst", ".adoc"];
    let names = [
        "LICENSE",
        "COPYING",
        "AUTHORS",
        "CODEOWNERS",
        "NEWS",
        ".gitignore",
    ];
    let is_text = extensions.iter().any(|extension| name.ends_with(extension));
    (is_text || names.contains(&name.trim_end_matches(".txt"))) && !is_among_tests(path)
}

/// Whether running or measuring tests leaves such a file behind, in a project that does not ignore it.
pub fn is_leftover(path: &str) -> bool {
    let reports = [
        "coverage.json",
        "coverage.xml",
        "coverage.info",
        "lcov.info",
    ];
    let mut parts = path.split('/');
    reports.contains(&path) || parts.any(|part| ["__pycache__", ".coverage"].contains(&part))
}

/// Finds the file of the repository that a report means.
pub(super) struct Resolver {
    by_name: FxHashMap<String, Vec<String>>,
    /// What a report may put before a path, with the folder that it stands for; longest first.
    prefixes: Vec<(String, String)>,
    root: String,
}

impl Resolver {
    /// `prefixes` are the checkout's own place and the names of Go modules. `root` is the suite's.
    pub fn new(
        files: impl Iterator<Item = String>,
        prefixes: &[(String, String)],
        root: &str,
    ) -> Self {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for path in files {
            by_name
                .entry(name_of(&path).to_owned())
                .or_default()
                .push(path);
        }
        let prefixes = prefixes
            .iter()
            .map(|(prefix, folder)| (tidy(prefix) + "/", folder.clone()));
        Self {
            by_name,
            prefixes: prefixes
                .sorted_by_key(|(prefix, _)| usize::MAX - prefix.len())
                .collect(),
            root: root.to_owned(),
        }
    }

    /// `None` for a file from elsewhere, and where two files fit equally well.
    pub fn resolve(&self, reported: &str, roots: &[String]) -> Option<&str> {
        let plain = tidy(reported);
        let candidates = self.by_name.get(name_of(&plain))?;
        let exact = |path: &str| candidates.iter().find(|candidate| *candidate == path);
        let rooted = roots.iter().map(|root| tidy(&format!("{root}/{reported}")));
        let spellings = Vec::from_iter(rooted.chain([plain.clone()]));
        let found = spellings.iter().filter_map(|path| self.relative(path));
        let found = Vec::from_iter(found.filter_map(|path| exact(&path)).unique());
        let is_absolute = reported.starts_with(['/', '\\']) || reported.get(1..2) == Some(":");
        let found = match found[..] {
            [path] => Some(path),
            [] if is_absolute => by_ending(&spellings, candidates),
            [] => exact(&tidy(&format!("{}/{reported}", self.root)))
                .or_else(|| exact(&plain))
                .or_else(|| by_ending(&spellings, candidates)),
            _ => None,
        };
        found.map(String::as_str)
    }

    fn relative(&self, path: &str) -> Option<String> {
        self.prefixes
            .iter()
            .find_map(|(prefix, folder)| Some(join(folder, path.strip_prefix(prefix)?)))
    }
}

/// The one file that ends most like the report's: measured on another machine, installed as a
/// package, or named from a source folder. A shared name alone counts only if a path is no more.
fn by_ending<'a>(spellings: &[String], candidates: &'a [String]) -> Option<&'a String> {
    let fit = |candidate: &str, spelling: &str| {
        let (ours, theirs) = (candidate.rsplit('/'), spelling.rsplit('/'));
        let shortest = ours.clone().count().min(theirs.clone().count());
        let shared = ours.zip(theirs).take_while(|(a, b)| a == b).count();
        (shared >= shortest.min(2)).then_some((shared, shared == shortest))
    };
    let fits = candidates.iter().filter_map(|candidate| {
        let best = spellings
            .iter()
            .filter_map(|spelling| fit(candidate, spelling))
            .max();
        Some((best?, candidate))
    });
    let best = fits
        .max_set_by_key(|&(fit, _)| fit)
        .into_iter()
        .exactly_one();
    best.ok().map(|(_, candidate)| candidate)
}

/// With forward slashes, none of them leading, and without `.` and `..`.
fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_spell_paths_in_many_ways() {
        let files = "src/pkg/a.py api/pkg/a.py api/b.py b.py lib/string.h x/main/org/A.java \
            x/B.java y/B.java go/m.go go/demo/m.go";
        let prefixes =
            [("/top", ""), ("example.com/demo", "go")].map(|(a, b)| (a.into(), b.into()));
        let resolver = Resolver::new(files.split(' ').map(String::from), &prefixes, "api");
        for (reported, root, expected) in [
            ("/top/build/../b.py", None, Some("b.py")),
            ("b.py", None, Some("api/b.py")),
            ("b.py", Some("/top"), Some("b.py")),
            ("a.py", Some("/ci/job/src/pkg"), Some("src/pkg/a.py")),
            ("D:\\job\\src\\pkg\\a.py", None, Some("src/pkg/a.py")),
            ("org/A.java", None, Some("x/main/org/A.java")),
            ("example.com/demo/m.go", None, Some("go/m.go")),
            ("/usr/include/string.h", None, None),
            ("B.java", None, None),
        ] {
            let roots = Vec::from_iter(root.map(String::from));
            assert_eq!(resolver.resolve(reported, &roots), expected, "{reported}");
        }
    }

    #[test]
    fn markdown_among_tests_is_not_prose() {
        assert!(!is_prose("src/__tests__/list.md"));
        assert!(is_prose("docs/latest.md") && is_prose("LICENSE.txt"));
        assert!(!is_prose("tests/cases/list.md") && !is_prose("requirements.txt"));
    }
}
