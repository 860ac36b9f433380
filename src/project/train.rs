//! Fitting a project's models, keeping them, and finding the one that a change may use.

use miette::Result;

use super::{History, Project};
use crate::{
    history::{Env, Timeline},
    model::{self, Backtest, Blend, Checkpoint, Examples, Lesson, Prior, Training},
    progress::Progress,
    store::Place,
};

const LATEST: &str = "model";
/// Kept for revisions that the latest model has learned from.
const EARLIER: &str = "earlier-models";
const BACKTEST: &str = "backtest";

const DEFAULT_K_BEST: usize = 10;

impl Project {
    /// Fits and saves the models. Gives `None` if there is nothing to learn from.
    pub fn train(&self, progress: &dyn Progress) -> Result<Option<Backtest>> {
        let (checkpoints, backtest) = match self.fit(progress)? {
            Some(Training {
                checkpoints,
                backtest,
            }) => (checkpoints, Some(backtest)),
            None if self.latest_checkpoint().is_none() => return Ok(None),
            // The runs that the saved models came from have been forgotten.
            None => (Vec::new(), None),
        };
        let (earlier, latest) = checkpoints.split_at(checkpoints.len().saturating_sub(1));
        self.store.save(EARLIER, Place::Shared, earlier)?;
        self.store.save(LATEST, Place::Shared, &latest.first())?;
        self.store.save(BACKTEST, Place::Shared, &backtest)?;
        Ok(backtest)
    }

    /// Replays history as `train` does, and saves nothing.
    pub fn backtest(&self, progress: &dyn Progress) -> Result<Option<Backtest>> {
        Ok(self.fit(progress)?.map(|training| training.backtest))
    }

    /// The backtest of the last `train`.
    pub fn saved_backtest(&self) -> Option<Backtest> {
        self.store.load(BACKTEST, Place::Shared)?
    }

    /// What a prior learns from this project: its history with results, and as on a first day.
    pub fn examples_for_prior(&self, progress: &dyn Progress) -> Result<[Examples; 2]> {
        let history = self.history(progress)?;
        let timeline = Timeline::new(&history.index, &Env::new());
        let lesson = self.lesson(&history, &timeline);
        lesson.examples_for_prior(&self.prior()?, progress)
    }

    /// All of history but the newest commit, so that `predict --rev HEAD` can use what is learned.
    pub fn lesson<'a>(&'a self, history: &'a History, timeline: &'a Timeline<'a>) -> Lesson<'a> {
        let mut end = timeline.before(Some(&history.tip), None);
        if timeline.steps[..end]
            .last()
            .is_some_and(|step| step.is_on_mainline())
        {
            end -= 1;
        }
        Lesson {
            timeline,
            end,
            catalogue: &history.index.catalogue,
            reader: self.reader(&history.finder),
        }
    }

    pub fn k_best(&self) -> usize {
        self.config.k_best.map_or(DEFAULT_K_BEST, usize::from)
    }

    pub fn latest_checkpoint(&self) -> Option<Checkpoint> {
        self.store.load(LATEST, Place::Shared)?
    }

    /// The newest blend that knows no more than the first `now` steps.
    pub(super) fn blend_at(
        &self,
        latest: Option<Checkpoint>,
        timeline: &Timeline,
        now: usize,
    ) -> Option<Blend> {
        let earlier = || {
            self.store
                .load::<Vec<Checkpoint>>(EARLIER, Place::Shared)
                .unwrap_or_default()
        };
        let mut newest_first = std::iter::once(latest?)
            .chain(std::iter::once_with(earlier).flat_map(|all| all.into_iter().rev()));
        let usable = newest_first.find(|checkpoint| timeline.has_passed(&checkpoint.moment, now));
        usable.map(|checkpoint| checkpoint.blend)
    }

    pub(super) fn prior(&self) -> Result<Prior> {
        Prior::load(self.prior.as_deref())
    }

    fn fit(&self, progress: &dyn Progress) -> Result<Option<Training>> {
        let prior = self.prior()?;
        let history = self.history(progress)?;
        let timeline = Timeline::new(&history.index, &Env::new());
        model::train(
            self.lesson(&history, &timeline),
            &prior,
            self.k_best(),
            progress,
        )
    }
}
