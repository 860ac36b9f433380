//! A diff, from git or a patch, as files, counters, symbols and words.
//!
//! Every source gives a [`Diff`], which pairs each file's old and new content. One summariser
//! turns that into a [`Change`], so a revision and its own patch are the same change.

pub mod ci;
mod diff;
mod git;
mod hunks;
mod patch;
mod plugin;
mod renames;
mod summary;
mod target;
pub mod words;

use serde::{Deserialize, Serialize};

pub use self::{
    diff::{Content, Diff, FileDiff},
    git::{CommitInfo, Repo, Touched, start_git},
    patch::MAX_PATCH_BYTES,
    plugin::{Definition, Grammar, PLUGIN_FOLDER, Plugin, Plugins},
    target::{Revision, Target},
};

/// The kinds of line that are counted, in the order of [`Side::counters`].
pub const COUNTER_NAMES: [&str; 16] = [
    "line",
    "loop",
    "flow",
    "assignment",
    "condition",
    "return",
    "type",
    "include",
    "memory",
    "string_manipulation",
    "multibyte",
    "string_function",
    "directive",
    "array",
    "constant",
    "storage",
];

/// What is kept of a diff. Every list in it is sorted, so equal diffs give equal changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub files: Vec<FileChange>,
}

/// One file of a change. A binary file, a submodule or a missing blob has only its path and kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    /// The path that the file was renamed from.
    pub old_path: Option<String>,
    pub kind: Kind,
    pub added: Side,
    pub removed: Side,
    /// Bare names of the innermost definitions that hold a changed line.
    pub symbols: Vec<String>,
    /// Words of the unchanged lines of those definitions, near the changed ones.
    pub context: Vec<(String, u32)>,
    /// A hash of the changed lines, which tells apart edits whose words and counters are alike.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<u32>,
}

/// What happened to a file. One that was renamed is modified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Added,
    #[default]
    Modified,
    Deleted,
}

/// The added lines of a file, or the removed ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// How many lines there are of each kind in [`COUNTER_NAMES`].
    pub counters: [u32; 16],
    /// Each word with its count, comments and strings included.
    pub words: Vec<(String, u32)>,
    /// The content of string literals, a line at a time.
    pub literals: Vec<String>,
}
