//! Picks, for each flip with several suspects, the commit that made it.
//!
//! Always to blame the likeliest would flatter the model that says which that is. So a suspect is
//! drawn by its odds, and the unlikely ones get the share that is due to them.

use itertools::Itertools;
use miette::Result;
use rustc_hash::FxHashMap;

use super::{Lesson, Prior, replay::Replay};
use crate::{
    evidence::Evidence,
    history::{Flip, Step, TestNo, Timeline},
    progress::Progress,
};

/// Of a mass change, this many tests are traced.
const FLIPS_A_STEP: usize = 400;

/// The selection that held a test was made by a model that knew more than the prior does.
const CHOSEN: f32 = 3.0;

/// How often each flip is drawn again, given the others.
const SWEEPS: usize = 12;

/// By step and test.
type Odds = FxHashMap<(usize, TestNo), f32>;

/// A flip's suspects, each with its odds.
type Lineup = Vec<(usize, f32)>;

impl<'a> Lesson<'a> {
    /// The timeline with each changed test put down to a single change, as predictions are asked.
    pub(super) fn blamed(&self, prior: &Prior, progress: &dyn Progress) -> Result<Timeline<'a>> {
        let (mut timeline, flips) = self.timeline.untangled(self.end);
        let flips = thinned(flips);
        let odds = self.odds(&timeline, &flips, prior, progress)?;
        let is_traced = |step: &Step| step.is_on_mainline() && step.settled.is_some();
        let traced = timeline.steps.iter().positions(is_traced).collect_vec();
        let settled = |flip: &Flip| timeline.steps[flip.seen].settled;
        let stretches = flips.chunk_by(|a, b| settled(a) == settled(b));
        let stretches = stretches
            .map(|flips| (settled(&flips[0]), flips))
            .collect_vec();
        // One stretch after another, so that none is blamed by what came later.
        let mut crowds = Crowds::default();
        for (settled, flips) in stretches {
            crowds.commits = traced.partition_point(|&step| Some(step) <= settled);
            let lineups = flips.iter().map(|flip| lineup(flip, &odds)).collect_vec();
            for (flip, culprit) in flips.iter().zip(crowds.draw(&lineups)) {
                if let Some(culprit) = culprit {
                    timeline.blame(culprit, flip.label);
                }
            }
        }
        Ok(timeline)
    }

    /// The odds that each suspect changed its test. The prior gives them, as it knows no answers.
    fn odds(
        &self,
        untangled: &Timeline,
        flips: &[Flip],
        prior: &Prior,
        progress: &dyn Progress,
    ) -> Result<Odds> {
        let open = flips.iter().filter(|flip| flip.suspects.len() > 1);
        let mut accused = open
            .flat_map(|flip| flip.suspects.iter().map(|&step| (step, flip.label.test)))
            .into_group_map();
        accused.retain(|&step, _| untangled.steps[step].digest.file_count > 0);
        if accused.is_empty() {
            return Ok(FxHashMap::default());
        }
        accused.values_mut().for_each(|tests| tests.sort_unstable());
        let steps = accused.keys().copied().sorted().collect_vec();
        progress.stage("Tracing changed tests to commits", steps.len());
        let replay = Replay {
            lesson: Lesson {
                timeline: untangled,
                ..*self
            },
            known: self.timeline,
            evidence: Evidence::new(self.timeline, self.reader.snapshots),
        };
        let odds = replay.each(&steps, progress, |scene| {
            let is_accused =
                |&(test, _): &(TestNo, _)| accused[&scene.at].binary_search(&test).is_ok();
            let rows = scene.tests.iter().positions(is_accused).collect_vec();
            let (figures, values) = scene.figures(&rows);
            let scores = rows.iter().zip(prior.0.score_rows(&figures, &values));
            let odds = scores.map(|(&row, score)| ((scene.at, scene.tests[row].0), score.exp()));
            odds.collect_vec()
        })?;
        Ok(odds.into_iter().flatten().collect())
    }
}

/// In the order in which they were seen.
fn thinned(flips: Vec<Flip>) -> Vec<Flip> {
    let by_step = flips.into_iter().into_group_map_by(|flip| flip.seen);
    let by_step = by_step.into_iter().sorted_by_key(|&(seen, _)| seen);
    let thin = |(seen, mut flips): (usize, Vec<Flip>)| {
        fastrand::Rng::with_seed(seen as u64).shuffle(&mut flips);
        flips.into_iter().take(FLIPS_A_STEP)
    };
    by_step.flat_map(thin).collect()
}

fn lineup(flip: &Flip, odds: &Odds) -> Lineup {
    if let [only] = flip.suspects[..] {
        return vec![(only, 1.0)];
    }
    let catcher = flip.suspects.last().filter(|_| flip.is_caught);
    let weighed = flip.suspects.iter().filter_map(|step| {
        let bonus = if Some(step) == catcher { CHOSEN } else { 1.0 };
        Some((*step, bonus * odds.get(&(*step, flip.label.test))?))
    });
    weighed.collect()
}

/// How many tests each commit has been blamed for.
#[derive(Default)]
struct Crowds {
    sizes: FxHashMap<usize, f32>,
    /// All that could have been, blamed or not.
    commits: usize,
}

impl Crowds {
    /// A culprit from each lineup that is not empty, by Gibbs sampling.
    fn draw(&mut self, lineups: &[Lineup]) -> Vec<Option<usize>> {
        let mut random = fastrand::Rng::with_seed(self.commits as u64);
        let mut culprits = vec![None; lineups.len()];
        for _ in 0..SWEEPS {
            let pull = self.pull();
            for (lineup, culprit) in lineups.iter().zip(&mut culprits) {
                self.add(*culprit, -1.0);
                // Of exponential clocks, each rings first in proportion to its rate.
                let rings = lineup.iter().map(|&(step, odds)| {
                    let rate = odds * (1.0 + pull * self.sizes.get(&step).unwrap_or(&0.0));
                    (step, -(1.0 - random.f32()).ln() / rate)
                });
                let first = rings.min_by(|a, b| a.1.total_cmp(&b.1));
                *culprit = first.map(|(step, _)| step);
                self.add(*culprit, 1.0);
            }
        }
        culprits
    }

    fn add(&mut self, culprit: Option<usize>, tests: f32) {
        if let Some(step) = culprit {
            *self.sizes.entry(step).or_default() += tests;
        }
    }

    /// How much each test that a commit changed adds to the odds that it changed another. This is
    /// the dispersion of a negative binomial, to first order, from the mean size of a crowd.
    fn pull(&self) -> f32 {
        let flips: f32 = self.sizes.values().sum();
        let culprits = self.sizes.values().filter(|&&size| size > 0.0).count();
        if culprits == 0 {
            return 0.0;
        }
        let (a_culprit, a_commit) = (flips / culprits as f32, flips / self.commits as f32);
        (2.0 * (a_culprit - 1.0) / a_commit - 1.0).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw(lineups: &[Lineup], commits: usize) -> Vec<Option<usize>> {
        let sizes = FxHashMap::default();
        Crowds { sizes, commits }.draw(lineups)
    }

    #[test]
    fn an_unlikely_suspect_gets_its_share_of_the_blame() {
        let lineups = (0..2000).map(|flip| vec![(2 * flip, 9.0), (2 * flip + 1, 1.0)]);
        let culprits = draw(&lineups.collect_vec(), 4000).into_iter().flatten();
        assert!((150..250).contains(&culprits.filter(|step| step % 2 == 1).count()));
    }

    #[test]
    fn a_mass_change_is_not_spread_over_a_quiet_day() {
        let day = (0..20).map(|step| (step, 1.0)).collect_vec();
        let culprits = draw(&vec![day; 50], 2000);
        assert!(culprits.iter().unique().count() <= 3, "{culprits:?}");
    }
}
