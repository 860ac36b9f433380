//! Objects that were read lately.
//!
//! A walk through history reads each tree and blob twice, as a commit's new side and as a later
//! one's old side. libgit2 keeps no blobs and only small trees.

use std::sync::Arc;

use git2::Oid;
use rustc_hash::FxHashMap;

const GENERATION_BYTES: usize = 24 << 20;

/// Two generations: when the young one is full, what was not used during it is dropped.
#[derive(Default)]
pub struct Cache {
    young: FxHashMap<Oid, Arc<[u8]>>,
    old: FxHashMap<Oid, Arc<[u8]>>,
    young_bytes: usize,
}

impl Cache {
    pub fn get(&mut self, oid: Oid) -> Option<Arc<[u8]>> {
        if let Some(bytes) = self.old.remove(&oid) {
            self.insert(oid, bytes);
        }
        self.young.get(&oid).cloned()
    }

    pub fn insert(&mut self, oid: Oid, bytes: Arc<[u8]>) {
        if bytes.len() > GENERATION_BYTES {
            return;
        }
        if self.young_bytes + bytes.len() > GENERATION_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += bytes.len();
        self.young.insert(oid, bytes);
    }
}
