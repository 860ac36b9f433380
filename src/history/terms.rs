//! Words, paths and names as small numbers, and bags of them.
//!
//! Terms are hashes, not entries of a vocabulary, so threads make them without sharing anything
//! and the index holds no strings. Among 100,000 words about 0.15% collide, which costs no accuracy
//! that can be measured.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::change::words;

const COUNT_BITS: u32 = 6;
const MAX_COUNT: u32 = (1 << COUNT_BITS) - 1;

/// A 26-bit hash, which leaves room for a count in the same word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Term(u32);

impl Term {
    pub fn of(text: &str) -> Self {
        Self(xxh3_64(text.as_bytes()) as u32 >> COUNT_BITS)
    }

    pub fn bits(self) -> u32 {
        self.0
    }
}

/// Terms in order, each with a count that stops at 63.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Bag(Box<[u32]>);

impl Bag {
    /// The words of a text.
    pub fn of_text(text: &str) -> Self {
        let mut counts = FxHashMap::<Term, u32>::default();
        counts.reserve(text.len() / 32);
        words::each(text, |word| *counts.entry(Term::of(word)).or_default() += 1);
        counts.into_iter().collect()
    }

    /// The given strings, each as one term.
    pub fn of_keys<S: AsRef<str>>(keys: impl IntoIterator<Item = S>) -> Self {
        let terms = keys.into_iter().map(|key| (Term::of(key.as_ref()), 1));
        terms.collect()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Term, u32)> + Clone + '_ {
        let unpack = |entry: &u32| (Term(entry >> COUNT_BITS), entry & MAX_COUNT);
        self.0.iter().map(unpack)
    }

    pub fn terms(&self) -> impl ExactSizeIterator<Item = Term> + Clone + '_ {
        self.iter().map(|(term, _)| term)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, term: Term) -> bool {
        let found = self.0.binary_search_by_key(&term.0, |e| e >> COUNT_BITS);
        found.is_ok()
    }

    /// Only the `limit` most frequent terms. Ties go by hash, so like bags keep like terms.
    pub fn most_frequent(self, limit: usize) -> Self {
        if self.len() <= limit {
            return self;
        }
        let mut entries = self.0.into_vec();
        entries.select_nth_unstable_by_key(limit, |&entry| (Reverse(entry & MAX_COUNT), entry));
        entries.truncate(limit);
        entries.sort_unstable();
        Self(entries.into())
    }
}

/// Adds up the counts of a term that comes more than once.
impl FromIterator<(Term, u32)> for Bag {
    fn from_iter<I: IntoIterator<Item = (Term, u32)>>(counts: I) -> Self {
        let pack = |(term, count): (Term, u32)| term.0 << COUNT_BITS | count.min(MAX_COUNT);
        let mut entries: Vec<u32> = counts.into_iter().map(pack).collect();
        entries.sort_unstable();
        entries.dedup_by(|next, kept| {
            let term = Term(*kept >> COUNT_BITS);
            let is_same = term.0 == *next >> COUNT_BITS;
            if is_same {
                *kept = pack((term, (*kept & MAX_COUNT) + (*next & MAX_COUNT)));
            }
            is_same
        });
        Self(entries.into())
    }
}

/// How many of a changing collection of bags hold each term.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Census {
    bags: u32,
    holders: FxHashMap<Term, u32>,
}

impl Census {
    pub fn add(&mut self, bag: &Bag) {
        self.bags += 1;
        for term in bag.terms() {
            *self.holders.entry(term).or_default() += 1;
        }
    }

    /// Takes back an earlier [`add`](Self::add).
    pub fn remove(&mut self, bag: &Bag) {
        self.bags -= 1;
        for term in bag.terms() {
            match self.holders.get_mut(&term) {
                Some(holders) if *holders > 1 => *holders -= 1,
                _ => drop(self.holders.remove(&term)),
            }
        }
    }

    pub fn bags(&self) -> u32 {
        self.bags
    }

    pub fn holders(&self, term: Term) -> u32 {
        self.holders.get(&term).copied().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(bag: &Bag, word: &str) -> Option<u32> {
        let found = bag.iter().find(|&(term, _)| term == Term::of(word));
        found.map(|(_, count)| count)
    }

    #[test]
    fn counts_add_up_and_saturate() {
        let bag = Bag::of_keys(["tax"; 100].into_iter().chain(["cart", "cart"]));
        assert_eq!(bag.len(), 2);
        assert_eq!(count(&bag, "tax"), Some(63));
        assert_eq!(count(&bag, "cart"), Some(2));
    }

    #[test]
    fn a_cut_bag_keeps_its_frequent_terms() {
        let bag = Bag::of_text("round_tax tax cart cart").most_frequent(2);
        assert!(bag.contains(Term::of("tax")) && bag.contains(Term::of("cart")));
        assert!(!bag.contains(Term::of("round")));
    }

    #[test]
    fn a_census_forgets_a_removed_bag() {
        let (first, second) = (Bag::of_text("tax cart"), Bag::of_text("tax"));
        let mut census = Census::default();
        census.add(&first);
        census.add(&second);
        census.remove(&first);
        assert_eq!(census.holders(Term::of("tax")), 1);
        assert_eq!(census.holders(Term::of("cart")), 0);
    }
}
