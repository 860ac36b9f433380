//! The tests that run whatever a model says.

use roaring::{MultiOps, RoaringBitmap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::familiar::is_familiar;
use crate::{
    change::{Content, PLUGIN_FOLDER, Target},
    config,
    history::{
        Digest, Observation, Piece, Reader, Role, Step, TestEdits, TestNo, Timeline, terms::Term,
    },
    id::{CommitId, RunId},
    impact::{Map, is_leftover},
    runner::{folder_of, inside},
};

/// A test that began to fail in this many of the latest runs is run again.
const RECENT_RUNS: usize = 10;

/// How many of a change's own commits are searched for earlier runs.
const MAX_OWN_COMMITS: usize = 500;

pub struct Rules<'a> {
    target: &'a Target,
    edits: &'a TestEdits,
    timeline: &'a Timeline<'a>,
    past: &'a [Step<'a>],
    reader: Reader<'a>,
    /// Earlier runs of this same piece of work.
    own_runs: FxHashSet<&'a RunId>,
    failed_on_topic: RoaringBitmap,
    began_failing: RoaringBitmap,
    unclear: Option<&'a RoaringBitmap>,
    /// Functions that reports have named by their parameters.
    covered_in_parts: RoaringBitmap,
    has_results: bool,
    /// A coverage map knows which tests use a helper, and which tests it has seen run.
    is_mapped: bool,
    touched: FxHashSet<&'a str>,
    /// Files that a patch does not apply to. Any test in them may be edited.
    unapplied: FxHashSet<Term>,
    /// Folders whose tests share a set-up file that the change edits, each with that file.
    governed: Vec<(String, &'a str)>,
    /// The files that those govern, for tests whose ids and reports name no file.
    governed_files: FxHashMap<Term, &'a str>,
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
        let own_runs = own_runs(target, timeline, past, reader);
        let mut trusted = (past.iter().rev().filter(|step| step.is_on_mainline()))
            .flat_map(|step| &step.runs)
            .filter(|run| run.trusted);
        let failed = own_runs.iter().map(|run| &run.failed).union();
        let has_runs = |step: &Step| !step.runs.is_empty();
        let is_new_environment =
            !timeline.all_runs().is_empty() && !timeline.steps.iter().any(has_runs);
        let register = timeline.register;
        let parts = (0..register.len() as TestNo).filter(|&test| timeline.is_listed(test, now));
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
        let governed = Vec::from_iter(paths(target).filter_map(governed));
        Self {
            target,
            edits,
            timeline,
            past,
            reader,
            own_runs: own_runs.iter().map(|run| &run.id).collect(),
            // A parameter that only these runs name is not known, but its function is.
            failed_on_topic: (failed.iter().filter_map(|test| register.function(test)))
                .chain(&failed)
                .collect(),
            unclear: trusted.next().map(|run| &run.unclear),
            covered_in_parts: parts.filter_map(|test| register.function(test)).collect(),
            began_failing: began_failing.take(RECENT_RUNS).union(),
            has_results: reader.snapshots || past.iter().any(has_runs) || is_new_environment,
            is_mapped: false,
            touched: paths(target).collect(),
            unapplied: unapplied.map(|file| Term::of(&file.path)).collect(),
            governed_files: governed_files(target, &governed, reader),
            governed,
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
            || self.covered_in_parts.contains(test)
            || pieces.iter().any(|piece| piece.is_expected_output);
        // A test is also named by its file, its class or its function.
        let scopes = id.as_str().match_indices("::");
        let mut names = (scopes.map(|(end, _)| &id.as_str()[..end]))
            .chain([id.as_str()])
            .chain(id.function())
            .chain(file);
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
                names.any(|name| self.reader.config.always.matches(name)),
                "is listed in `always`",
            ),
            (
                self.has_results && !is_covered && !self.is_mapped,
                "no run has covered it yet",
            ),
            (
                self.unclear.is_some_and(|unclear| unclear.contains(test)),
                "ResultCloud flags it every time, so nothing tells when it changes",
            ),
        ];
        if let Some((_, reason)) = rules.into_iter().find(|&(holds, _)| holds) {
            return Some(reason.into());
        }
        let place = file.unwrap_or(id.as_str());
        let mut folders = self.governed.iter();
        let set_up = (pieces.iter())
            .find_map(|piece| self.governed_files.get(&piece.file))
            .or_else(|| {
                folders.find_map(|(folder, set_up)| inside(folder, place).and(Some(set_up)))
            })?;
        Some(format!("its set-up, {set_up}, is edited by this change"))
    }

    /// Whether a file is neither source nor documentation, and the first of its kind to change.
    fn is_unheard_of(&self, path: &str) -> bool {
        let Reader {
            finder, plugins, ..
        } = self.reader;
        let is_understood = is_familiar(path, plugins)
            || finder.role(path) != Role::None
            || is_leftover(path)
            || Map::is_map(path)
            || !self.reader.keeps(path);
        let is_alike = |digest: &Digest| match path.contains('/') {
            true => digest.kinds.contains(Digest::kind_of(path)),
            // Files at the top have little in common but their extension.
            false => digest.files.contains(Term::of(path)),
        };
        // An earlier push of the same work is no precedent for it.
        let is_own = |step: &&Step| {
            !step.is_on_mainline() && step.runs.iter().all(|run| self.own_runs.contains(&run.id))
        };
        let mut others = self.past.iter().filter(|step| !is_own(step));
        !is_understood && !others.any(|step| is_alike(&step.digest))
    }
}

/// The runs of a change's topic branch, of its commits whatever branch they were on, and of
/// uncommitted edits to its base. They may have been based anywhere, even later than the change.
fn own_runs<'a>(
    target: &Target,
    timeline: &Timeline<'a>,
    past: &[Step],
    Reader { repo, .. }: Reader,
) -> Vec<&'a Observation> {
    let merged = past.iter().filter(|step| step.is_on_mainline());
    let merged: FxHashSet<&CommitId> = merged.filter_map(|step| step.commit).collect();
    // What became of a mainline commit is the answer, and no part of its past.
    let answered = target
        .commit
        .as_ref()
        .filter(|commit| timeline.has_commit(commit));
    let newest = target.commit.clone().or_else(|| repo.resolve("HEAD").ok());
    let commits: FxHashSet<CommitId> =
        std::iter::successors(newest, |commit| repo.first_parent(commit).ok()?)
            .take_while(|commit| !merged.contains(commit))
            .take(MAX_OWN_COMMITS)
            .filter(|commit| Some(commit) != answered)
            .collect();
    let is_own = |run: &&Observation| match &run.commit {
        _ if run.topic.is_some() && run.topic == target.topic => true,
        Some(commit) => commits.contains(commit),
        None => answered.is_none() && run.topic.is_none() && run.base == target.base,
    };
    timeline.all_runs().iter().filter(is_own).collect()
}

/// Each file whose tests share set-up that the change edits, with that set-up.
fn governed_files<'a>(
    target: &'a Target,
    folders: &[(String, &'a str)],
    Reader { finder, repo, .. }: Reader,
) -> FxHashMap<Term, &'a str> {
    let files = target.diff.files.iter();
    let beside = files.filter(|file| finder.sets_up_beside(repo, file));
    let beside: FxHashMap<_, _> = beside
        .map(|file| (folder_of(&file.path), &*file.path))
        .collect();
    if folders.is_empty() && beside.is_empty() {
        return FxHashMap::default();
    }
    let governed = |path: String| {
        let mut above = folders.iter();
        let set_up = (beside.get(folder_of(&path))).or_else(|| {
            above.find_map(|(folder, set_up)| inside(folder, &path).and(Some(set_up)))
        })?;
        Some((Term::of(&path), *set_up))
    };
    finder.paths().filter_map(governed).collect()
}

/// Every path that the change touches, ignored or not: both places of a moved file count.
fn paths(target: &Target) -> impl Iterator<Item = &str> {
    let files = target.diff.files.iter();
    files
        .flat_map(|file| file.old_path.iter().chain([&file.path]))
        .map(String::as_str)
}
