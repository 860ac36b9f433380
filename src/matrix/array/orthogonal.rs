//! Bush's orthogonal arrays, which hold each tuple exactly once. Search rarely finds them.
//!
//! A row is a polynomial of degree below `t` over the field of `q` elements, and a column is a
//! point at which to evaluate it. Any `t` points determine the polynomial.

use std::iter::successors;

use itertools::Itertools;
use miette::Result;

use crate::matrix::{
    solver::Solver,
    space::{Combination, Value},
    tuples::Tuples,
};

/// Partial rows that cover the largest columns, where that may lead to under `rows` rows.
pub fn start(
    tuples: &Tuples,
    solver: &mut Solver,
    rows: usize,
) -> Result<Option<Vec<Combination>>> {
    let Some(layer) = tuples.layers.iter().max_by_key(|l| l.exclusive.len()) else {
        return Ok(None);
    };
    let mut columns = vec![Vec::new(); layer.columns.len()];
    for (reachable, &column) in columns.iter_mut().zip(&layer.columns) {
        for value in solver.rules.space.values(column) {
            reachable.extend(solver.reaches(&[value])?.then_some(value));
        }
    }
    Ok(construct(&columns, layer.strength(), rows))
}

fn construct(columns: &[Vec<Value>], strength: usize, rows: usize) -> Option<Vec<Combination>> {
    let largest = columns.iter().map(Vec::len).max()?;
    let promising = |order: &usize| order.saturating_pow(strength as u32) < rows;
    let field = (largest.max(2)..)
        .take_while(promising)
        .find_map(Field::new)?;
    if columns.len() > 2 * (field.order + 1) {
        return None;
    }

    let polynomials = (0..strength).map(|_| 0..field.order);
    let rows = polynomials.multi_cartesian_product().map(|coefficients| {
        let at = |x| (coefficients.iter()).fold(0, |sum, &c| field.add(field.multiply(sum, x), c));
        // The leading coefficient is the point at infinity. Squaring is one-to-one in
        // characteristic 2, which makes the middle one of three a column as well.
        let extra = if field.prime == 2 && strength == 3 {
            2
        } else {
            1
        };
        let symbols = (0..field.order)
            .map(at)
            .chain(coefficients[..extra].iter().copied());
        let cells = columns.iter().zip(symbols);
        cells
            .filter_map(|(values, symbol)| values.get(symbol).copied())
            .collect()
    });
    Some(rows.collect())
}

/// A finite field. The digits of an element, in base `prime`, are a polynomial's coefficients.
struct Field {
    prime: usize,
    order: usize,
    /// The powers of a generator, and each element's place among them.
    powers: Vec<usize>,
    logarithms: Vec<usize>,
}

impl Field {
    /// `None` unless `order` is a power of a prime.
    fn new(order: usize) -> Option<Self> {
        let prime = (2..=order).find(|&factor| order.is_multiple_of(factor))?;
        if prime.pow(order.ilog(prime)) != order {
            return None;
        }
        let mut field = Self {
            prime,
            order,
            powers: Vec::new(),
            logarithms: vec![0; order],
        };
        // Try each meaning for the digit that overflows, until x generates every element.
        field.powers = (1..order).find_map(|overflow| {
            let times_x = |&element: &usize| {
                let (carry, shifted) = (element * prime / order, element * prime % order);
                Some((0..carry).fold(shifted, |sum, _| field.add(sum, overflow)))
            };
            let mut powers = successors(Some(1), times_x).take(order).collect_vec();
            (powers.pop() == Some(1) && powers.iter().all_unique()).then_some(powers)
        })?;
        for (logarithm, &power) in field.powers.iter().enumerate() {
            field.logarithms[power] = logarithm;
        }
        Some(field)
    }

    fn add(&self, a: usize, b: usize) -> usize {
        let places = successors(Some(1), |place| Some(place * self.prime));
        let digit = |place| (a / place + b / place) % self.prime * place;
        places
            .take_while(|&place| place < self.order)
            .map(digit)
            .sum()
    }

    fn multiply(&self, a: usize, b: usize) -> usize {
        if a == 0 || b == 0 {
            return 0;
        }
        self.powers[(self.logarithms[a] + self.logarithms[b]) % (self.order - 1)]
    }
}
