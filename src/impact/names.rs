//! From a coverage report's name for a test to its id.

use rustc_hash::FxHashMap;

use super::map::Tests;
use crate::id::TestId;

pub(super) struct Names<'a> {
    tests: &'a Tests,
    identify: &'a dyn Fn(&str) -> (TestId, Option<String>),
    /// The tests by each ending of their ids' words. Filled when first needed.
    by_ending: FxHashMap<String, Vec<&'a TestId>>,
}

impl<'a> Names<'a> {
    pub fn new(tests: &'a Tests, identify: &'a dyn Fn(&str) -> (TestId, Option<String>)) -> Self {
        Self {
            tests,
            identify,
            by_ending: FxHashMap::default(),
        }
    }

    /// The tests that a name means, with their files. Where it fits several, so does its coverage.
    pub fn tests(&mut self, name: &str) -> Vec<(TestId, Vec<String>)> {
        let tests = self.tests;
        let with_files = |test: &TestId| Some((test.clone(), tests.get(test)?.clone()));
        let (test, file) = (self.identify)(name);
        if let Some(known) = with_files(&name.into()).or_else(|| with_files(&test)) {
            return vec![known];
        }
        let by_ending = file
            .is_none()
            .then(|| self.ending_in(test.as_str()))
            .flatten();
        match by_ending {
            Some(found) => found.iter().copied().filter_map(with_files).collect(),
            None => vec![(test, Vec::from_iter(file))],
        }
    }

    /// lcov allows only letters, digits and `_`; coverage.py's own names have dots and no folder.
    fn ending_in(&mut self, name: &str) -> Option<&Vec<&'a TestId>> {
        if self.by_ending.is_empty() {
            for test in self.tests.keys() {
                let id = test.as_str().replace(".py::", "::");
                let starts = id.match_indices(['/', ':', '.', '#']).map(|(at, _)| at + 1);
                let mut endings =
                    Vec::from_iter(starts.chain([0]).map(|start| flatten(&id[start..])));
                endings.push(flatten(test.as_str()));
                endings.sort_unstable();
                endings.dedup();
                for ending in endings {
                    self.by_ending.entry(ending).or_default().push(test);
                }
            }
        }
        self.by_ending.get(&flatten(&name.replace(".py::", "::")))
    }
}

fn flatten(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric());
    itertools::join(words.filter(|word| !word.is_empty()), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_find_their_tests_however_the_tool_bends_them() {
        let ids = [
            "t/test_a.py::A::test_x",
            "t/test_b.py::test_y",
            "u/test_b.py::test_y",
        ];
        let tests = Tests::from(ids.map(|id| (id.into(), Vec::new())));
        let mut names = Names::new(&tests, &|name| (name.into(), None));
        for (name, expected) in [
            (ids[0], &ids[..1]),
            ("test_a.A.test_x", &ids[..1]),
            ("t_test_a_py__A__test_x", &ids[..1]),
            ("test_b.test_y", &ids[1..]),
            ("x", &["x"]),
        ] {
            let found = names.tests(name);
            assert_eq!(
                Vec::from_iter(found.iter().map(|(id, _)| id.as_str())),
                expected
            );
        }
    }
}
