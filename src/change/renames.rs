//! Joins a deleted file and an added one into a rename.
//!
//! A patch's own renames are taken apart and found again here, so the result does not depend on
//! the options that it was made with.

use std::{cmp::Reverse, collections::VecDeque};

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::{Content, FileDiff, Kind, Repo};
use crate::runner::name_of;

/// With more pairs than this to compare, only files of the same name are.
const MAX_PAIRS: usize = 2500;
const MIN_PERCENT_SHARED: usize = 50;

/// Joins files with the same blob, which takes no reading.
pub fn join_identical(files: Vec<FileDiff>) -> Vec<FileDiff> {
    let mut sources: FxHashMap<_, VecDeque<usize>> = FxHashMap::default();
    for index in of_kind(&files, Kind::Deleted) {
        if let Content::Blob(blob) = &files[index].old {
            sources.entry(blob).or_default().push_back(index);
        }
    }
    let pairs = of_kind(&files, Kind::Added).filter_map(|added| match &files[added].new {
        Content::Blob(blob) => Some((sources.get_mut(blob)?.pop_front()?, added)),
        _ => None,
    });
    let pairs = pairs.collect_vec();
    join(files, pairs)
}

/// Joins files that share half of their text, as git does by default.
pub fn join_similar(files: Vec<FileDiff>, repo: &Repo) -> Vec<FileDiff> {
    let mut read: FxHashMap<usize, Lines> = FxHashMap::default();
    let mut scored = Vec::new();
    for (deleted, added) in candidates(&files) {
        for (index, content) in [(deleted, &files[deleted].old), (added, &files[added].new)] {
            read.entry(index)
                .or_insert_with(|| Lines::new(&content.known_text(repo).unwrap_or_default()));
        }
        let percent = read[&deleted].percent_shared(&read[&added]);
        if percent >= MIN_PERCENT_SHARED {
            scored.push((Reverse(percent), deleted, added));
        }
    }
    scored.sort_unstable();
    let pairs = scored.into_iter().map(|(_, from, to)| (from, to));
    join(files, pairs.collect())
}

fn of_kind(files: &[FileDiff], kind: Kind) -> impl Iterator<Item = usize> {
    files.iter().positions(move |file| file.kind == kind)
}

fn candidates(files: &[FileDiff]) -> Vec<(usize, usize)> {
    let [deleted, added] = [Kind::Deleted, Kind::Added].map(|k| of_kind(files, k).collect_vec());
    if deleted.len().saturating_mul(added.len()) <= MAX_PAIRS {
        return iproduct!(deleted, added).collect();
    }
    let name = |index: usize| name_of(&files[index].path);
    let mut by_name = deleted.into_iter().rev().into_group_map_by(|&i| name(i));
    let namesake = |added| Some((by_name.get_mut(&name(added))?.pop()?, added));
    added.into_iter().filter_map(namesake).collect()
}

/// Makes a rename of each (deleted, added) pair whose files no earlier pair has taken.
fn join(mut files: Vec<FileDiff>, pairs: Vec<(usize, usize)>) -> Vec<FileDiff> {
    let mut moved = vec![false; files.len()];
    for (from, to) in pairs {
        if !moved[from] && files[to].old_path.is_none() {
            moved[from] = true;
            files[to].old = std::mem::replace(&mut files[from].old, Content::Absent);
            files[to].old_path = Some(std::mem::take(&mut files[from].path));
            files[to].kind = Kind::Modified;
        }
    }
    let files = files.into_iter().zip(moved);
    files.filter(|(_, moved)| !moved).map(|(f, _)| f).collect()
}

/// A text as a bag of lines: the hash and length of each, sorted.
struct Lines {
    lines: Vec<(u64, usize)>,
    bytes: usize,
}

impl Lines {
    fn new(text: &str) -> Self {
        let lines = text.split_inclusive('\n');
        let lines = lines.map(|line| (xxh3_64(line.as_bytes()), line.len()));
        Self {
            lines: lines.sorted_unstable().collect(),
            bytes: text.len(),
        }
    }

    fn percent_shared(&self, other: &Self) -> usize {
        let joined = self.lines.iter().merge_join_by(&other.lines, Ord::cmp);
        let shared = joined.filter_map(|line| Some(line.both()?.0.1));
        100 * shared.sum::<usize>() / self.bytes.max(other.bytes).max(1)
    }
}
