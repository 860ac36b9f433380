//! Files' old and new content, whatever the source.

use std::borrow::Cow;

use super::{Kind, Repo, Touched, renames};
use crate::id::BlobId;

/// A larger file counts by its path alone.
pub(super) const MAX_FILE_BYTES: usize = 16 << 20;

/// The files that differ, sorted by path.
///
/// Only files that moved unchanged are renames here. [`Diff::summarise`] finds the others, since
/// that takes reading them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    pub files: Vec<FileDiff>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileDiff {
    pub path: String,
    /// The path that the file was renamed from.
    pub old_path: Option<String>,
    pub kind: Kind,
    pub old: Content,
    pub new: Content,
}

/// One version of a file, read when it is asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// There is no such file.
    Absent,
    Blob(BlobId),
    Text(String),
    /// Only the lines that a patch shows, because it does not apply.
    Excerpt(String),
    /// Something that has no text to read: a binary or huge file, or a submodule.
    Opaque,
}

impl Content {
    /// The whole text, with `\n` for line ends.
    pub fn text(&self, repo: &Repo) -> Option<Cow<'_, str>> {
        match self {
            Self::Blob(blob) => repo.text(blob).map(Cow::Owned),
            Self::Text(text) => Some(Cow::Borrowed(text)),
            Self::Absent | Self::Excerpt(_) | Self::Opaque => None,
        }
    }

    /// As much as is known of the text. An absent file is empty.
    pub(super) fn known_text(&self, repo: &Repo) -> Option<Cow<'_, str>> {
        match self {
            Self::Absent => Some(Cow::Borrowed("")),
            Self::Excerpt(text) => Some(Cow::Borrowed(text)),
            _ => self.text(repo),
        }
    }
}

impl From<Option<BlobId>> for Content {
    fn from(blob: Option<BlobId>) -> Self {
        blob.map_or(Self::Absent, Self::Blob)
    }
}

impl FileDiff {
    pub(super) fn new(path: String, old: Content, new: Content) -> Self {
        let kind = match (&old, &new) {
            (Content::Absent, _) => Kind::Added,
            (_, Content::Absent) => Kind::Deleted,
            _ => Kind::Modified,
        };
        Self {
            path,
            old_path: None,
            kind,
            old,
            new,
        }
    }
}

impl FromIterator<FileDiff> for Diff {
    fn from_iter<I: IntoIterator<Item = FileDiff>>(files: I) -> Self {
        let exists = |file: &FileDiff| file.old != Content::Absent || file.new != Content::Absent;
        let mut files: Vec<_> = files.into_iter().filter(exists).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Self {
            files: renames::join_identical(files),
        }
    }
}

/// From each path, with its old and new content.
impl FromIterator<(String, (Content, Content))> for Diff {
    fn from_iter<I: IntoIterator<Item = (String, (Content, Content))>>(files: I) -> Self {
        let files = files.into_iter();
        files
            .map(|(path, (old, new))| FileDiff::new(path, old, new))
            .collect()
    }
}

impl FromIterator<Touched> for Diff {
    fn from_iter<I: IntoIterator<Item = Touched>>(touched: I) -> Self {
        let files = touched.into_iter();
        files
            .map(|file| FileDiff::new(file.path, file.old.into(), file.new.into()))
            .collect()
    }
}

/// Decodes bytes, and ends every line in `\n` so that no checkout or mailer makes a difference.
pub(super) fn decode(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return text.into_owned();
    }
    let lines = text.split('\n').map(|line| line.trim_end_matches('\r'));
    itertools::join(lines, "\n")
}

/// A file's text, unless it is huge or, by git's own test, binary.
pub(super) fn file_text(bytes: &[u8]) -> Option<String> {
    let text = (bytes.len() <= MAX_FILE_BYTES).then(|| decode(bytes))?;
    let start = &text.as_bytes()[..text.len().min(8000)];
    memchr::memchr(0, start).is_none().then_some(text)
}
