//! Reduces a diff to a change.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

use super::{
    Change, Content, Diff, FileChange, FileDiff, Plugin, Plugins, Repo, Side,
    hunks::{self, lines_after, lines_before},
    plugin::Code,
    renames, words,
};

/// Changed lines read on each side of a file. All of them are counted.
const MAX_LINES: usize = 3000;
const MAX_LINE_BYTES: usize = 300;
const MAX_LITERALS: usize = 100;
const LITERAL_BYTES: Range<usize> = 2..200;
/// How far from a hunk the words of its definition are read.
const CONTEXT_LINES: usize = 40;

impl Diff {
    /// Summarises the files whose paths `keep` accepts, and reads no others.
    pub fn summarise(
        &self,
        repo: &Repo,
        plugins: &Plugins,
        keep: impl Fn(&str) -> bool + Sync,
    ) -> Change {
        let kept: Diff = self.files.iter().flat_map(|f| halves(f, &keep)).collect();
        let files = renames::join_similar(kept.files, repo);
        let files = files.into_par_iter().with_min_len(4).map(|file| {
            let mut change = FileChange {
                path: file.path,
                old_path: file.old_path,
                kind: file.kind,
                ..FileChange::default()
            };
            if file.old != file.new
                && let Some(old) = file.old.known_text(repo)
                && let Some(new) = file.new.known_text(repo)
            {
                let plugin = plugins.for_path(&change.path);
                describe(&mut change, &old, &new, plugin);
            }
            change
        });
        Change {
            files: files.collect(),
        }
    }
}

/// The file if it is kept. A rename comes apart, since only one of its paths may be.
fn halves(file: &FileDiff, keep: impl Fn(&str) -> bool) -> impl Iterator<Item = FileDiff> {
    let (old, absent) = (&file.old, &Content::Absent);
    let halves = match &file.old_path {
        Some(from) => [
            Some((from, old, absent)),
            Some((&file.path, absent, &file.new)),
        ],
        None => [Some((&file.path, old, &file.new)), None],
    };
    let kept = halves.into_iter().flatten().filter(move |(p, ..)| keep(p));
    kept.map(|(path, old, new)| FileDiff::new(path.clone(), old.clone(), new.clone()))
}

fn describe(change: &mut FileChange, old: &str, new: &str, plugin: &Plugin) {
    let hunks = hunks::between(old, new).into_iter();
    let (removed, added): (Vec<_>, Vec<_>) = hunks.map(|hunk| (hunk.old, hunk.new)).unzip();
    let removed = removed.into_iter().filter(|r| !r.is_empty()).collect_vec();
    let old = Version::new(old, &removed, plugin);
    let new = Version::new(new, &added, plugin);
    change.removed = old.side();
    change.added = new.side();
    let mut hasher = Xxh3::new();
    for version in [&old, &new] {
        for line in &version.lines {
            hasher.update(version.text[line.clone()].as_bytes());
        }
        hasher.update(&[0]);
    }
    change.lines = (old.text != new.text).then(|| hasher.digest() as u32);

    let (old_holders, new_holders) = (old.holders(), new.holders());
    let names = old_holders.iter().chain(&new_holders).map(|h| &h.name);
    change.symbols = names.sorted_unstable().dedup().cloned().collect();
    change.context = new.context(&new_holders);
}

/// One version of a file, and its changed lines.
struct Version<'a> {
    text: &'a str,
    /// May be empty, where the other version has lines that this one lacks.
    hunks: &'a [Range<usize>],
    /// The changed lines that are read.
    lines: Vec<Range<usize>>,
    /// The text as far as the lines that are read, and their context.
    code: Code<'a>,
}

/// The innermost definition around a changed place.
struct Holder {
    name: String,
    span: Range<usize>,
    place: Range<usize>,
}

impl<'a> Version<'a> {
    fn new(text: &'a str, hunks: &'a [Range<usize>], plugin: &'a Plugin) -> Self {
        let lines = hunks.iter().flat_map(|hunk| lines(text, hunk.clone()));
        let lines = lines.take(MAX_LINES).collect_vec();
        let end = match lines.get(MAX_LINES - 1).or(hunks.last()) {
            Some(last) => lines_after(text.as_bytes(), last.end, CONTEXT_LINES),
            None => 0,
        };
        Self {
            text,
            hunks,
            lines,
            code: plugin.code(text, end),
        }
    }

    fn side(&self) -> Side {
        let mut side = Side::default();
        let all = self.hunks.iter().flat_map(|h| lines(self.text, h.clone()));
        side.counters[0] = all.count() as u32;
        let mut literals = Vec::new();
        for line in &self.lines {
            let line = clip(self.text, line);
            self.code.count(line.clone(), &mut side.counters);
            literals.extend(self.code.literals(line).map(str::trim));
        }
        literals.retain(|literal| LITERAL_BYTES.contains(&literal.len()));
        let literals = literals.into_iter().unique().take(MAX_LITERALS);
        side.literals = literals.sorted_unstable().map(String::from).collect();
        side.words = count_words(self.text, self.lines.iter().cloned());
        side
    }

    fn holders(&self) -> Vec<Holder> {
        let gaps = self.hunks.iter().filter(|hunk| hunk.is_empty());
        let lines = self.lines.iter().map(|line| {
            // A definition starts after its line's indentation.
            line.end - self.text[line.clone()].trim_ascii_start().len()..line.end
        });
        let places = lines.merge_by(gaps.cloned(), |a, b| a.start <= b.start);
        let places = places.filter(|place| place.end <= self.code.len());
        let places = places.collect_vec();
        let definitions = self.code.definitions_around(&places);

        let mut holders: Vec<Holder> = Vec::new();
        let mut upcoming = definitions.iter().peekable();
        let mut open = Vec::new();
        for place in places {
            open.extend(upcoming.peeking_take_while(|next| next.span.start < place.end));
            open.retain(|definition| place.start < definition.span.end);
            let Some(innermost) = open.last() else {
                continue;
            };
            // Blank lines and gaps between methods are no change to their class.
            if innermost.is_scope && place.is_empty() {
                continue;
            }
            match holders.last_mut() {
                Some(last) if last.span == innermost.span && self.adjoins(&last.place, &place) => {
                    last.place.end = place.end;
                }
                _ => holders.push(Holder {
                    name: innermost.name.clone(),
                    span: innermost.span.clone(),
                    place,
                }),
            }
        }
        holders
    }

    fn adjoins(&self, first: &Range<usize>, second: &Range<usize>) -> bool {
        let between = self.text.get(first.end..second.start);
        between.is_none_or(|text| text.trim_ascii_start().is_empty())
    }

    fn context(&self, holders: &[Holder]) -> Vec<(String, u32)> {
        let bytes = self.text.as_bytes();
        let near = holders.iter().map(|Holder { span, place, .. }| {
            let start = lines_before(bytes, place.start, CONTEXT_LINES);
            let end = lines_after(bytes, place.end, CONTEXT_LINES - 1);
            start.max(lines_before(bytes, span.start, 0))..end.min(span.end)
        });
        let merged = near.sorted_by_key(|near| near.start).coalesce(|a, b| {
            if b.start <= a.end {
                Ok(a.start..a.end.max(b.end))
            } else {
                Err((a, b))
            }
        });
        let is_unchanged = |line: &Range<usize>| {
            let next = self.hunks.partition_point(|hunk| hunk.end <= line.start);
            self.hunks.get(next).is_none_or(|h| line.start < h.start)
        };
        let lines = merged.flat_map(|near| lines(self.text, near));
        count_words(self.text, lines.filter(is_unchanged).take(MAX_LINES))
    }
}

/// Each line in a part of `text`, without its line end.
fn lines(text: &str, part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let lines = text.get(part.clone()).unwrap_or_default();
    lines.split_terminator('\n').scan(part.start, |next, line| {
        let start = std::mem::replace(next, *next + line.len() + 1);
        Some(start..start + line.len())
    })
}

fn clip(text: &str, line: &Range<usize>) -> Range<usize> {
    line.start..text.floor_char_boundary(line.end.min(line.start + MAX_LINE_BYTES))
}

fn count_words(text: &str, lines: impl Iterator<Item = Range<usize>>) -> Vec<(String, u32)> {
    let mut counts: FxHashMap<String, u32> = FxHashMap::default();
    for line in lines {
        words::each(&text[clip(text, &line)], |word| {
            match counts.get_mut(word) {
                Some(count) => *count += 1,
                None => drop(counts.insert(word.to_owned(), 1)),
            }
        });
    }
    counts.into_iter().sorted_unstable().collect()
}
