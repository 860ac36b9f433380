//! A run as it is stored: one row of a table, laid over a roster that many runs share.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result};

use super::{
    Roster, Run,
    rosters::{Rosters, Shared},
    run,
};
use crate::id::RunId;

/// In place of an outcome, for a test of the shared roster that is not in the run.
const ABSENT: u8 = b'-';

/// `outcomes`, `milliseconds` and `details` cover the shared roster and then the extra tests.
/// The last two are empty where they would hold only `None`.
pub struct Row {
    pub id: RunId,
    pub recorded_ns: i64,
    pub facts: String,
    pub change: String,
    pub roster_hash: String,
    pub roster_file: Option<String>,
    pub extra_tests: Vec<String>,
    pub extra_files: Vec<Option<String>>,
    pub outcomes: String,
    pub milliseconds: Vec<Option<u32>>,
    pub details: Vec<Option<u64>>,
}

impl Row {
    pub fn new(id: RunId, run: &Run, shared: Option<&Shared>) -> Result<Self> {
        let (own, empty) = (&run.roster, Roster::new([]));
        let known = shared.map_or(&empty, |shared| &shared.roster);
        // For each place of the row, the index of its test in the run.
        let mut indexes = vec![None; known.tests.len()];
        for (index, place) in own.places_in(known).enumerate() {
            match place {
                Some(place) => indexes[place] = Some(index),
                None => indexes.push(Some(index)),
            }
        }
        let extra = indexes[known.tests.len()..].iter().flatten();
        let letter = |index: &Option<usize>| index.map_or(ABSENT, |i| run::letter(run.outcomes[i]));
        let since_epoch = run.recorded.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Self {
            id,
            recorded_ns: since_epoch.as_nanos().try_into().unwrap_or(i64::MAX),
            facts: serde_json::to_string(&run.facts()).into_diagnostic()?,
            change: serde_json::to_string(&run.change).into_diagnostic()?,
            roster_hash: own.hash.clone(),
            roster_file: shared.map(|shared| shared.file.clone()),
            extra_tests: extra.clone().map(|&i| own.tests[i].to_string()).collect(),
            extra_files: extra.map(|&i| own.files[i].clone()).collect(),
            outcomes: indexes.iter().map(letter).map(char::from).collect(),
            milliseconds: spread(&indexes, |i| run.seconds[i].and_then(run::milliseconds)),
            details: spread(&indexes, |i| run.details[i]),
        })
    }

    /// `None` if the row's parts don't fit together.
    pub fn into_run(self, shared: Option<&Roster>, rosters: &Rosters) -> Option<Run> {
        let empty = Roster::new([]);
        let shared = shared.unwrap_or(&empty);
        let places = self.places(shared)?;
        let roster = rosters.cached(&self.roster_hash).unwrap_or_else(|| {
            let entry = |&place: &usize| match place.checked_sub(shared.tests.len()) {
                Some(i) => (
                    self.extra_tests[i].as_str().into(),
                    self.extra_files[i].clone(),
                ),
                None => (shared.tests[place].clone(), shared.files[place].clone()),
            };
            let (tests, files) = places.iter().map(entry).unzip();
            let hash = self.roster_hash.clone();
            rosters.keep(Arc::new(Roster { hash, tests, files }))
        });
        let letters = self.outcomes.as_bytes();
        let facts = serde_json::from_str(&self.facts).ok()?;
        (roster.tests.len() == places.len()).then_some(Run {
            recorded: UNIX_EPOCH + Duration::from_nanos(self.recorded_ns.try_into().ok()?),
            roster,
            outcomes: places
                .iter()
                .map(|&place| run::outcome(letters[place]))
                .collect::<Option<_>>()?,
            seconds: gather(&places, &self.milliseconds)
                .map(|time| time.map(run::seconds))
                .collect(),
            details: gather(&places, &self.details).collect(),
            ..Run::from_facts(facts, serde_json::from_str(&self.change).ok()?)
        })
    }

    /// Roughly the bytes that it takes to decode the row.
    pub fn weight(&self) -> usize {
        let lists = self.extra_tests.len() + self.milliseconds.len() + self.details.len();
        self.facts.len() + self.change.len() + self.outcomes.len() + 16 * lists
    }

    /// The places of the tests that are in the run, in the order of their ids.
    fn places(&self, shared: &Roster) -> Option<Vec<usize>> {
        let (letters, first_extra) = (self.outcomes.as_bytes(), shared.tests.len());
        let extras = self.extra_tests.len();
        if letters.len() != first_extra + extras || self.extra_files.len() != extras {
            return None;
        }
        let mut places = Vec::with_capacity(letters.len());
        let is_present = |place: &usize| letters[*place] != ABSENT;
        let mut start = 0;
        for (i, extra) in self.extra_tests.iter().enumerate() {
            let end = start
                + shared.tests[start..].partition_point(|test| test.as_str() < extra.as_str());
            places.extend((start..end).filter(is_present));
            places.push(first_extra + i);
            start = end;
        }
        places.extend((start..first_extra).filter(is_present));
        Some(places)
    }
}

fn spread<T>(indexes: &[Option<usize>], value: impl Fn(usize) -> Option<T>) -> Vec<Option<T>> {
    let mut values = indexes
        .iter()
        .map(|index| index.and_then(&value))
        .collect_vec();
    if values.iter().all(Option::is_none) {
        values.clear();
    }
    values
}

fn gather<T: Copy>(places: &[usize], values: &[Option<T>]) -> impl Iterator<Item = Option<T>> {
    places
        .iter()
        .map(|&place| values.get(place).copied().flatten())
}
