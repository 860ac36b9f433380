//! Does this test resemble the other suspects, in text, folder or past?

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Case, Move, Sheet, postings::Query};
use crate::history::terms::Term;

/// The figures that make a test a suspect, with their weights.
const SUSPICIONS: [(&str, f32); 6] = [
    ("similar.ridge.changed", 1.0),
    ("similar.ridge.edited", 1.0),
    ("name.path.share", 1.0),
    ("text.diff.share", 0.5),
    ("text.file.share", 0.3),
    ("text.literal", 0.3),
];

const SUSPECTS: usize = 12;
const SUSPECT_WORDS: usize = 200;

pub(super) fn gather<'a>(case: &'a Case, sheet: &mut Sheet<'a>) {
    let rows = case.tests.len();
    let mut suspicion = vec![0.0; rows];
    for (name, weight) in SUSPICIONS {
        let squares = || {
            sheet
                .column(name)
                .iter()
                .map(|value| value.max(0.0).powi(2))
        };
        let scale = weight / (squares().sum::<f32>() + 1e-9);
        suspicion
            .iter_mut()
            .zip(squares())
            .for_each(|(sum, square)| *sum += square * scale);
    }
    sheet.add_ranked("spread.text", by_text(case, &suspicion));
    sheet.add_ranked("spread.history", by_history(case, &suspicion));

    // In units of an average test, so that the size of the suite does not matter.
    suspicion.iter_mut().for_each(|share| *share *= rows as f32);
    for (level, name) in ["group", "outer_group"].into_iter().enumerate() {
        sheet.add_ranked(
            format!("spread.{name}"),
            group_means(case, level, &suspicion),
        );
    }
    let failing = group_means(case, 0, sheet.column("record.failing"));
    sheet.add("spread.failing", failing);
    sheet.add_ranked("spread.none", suspicion);
    sheet.explain("spread.history", |_| {
        Some("it has moved together with other likely tests".into())
    });
    sheet.explain("spread.group", |_| {
        Some("it sits beside other likely tests".into())
    });
}

/// Matches the tests against the rare words of the chief suspects.
fn by_text(case: &Case, suspicion: &[f32]) -> Vec<f32> {
    let census = &case.catalogue.test_words;
    let suspects =
        (0..suspicion.len()).k_largest_by(SUSPECTS, |&a, &b| suspicion[a].total_cmp(&suspicion[b]));
    let mut weights = FxHashMap::<Term, f32>::default();
    for row in suspects.filter(|&row| suspicion[row] > 0.0) {
        let length: usize = case.text(row).map(|words| words.len()).sum();
        let weight = suspicion[row] / (length as f32).sqrt();
        for word in case.text(row).flat_map(|words| words.terms()) {
            *weights.entry(word).or_default() += weight;
        }
    }
    let worth = |(word, weight): (Term, f32)| {
        // A word of one or two pieces leads to no other test.
        let holders = Some(census.holders(word)).filter(|&holders| holders > 2)?;
        Some((
            weight * (census.bags() as f32 / holders as f32).ln(),
            word,
            weight,
        ))
    };
    let words: Query = (weights.into_iter().filter_map(worth))
        .k_largest_by(SUSPECT_WORDS, |a, b| {
            a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
        })
        .map(|(_, word, weight)| (word, weight))
        .collect();
    case.text_postings(words.iter().map(|&(word, _)| word))
        .matches(&words)
        .relevance
}

/// Passes suspicion from tests to the steps that moved them, and on to the other tests of those.
fn by_history(case: &Case, suspicion: &[f32]) -> Vec<f32> {
    let moves = |step: usize| {
        Move::BOTH
            .into_iter()
            .flat_map(move |how| case.steps[step].moved(how).shares())
    };
    let mut norms = case.tally(1.0f32);
    for step in 0..case.now {
        moves(step).for_each(|(test, share)| norms[test as usize] += share * share);
    }
    let mut given = case.tally(0.0);
    for (&test, suspicion) in case.lineage.iter().zip(suspicion) {
        given[test as usize] = suspicion / norms[test as usize].sqrt();
    }
    let mut received = case.tally(0.0);
    for step in 0..case.now {
        let passed: f32 = moves(step)
            .map(|(test, share)| share * given[test as usize])
            .sum();
        moves(step).for_each(|(test, share)| received[test as usize] += share * passed);
    }
    let scaled = |&test: &u32| received[test as usize] / norms[test as usize].sqrt();
    case.lineage.iter().map(scaled).collect()
}

/// For each test, the mean value in its group.
fn group_means(case: &Case, level: usize, values: &[f32]) -> Vec<f32> {
    let groups = || case.names().map(|name| name.groups[level]);
    let mut totals = vec![(0.0, 0.0); case.evidence.names.groups];
    for (group, value) in groups().zip(values) {
        totals[group].0 += value;
        totals[group].1 += 1.0;
    }
    groups()
        .map(|group| totals[group].0 / totals[group].1)
        .collect()
}
