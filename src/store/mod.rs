//! Runs as immutable Parquet files, in a folder or a bucket. `docs/store.md` gives the format.
//!
//! There are no locks. A file appears whole or not at all, its name holds its checksum, and it is
//! deleted only once another file holds what must be kept.

pub mod artifact;
mod bucket;
mod cache;
mod catalog;
pub(crate) mod checked;
mod compact;
mod derived;
mod files;
mod folder;
mod rosters;
mod row;
mod run;
mod seal;
mod table;

use std::{
    env,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use itertools::Itertools;
use miette::{Diagnostic, Result};

use crate::id::RunId;
use cache::Cache;
use catalog::{Catalog, Slot};
use files::Files;
use rosters::Rosters;
use row::Row;
use seal::BadFile;
use table::Table;

pub use compact::Compaction;
pub use derived::Place;
pub(crate) use folder::{draft_in, write_whole};
pub use run::{Roster, Run, TestResult};

/// How many bytes of opened packs stay in memory.
const PACK_CACHE: usize = 128 << 20;

/// The runs of one suite, and what is derived from them.
pub struct Store {
    files: Files,
    catalog: Mutex<Option<Catalog>>,
    packs: Cache<Table>,
    rosters: Rosters,
}

/// One run can't be read, though the store can. Callers note it and go on with the rest.
#[derive(Debug, Diagnostic, thiserror::Error)]
#[error("run {run} can't be read: {reason}")]
#[diagnostic(help("record it again, or drop it with `testcast forget {run}`"))]
pub struct Damaged {
    pub run: RunId,
    reason: String,
    /// Compaction may have moved the run since it was listed.
    may_have_moved: bool,
}

impl Store {
    /// Opens a folder or `s3://BUCKET/PREFIX`, by default `.testcast` in `repo_top`. It need not
    /// exist, and nothing is written.
    pub fn open(location: Option<&str>, repo_top: &Path, suite: &str) -> Result<Self> {
        let variables = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::open_with(location, repo_top, suite, variables)
    }

    /// Like [`Self::open`], with `variables` in place of the environment.
    pub fn open_with(
        location: Option<&str>,
        repo_top: &Path,
        suite: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        Ok(Self {
            files: Files::open(location, repo_top, suite, variables)?,
            catalog: Mutex::default(),
            packs: Cache::new(PACK_CACHE),
            rosters: Rosters::default(),
        })
    }

    /// Every run that is in the store now, sorted by id.
    pub fn list(&self) -> Result<Vec<RunId>> {
        self.look_afresh(Catalog::ids)
    }

    /// Downloads the runs that a bucket's cache lacks, several at a time, ahead of [`Self::read`].
    pub fn fetch(&self, ids: &[RunId]) -> Result<()> {
        let slots = self.look(|catalog| {
            let slots = ids.iter().flat_map(|id| catalog.slots(id));
            slots.cloned().collect_vec()
        })?;
        self.files.fetch(slots.iter().map(|slot| &*slot.file))
    }

    /// Reads a run. Where only this run is at fault, the error downcasts to [`Damaged`].
    pub fn read(&self, id: &RunId) -> Result<Run> {
        let slots = |catalog: &Catalog| catalog.slots(id).to_vec();
        let mut tried = self.look(slots)?;
        loop {
            match self.read_any(id, &tried) {
                Err(error)
                    if error
                        .downcast_ref()
                        .is_some_and(|Damaged { may_have_moved, .. }| *may_have_moved) =>
                {
                    let current = self.look_afresh(slots)?;
                    if current == tried {
                        return Err(error);
                    }
                    tried = current;
                }
                result => return result,
            }
        }
    }

    /// Stores a run durably, unless a sound copy is there already.
    pub fn write(&self, run: &Run) -> Result<RunId> {
        let id = run.id()?;
        let mut tombstones = Vec::new();
        if self.look(|catalog| catalog.mentions(&id))? {
            let (slots, current) =
                self.look_afresh(|catalog| (catalog.slots(&id).to_vec(), catalog.tombstones(&id)))?;
            if self.read_any(&id, &slots).is_ok() {
                return Ok(id);
            }
            tombstones = current;
        }
        let shared = self.rosters.choose(&self.files, run)?;
        let bytes = table::write_rows(&[Row::new(id.clone(), run, shared.as_ref())?])?;
        let file = catalog::loose_file(&id, &bytes);
        self.files.put(&file, bytes.into())?;
        self.files.delete(&tombstones)?;
        if let Some(catalog) = &mut *self.listing() {
            catalog.add_written(&id, &file);
        }
        Ok(id)
    }

    fn read_any(&self, id: &RunId, slots: &[Slot]) -> Result<Run> {
        let mut damaged = Damaged {
            run: id.clone(),
            reason: "it is not in the store".to_owned(),
            may_have_moved: slots.is_empty(),
        };
        for slot in slots {
            let bad: BadFile = match self.read_slot(slot) {
                Ok(run) => return Ok(run),
                Err(error) => error.downcast()?,
            };
            damaged.reason = bad.to_string();
            damaged.may_have_moved |= bad == BadFile::Missing(slot.file.to_string());
        }
        Err(damaged.into())
    }

    fn read_slot(&self, slot: &Slot) -> Result<Run> {
        let row = self.table(slot)?.row(slot.row)?;
        let shared = self.shared_roster(&row)?;
        let run = row.into_run(shared.as_deref(), &self.rosters);
        Ok(run.ok_or_else(|| BadFile::Damaged(slot.file.to_string()))?)
    }

    fn shared_roster(&self, row: &Row) -> Result<Option<Arc<Roster>>> {
        let file = row.roster_file.as_deref();
        file.map(|file| self.rosters.load(&self.files, file))
            .transpose()
    }

    fn table(&self, slot: &Slot) -> Result<Arc<Table>> {
        if let Some(table) = self.packs.get(&slot.file) {
            return Ok(table);
        }
        let table = Arc::new(Table::open(&self.files, &slot.file)?);
        if slot.is_packed() {
            self.packs.insert(&slot.file, &table, table.weight());
        }
        Ok(table)
    }

    /// Consults the latest listing, which may be out of date.
    fn look<T>(&self, consult: impl FnOnce(&Catalog) -> T) -> Result<T> {
        let mut cached = self.listing();
        let catalog = cached
            .take()
            .map_or_else(|| Catalog::read(&self.files), Ok)?;
        Ok(consult(cached.insert(catalog)))
    }

    fn look_afresh<T>(&self, consult: impl FnOnce(&Catalog) -> T) -> Result<T> {
        let mut cached = self.listing();
        Ok(consult(cached.insert(Catalog::read(&self.files)?)))
    }

    fn listing(&self) -> MutexGuard<'_, Option<Catalog>> {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
