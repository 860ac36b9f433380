//! A change, cut down to the terms that evidence looks at. Its size is bounded.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    hash::{Hash, Hasher},
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::terms::{Bag, Term};
use crate::{
    change::{COUNTER_NAMES, Change, FileChange},
    runner::folder_of,
};

const MAX_KEYS: usize = 200;
const MAX_WORDS: usize = 400;
const MAX_CONTEXT: usize = 150;
const MAX_LITERALS: usize = 20;
const MAX_PATHS: usize = 40;
const MAX_COUNTERS: usize = 600;

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Digest {
    /// The files with the most changed lines.
    pub paths: Vec<String>,
    pub files: Bag,
    /// Renamed files, as (old path, new path).
    pub renames: Vec<(Term, Term)>,
    pub folders: Bag,
    /// Each file's [kind](Digest::kind_of).
    pub kinds: Bag,
    pub path_words: Bag,
    /// The changed definitions, by whole name in lower case.
    pub symbols: Bag,
    pub symbol_words: Bag,
    /// The words of added and removed lines.
    pub words: Bag,
    /// The words that lines lost more often than they gained.
    pub lost_words: Bag,
    /// The words around the changed lines.
    pub context: Bag,
    /// The words of each string literal that was removed and not put back.
    pub lost_literals: Vec<Bag>,
    /// The counters that are not zero, in order.
    pub counters: Vec<(Counter, u32)>,
    pub file_count: u32,
    pub lines_added: u32,
    pub lines_removed: u32,
}

impl Digest {
    pub fn of(change: &Change) -> Self {
        let files = || change.files.iter();
        let lines = |file: &&FileChange| file.added.counters[0] + file.removed.counters[0];
        let largest = files().sorted_by_key(|file| Reverse(lines(file)));
        let largest = largest.take(MAX_KEYS).collect_vec();
        let paths = || largest.iter().map(|file| file.path.as_str());
        let symbols = || files().flat_map(|file| &file.symbols);
        let words = files().flat_map(|file| file.added.words.iter().chain(&file.removed.words));
        let renamed =
            |file: &FileChange| Some((Term::of(file.old_path.as_ref()?), Term::of(&file.path)));
        let counters = largest.iter().flat_map(|file| Counter::of_file(file));
        Self {
            paths: paths().take(MAX_PATHS).map(str::to_owned).collect(),
            files: Bag::of_keys(paths()),
            renames: files().filter_map(renamed).collect(),
            folders: Bag::of_keys(paths().map(folder_of)),
            kinds: paths().map(|path| (Self::kind_of(path), 1)).collect(),
            path_words: sum(paths().map(path_words).collect_vec().iter(), MAX_WORDS),
            symbols: Bag::of_keys(symbols().map(|name| name.to_lowercase()))
                .most_frequent(MAX_KEYS),
            symbol_words: Bag::of_text(&symbols().join(" ")).most_frequent(MAX_KEYS),
            words: bag(words).most_frequent(MAX_WORDS),
            lost_words: lost_words(change),
            context: bag(files().flat_map(|file| &file.context)).most_frequent(MAX_CONTEXT),
            lost_literals: lost_literals(change),
            counters: counters.take(MAX_COUNTERS).sorted().collect(),
            file_count: change.files.len() as u32,
            lines_added: files().map(|file| file.added.counters[0]).sum(),
            lines_removed: files().map(|file| file.removed.counters[0]).sum(),
        }
    }

    /// Several changes, one after another, as one.
    pub fn merge(digests: &[&Self]) -> Self {
        let each = || digests.iter().copied();
        let merged = |field: fn(&Self) -> &Bag, limit| sum(each().map(field), limit);
        let mut counters = BTreeMap::new();
        for &(counter, count) in each().flat_map(|digest| &digest.counters) {
            *counters.entry(counter).or_default() += count;
        }
        let paths = each().flat_map(|digest| &digest.paths).unique();
        let literals = each().flat_map(|digest| &digest.lost_literals);
        Self {
            paths: paths.take(MAX_PATHS).cloned().collect(),
            files: merged(|digest| &digest.files, MAX_KEYS),
            renames: each().flat_map(|digest| digest.renames.clone()).collect(),
            folders: merged(|digest| &digest.folders, MAX_KEYS),
            kinds: merged(|digest| &digest.kinds, MAX_KEYS),
            path_words: merged(|digest| &digest.path_words, MAX_WORDS),
            symbols: merged(|digest| &digest.symbols, MAX_KEYS),
            symbol_words: merged(|digest| &digest.symbol_words, MAX_KEYS),
            words: merged(|digest| &digest.words, MAX_WORDS),
            lost_words: merged(|digest| &digest.lost_words, MAX_CONTEXT),
            context: merged(|digest| &digest.context, MAX_CONTEXT),
            lost_literals: literals.take(MAX_LITERALS).cloned().collect(),
            counters: counters.into_iter().collect(),
            file_count: each().map(|digest| digest.file_count).sum(),
            lines_added: each().map(|digest| digest.lines_added).sum(),
            lines_removed: each().map(|digest| digest.lines_removed).sum(),
        }
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    pub fn count(&self, counter: Counter) -> u32 {
        let found = self
            .counters
            .binary_search_by_key(&counter, |&(key, _)| key);
        found.map_or(0, |at| self.counters[at].1)
    }

    /// Files are of one kind when they share their top folder and their extension.
    pub fn kind_of(path: &str) -> Term {
        let top = path.split_once('/').map_or("", |(top, _)| top);
        let extension = path.rsplit(['.', '/']).next().unwrap_or(path);
        Term::of(&format!("{top}/{extension}"))
    }
}

/// Equal for the same change, wherever it was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ChangeId {
    /// The fingerprint of its digest, which edits to a number or an operator may share.
    pub digest: u64,
    lines: u32,
}

impl ChangeId {
    pub fn with_digest(change: &Change) -> (Self, Digest) {
        let digest = Digest::of(change);
        let lines = change.files.iter().filter_map(|file| file.lines);
        let id = Self {
            digest: digest.fingerprint(),
            lines: lines.fold(0, u32::wrapping_add),
        };
        (id, digest)
    }
}

/// One of the sixteen counters, for the added or for the removed lines of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Counter(pub u32);

impl Counter {
    const EACH_FILE: u32 = 2 * COUNTER_NAMES.len() as u32;

    fn of_file(file: &FileChange) -> impl Iterator<Item = (Self, u32)> + use<> {
        let first = Term::of(&file.path).bits() * Self::EACH_FILE;
        let counts = file.added.counters.into_iter().chain(file.removed.counters);
        (first..)
            .map(Self)
            .zip(counts)
            .filter(|&(_, count)| count > 0)
    }

    pub fn is_of(self, path: &str) -> bool {
        self.0 / Self::EACH_FILE == Term::of(path).bits()
    }

    /// Such as `+loop` or `-return`.
    pub fn name(self) -> String {
        let slot = (self.0 % Self::EACH_FILE) as usize;
        let sign = if slot < COUNTER_NAMES.len() { '+' } else { '-' };
        format!("{sign}{}", COUNTER_NAMES[slot % COUNTER_NAMES.len()])
    }
}

/// The words of a path or a test's id, less a final extension.
pub fn path_words(path: &str) -> Bag {
    let is_extension = |end: &str| end.len() <= 5 && end.bytes().all(|b| b.is_ascii_lowercase());
    let stem = path.rsplit_once('.').filter(|(_, end)| is_extension(end));
    Bag::of_text(&stem.map_or(path, |(stem, _)| stem).replace('-', "_"))
}

fn bag<'a>(words: impl Iterator<Item = &'a (String, u32)>) -> Bag {
    words
        .map(|(word, count)| (Term::of(word), *count))
        .collect()
}

fn sum<'a>(bags: impl Iterator<Item = &'a Bag>, limit: usize) -> Bag {
    Bag::from_iter(bags.flat_map(Bag::iter)).most_frequent(limit)
}

fn lost_words(change: &Change) -> Bag {
    let mut balance = rustc_hash::FxHashMap::<&str, i64>::default();
    for file in &change.files {
        for (side, sign) in [(&file.removed, 1), (&file.added, -1)] {
            for (word, count) in &side.words {
                *balance.entry(word).or_default() += sign * i64::from(*count);
            }
        }
    }
    let lost = balance.into_iter().filter(|&(_, lost)| lost > 0);
    Bag::from_iter(lost.map(|(word, lost)| (Term::of(word), lost as u32)))
        .most_frequent(MAX_CONTEXT)
}

fn lost_literals(change: &Change) -> Vec<Bag> {
    let files = || change.files.iter();
    let kept: rustc_hash::FxHashSet<_> = files().flat_map(|file| &file.added.literals).collect();
    files()
        .flat_map(|file| &file.removed.literals)
        .filter(|literal| !kept.contains(literal))
        .unique()
        .map(|literal| Bag::of_text(&without_placeholders(literal)))
        .filter(|words| !words.is_empty())
        .take(MAX_LITERALS)
        .collect()
}

/// A literal as it may appear in output: less `{name}`, `%s` and escapes such as `\n`.
fn without_placeholders(literal: &str) -> String {
    static PLACEHOLDER: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"\{[^{} ]*\}|%[-0-9.lz]*[a-z]|\\[a-z]").expect("the pattern is valid")
    });
    PLACEHOLDER.replace_all(literal, " ").into_owned()
}
