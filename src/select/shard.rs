//! One of several jobs that split a piece of work.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::id::TestId;

const MAX_SHARDS: usize = 10_000;

/// Typed as `I/N`, with I from 1 to N.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// I and N, as they were typed.
    pub fn place(self) -> (usize, usize) {
        (self.index + 1, self.count)
    }

    pub fn is_first(self) -> bool {
        self.index == 0
    }

    /// Whether a test is this shard's by its id alone, on which jobs agree whatever else they know.
    pub fn owns(self, test: &TestId) -> bool {
        xxh3_64(test.as_str().as_bytes()) % self.count as u64 == self.index as u64
    }

    /// Which items are this shard's. Every job that knows the same costs deals alike.
    pub fn deal(self, costs: &[f32]) -> Vec<bool> {
        let owners = self.owners(costs).into_iter();
        owners.map(|owner| owner == self.index).collect()
    }

    /// Every shard of this one's split, each with the items that [`Self::deal`] gives it.
    pub fn deal_all<T>(self, items: Vec<T>, costs: &[f32]) -> Vec<(Self, Vec<T>)> {
        let mut parts =
            Vec::from_iter((0..self.count).map(|index| (Self { index, ..self }, Vec::new())));
        for (item, owner) in items.into_iter().zip(self.owners(costs)) {
            parts[owner].1.push(item);
        }
        parts
    }

    /// The costliest items go first, each to the shard with the least so far. So the first shard
    /// is empty only if all are.
    fn owners(self, costs: &[f32]) -> Vec<usize> {
        let mut loads = vec![(0.0f64, 0); self.count];
        let mut owners = vec![0; costs.len()];
        for item in (0..costs.len()).sorted_by(|&a, &b| costs[b].total_cmp(&costs[a])) {
            let least = loads
                .iter()
                .position_min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            let least = least.expect("there is at least one shard");
            loads[least] = (loads[least].0 + f64::from(costs[item]), loads[least].1 + 1);
            owners[item] = least;
        }
        owners
    }
}

/// The only job.
impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        match text
            .split_once('/')
            .map(|(nth, count)| (number(nth), number(count)))
        {
            Some((Some(nth @ 1..), Some(count @ ..=MAX_SHARDS))) if nth <= count => Ok(Self {
                index: nth - 1,
                count,
            }),
            _ => Err(format!(
                "a shard is I/N, such as 1/4, with I from 1 to N and N at most {MAX_SHARDS}"
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index + 1, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_disjoint_complete_and_balanced() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let costs = (0..random.usize(0..40))
                .map(|_| random.u8(0..20).into())
                .collect_vec();
            let count = random.usize(1..8);
            let parts = (0..count)
                .map(|index| Shard { index, count }.deal(&costs))
                .collect_vec();
            for item in 0..costs.len() {
                assert_eq!(parts.iter().filter(|part| part[item]).count(), 1);
            }
            let load = |part: &Vec<bool>| {
                costs
                    .iter()
                    .zip(part)
                    .filter(|pair| *pair.1)
                    .map(|pair| pair.0)
                    .sum::<f32>()
            };
            let (least, most) = parts.iter().map(load).minmax().into_option().unwrap();
            assert!(most - least <= costs.iter().copied().fold(0.0, f32::max));
        }
    }

    proptest::proptest! {
        #[test]
        fn any_test_has_one_owner(test: String, count in 1..50_usize) {
            let test = TestId::from(test);
            let owners = (0..count).filter(|&index| Shard { index, count }.owns(&test));
            proptest::prop_assert_eq!(owners.count(), 1);
        }
    }

    #[test]
    fn shards_count_from_one() {
        assert_eq!("4/4".parse::<Shard>().unwrap().to_string(), "4/4");
        for text in ["0/4", "5/4", "1/0", "1", "a/b"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
