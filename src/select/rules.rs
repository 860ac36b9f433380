//! The tests that run whatever a model says.

use roaring::{MultiOps, RoaringBitmap};
use rustc_hash::FxHashSet;

use crate::{
    change::{Content, PLUGIN_FOLDER, Target},
    config,
    history::{Digest, Piece, Reader, Role, Step, TestEdits, TestNo, Timeline, terms::Term},
    impact::{Map, is_leftover},
};

/// A test that began to fail in this many of the latest runs is run again.
const RECENT_RUNS: usize = 10;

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

/// Manifests and build files, which are evidence like any source.
const BUILD_FILES: [&str; 19] = [
    "cargo.toml",
    "pyproject.toml",
    "setup.cfg",
    "package.json",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "settings.gradle",
    "build.sbt",
    "gemfile",
    "composer.json",
    "cmakelists.txt",
    "makefile",
    "makefile.am",
    "makefile.in",
    "configure.ac",
    "meson.build",
    "build",
    "build.bazel",
];
const BUILD_EXTENSIONS: [&str; 6] = ["cmake", "mk", "csproj", "sln", "gemspec", "bzl"];

pub struct Rules<'a> {
    target: &'a Target,
    edits: &'a TestEdits,
    timeline: &'a Timeline<'a>,
    past: &'a [Step<'a>],
    reader: Reader<'a>,
    failed_on_topic: RoaringBitmap,
    began_failing: RoaringBitmap,
    has_results: bool,
    /// A coverage map knows which tests use a helper, and which tests it has seen run.
    is_mapped: bool,
    touched: FxHashSet<&'a str>,
    /// Files that a patch does not apply to. Any test in them may be edited.
    unapplied: FxHashSet<Term>,
    /// Folders whose tests share a set-up file that the change edits, each with that file.
    governed: Vec<(String, &'a str)>,
}

impl<'a> Rules<'a> {
    /// For a change that comes after `now` steps.
    pub fn new(
        target: &'a Target,
        edits: &'a TestEdits,
        timeline: &'a Timeline<'a>,
        now: usize,
        reader: Reader<'a>,
    ) -> Self {
        let past = &timeline.steps[..now];
        // A branch's earlier pushes may have been based anywhere, even later than this one.
        let runs = timeline.all_runs().iter();
        let on_topic = runs.filter(|run| target.topic.is_some() && run.topic == target.topic);
        let began_failing = past
            .iter()
            .rev()
            .filter_map(|step| step.began_failing.as_ref());
        let unapplied = target
            .diff
            .files
            .iter()
            .filter(|file| matches!(file.new, Content::Excerpt(_)));
        let governed = |path| Some((reader.finder.governed_folder(path)?, path));
        Self {
            target,
            edits,
            timeline,
            past,
            reader,
            failed_on_topic: on_topic.map(|run| &run.failed).union(),
            began_failing: began_failing.take(RECENT_RUNS).union(),
            has_results: reader.snapshots || past.iter().any(|step| !step.runs.is_empty()),
            is_mapped: false,
            touched: paths(target).collect(),
            unapplied: unapplied.map(|file| Term::of(&file.path)).collect(),
            governed: paths(target).filter_map(governed).collect(),
        }
    }

    /// Leaves to a coverage map what it knows better.
    pub fn beside_map(self, is_mapped: bool) -> Self {
        Self { is_mapped, ..self }
    }

    /// Why every test must run, if so.
    pub fn everything(&self) -> Option<String> {
        let Reader {
            config,
            finder,
            repo,
            ..
        } = self.reader;
        if let Some(file) = self
            .target
            .diff
            .files
            .iter()
            .find(|file| finder.reconfigures(repo, file))
        {
            return Some(format!(
                "the change edits the runner's settings in {}",
                file.path
            ));
        }
        paths(self.target).find_map(|path| {
            let is_ours =
                path == config::FILE_NAME || path.split('/').next() == Some(PLUGIN_FOLDER);
            let what = (config
                .run_all
                .matches(path)
                .then_some("it is listed in `run_all`"))
            .or(is_ours.then_some("it configures testcast"))
            .or_else(|| finder.governs_all(path))
            .or_else(|| {
                self.is_unheard_of(path)
                    .then_some("it is unlike any file that history has seen change")
            })?;
            Some(format!("the change edits {path}, and {what}"))
        })
    }

    /// Why this test must run, if so. `pieces` are those that it has after the change.
    pub fn reason(&self, test: TestNo, pieces: &[Piece]) -> Option<String> {
        let register = self.timeline.register;
        let (id, file) = (register.id(test), register.file(test));
        let is_edited = self.edits.edited.contains(id)
            || pieces
                .iter()
                .any(|piece| self.unapplied.contains(&piece.file))
            || pieces.is_empty() && file.is_some_and(|file| self.touched.contains(file));
        let is_covered = self.timeline.is_listed(test, self.past.len())
            || pieces.iter().any(|piece| piece.is_expected_output);
        let rules = [
            (is_edited, "is new, or edited by this change"),
            (
                self.edits.changed.contains(id),
                "its expected output is edited by this change",
            ),
            (
                self.edits.surrounded.contains(id) && !self.is_mapped,
                "the code around it in its file is edited by this change",
            ),
            (
                self.failed_on_topic.contains(test),
                "failed earlier on this branch",
            ),
            (
                self.began_failing.contains(test),
                "began failing in one of the last ten runs",
            ),
            (
                self.reader.config.always.matches(id.as_str()),
                "is listed in `always`",
            ),
            (
                self.has_results && !is_covered && !self.is_mapped,
                "no run has covered it yet",
            ),
        ];
        if let Some((_, reason)) = rules.into_iter().find(|&(holds, _)| holds) {
            return Some(reason.into());
        }
        let place = file.unwrap_or(id.as_str());
        let (_, set_up) = self
            .governed
            .iter()
            .find(|(folder, _)| std::path::Path::new(place).starts_with(folder))?;
        Some(format!("its set-up, {set_up}, is edited by this change"))
    }

    /// Whether a file is neither source nor documentation, and the first of its kind to change.
    fn is_unheard_of(&self, path: &str) -> bool {
        let Reader {
            finder, plugins, ..
        } = self.reader;
        let lower = path.to_lowercase();
        let name = lower.rsplit('/').next().unwrap_or_default();
        let (stem, extension) = name
            .rsplit_once('.')
            .filter(|(stem, _)| !stem.is_empty())
            .unwrap_or((name, ""));
        let plugin = plugins.for_path(path);
        // SQL is read for its words, but a migration reaches tests that share none of them.
        let is_source = !plugin.is_plain() && extension != "sql";
        let is_understood = is_source
            || DOCUMENTS.contains(&extension)
            || NOTICES
                .iter()
                .any(|notice| stem.split('-').next() == Some(notice))
            || lower
                .split_once('/')
                .is_some_and(|(top, _)| DOCUMENT_FOLDERS.contains(&top))
            || BUILD_FILES.contains(&name)
            || BUILD_EXTENSIONS.contains(&extension)
            || finder.role(path) != Role::None
            || is_leftover(path)
            || Map::is_map(path)
            || !self.reader.keeps(path);
        let is_alike = |digest: &Digest| match path.contains('/') {
            true => digest.kinds.contains(Digest::kind_of(path)),
            // Files at the top have little in common but their extension.
            false => digest.files.contains(Term::of(path)),
        };
        !is_understood && !self.past.iter().any(|step| is_alike(&step.digest))
    }
}

/// Every path that the change touches, ignored or not: both places of a moved file count.
fn paths(target: &Target) -> impl Iterator<Item = &str> {
    let files = target.diff.files.iter();
    files
        .flat_map(|file| file.old_path.iter().chain([&file.path]))
        .map(String::as_str)
}
