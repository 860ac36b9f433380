//! Running an order and recording it. Whatever goes wrong on testcast's side, the tests still run.

use miette::{IntoDiagnostic, Report, Result};

use super::{Order, Project, TestCommand, invoke::Observed, receipt::Account};
use crate::{
    history::Finder,
    id::TestId,
    progress::Progress,
    runner::{self, Exit, Launcher, Scope},
    store::{Run, TestResult, artifact},
};

/// What came of `run`.
pub struct Finished {
    pub exit: Exit,
    /// Empty if no report could be read, or the run was interrupted.
    pub results: Vec<TestResult>,
    /// Whether the store now has it as a full run of a commit.
    pub is_recorded_in_full: bool,
}

impl Project {
    /// Makes the command's runner the suite's, so that ids are those that the command uses.
    pub fn adopt_runner(&mut self, command: &TestCommand) {
        if let Some((runner, _)) = command.runner() {
            self.suite.runner = Some(runner.name().to_owned());
        }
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
        let (mut narrowed, mut account) = (None, Account::open());
        if !order.observe && !selection.skip.is_empty() {
            let mut doubt = self.obstacle(command, &selection, &finder);
            if doubt.is_none() {
                let observed = invoke(&selection)?;
                doubt = observed.doubt(&selection.keep);
                account.add(&observed);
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
                account.add(&observed);
                let full = observed.is_full(command, &everything.keep);
                (observed, full)
            }
        };

        let mut receipt = (order.part.as_ref())
            .map(|part| account.close(part, command, &selection.keep, &observed))
            .map(|receipt| serde_json::to_string(&receipt).into_diagnostic())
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
            self.record_order(order, results.clone(), full, receipt.take(), &finder)
                .err()
                .map(|error| in_a_line(&error))
        };
        // A shard that fails without outcomes tells `verify` too, or another job's pass would stand.
        if receipt.is_some()
            && !exit.is_success()
            && !exit.interrupted
            && let Err(error) = self.record_order(order, Vec::new(), false, receipt, &finder)
        {
            let why = in_a_line(&error);
            progress.note(&format!("the shard's failure is not recorded: {why}"));
        }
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
        let run = run.with_results(results);
        if let Some(file) = &order.export {
            artifact::write(file, &self.suite.name, std::slice::from_ref(&run))?;
        }
        self.store.write(&run).map(drop)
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
