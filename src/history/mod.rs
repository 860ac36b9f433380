//! What is known of a suite's past: which tests there are, and what changed when.
//!
//! The [`Index`] holds what git and the store said, in a compact form that is kept up to date a
//! commit or a run at a time. The [`Timeline`] orders and labels it, and is derived anew in a few
//! milliseconds whenever it is needed, so a run that arrives late needs no repair.

mod baseline;
mod catalogue;
mod digest;
mod edits;
mod finder;
mod index;
mod observation;
mod register;
pub mod terms;
mod timeline;

pub use catalogue::{Catalogue, Piece};
pub use digest::{Counter, Digest, path_words};
pub use edits::TestEdits;
pub use finder::{Finder, Role};
pub use index::{Index, Synced};
pub use observation::{AUDIT_SHARE, Env, Observation};
pub use register::{Register, TestNo};
pub use timeline::{Flip, Label, Moment, Step, Suspect, Suspects, Timeline, Treatment};

use crate::{
    change::{Change, Diff, Plugins, Repo},
    config::Config,
};

/// All that it takes to read a repository on behalf of one suite.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub repo: &'a Repo,
    pub plugins: &'a Plugins,
    pub finder: &'a Finder,
    pub config: &'a Config,
    /// Whether every commit is a full run, because the suite keeps its expected output in git.
    pub snapshots: bool,
}

impl Reader<'_> {
    /// Whether a file is part of a change. Expected output is the answer, so it never is.
    pub fn keeps(&self, path: &str) -> bool {
        !self.config.ignore.matches(path) && !matches!(self.finder.role(path), Role::Expected(_))
    }

    pub fn summarise(&self, diff: &Diff) -> Change {
        diff.summarise(self.repo, self.plugins, |path| self.keeps(path))
    }
}
