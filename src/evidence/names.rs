//! What a test's id and path say about it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    history::{
        Register, TestNo, path_words,
        terms::{Bag, Term},
    },
    runner::folder_of,
};

pub struct Names {
    names: Vec<Name>,
    /// The number of distinct groups.
    pub groups: usize,
}

pub struct Name {
    pub words: Bag,
    /// The words of the id's last part, which are the test's own.
    pub own_words: Bag,
    /// The folders and the file name in its path.
    pub parts: Bag,
    pub file: Option<Term>,
    /// The class, file or folder that holds the test, and the one that holds that.
    pub groups: [usize; 2],
}

impl Names {
    pub fn new(register: &Register) -> Self {
        let tests = || 0..register.len() as TestNo;
        let mut numbers = FxHashMap::default();
        let groups: Vec<[usize; 2]> = tests()
            .map(|test| {
                let inner = holder(place(register, test));
                [inner, holder(inner)].map(|group| {
                    let next = numbers.len();
                    *numbers.entry(group).or_insert(next)
                })
            })
            .collect();
        let names = tests().into_par_iter().zip(groups).map(|(test, groups)| {
            let place = place(register, test);
            let path = place.split(':').next().unwrap_or(place);
            Name {
                words: path_words(place),
                own_words: path_words(&place[holder(place).len()..]),
                parts: Bag::of_keys(path.split('/')),
                file: register.file(test).map(Term::of),
                groups,
            }
        });
        Self {
            names: names.collect(),
            groups: numbers.len(),
        }
    }

    pub fn of(&self, test: TestNo) -> &Name {
        &self.names[test as usize]
    }
}

/// The id, unless it is a bare or dotted name and the test's file says more.
fn place(register: &Register, test: TestNo) -> &str {
    let id = register.id(test).as_str();
    let is_bare = !id.contains(['/', ':', '#', ' ']);
    register.file(test).filter(|_| is_bare).unwrap_or(id)
}

fn holder(place: &str) -> &str {
    let outer = place.rsplit_once(':').or_else(|| place.rsplit_once('#'));
    outer.map_or_else(
        || folder_of(place),
        |(outer, _)| outer.trim_end_matches(':'),
    )
}
