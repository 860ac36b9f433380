//! Shrinks an array: withdraws a row, closes the gaps that this leaves, and repeats.
//!
//! A step writes a random gap into the row where that gains most and loses least. Gaps that stay
//! open grow heavier, which leads out of local minima, and a cell that has just changed is tabu.
//! Every row is valid at all times.

use itertools::Itertools;

use super::{Effort, Problem, coverage::Coverage};
use crate::matrix::{
    random::Random,
    rules::Rule,
    solver::Solver,
    space::{Combination, Row, Value},
};

/// A cell that has changed is tabu for up to this many steps.
const MAX_TENURE: usize = 6;
/// Steps between increases of the gaps' weights. More often, they drown out the number of gaps.
const STRESS_PERIOD: u64 = 400;
/// What a call to the solver counts as, for each column.
const SOLVER_WORK: usize = 100;
/// What a step counts as, besides its rows and tuples.
const STEP_WORK: usize = 50;
/// More tuples than this outgrow a processor's cache, and a look at one takes about twice as long.
const CACHED_TUPLES: usize = 1 << 20;

impl Effort {
    /// The work allowed in all, where a unit is about a look at one row or one tuple.
    fn budget(self, tuples: usize) -> u64 {
        match self {
            Self::Quick => 1_500_000,
            Self::Default => 120_000_000,
            Self::Best if tuples > CACHED_TUPLES => 1_700_000_000,
            Self::Best => 3_000_000_000,
        }
    }

    /// The steps allowed to save one row, for each tuple. Small models need few.
    fn patience(self) -> u64 {
        match self {
            Self::Quick => 5,
            Self::Default => 300,
            Self::Best => 5_000,
        }
    }
}

pub fn shrink(
    coverage: Coverage,
    problem: &Problem,
    solver: &mut Solver,
    effort: Effort,
    random: &mut Random,
) -> Vec<Row> {
    let space = &solver.rules.space;
    let seeds = problem.seeds.len();
    let lower_bound = coverage.lower_bound().max(seeds);
    let mut free_from = vec![vec![0; space.width()]; coverage.rows.len()];
    for (cells, seed) in free_from.iter_mut().zip(problem.seeds) {
        for &value in seed {
            cells[space.column(value)] = PINNED;
        }
    }
    let mut search = Search {
        live: (0..coverage.rows.len()).collect(),
        coverage,
        solver,
        random,
        free_from,
        steps: 0,
        work: 0,
    };
    let patience = effort.patience() * problem.tuples.count() as u64;
    let budget = effort.budget(problem.tuples.count());
    loop {
        let rows = search.live.iter().map(|&row| &search.coverage.rows[row]);
        let smallest = rows.cloned().collect_vec();
        if smallest.len() <= lower_bound || search.work >= budget {
            return smallest;
        }
        search.withdraw_cheapest(seeds);
        let last_step = search.steps + patience;
        while !search.coverage.gaps().is_empty() {
            if search.work >= budget || search.steps >= last_step {
                return smallest;
            }
            search.step();
        }
    }
}

/// In `free_from`, a cell of a seed.
const PINNED: u64 = u64::MAX;

struct Search<'a, 'c, 'r> {
    coverage: Coverage<'c>,
    solver: &'a mut Solver<'r>,
    random: &'a mut Random,
    /// The rows that are not withdrawn, seeds first.
    live: Vec<usize>,
    /// The step from which each cell may change.
    free_from: Vec<Vec<u64>>,
    steps: u64,
    work: u64,
}

struct Move {
    row: usize,
    values: Combination,
}

impl Search<'_, '_, '_> {
    fn spend(&mut self, work: usize) {
        // A question that was too hard has spent all that there is.
        self.work = self.work.saturating_add(work as u64);
    }

    fn withdraw_cheapest(&mut self, seeds: usize) {
        let width = self.solver.rules.space.width();
        let loss = |&row: &usize| (0..width).map(|c| self.coverage.loss(row, c)).sum::<i64>();
        if let Some(at) = self.live[seeds..].iter().map(loss).position_min() {
            let touched = self.coverage.withdraw(self.live.remove(seeds + at));
            self.spend(touched + self.live.len() * width);
        }
    }

    fn step(&mut self) {
        self.steps += 1;
        let gaps = self.coverage.gaps();
        let target = gaps[self.random.below(gaps.len())].tuple.clone();
        self.spend(STEP_WORK + self.live.len() + gaps.len());
        if let Some(chosen) = self
            .best_move(&target)
            .or_else(|| self.forced_move(&target))
        {
            for value in chosen.values {
                let column = self.solver.rules.space.column(value);
                let tenure = 1 + self.random.below(MAX_TENURE) as u64;
                self.free_from[chosen.row][column] = self.steps + 1 + tenure;
                let touched = self.coverage.set(chosen.row, value);
                self.spend(touched);
            }
        }
        if self.steps.is_multiple_of(STRESS_PERIOD) {
            self.coverage.stress_gaps();
        }
    }

    fn best_move(&mut self, target: &[Value]) -> Option<Move> {
        let space = &self.solver.rules.space;
        let bonuses = self.bonuses(target);
        let most: i64 = bonuses.iter().map(|(_, weight)| weight).sum();
        let mut best: Option<Move> = None;
        let mut to_beat = i64::MIN;
        let mut values = Vec::new();
        for at in self.random.rotation(self.live.len()) {
            let row = self.live[at];
            let cells = &self.coverage.rows[row];
            let changes = target.iter().filter(|&&v| cells[space.column(v)] != v);
            let loss = self.loss(row, changes.clone());
            if most - loss <= to_beat
                || changes.clone().any(|&v| self.is_tabu(row, space.column(v)))
            {
                continue;
            }
            let earned = bonuses.iter().filter(|(rest, _)| space.holds(cells, rest));
            let gain: i64 = earned.map(|(_, weight)| weight).sum();
            values.clear();
            values.extend(changes);
            self.spend(bonuses.len());
            if gain - loss <= to_beat || !self.mend(row, target, &mut values) {
                continue;
            }
            let score = gain - self.loss(row, &values);
            if score > to_beat {
                to_beat = score;
                best = Some(Move {
                    row,
                    values: values.clone(),
                });
            }
        }
        best
    }

    /// The gaps that writing `target` can close: what else the row must hold, and their weight.
    fn bonuses(&self, target: &[Value]) -> Vec<(Combination, i64)> {
        let space = &self.solver.rules.space;
        let overwritten = |&v: &Value| target.iter().any(|&t| space.column(t) == space.column(v));
        let gaps = self.coverage.gaps().iter();
        gaps.filter(|gap| gap.tuple.iter().any(|value| target.contains(value)))
            .filter_map(|gap| {
                let rest = gap.tuple.iter().filter(|value| !target.contains(value));
                let possible = !rest.clone().any(overwritten);
                possible.then(|| (rest.copied().collect(), gap.weight.into()))
            })
            .collect()
    }

    fn loss<'v>(&self, row: usize, values: impl IntoIterator<Item = &'v Value>) -> i64 {
        let space = &self.solver.rules.space;
        let loss = |&value| self.coverage.loss(row, space.column(value));
        values.into_iter().map(loss).sum()
    }

    fn is_tabu(&self, row: usize, column: usize) -> bool {
        self.free_from[row][column] > self.steps
    }

    /// Adds to `values` a repair for each rule that they break. False if some rule has none.
    fn mend(&mut self, row: usize, target: &[Value], values: &mut Combination) -> bool {
        let rules = self.solver.rules;
        let space = &rules.space;
        if values
            .iter()
            .all(|&v| rules.on(space.column(v)).next().is_none())
        {
            return true;
        }
        let mut cells = self.coverage.rows[row].clone();
        space.assign(&mut cells, values);
        let mut next = 0;
        while let Some(&changed) = values.get(next) {
            next += 1;
            for rule in rules.on(space.column(changed)) {
                self.spend(rule.cost);
                if rule.formula.holds(&cells) {
                    continue;
                }
                match self.repair(row, &mut cells, rule, &[target, values].concat()) {
                    Some(value) => values.push(value),
                    None => return false,
                }
            }
        }
        true
    }

    /// Makes a rule hold by changing one of `cells`, the cheapest that is not among `settled`.
    fn repair(
        &mut self,
        row: usize,
        cells: &mut [Value],
        rule: &Rule,
        settled: &[Value],
    ) -> Option<Value> {
        let space = &self.solver.rules.space;
        let is_free =
            |&column: &usize| !settled.contains(&cells[column]) && !self.is_tabu(row, column);
        let free = rule.columns.iter().copied().filter(is_free);
        for column in free.sorted_by_key(|&column| self.coverage.loss(row, column)) {
            let (old, choices) = (cells[column], space.values(column));
            for at in self.random.rotation(choices.len()) {
                cells[column] = choices.start + at;
                self.spend(rule.cost);
                if rule.formula.holds(cells) {
                    return Some(cells[column]);
                }
            }
            cells[column] = old;
        }
        None
    }

    /// Where no row can be mended cell by cell, the solver fits the target into a random one.
    fn forced_move(&mut self, target: &[Value]) -> Option<Move> {
        let space = &self.solver.rules.space;
        let row = *self.live.get(self.random.below(self.live.len().max(1)))?;
        self.spend(SOLVER_WORK * space.width());
        let old = &self.coverage.rows[row];
        // The rows so far are sound, so a question that is too hard only ends the search.
        let answer = self.solver.nearest(old, target);
        let new = answer.inspect_err(|_| self.work = u64::MAX).ok()??;
        let values = new
            .into_iter()
            .filter(|&v| !space.holds(old, &[v]))
            .collect_vec();
        let pinned = |&value: &Value| self.free_from[row][space.column(value)] == PINNED;
        (!values.iter().any(pinned)).then_some(Move { row, values })
    }
}
