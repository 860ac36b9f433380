//! Which runs a store holds and where, from the names of its files and the indexes of its packs.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use itertools::Itertools;
use miette::Result;
use rustc_hash::FxHashMap;

use super::{files::Files, seal, table::Table};
use crate::id::RunId;

pub const RUNS: &str = "runs";
pub const PACKS: &str = "packs";
const FORGOTTEN: &str = "forgotten";

/// Where one copy of a run is.
#[derive(Clone, PartialEq)]
pub struct Slot {
    pub file: Arc<str>,
    pub row: usize,
}

impl Slot {
    pub fn is_packed(&self) -> bool {
        self.file.starts_with(PACKS)
    }
}

#[derive(Default)]
pub struct Catalog {
    /// Parallel writers and compactors may leave several copies of a run.
    copies: FxHashMap<RunId, Vec<Slot>>,
    /// Files that hide every copy of a run, even one that a compactor has yet to write.
    tombstones: FxHashMap<RunId, Vec<String>>,
}

impl Catalog {
    /// Misses no run that was stored before the call, whatever else is going on.
    pub fn read(files: &Files) -> Result<Self> {
        loop {
            // Runs only move from `runs` into `packs`, so one that the first listing misses is
            // in the second.
            let (loose, packs) = (files.list(RUNS)?, files.list(PACKS)?);
            if loose.is_empty() && packs.is_empty() {
                files.confirm_bucket()?;
            }
            let mut catalog = Self::default();
            for file in loose {
                if let Some(id) = seal::stem(&file, RUNS).filter(|id| seal::is_hash(id)) {
                    catalog.add(id.into(), file.as_str().into(), 0);
                }
            }
            catalog.add_packs(files, &packs)?;
            for file in files.list(FORGOTTEN)? {
                if let Some((id, _)) = parse_tombstone(&file) {
                    catalog.tombstones.entry(id).or_default().push(file);
                }
            }
            // Only forgetting replaces a pack, and it leaves tombstones first.
            if catalog.tombstones.is_empty() || packs == files.list(PACKS)? {
                return Ok(catalog);
            }
        }
    }

    fn add_packs(&mut self, files: &Files, listed: &[String]) -> Result<()> {
        let packs = listed
            .iter()
            .filter_map(|pack| Some((pack, seal::stem(pack, PACKS)?)));
        let indexes = packs.clone().map(|(pack, _)| index_of(pack)).collect_vec();
        files.fetch(indexes.iter().map(String::as_str))?;
        for ((pack, checksum), index) in packs.zip(&indexes) {
            let listed = seal::sound(files.immutable(index, checksum))?;
            let ids = match listed.as_deref().map(str::from_utf8) {
                Some(Ok(text)) => text.lines().map(RunId::from).collect(),
                _ => {
                    // Without either file, it was replaced just now, or nothing tells what it held.
                    let rows =
                        seal::sound(Table::open(files, pack).and_then(|table| table.rows()))?;
                    rows.into_iter().flatten().map(|row| row.id).collect_vec()
                }
            };
            let file = Arc::<str>::from(pack.as_str());
            for (row, id) in ids.into_iter().enumerate() {
                self.add(id, Arc::clone(&file), row);
            }
        }
        Ok(())
    }

    fn add(&mut self, id: RunId, file: Arc<str>, row: usize) {
        let slots = self
            .copies
            .entry(id)
            .or_insert_with(|| Vec::with_capacity(1));
        slots.push(Slot { file, row });
    }

    pub fn add_written(&mut self, id: &RunId, file: &str) {
        self.tombstones.remove(id);
        self.add(id.clone(), file.into(), 0);
    }

    pub fn ids(&self) -> Vec<RunId> {
        let live = self
            .copies
            .keys()
            .filter(|id| !self.tombstones.contains_key(*id));
        live.cloned().sorted_unstable().collect()
    }

    /// Where a run is, unless it is forgotten.
    pub fn slots(&self, id: &RunId) -> &[Slot] {
        if self.tombstones.contains_key(id) {
            &[]
        } else {
            self.copies(id)
        }
    }

    /// Where a run is, even if it is forgotten.
    pub fn copies(&self, id: &RunId) -> &[Slot] {
        self.copies.get(id).map_or(&[], Vec::as_slice)
    }

    pub fn mentions(&self, id: &RunId) -> bool {
        self.copies.contains_key(id) || self.tombstones.contains_key(id)
    }

    pub fn tombstones(&self, id: &RunId) -> Vec<String> {
        self.tombstones.get(id).cloned().unwrap_or_default()
    }

    /// Tombstones that hide nothing, and are older than any compaction that may still be going.
    pub fn spent_tombstones(&self, age: Duration) -> Vec<String> {
        let is_spent = |file: &&String| {
            parse_tombstone(file).is_some_and(|(id, written)| {
                !self.copies.contains_key(&id) && since_epoch().saturating_sub(written) > age
            })
        };
        self.tombstones
            .values()
            .flatten()
            .filter(is_spent)
            .cloned()
            .collect()
    }
}

pub fn loose_file(id: &RunId, bytes: &[u8]) -> String {
    seal::sealed_name(&format!("{RUNS}/{id}"), bytes)
}

/// A pack's name holds its index's checksum before its own.
pub fn pack_file(index: &[u8], bytes: &[u8]) -> String {
    seal::sealed_name(&format!("{PACKS}/{}", seal::checksum(index)), bytes)
}

/// The file that lists a pack's runs, one a line, so that a listing need not open the pack.
pub fn index_of(pack: &str) -> String {
    pack.replace(".parquet", ".ids")
}

pub fn tombstone_file(id: &RunId) -> String {
    format!("{FORGOTTEN}/{id}-{}", since_epoch().as_secs())
}

fn parse_tombstone(file: &str) -> Option<(RunId, Duration)> {
    let (id, seconds) = file.rsplit_once('/')?.1.split_once('-')?;
    Some((id.into(), Duration::from_secs(seconds.parse().ok()?)))
}

fn since_epoch() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}
