//! Where a ranking is cut: at a confidence, or at a budget.

use std::{str::FromStr, time::Duration};

use itertools::Itertools;
use miette::{Result, bail};

use super::Prediction;
use crate::{config::Confidence, model::Catch};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Confidence(Confidence),
    Budget(Budget),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// Of the number of tests.
    Share(f64),
    Time(Duration),
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let budget = match text.trim().strip_suffix('%') {
            Some(percent) => (percent.trim().parse().ok())
                .filter(|&percent: &f64| percent > 0.0 && percent <= 100.0)
                .map(|percent| Self::Share(percent / 100.0)),
            None => (humantime::parse_duration(text).ok())
                .filter(|time| !time.is_zero())
                .map(Self::Time),
        };
        budget.ok_or("a budget is a share of the tests, such as 10%, or a time, such as 5m")
    }
}

impl Prediction {
    /// Adds to the tests that must run until the goal is met.
    pub fn cut(&mut self, goal: Goal, catch: &Catch) -> Result<()> {
        let measured = format!("as measured on {} past changes", catch.changes());
        match goal {
            Goal::Confidence(confidence) => {
                let Some(threshold) = catch.threshold(confidence) else {
                    self.select_everything(catch.why_no_threshold(confidence));
                    return Ok(());
                };
                self.tests
                    .iter_mut()
                    .for_each(|test| test.selected |= test.score >= threshold);
                self.expected_catch = Some(confidence.share());
                self.basis = measured;
            }
            Goal::Budget(budget) => {
                self.spend(budget)?;
                let unbroken = self.tests.iter().take_while(|test| test.selected).count();
                self.expected_catch = catch.within(unbroken as f64 / self.tests.len() as f64);
                self.basis = match self.expected_catch {
                    Some(_) => measured,
                    None => "the catch rate is unknown until history has more changed tests".into(),
                };
            }
        }
        Ok(())
    }

    fn spend(&mut self, budget: Budget) -> Result<()> {
        let (mut left, costs) = match budget {
            Budget::Share(share) => (
                (share * self.tests.len() as f64 - 1e-9).ceil(),
                vec![1.0; self.tests.len()],
            ),
            Budget::Time(_) if self.seconds().is_none() => bail!(
                help = "record a report that has durations, or give a share such as --budget 10%",
                "no test's duration is known, so a budget of time can't be kept"
            ),
            Budget::Time(time) => {
                let usual = self.usual_seconds();
                let costs = self
                    .tests
                    .iter()
                    .map(|test| f64::from(test.seconds.unwrap_or(usual)).max(0.001));
                (time.as_secs_f64(), costs.collect())
            }
        };
        let worth = |at: usize| self.tests[at].probability / costs[at];
        let is_optional = |at: usize| !self.tests[at].selected;
        let order = (0..costs.len()).sorted_by(|&a, &b| {
            is_optional(a)
                .cmp(&is_optional(b))
                .then(worth(b).total_cmp(&worth(a)))
        });
        for at in order {
            let test = &mut self.tests[at];
            test.selected |= costs[at] <= left;
            if test.selected {
                left -= costs[at];
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::select::Ranked;

    /// Tests a, b, c and so on, from (probability, seconds, whether it must run).
    fn selection(tests: &[(f64, f32, bool)], budget: &str) -> String {
        let ranked = |(id, &(probability, seconds, selected)): (char, _)| Ranked {
            id: id.to_string().into(),
            probability,
            selected,
            reasons: Vec::new(),
            seconds: Some(seconds),
            score: 0.0,
            failing_at_base: false,
        };
        let mut prediction = Prediction {
            tests: ('a'..).zip(tests).map(ranked).collect(),
            ..Prediction::default()
        };
        prediction
            .cut(Goal::Budget(budget.parse().unwrap()), &Catch::default())
            .unwrap();
        prediction.selected().map(|test| &test.id).join("")
    }

    #[test]
    fn a_time_buys_the_most_probability_a_second() {
        assert_eq!(
            selection(
                &[(0.5, 50.0, false), (0.4, 20.0, false), (0.3, 30.0, false)],
                "1m"
            ),
            "bc"
        );
    }

    #[test]
    fn tests_that_must_run_are_paid_for_first_and_may_overspend() {
        let tests = [
            (0.5, 1.0, false),
            (0.4, 1.0, false),
            (0.2, 1.0, true),
            (0.1, 1.0, true),
        ];
        assert_eq!(selection(&tests, "75%"), "acd");
        assert_eq!(selection(&tests, "25%"), "cd");
    }

    #[test]
    fn a_bare_number_is_no_budget() {
        for text in ["10", "0.1", "0%", "101%", "NaN%", "0s", ""] {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }
}
