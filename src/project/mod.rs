//! One suite of one repository, with its store: all that the command line and the web offer.

mod backfill;
pub mod browse;
mod check;
mod exchange;
mod explain;
mod forget;
mod impact;
mod init;
mod invoke;
mod listing;
mod nightly;
mod order;
mod plan;
mod predict;
mod ranker;
mod receipt;
mod record;
mod resultcloud;
mod run;
mod status;
mod sync;
mod train;
mod verify;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use miette::Result;
use serde::Serializer;

pub use backfill::{Backfilled, Backfilling};
pub use check::{Check, ObservedCatch, Problem};
pub use explain::{CounterInUse, Explanation, OwnModels};
pub use forget::RunSummary;
pub use impact::BuildRequest;
pub use init::{Offer, Service, Setup};
pub use invoke::TestCommand;
pub use nightly::{Failure, SuspectChange};
pub use order::Order;
pub use plan::{Part, Plan};
pub use predict::{Model, Request};
pub use record::{Recording, fold};
pub use resultcloud::{Imported, locate};
pub use run::{Finished, in_a_line};
pub use status::{FlakyTest, Status};
pub use sync::History;
pub use verify::{Allowed, Proof};

use crate::{
    change::{Change, Plugins, Repo, Target},
    config::{Config, Suite},
    history::{Finder, Reader, TestEdits},
    id::{CommitId, TestId},
    store::Store,
};

pub struct Project {
    pub repo: Repo,
    pub config: Config,
    pub suite: Suite,
    pub plugins: Arc<Plugins>,
    pub store: Store,
    prior: Option<PathBuf>,
}

/// What the command line may say about a project.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A folder or a bucket's URL.
    pub store: Option<String>,
    pub suite: Option<String>,
    /// A file to use in place of the shipped prior.
    pub prior: Option<PathBuf>,
}

impl Project {
    /// Opens the named suite, or the only one, of the repository that holds `folder`.
    pub fn open(folder: &Path, options: &Options) -> Result<Self> {
        let (repo, home) = locate(folder)?;
        let config = Config::load(&home)?;
        let suite = config.suite(options.suite.as_deref())?;
        Ok(Self {
            plugins: Arc::new(Plugins::load(&home)?),
            store: Store::open(options.store.as_deref(), &home, &suite.name)?,
            prior: options.prior.clone(),
            repo,
            config,
            suite,
        })
    }

    /// Opens the named suite, or else every suite.
    pub fn open_each(folder: &Path, options: &Options) -> Result<Vec<Self>> {
        if options.suite.is_some() {
            return Ok(vec![Self::open(folder, options)?]);
        }
        let suites = Config::load(&locate(folder)?.1)?.suites();
        let open = |suite: Suite| {
            let suite = Some(suite.name);
            Self::open(
                folder,
                &Options {
                    suite,
                    ..options.clone()
                },
            )
        };
        suites.into_iter().map(open).collect()
    }

    /// Finds tests as the runner's configuration at `commit` says.
    pub fn finder(&self, commit: &CommitId) -> Result<Finder> {
        Finder::new(&self.suite, Arc::clone(&self.plugins), &self.repo, commit)
    }

    /// A target's change, and the tests that it adds or edits.
    pub fn summarise(&self, target: &Target, finder: &Finder) -> (Change, Vec<TestId>) {
        let reader = self.reader(finder);
        let (change, edits) = rayon::join(
            || reader.summarise(&target.diff),
            || TestEdits::of(&target.diff, reader),
        );
        (change, edits.edited.into_iter().collect())
    }

    pub fn reader<'a>(&'a self, finder: &'a Finder) -> Reader<'a> {
        Reader {
            repo: &self.repo,
            plugins: &self.plugins,
            finder,
            config: &self.config,
            snapshots: self.suite.snapshot_pattern.is_some(),
        }
    }
}

fn rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_seconds(*time))
}
