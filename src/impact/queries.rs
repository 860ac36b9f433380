//! Questions that people ask of the map.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::{
    map::{Map, Reach, Unit},
    paths,
};
use crate::id::TestId;

impl Map {
    /// The functions that ran in a file, or `None` if it was not measured.
    ///
    /// `name` narrows them to one function, with or without its class, or to one class.
    pub fn show(&self, file: &str, name: Option<&str>) -> Option<Vec<(Unit<'_>, &Reach)>> {
        let wanted = name.map(|name| format!(".{}.", name.replace("::", ".")));
        let is_wanted = |function| {
            wanted
                .as_ref()
                .is_none_or(|name| format!(".{function}.").contains(name))
        };
        let found = self
            .units()
            .filter(|(unit, _)| unit.file == file && is_wanted(unit.function));
        self.has_file(file).then(|| found.collect())
    }

    /// Tests that execute no function beyond those of one other test, each with that test.
    ///
    /// The other test is never listed itself, so coverage would survive the loss of the whole list.
    /// Test code does not count, and a test that executes nothing else can't be judged.
    pub fn redundant(&self) -> BTreeMap<&TestId, &TestId> {
        let tests = Vec::from_iter(self.tests());
        let mut functions_of = vec![Vec::new(); tests.len()];
        let mut tests_of = Vec::<RoaringBitmap>::new();
        for (_, reach) in self
            .units()
            .filter(|(unit, _)| !paths::is_among_tests(unit.file))
        {
            let indexes = Vec::from_iter(
                reach
                    .tests
                    .iter()
                    .filter_map(|test| tests.binary_search(&test).ok()),
            );
            indexes
                .iter()
                .for_each(|&test| functions_of[test].push(tests_of.len()));
            tests_of.push(indexes.into_iter().map(|test| test as u32).collect());
        }
        let judged = (0..tests.len()).filter(|&test| !self.opaque.contains(tests[test]));
        let pairs = judged.filter_map(|test| {
            let (&first, rest) = functions_of[test].split_first()?;
            let covers = rest.iter().fold(tests_of[first].clone(), |all, &function| {
                all & &tests_of[function]
            });
            let covers = covers.into_iter().map(|other| other as usize);
            let widest =
                covers.min_by_key(|&other| (usize::MAX - functions_of[other].len(), other))?;
            (widest != test).then(|| (tests[test], tests[widest]))
        });
        pairs.collect()
    }
}
