//! Arrays are valid, complete and small, by the judgement of brute force.

use std::collections::BTreeSet;

use itertools::Itertools;
use testcast::matrix::{Effort, Format, Model, Options, Source, Strength, Syntax};

use crate::support::shared;

fn parameters(sizes: &[usize]) -> String {
    let line = |(column, &size)| format!("p{column}: {}\n", (0..size).join(", "));
    sizes.iter().enumerate().map(line).collect()
}

fn generate(text: &str, strength: usize) -> miette::Result<Vec<Vec<usize>>> {
    let model = Model::parse(&Source::new("model", text), Syntax::default())?;
    let strength = Strength::Exactly(strength);
    let array = model.generate(&Options {
        strength,
        effort: Effort::Quick,
        ..Options::default()
    })?;
    assert!(text.contains('{') || array.gains.iter().rev().is_sorted());
    let sheet = model.sheet(&array.rows).unwrap();
    let verdict = model.check(&Source::new("rows", sheet.render(Format::Tsv)?), strength)?;
    assert!(
        verdict.invalid.is_empty() && verdict.missing == 0,
        "{text}\n{verdict:?}"
    );
    let numbers = |row: &Vec<Option<String>>| {
        row.iter()
            .flatten()
            .map(|cell| cell.parse().unwrap())
            .collect()
    };
    Ok(sheet.rows.iter().map(numbers).collect())
}

fn tuples(rows: &[Vec<usize>], strength: usize) -> BTreeSet<Vec<(usize, usize)>> {
    rows.iter()
        .flat_map(|row| row.iter().copied().enumerate().combinations(strength))
        .collect()
}

#[test]
fn random_models_get_valid_rows_that_hold_all_that_is_reachable() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let sizes = (0..5).map(|_| random.usize(1..=4)).collect_vec();
        let mut text = parameters(&sizes);
        let has_submodels = seed % 5 == 0;
        if has_submodels {
            text += "{ p0, p1, p2 }\n{ p2, p3 }\n";
        }
        let mut valid = sizes
            .iter()
            .map(|&size| 0..size)
            .multi_cartesian_product()
            .collect_vec();
        for _ in 0..random.usize(..6) {
            let mut columns = [0, 1, 2, 3, 4];
            random.shuffle(&mut columns);
            let [a, b, c, d, _] = columns;
            let x = random.usize(..sizes[a]);
            if random.bool() {
                text += &format!("IF [p{a}] = {x} THEN [p{b}] = [p{c}] ELSE NOT [p{d}] > 1;\n");
                valid.retain(|row| {
                    if row[a] == x {
                        row[b] == row[c]
                    } else {
                        row[d] <= 1
                    }
                });
            } else {
                text += &format!("[p{a}] <> {x} OR [p{b}] < [p{c}] AND [p{d}] IN {{0, 2}};\n");
                valid.retain(|row| row[a] != x || row[b] < row[c] && row[d] % 2 == 0);
            }
        }
        let strength = random.usize(1..=3);
        let Ok(rows) = generate(&text, strength) else {
            assert!(valid.is_empty(), "{text}");
            continue;
        };
        assert!(rows.iter().all(|row| valid.contains(row)), "{text}");
        let strength = if has_submodels { 1 } else { strength };
        assert_eq!(tuples(&rows, strength), tuples(&valid, strength), "{text}");
    }
}

#[test]
fn orthogonal_arrays_are_found_for_prime_powers() {
    for (size, columns, strength) in [
        (7, 8, 2),
        (8, 9, 2),
        (9, 10, 2),
        (4, 6, 3),
        (5, 6, 3),
        (4, 5, 4),
    ] {
        let rows = generate(&parameters(&vec![size; columns]), strength).unwrap();
        assert_eq!(rows.len(), size.pow(strength as u32));
    }
}

#[test]
fn search_reaches_sizes_that_are_known_to_be_least() {
    assert_eq!(generate(&parameters(&[2; 35]), 2).unwrap().len(), 8);
    assert_eq!(
        generate(&parameters(&[6, 6, 3, 3, 2, 2]), 2).unwrap().len(),
        36
    );
}

#[test]
fn values_that_can_only_change_together_are_still_searched() {
    let chain = (0..5)
        .map(|at| format!("[p{at}] = [p{}];\n", at + 1))
        .join("");
    assert_eq!(
        generate(&(parameters(&[3; 9]) + &chain), 2).unwrap().len(),
        9
    );
}

#[test]
fn the_published_sizes_of_quick_pairwise_arrays_are_current() {
    let Some(models) = shared("matrix/models") else {
        return;
    };
    for line in include_str!("../../data/matrix.csv").lines() {
        if let [name, "2", quick, ..] = line.split(',').collect_vec()[..] {
            let source = Source::read(&models.join(format!("{name}.pict"))).unwrap();
            let model = Model::parse(&source, Syntax::default()).unwrap();
            let array = model.generate(&Options {
                effort: Effort::Quick,
                ..Options::default()
            });
            assert_eq!(array.unwrap().rows.len().to_string(), quick, "{name}");
        }
    }
}
