//! What moved after past diffs like this one?
//!
//! Changes are compared by the cosine of their tf-idf vectors, in four views. Similar changes vote,
//! and kernel ridge regression over the nearest ones keeps near copies from voting twice.

use itertools::Itertools;
use linfa_linalg::cholesky::SolveCInplace;
use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::{Case, Move, Past, Sheet, decay};
use crate::history::{
    Digest, Timeline,
    terms::{Bag, Term},
};

/// Each view, with its weight in the kernel.
const VIEWS: [(&str, f32); 4] = [
    ("file", 0.35),
    ("symbol", 0.15),
    ("word", 0.3),
    ("path", 0.2),
];

/// How alike any two changes are.
const KINSHIP: f32 = 0.05;
const NEIGHBOURS: usize = 80;

/// In steps.
const VOTE_HALF_LIFE: f32 = 1500.0;
const KERNEL_HALF_LIFE: f32 = 2000.0;

/// A unit vector in each view, as (dimension, value).
type Vector = [Vec<(u32, f32)>; VIEWS.len()];

/// Every step's vector, weighted by how rare its terms were up to that step.
pub(super) struct Vectors {
    steps: Vec<Vector>,
    dimensions: [FxHashMap<Term, u32>; VIEWS.len()],
    /// For each dimension, the number of steps that have it.
    holders: Vec<u32>,
    /// The logarithms of small numbers.
    logs: Vec<f32>,
}

fn views<'a>(files: &'a Bag, digest: &'a Digest) -> [&'a Bag; VIEWS.len()] {
    [files, &digest.symbols, &digest.words, &digest.path_words]
}

impl Vectors {
    pub fn new(timeline: &Timeline, past: &Past) -> Self {
        let mut vectors = Self {
            steps: Vec::new(),
            dimensions: Default::default(),
            holders: Vec::new(),
            logs: (0..2 * past.steps.len() + 64)
                .map(|n| (n as f32).ln())
                .collect(),
        };
        for (at, (step, past)) in timeline.steps.iter().zip(&past.steps).enumerate() {
            let bags = views(&past.files, &step.digest);
            let vector = std::array::from_fn(|view| {
                let entries = bags[view].iter().map(|(term, count)| {
                    let dimension = *vectors.dimensions[view].entry(term).or_insert_with(|| {
                        vectors.holders.push(0);
                        vectors.holders.len() as u32 - 1
                    });
                    let earlier = vectors.holders[dimension as usize];
                    vectors.holders[dimension as usize] += 1;
                    (dimension, vectors.weight(count, earlier, at))
                });
                unit(entries.collect())
            });
            vectors.steps.push(vector);
        }
        vectors
    }

    /// The tf-idf of a term that `holders` of the `now` earlier steps had.
    fn weight(&self, count: u32, holders: u32, now: usize) -> f32 {
        let holders = holders as usize;
        (1.0 + self.logs[count as usize]) * (self.logs[now + holders + 2] - self.logs[holders + 1])
    }

    /// The cosine of a change with each earlier step, in each view.
    fn cosines(&self, bags: [&Bag; VIEWS.len()], now: usize) -> Vec<[f32; VIEWS.len()]> {
        let mut holders = self.holders.clone();
        for view in self.steps[now..].iter().flatten() {
            view.iter()
                .for_each(|&(dimension, _)| holders[dimension as usize] -= 1);
        }
        // Terms that the past lacks count towards the length, and land in a spare dimension.
        let spare = self.holders.len() as u32;
        let mut dense = vec![0.0; self.holders.len() + 1];
        for (bag, dimensions) in bags.iter().zip(&self.dimensions) {
            let entries = bag.iter().map(|(term, count)| {
                let dimension = dimensions.get(&term).copied().unwrap_or(spare);
                let earlier = holders.get(dimension as usize).copied().unwrap_or(0);
                (dimension, self.weight(count, earlier, now))
            });
            for (dimension, value) in unit(entries.collect()) {
                dense[dimension as usize] = value;
            }
        }
        let cosines = |past: &Vector| past.each_ref().map(|view| dot(view, &dense));
        self.steps[..now].iter().map(cosines).collect()
    }

    /// The weight of each neighbour's labels in the ridge estimate, given its kernel with the change.
    fn ridge(&self, neighbours: &[(usize, f32)]) -> Vec<(usize, f32)> {
        let count = neighbours.len();
        let mut gram = Array2::<f32>::eye(count);
        let mut dense = vec![0.0; self.holders.len()];
        for (row, &(step, _)) in neighbours.iter().enumerate() {
            let entries = || self.steps[step].iter().flatten();
            entries().for_each(|&(dimension, value)| dense[dimension as usize] = value);
            for (column, &(other, _)) in neighbours[..=row].iter().enumerate() {
                let cosines = self.steps[other].each_ref().map(|view| dot(view, &dense));
                gram[[row, column]] += kernel(cosines, step.abs_diff(other));
            }
            entries().for_each(|&(dimension, _)| dense[dimension as usize] = 0.0);
        }
        let kernels = Array2::from_shape_fn((count, 1), |(row, _)| neighbours[row].1);
        let weights = gram
            .solvec_into(kernels)
            .expect("a kernel plus the identity is positive definite");
        neighbours
            .iter()
            .map(|&(step, _)| step)
            .zip(weights)
            .collect()
    }
}

pub(super) fn gather<'a>(case: &'a Case, sheet: &mut Sheet<'a>) {
    let vectors = &case.evidence.vectors;
    let files: Bag = case
        .digest
        .files
        .iter()
        .map(|(file, count)| (case.first_path(file), count))
        .collect();
    let cosines = vectors.cosines(views(&files, case.digest), case.now);

    let recency = (0..case.now)
        .map(|step| decay(case.now - step, VOTE_HALF_LIFE))
        .collect_vec();
    for (view, (name, _)) in VIEWS.iter().enumerate() {
        for how in Move::BOTH {
            let says = (cosines.iter().enumerate())
                .filter(|&(step, cosines)| cosines[view] > 0.02 && case.steps[step].shows(how))
                .map(|(step, cosines)| (step, cosines[view].powi(2) * recency[step]))
                .collect_vec();
            let total = says.iter().map(|(_, say)| say).sum::<f32>() + 0.05;
            let votes = case.votes(how, says.iter().map(|&(step, say)| (step, say / total)));
            sheet.add_ranked(format!("similar.{name}.{}", how.name()), votes);
        }
    }

    let neighbours = (cosines.iter().enumerate())
        .map(|(step, &cosines)| (step, kernel(cosines, case.now - step)))
        .k_largest_by(NEIGHBOURS, |a, b| a.1.total_cmp(&b.1))
        .collect_vec();
    sheet.add_constant(
        "similar.nearest",
        neighbours.first().map_or(0.0, |&(_, kernel)| kernel),
    );
    let weights = vectors.ridge(&neighbours);
    for how in Move::BOTH {
        let name = format!("similar.ridge.{}", how.name());
        sheet.add_ranked(&name, case.votes(how, weights.iter().copied()));
        let neighbours = neighbours.clone();
        sheet.explain(&name, move |row| {
            let alike = neighbours
                .iter()
                .take_while(|&&(_, kernel)| kernel > 3.0 * KINSHIP);
            let moved_it = |&step: &usize| case.steps[step].moved(how).contains(case.lineage[row]);
            let step = alike.map(|&(step, _)| step).find(moved_it)?;
            let commit = case.evidence.timeline.steps[step].commit?.short();
            let verb = if how == Move::Changed {
                "changed"
            } else {
                "was edited"
            };
            Some(format!("{verb} in {commit}, a change like this one"))
        });
    }
}

fn kernel(cosines: [f32; VIEWS.len()], distance: usize) -> f32 {
    let likeness: f32 = cosines
        .iter()
        .zip(VIEWS)
        .map(|(cosine, (_, weight))| cosine * weight)
        .sum();
    (KINSHIP + likeness) * decay(distance, KERNEL_HALF_LIFE)
}

fn unit(mut entries: Vec<(u32, f32)>) -> Vec<(u32, f32)> {
    let length = entries
        .iter()
        .map(|(_, value)| value * value)
        .sum::<f32>()
        .sqrt();
    entries.iter_mut().for_each(|(_, value)| *value /= length);
    entries
}

fn dot(sparse: &[(u32, f32)], dense: &[f32]) -> f32 {
    sparse
        .iter()
        .map(|&(dimension, value)| value * dense[dimension as usize])
        .sum()
}
