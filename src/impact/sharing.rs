//! Code that runs once and serves many tests.
//!
//! When tests share a process, coverage gives such code to no test, or to the first that needed it:
//! imports, fixtures of a wide scope, cached functions. This finds the others that depend on it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    map::{Map, Reach, Unit},
    outline::{Function, bare_name, has_word, identifiers},
    sources::{Executed, Sources},
};
use crate::{
    id::TestId,
    runner::{folder_of, inside, name_of},
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Audience {
    Everyone,
    /// The tests that are defined in this file, or that execute any of it.
    UsersOf(String),
    TestsUnder(String),
}

#[derive(Default)]
pub(super) struct Sharing<'a> {
    shared: BTreeMap<Audience, BTreeSet<Unit<'a>>>,
    has_one_process: bool,
}

fn units<'a>(executed: &Executed<'a>) -> impl Iterator<Item = Unit<'a>> {
    let files = executed.iter();
    files.flat_map(|(&file, names)| names.iter().map(move |&function| Unit { file, function }))
}

impl<'a> Sharing<'a> {
    pub fn outside_tests(&mut self, executed: &Executed<'a>) {
        self.share(Audience::Everyone, units(executed));
    }

    /// Looks at one context of a test that `homes` define. `loaded` files ran before any test.
    pub fn inspect(
        &mut self,
        sources: &Sources,
        homes: &[String],
        is_set_up: bool,
        executed: &Executed<'a>,
        loaded: &BTreeSet<&&str>,
    ) {
        self.has_one_process = true;
        let mut audiences = BTreeSet::new();
        // Where the tests' own code was not measured, there is no telling which fixtures ran.
        if is_set_up && !homes.iter().any(|home| loaded.contains(&home.as_str())) {
            audiences.insert(Audience::Everyone);
        }
        for unit in units(executed) {
            let Some(function) = sources.function(unit.file, unit.function) else {
                continue;
            };

            if is_wide_fixture(unit.function, function) {
                audiences.extend(homes.iter().cloned().map(Audience::UsersOf));
                audiences.insert(match name_of(unit.file) {
                    "conftest.py" => Audience::TestsUnder(folder_of(unit.file).to_owned()),
                    _ if function.is_method || homes.iter().any(|home| home == unit.file) => {
                        Audience::UsersOf(unit.file.to_owned())
                    }
                    _ => Audience::Everyone,
                });
            }
            // The file was first imported inside a test, which may be what called this function.
            if !loaded.contains(&unit.file) {
                self.share(Audience::UsersOf(unit.file.to_owned()), [unit]);
            }
        }
        for audience in audiences {
            self.share(audience, units(executed));
        }
    }

    fn share(&mut self, audience: Audience, units: impl IntoIterator<Item = Unit<'a>>) {
        self.shared.entry(audience).or_default().extend(units);
    }

    pub fn apply(self, sources: &Sources, map: &mut Map) {
        if self.has_one_process {
            share_caches(sources, map);
        }
        let members = Vec::from_iter(self.shared.keys().map(|audience| members(audience, map)));
        for (units, members) in self.shared.values().zip(members) {
            for unit in units {
                let reach = map.reach_mut(unit.file, unit.function);
                match &members {
                    Some(tests) => tests.iter().for_each(|test| reach.add(test)),
                    None => reach.is_shared = true,
                }
            }
        }
    }
}

/// `None` for every test.
fn members(audience: &Audience, map: &Map) -> Option<BTreeSet<TestId>> {
    let defined = |is_home: &dyn Fn(&String) -> bool| {
        let tests = map
            .tests
            .iter()
            .filter(|(_, files)| files.is_empty() || files.iter().any(is_home));
        BTreeSet::from_iter(tests.map(|(test, _)| test.clone()))
    };
    let tests = match audience {
        Audience::Everyone => return None,
        Audience::TestsUnder(folder) => defined(&|file| inside(folder, file).is_some()),
        Audience::UsersOf(path) => {
            let mut tests = defined(&|file| file == path);
            tests.extend(map.users_of(path).cloned());
            tests
        }
    };
    Some(tests)
}

/// Gives the work behind each cache to the tests that may be served from it.
fn share_caches(sources: &Sources, map: &mut Map) {
    let mut shared = Vec::new();
    for (unit, reach) in map.units() {
        let Some(function) = sources.function(unit.file, unit.function) else {
            continue;
        };
        // A decorator answers without running a line, so its users are unknown.
        let is_shared = is_cached(function);
        if is_shared || function.has_any(&["cache", "memoiz", "lazy", "singleton", "global"]) {
            let behind = callees(unit, reach, sources, map).into_iter();
            shared.extend(behind.map(|unit| {
                let reach = Reach {
                    is_shared,
                    tests: reach.tests.clone(),
                };
                (unit.file.to_owned(), unit.function.to_owned(), reach)
            }));
        }
    }
    for (file, function, reach) in shared {
        map.reach_mut(&file, &function).absorb(&reach);
    }
}

/// A function and all that it calls, as far as names and the tests in common suggest.
fn callees<'m>(
    start: Unit<'m>,
    ours: &Reach,
    sources: &Sources,
    map: &'m Map,
) -> BTreeSet<Unit<'m>> {
    let called_as = |unit: Unit<'m>| bare_name(unit.function.trim_end_matches(".__init__"));
    let by_name = map.units().into_group_map_by(|&(unit, _)| called_as(unit));
    let (mut waiting, mut found) = (vec![start], BTreeSet::from([start]));
    while let Some(caller) = waiting.pop() {
        let code = sources.function(caller.file, caller.function);
        let names = code
            .into_iter()
            .flat_map(|code| identifiers(&code.body))
            .unique();
        for namesakes in names.filter_map(|name| by_name.get(name)) {
            for &(unit, reach) in namesakes {
                // A name that many functions have says little, unless this one never runs without ours.
                let in_common = reach.tests.iter().filter(|test| ours.has(test)).count();
                let is_plain = namesakes.len() == 1 || in_common == reach.tests.len();
                if in_common > 0 && is_plain && found.insert(unit) {
                    waiting.push(unit);
                }
            }
        }
    }
    found
}

fn is_cached(function: &Function) -> bool {
    let names = ["cache", "lru_cache", "cached", "memoize", "memoized"];
    names
        .iter()
        .any(|name| has_word(&function.decorators, name))
}

fn is_wide_fixture(name: &str, function: &Function) -> bool {
    const NAMES: &str = "setUpClass tearDownClass setUpModule tearDownModule setUpTestData \
        setup_class teardown_class setup_module teardown_module";
    let has = |word| has_word(&function.decorators, word);
    has("scope") && !has("function") || has_word(NAMES, bare_name(name))
}
