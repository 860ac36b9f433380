//! Deciding what `run` runs. Where no selection can be made or trusted, that is everything.

use std::{collections::BTreeSet, path::PathBuf};

use miette::{Report, Result};

use super::{Part, Project, Request, in_a_line};
use crate::{
    change::{Kind, Revision, Target},
    history::Env,
    id::TestId,
    progress::Progress,
    select::{Goal, Prediction},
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

    pub(super) fn tests(&self, selected: bool) -> BTreeSet<TestId> {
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
        } else if let Some(why) = self.why_no_change(request) {
            prediction.select_everything(why);
        } else if prediction.everything.is_none()
            && let Some(why) = self.why_distrust(&request.env, progress)?
        {
            prediction.select_everything(why);
        }
        Ok(prediction)
    }

    /// A container in CI often gets none of the service's variables, and so looks like a
    /// developer's machine. On the default branch, the last commit would then stand for a whole push.
    pub(super) fn why_no_change(&self, request: &Request) -> Option<String> {
        let is_left_to_us = request.revision == Revision::WorkingTree
            && request.base.is_none()
            && !matches!(request.goal, Some(Goal::Budget(_)));
        let why = is_left_to_us.then(|| self.repo.why_unlike_remote(&self.config))??;
        (!self.has_edits()).then(|| format!("{why} (--rev or --base names a change)"))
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
}
