//! Predict, run, record. Whatever goes wrong on testcast's side, the tests still run.

use std::{collections::BTreeSet, path::PathBuf};

use miette::{Report, Result};

use super::{Part, Project, Request, TestCommand, invoke::Observed};
use crate::{
    change::{Kind, Revision, Target},
    history::{Env, Finder},
    id::TestId,
    progress::Progress,
    runner::{self, Exit, Launcher, Scope},
    select::Prediction,
    store::{Run, TestResult, artifact},
};

/// What `run` is to do.
#[derive(Default)]
pub struct Order {
    /// The selection. Without one, everything runs.
    pub prediction: Option<Prediction>,
    /// Those of the selected tests that were drawn by lot.
    pub audited: Vec<TestId>,
    /// The working tree before the tests touch it. Without it, nothing is recorded.
    pub tested: Option<Target>,
    pub env: Env,
    /// The part of a saved plan that this is.
    pub part: Option<Part>,
    /// A file to write the run to, whatever becomes of the store.
    pub export: Option<PathBuf>,
    /// Run everything, whatever is selected.
    pub observe: bool,
}

/// What came of `run`.
pub struct Finished {
    pub exit: Exit,
    /// Empty if no report could be read, or the run was interrupted.
    pub results: Vec<TestResult>,
    /// Whether the store now has it as a full run of a commit.
    pub is_recorded_in_full: bool,
}

impl Order {
    /// Selects the audit sample too, before the selection is split into shards.
    pub fn add_audit(&mut self) {
        if let Some(prediction) = &mut self.prediction {
            self.audited = prediction.audit();
            select(prediction, &self.audited);
        }
    }

    /// Whether there is nothing to run. A plan's first shard has the tests that are not known.
    pub fn is_empty(&self) -> bool {
        let is_first = self.part.as_ref().is_some_and(|part| part.shard.is_first());
        !is_first
            && self
                .prediction
                .as_ref()
                .is_some_and(|all| all.selected().next().is_none())
    }

    fn tests(&self, selected: bool) -> BTreeSet<TestId> {
        let tests = self
            .prediction
            .iter()
            .flat_map(|prediction| &prediction.tests);
        tests
            .filter(|test| test.selected == selected)
            .map(|test| test.id.clone())
            .collect()
    }
}

fn select(prediction: &mut Prediction, tests: &[TestId]) {
    let tests = BTreeSet::from_iter(tests);
    for test in &mut prediction.tests {
        test.selected |= tests.contains(&test.id);
    }
}

impl Project {
    /// Makes the command's runner the suite's, so that ids are those that the command uses.
    pub fn adopt_runner(&mut self, command: &TestCommand) {
        if let Some((runner, _)) = command.runner() {
            self.suite.runner = Some(runner.name().to_owned());
        }
    }

    /// Predicts for `run`. Where that fails, the order is to run everything.
    pub fn order(&self, request: &Request, progress: &dyn Progress) -> Order {
        let asked = self.target(request);
        let tested = self.tested_by(request, asked.as_ref().ok());
        // `--rev HEAD` does not see edits to the checkout, and the tests do.
        let is_unseen = |tested: &&Target| {
            matches!(request.revision, Revision::Commit(_))
                && tested.commit.is_none()
                && self.has_edits()
        };
        let prediction = asked.and_then(|asked| {
            self.selection(
                tested.as_ref().filter(is_unseen).unwrap_or(&asked),
                request,
                progress,
            )
        });
        let note =
            |error: &Report| progress.note(&format!("running everything: {}", in_a_line(error)));
        Order {
            prediction: prediction.inspect_err(note).ok(),
            tested,
            env: request.env.clone(),
            ..Order::default()
        }
    }

    fn selection(
        &self,
        target: &Target,
        request: &Request,
        progress: &dyn Progress,
    ) -> Result<Prediction> {
        let mut prediction = self.predict_target(target, request, progress)?;
        let head = self.repo.resolve("HEAD")?;
        if target.commit.as_ref().is_some_and(|commit| *commit != head) {
            prediction
                .select_everything("the checkout is not at the revision that was named".into());
        } else if let Some(place) = self.repo.why_run_everything(&self.config) {
            prediction.select_everything(format!("this is {place}"));
        } else if prediction.everything.is_none()
            && let Some(why) = self.why_distrust(&request.env, progress)?
        {
            prediction.select_everything(why);
        }
        Ok(prediction)
    }

    /// Whether a tracked file is edited, or code is added. Other new files are more often a build's.
    pub(super) fn has_edits(&self) -> bool {
        let edits = self
            .repo
            .resolve("HEAD")
            .and_then(|head| self.repo.diff_working_tree(&head));
        let is_code = |path| !self.plugins.for_path(path).is_plain();
        let mut files = edits.iter().flat_map(|edits| &edits.files);
        files.any(|file| file.kind != Kind::Added || is_code(&file.path))
    }

    /// The working tree, since that is what runs whichever change was asked about.
    fn tested_by(&self, request: &Request, asked: Option<&Target>) -> Option<Target> {
        let head = self.repo.resolve("HEAD").ok()?;
        let base = match (&request.revision, asked) {
            (Revision::WorkingTree, _) => return asked.cloned(),
            (_, Some(asked)) if asked.commit.as_ref() == Some(&head) => {
                asked.base.as_ref().map(|base| base.as_str())
            }
            _ => request.base.as_deref(),
        };
        self.repo
            .target(Revision::WorkingTree, base, &self.config)
            .ok()
    }

    /// Runs the command less the unselected tests, checks its reports, and records them.
    pub fn run(
        &self,
        command: &TestCommand,
        order: &Order,
        progress: &dyn Progress,
    ) -> Result<Finished> {
        let Ok(finder) = self.finder_at(None) else {
            return command
                .run_blind(&Launcher::default())
                .map(|exit| Finished {
                    exit,
                    results: Vec::new(),
                    is_recorded_in_full: false,
                });
        };
        let root = self.repo.top().join(&self.suite.root);
        let invoke = |scope: &Scope| command.invoke(scope, &root, &finder, &Launcher::default());

        let selection = self.scope(order);
        let (mut narrowed, mut promised) = (None, BTreeSet::new());
        if !order.observe && !selection.skip.is_empty() {
            let mut doubt = self.obstacle(command, &selection, &finder);
            if doubt.is_none() {
                let observed = invoke(&selection)?;
                doubt = observed.doubt(&selection.keep);
                promised = observed.expected.clone().unwrap_or_default();
                narrowed = doubt.is_none().then_some(observed);
            }
            if let Some(why) = doubt {
                progress.note(&format!("running everything: {why}"));
            }
        }
        let (observed, full) = match narrowed {
            Some(observed) => (observed, false),
            None => {
                let known = &selection.keep | &selection.skip;
                let everything = Scope {
                    keep: known,
                    ..Scope::default()
                };
                let observed = invoke(&everything)?;
                let full = observed.is_full(command, &everything.keep);
                (observed, full)
            }
        };

        promised.extend(observed.expected.iter().flatten().cloned());
        let receipt = (order.part.as_ref())
            .map(|part| part.receipt(command, &selection.keep, &promised, &observed))
            .transpose()?;

        let Observed {
            exit,
            mut results,
            unreadable,
            ..
        } = observed;
        let unrecorded = if exit.is_cut_short() {
            results.clear();
            Some("the run was interrupted".to_owned())
        } else if let Some(error) = unreadable {
            Some(in_a_line(&error))
        } else if results.is_empty() {
            Some("the command left no report; name the one that it writes with --report".to_owned())
        } else {
            self.record_order(order, results.clone(), full, receipt, &finder)
                .err()
                .map(|error| in_a_line(&error))
        };
        let is_of_a_commit = order
            .tested
            .as_ref()
            .is_some_and(|tested| tested.commit.is_some());
        let is_recorded_in_full = full && is_of_a_commit && unrecorded.is_none();
        if let Some(why) = unrecorded {
            progress.note(&format!("nothing is recorded: {why}"));
        }
        Ok(Finished {
            exit,
            results,
            is_recorded_in_full,
        })
    }

    fn scope(&self, order: &Order) -> Scope {
        let files = order.tested.iter().flat_map(|tested| &tested.diff.files);
        let edited = files.filter_map(|file| runner::inside(&self.suite.root, &file.path));
        Scope {
            skip: order.tests(false),
            keep: order.tests(true),
            edited: edited.map(str::to_owned).collect(),
            unneeded: Vec::new(),
            only_known: order
                .part
                .as_ref()
                .is_some_and(|part| !part.shard.is_first()),
        }
    }

    /// Why the command can't be made to leave tests out, if so.
    pub(super) fn obstacle(
        &self,
        command: &TestCommand,
        scope: &Scope,
        finder: &Finder,
    ) -> Option<String> {
        let Some((runner, words)) = command.runner() else {
            let names = itertools::join(runner::ALL.iter().map(|runner| runner.name()), ", ");
            return Some(format!(
                "the command starts none of the runners that testcast can narrow ({names})"
            ));
        };
        let has_patterns = self.suite.pattern.is_some() || self.suite.snapshot_pattern.is_some();
        if has_patterns && scope.skip.iter().all(|test| finder.file_of(test).is_none()) {
            return Some(format!(
                "{} does not know the tests that the suite's patterns name",
                runner.name()
            ));
        }
        let option = runner.obstacle(&words)?;
        Some(format!(
            "{} can't combine a selection with {option}",
            runner.name()
        ))
    }

    fn record_order(
        &self,
        order: &Order,
        results: Vec<TestResult>,
        full: bool,
        receipt: Option<String>,
        finder: &Finder,
    ) -> Result<()> {
        let Some(tested) = &order.tested else {
            miette::bail!("the change can't be read");
        };
        let ran = |test: &&TestId| {
            !full
                && results
                    .binary_search_by(|result| result.test.cmp(test))
                    .is_ok()
        };
        let run = Run {
            env: order.env.clone(),
            full,
            trusted: order.part.as_ref().is_none_or(|part| part.trusted),
            plan: receipt,
            audited: order.audited.iter().filter(ran).cloned().collect(),
            ..self.run_of_change(tested, finder)
        };
        let runs = [run.with_results(results)];
        if let Some(file) = &order.export {
            artifact::write(file, &self.suite.name, &runs)?;
        }
        self.record(&runs).map(drop)
    }
}

/// An error with its causes and its cure, for a note.
pub fn in_a_line(error: &Report) -> String {
    let causes = itertools::join(error.chain(), ": ");
    match error.help() {
        Some(help) => format!("{causes} ({help})"),
        None => causes,
    }
}
