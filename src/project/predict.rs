//! From a change to a ranking and a selection.

use itertools::Itertools;
use miette::{Report, Result, miette};

use super::{History, Project, ranker::Ranker};
use crate::{
    change::{Revision, Target},
    config::Suite,
    evidence::{Evidence, Question, Spelling},
    history::{Catalogue, Digest, Env, Finder, Role, TestEdits, TestNo, Timeline},
    model::Blend,
    progress::Progress,
    select::{Coverage, Goal, Prediction, Rules},
};

#[derive(Clone, Debug)]
pub struct Request {
    pub revision: Revision,
    pub base: Option<String>,
    /// Where there is none, the suite's confidence.
    pub goal: Option<Goal>,
    pub model: Model,
    /// Only runs with these values count.
    pub env: Env,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Model {
    /// The prior, the pooled model and the per-test votes together
    #[default]
    Blend,
    /// One model for all of the project's tests
    Pooled,
    /// Seven models for each test; selects a test if any votes for it
    PerTest,
    /// The coverage map; selects every test that executed changed code
    Impact,
}

impl From<Revision> for Request {
    fn from(revision: Revision) -> Self {
        Self {
            revision,
            base: None,
            goal: None,
            model: Model::default(),
            env: Env::new(),
        }
    }
}

/// A prediction, with what `explain` needs of its making.
pub(super) struct Forecast {
    pub prediction: Prediction,
    pub blend: Blend,
    pub digest: Digest,
    pub catalogue: Catalogue,
}

impl Project {
    pub fn predict(&self, request: &Request, progress: &dyn Progress) -> Result<Prediction> {
        self.predict_target(&self.target(request)?, request, progress)
    }

    /// As [`Self::predict`], for a caller that has already read the request's change.
    pub fn predict_target(
        &self,
        target: &Target,
        request: &Request,
        progress: &dyn Progress,
    ) -> Result<Prediction> {
        Ok(self.forecast(target, request, None, progress)?.prediction)
    }

    pub fn target(&self, request: &Request) -> Result<Target> {
        self.repo.target(
            request.revision.clone(),
            request.base.as_deref(),
            &self.config,
        )
    }

    /// The `focus` test gets its reasons wherever it is ranked.
    pub(super) fn forecast(
        &self,
        target: &Target,
        request: &Request,
        focus: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<Forecast> {
        let (history, (prior, latest)) = rayon::join(
            || self.history(progress),
            || (self.prior(), self.latest_checkpoint()),
        );
        let History {
            mut index, finder, ..
        } = history?;
        let reader = self.reader(&finder);
        match &target.base {
            Some(base) => drop(index.reach(base, reader, progress)?),
            None => index.catalogue = Catalogue::default(),
        }
        // The change may add a package, or tell the runner to look elsewhere.
        let (mut later_finder, mut reread) = (None, None);
        if let Some(base) = &target.base {
            later_finder = finder.after(&self.repo, base, &target.diff)?;
            let is_unlike = |later: &&Finder| later.fingerprint() != finder.fingerprint();
            if let Some(later) = later_finder.as_ref().filter(is_unlike) {
                let catalogue = reread.insert(Catalogue::default());
                catalogue.move_to(base, self.reader(later))?;
            }
        }
        let later = self.reader(later_finder.as_ref().unwrap_or(&finder));
        if let Some(base) = &target.base {
            let has_tests = |path: &str| later.finder.role(path) != Role::None;
            (target.diff).require_known_tests(&self.repo, base, later.plugins, has_tests)?;
        }
        let ((change, edits), after) = rayon::join(
            || {
                (
                    reader.summarise(&target.diff),
                    TestEdits::of(&target.diff, later),
                )
            },
            || (reread.as_ref().unwrap_or(&index.catalogue)).after(&target.diff, later),
        );
        index.register.anticipate(&target.diff, &after);

        let timeline = Timeline::new(&index, &request.env);
        let now = timeline.before(target.base.as_ref(), target.commit.as_ref());
        let mut tests_after = timeline.tests(now, &after);
        if tests_after.is_empty() {
            // The first report is of this very revision. Its names are used, and not its outcomes.
            tests_after = timeline.tests(timeline.steps.len(), &after);
        }
        if tests_after.is_empty() {
            return Err(self.no_tests());
        }
        // Evidence reads the tests as they were, since an edit to them may give the answer away.
        let as_before =
            |&(test, _): &(TestNo, _)| (test, index.catalogue.pieces(index.register.id(test)));
        let tests = tests_after.iter().map(as_before).collect_vec();

        let impact = match request.model {
            Model::Blend | Model::Impact => self.impact(target, &finder)?,
            Model::Pooled | Model::PerTest => None,
        };
        let coverage = impact.map(|(map, impact)| Coverage { map, impact });
        if request.model == Model::Impact && coverage.is_none() {
            return Err(self.no_map("the change's base"));
        }
        let digest = Digest::of(&change);
        let question = Question {
            now,
            digest: &digest,
            catalogue: &index.catalogue,
            tests: &tests,
            spelling: &Spelling::of(&change),
        };
        let blend = self.blend_at(latest, &timeline, now).unwrap_or_default();
        let ranker = Ranker {
            model: request.model,
            blend: &blend,
            prior: &prior?,
            rules: &Rules::new(target, &edits, &timeline, now, reader)
                .beside_map(request.model == Model::Impact),
            timeline: &timeline,
            question: &question,
            tests_after: &tests_after,
            coverage: coverage.as_ref(),
            focus,
        };
        let mut prediction = Prediction {
            base: target.base.clone(),
            commit: target.commit.clone(),
            files: change.files.len(),
            tests: Evidence::new(&timeline, reader.snapshots)
                .gather(&question, |sheet| ranker.rank(sheet)),
            ..Prediction::default()
        };
        let confidence = Goal::Confidence(self.suite.confidence.unwrap_or_default());
        ranker.select(&mut prediction, request.goal.unwrap_or(confidence))?;
        Ok(Forecast {
            prediction,
            blend,
            digest,
            catalogue: after,
        })
    }

    /// Names the settings that say where tests are, since one of them may be mistyped.
    fn no_tests(&self) -> Report {
        let Suite {
            root,
            pattern,
            snapshot_pattern,
            ..
        } = &self.suite;
        let patterns = pattern.iter().chain(snapshot_pattern);
        let patterns = patterns
            .map(|pattern| format!("`{}`", pattern.0))
            .join(" or ");
        let from_reports =
            "`testcast run -- COMMAND` or `testcast record REPORT` learns the tests from a report";
        if !patterns.is_empty() {
            miette!(
                help = "a pattern in testcast.toml is a regex, not a glob, over paths from the top of the repository",
                "no tests were found with {patterns}"
            )
        } else if !root.is_empty() {
            miette!(
                help = format!(
                    "check `root` in testcast.toml, a folder from the top of the repository; if it is right, {from_reports}"
                ),
                "no tests were found in `{root}`"
            )
        } else {
            miette!(
                help = format!(
                    "{from_reports}; if each test is a file, set `pattern` under [tests] in testcast.toml"
                ),
                "no tests were found"
            )
        }
    }
}
