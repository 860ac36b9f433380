//! A diff to read: each file's lines and counters, cut to what a page can show.

use std::borrow::Cow;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    change::{COUNTER_NAMES, Content, Diff, FileChange, FileDiff, Kind},
    history::Reader,
    project::Project,
};

const MAX_FILES: usize = 60;
const MAX_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 500;
/// Comparing two unlike texts takes time that grows with the square of their length.
const MAX_TEXT_BYTES: usize = 512 << 10;

#[derive(Debug, Serialize)]
pub struct FileView {
    pub path: String,
    pub old_path: Option<String>,
    pub kind: Kind,
    /// Ignored files and expected output are no part of the change, and have no counters.
    pub is_ignored: bool,
    /// Those that are not zero.
    pub counters: Vec<LineCount>,
    pub symbols: Vec<String>,
    /// `None` for a binary or very large file.
    pub lines: Option<Vec<Line>>,
    pub more_lines: usize,
}

#[derive(Debug, Serialize)]
pub struct LineCount {
    pub name: &'static str,
    pub added: u32,
    pub removed: u32,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub kind: LineKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LineKind {
    Hunk,
    Context,
    Added,
    Removed,
}

impl Project {
    /// The files of the change first, and then the ignored ones.
    pub(super) fn file_views(&self, diff: &Diff, reader: Reader) -> Vec<FileView> {
        let change = reader.summarise(diff);
        let files = diff.files.iter();
        let files = files.sorted_by_cached_key(|file| !reader.keeps(&file.path));
        let view = |file: &FileDiff| {
            let summary = change.files.iter().find(|own| own.path == file.path);
            let mut lines = self.lines(file);
            let count = lines.as_ref().map_or(0, Vec::len);
            lines.iter_mut().for_each(|lines| lines.truncate(MAX_LINES));
            FileView {
                path: file.path.clone(),
                old_path: file.old_path.clone(),
                kind: file.kind,
                is_ignored: !reader.keeps(&file.path),
                counters: summary.map(counters).unwrap_or_default(),
                symbols: summary.map(|own| own.symbols.clone()).unwrap_or_default(),
                lines,
                more_lines: count.saturating_sub(MAX_LINES),
            }
        };
        let shown = files.take(MAX_FILES).collect_vec();
        shown.into_par_iter().map(view).collect()
    }

    fn lines(&self, file: &FileDiff) -> Option<Vec<Line>> {
        let [old, new] = [&file.old, &file.new].map(|content| match content {
            Content::Absent => Some(Cow::Borrowed("")),
            _ => (content.text(&self.repo)).filter(|text| text.len() <= MAX_TEXT_BYTES),
        });
        let (old, new) = (old?, new?);
        let mut lines = Vec::new();
        for hunk in diffy::create_patch(&old, &new).hunks() {
            let place = format!("@@ -{} +{} @@", hunk.old_range(), hunk.new_range());
            lines.push(Line::new(LineKind::Hunk, &place));
            lines.extend(hunk.lines().iter().map(|line| match line {
                diffy::Line::Context(text) => Line::new(LineKind::Context, text),
                diffy::Line::Insert(text) => Line::new(LineKind::Added, text),
                diffy::Line::Delete(text) => Line::new(LineKind::Removed, text),
            }));
        }
        Some(lines)
    }
}

impl Line {
    fn new(kind: LineKind, text: &str) -> Self {
        let text = text.trim_end_matches('\n');
        let text = match text.split_at(text.floor_char_boundary(MAX_LINE_BYTES)) {
            (whole, "") => whole.to_owned(),
            (start, _) => format!("{start}…"),
        };
        Self { kind, text }
    }
}

fn counters(file: &FileChange) -> Vec<LineCount> {
    itertools::izip!(COUNTER_NAMES, file.added.counters, file.removed.counters)
        .filter(|&(_, added, removed)| added + removed > 0)
        .map(|(name, added, removed)| LineCount {
            name,
            added,
            removed,
        })
        .collect()
}
