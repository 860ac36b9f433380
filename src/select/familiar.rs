//! The files whose part in a project is known without history.

use crate::{
    change::Plugins,
    runner::{self, name_of},
};

/// Extensions and names, in lower case, of files that no test is expected to read.
const DOCUMENTS: [&str; 9] = [
    "md", "markdown", "mdx", "rst", "adoc", "asciidoc", "texi", "pod", "org",
];
const NOTICES: [&str; 14] = [
    "readme",
    "license",
    "licence",
    "copying",
    "notice",
    "authors",
    "contributors",
    "changelog",
    "changes",
    "news",
    "codeowners",
    ".gitignore",
    ".mailmap",
    ".editorconfig",
];
const DOCUMENT_FOLDERS: [&str; 3] = ["doc", "docs", "documentation"];

/// Build files that no runner names.
const BUILD_FILES: [&str; 9] = [
    "build.sbt",
    "composer.json",
    "makefile",
    "makefile.am",
    "makefile.in",
    "configure.ac",
    "meson.build",
    "build",
    "build.bazel",
];
const BUILD_EXTENSIONS: [&str; 6] = ["cmake", "mk", "csproj", "sln", "gemspec", "bzl"];

/// Whether a file is source, documentation or a build file.
pub(super) fn is_familiar(path: &str, plugins: &Plugins) -> bool {
    let lower = path.to_lowercase();
    let name = name_of(&lower);
    let (stem, extension) = name
        .rsplit_once('.')
        .filter(|(stem, _)| !stem.is_empty())
        .unwrap_or((name, ""));
    // SQL is read for its words, but a migration reaches tests that share none of them.
    let is_source = !plugins.for_path(path).is_plain() && extension != "sql";
    // `COPYING.LESSER` is a notice, and `news.json` is data.
    let is_notice = NOTICES.contains(&stem.split('-').next().unwrap_or(stem))
        && (matches!(extension, "" | "txt") || name_of(path).starts_with(&stem.to_uppercase()));
    let of_runners = runner::ALL.iter().flat_map(|runner| runner.build_files());
    let mut build_files = of_runners.chain(&BUILD_FILES);
    is_source
        || is_notice
        || DOCUMENTS.contains(&extension)
        || (lower.split_once('/')).is_some_and(|(top, _)| DOCUMENT_FOLDERS.contains(&top))
        || build_files.any(|file| file.eq_ignore_ascii_case(name))
        || BUILD_EXTENSIONS.contains(&extension)
}
