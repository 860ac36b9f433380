//! Packing small files together, and removing runs.
//!
//! Both write what must be kept before they delete anything, so a kill leaves at worst two copies
//! of a run, which count as one.

use std::time::Duration;

use bytes::Bytes;
use itertools::Itertools;
use miette::Result;
use rustc_hash::FxHashSet;

use super::{
    Store,
    catalog::{self, Catalog, Slot},
    row::Row,
    seal::sound,
    table::{self, Table},
};
use crate::id::RunId;

/// With fewer loose files than this, packing gains little.
const WORTH_PACKING: usize = 128;

/// A pack ends at so many runs, bytes of their files, or bytes in memory. Packs are read whole.
const PACK_RUNS: usize = 1024;
const PACK_SIZE: usize = 8 << 20;
const PACK_WEIGHT: usize = 128 << 20;

/// No write or compaction takes this long, so whatever one left behind by then is litter.
const GRACE: Duration = Duration::from_secs(7 * 24 * 3600);

/// What [`Store::compact`] did.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Compaction {
    pub runs: usize,
    pub packs: usize,
}

/// Rows on their way into a pack, and the files that they come from.
#[derive(Default)]
struct Batch {
    rows: Vec<Row>,
    files: Vec<String>,
    size: usize,
    weight: usize,
}

impl Store {
    /// Packs the runs that have a file each, if there are many. It is safe beside any other use.
    pub fn compact(&self) -> Result<Compaction> {
        let catalog = Catalog::read(&self.files)?;
        self.files.delete(&catalog.spent_tombstones(GRACE))?;
        self.files.sweep(&[catalog::RUNS, catalog::PACKS], GRACE)?;
        let ids = catalog.ids();
        let loose = |id| catalog.slots(id).iter().filter(|slot| !slot.is_packed());
        let mut done = Compaction::default();
        if ids.iter().flat_map(loose).count() < WORTH_PACKING {
            return Ok(done);
        }
        self.files
            .fetch(ids.iter().flat_map(loose).map(|slot| &*slot.file))?;
        let mut batch = Batch::default();
        for id in ids.iter().filter(|id| loose(id).next().is_some()) {
            if !self.has_sound_pack(catalog.slots(id))? {
                // A damaged file stays to be named, and a missing one was packed by someone else.
                let Some((row, size)) = self.first_sound(loose(id))? else {
                    continue;
                };
                batch.size += size;
                batch.weight += row.weight();
                batch.rows.push(row);
            }
            batch
                .files
                .extend(loose(id).map(|slot| slot.file.to_string()));
            if batch.rows.len() >= PACK_RUNS
                || batch.size >= PACK_SIZE
                || batch.weight >= PACK_WEIGHT
            {
                self.pack(std::mem::take(&mut batch), &mut done)?;
            }
        }
        self.pack(batch, &mut done)?;
        Ok(done)
    }

    /// Removes runs, loose, packed or damaged. Recording one again brings it back.
    pub fn remove(&self, ids: &[RunId]) -> Result<()> {
        let present = |catalog: &Catalog| {
            ids.iter()
                .filter(|id| !catalog.slots(id).is_empty())
                .collect_vec()
        };
        for id in self.look_afresh(present)? {
            self.files.put(&catalog::tombstone_file(id), Bytes::new())?;
        }
        let copies = |catalog: &Catalog| {
            ids.iter()
                .flat_map(|id| catalog.copies(id))
                .cloned()
                .collect_vec()
        };
        let (packed, loose): (Vec<_>, Vec<_>) = self
            .look_afresh(copies)?
            .into_iter()
            .partition(Slot::is_packed);
        self.files
            .delete(&loose.iter().map(|slot| slot.file.to_string()).collect_vec())?;
        let unwanted = FxHashSet::from_iter(ids);
        for pack in packed.iter().map(|slot| &*slot.file).unique() {
            // The other runs of a damaged pack are still to be named, so it stays.
            let rows = Table::open(&self.files, pack).and_then(|table| table.rows());
            let Some(mut rows) = sound(rows)? else {
                continue;
            };
            rows.retain(|row| !unwanted.contains(&row.id));
            let files = vec![pack.to_owned(), catalog::index_of(pack)];
            self.pack(
                Batch {
                    rows,
                    files,
                    ..Batch::default()
                },
                &mut Compaction::default(),
            )?;
        }
        Ok(())
    }

    fn pack(&self, batch: Batch, done: &mut Compaction) -> Result<()> {
        if !batch.rows.is_empty() {
            let index = batch.rows.iter().map(|row| &row.id).join("\n") + "\n";
            let bytes = table::write_rows(&batch.rows)?;
            let pack = catalog::pack_file(index.as_bytes(), &bytes);
            self.files.put(&catalog::index_of(&pack), index.into())?;
            self.files.put(&pack, bytes.into())?;
            done.runs += batch.rows.len();
            done.packs += 1;
        }
        self.files.delete(&batch.files)
    }

    fn has_sound_pack(&self, slots: &[Slot]) -> Result<bool> {
        let packed = slots.iter().filter(|slot| slot.is_packed());
        Ok(self.first_sound(packed)?.is_some())
    }

    /// The first copy that can be read, and the size of its file.
    fn first_sound<'a>(
        &self,
        slots: impl Iterator<Item = &'a Slot>,
    ) -> Result<Option<(Row, usize)>> {
        let read = |slot: &Slot| {
            let table = self.table(slot)?;
            let row = table.row(slot.row)?;
            self.shared_roster(&row)?;
            Ok((row, table.size()))
        };
        slots
            .map(|slot| sound(read(slot)))
            .find_map(Result::transpose)
            .transpose()
    }
}
