//! Which documents hold the terms of one question.
//!
//! One pass over the documents builds the lists for just those terms. That takes about a
//! millisecond, and spares a full inverted index that every commit would have to update.

use rustc_hash::FxHashMap;

use crate::history::terms::{Bag, Term};

/// Terms with their weights.
pub type Query = Vec<(Term, f32)>;

/// A query in which a repeated term counts for a little more.
pub fn query(bag: &Bag) -> Query {
    bag.iter()
        .map(|(term, count)| (term, 1.0 + (count as f32).ln()))
        .collect()
}

/// The filter fits the processor's first cache, and turns most terms away before the map does.
const FILTER_BITS: usize = 1 << 16;

pub struct Postings {
    /// For each term, (document, count) in the order of the documents.
    lists: FxHashMap<Term, Vec<(u32, u32)>>,
    /// For each document, its number of terms.
    pub lengths: Vec<f32>,
}

/// How well each document matches a query.
pub struct Matches {
    /// BM25, with rarity squared: one rare identifier outweighs many common ones.
    pub relevance: Vec<f32>,
    /// Each term's weight, divided among its holders.
    pub share: Vec<f32>,
    /// The rarity of the rarest shared term.
    pub rarest: Vec<f32>,
    /// The part of the document's terms that the query holds.
    pub covered: Vec<f32>,
}

impl Postings {
    /// A document is any number of bags.
    pub fn new<'a, D: IntoIterator<Item = &'a Bag>>(
        terms: impl IntoIterator<Item = Term>,
        documents: impl IntoIterator<Item = D>,
    ) -> Self {
        let mut lists: FxHashMap<Term, Vec<(u32, u32)>> =
            terms.into_iter().map(|term| (term, Vec::new())).collect();
        let bit = |term: Term| {
            (
                term.bits() as usize % FILTER_BITS / 64,
                1u64 << (term.bits() % 64),
            )
        };
        let mut filter = [0; FILTER_BITS / 64];
        for (word, mask) in lists.keys().copied().map(bit) {
            filter[word] |= mask;
        }
        let mut lengths = Vec::new();
        for (document, bags) in (0..).zip(documents) {
            let mut length = 0;
            for bag in bags {
                length += bag.len();
                for (term, count) in bag.iter() {
                    let (word, mask) = bit(term);
                    if filter[word] & mask != 0
                        && let Some(list) = lists.get_mut(&term)
                    {
                        match list.last_mut() {
                            Some((last, sum)) if *last == document => *sum += count,
                            _ => list.push((document, count)),
                        }
                    }
                }
            }
            lengths.push(length as f32);
        }
        Self { lists, lengths }
    }

    pub fn holders(&self, term: Term) -> &[(u32, u32)] {
        self.lists.get(&term).map_or(&[], Vec::as_slice)
    }

    pub fn holds(&self, document: usize, term: Term) -> bool {
        let holders = self.holders(term);
        holders
            .binary_search_by_key(&(document as u32), |&(holder, _)| holder)
            .is_ok()
    }

    pub fn rarity(&self, term: Term) -> f32 {
        ((self.lengths.len() as f32 + 1.0) / (self.holders(term).len() as f32 + 0.5)).ln()
    }

    pub fn matches(&self, query: &[(Term, f32)]) -> Matches {
        let zeros = || vec![0.0f32; self.lengths.len()];
        let (mut relevance, mut share, mut rarest, mut covered) =
            (zeros(), zeros(), zeros(), zeros());
        let usual_length = self.lengths.iter().sum::<f32>() / self.lengths.len() as f32 + 1.0;
        for &(term, weight) in query {
            let (holders, rarity) = (self.holders(term), self.rarity(term));
            let each = weight / holders.len() as f32;
            for &(document, count) in holders {
                let (at, count) = (document as usize, count as f32);
                let saturated =
                    count * 2.2 / (count + 0.6 * (1.0 + self.lengths[at] / usual_length));
                relevance[at] += saturated * rarity * rarity * weight;
                share[at] += each;
                rarest[at] = rarest[at].max(rarity);
                covered[at] += self.lengths[at].recip();
            }
        }
        Matches {
            relevance,
            share,
            rarest,
            covered,
        }
    }
}
