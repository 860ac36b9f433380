//! Which files differ between two commits.
//!
//! libgit2's own tree diff visits every file of both trees and loads the index. This one skips
//! equal folders by their ids, so its time follows the size of the change.

use std::{cell::RefCell, cmp::Ordering, collections::hash_map, sync::Arc};

use git2::Oid;
use itertools::{EitherOrBoth, Itertools};
use miette::{Result, bail};
use rustc_hash::FxHashMap;

use super::{Repo, lossy, unreadable};
use crate::{
    change::Diff,
    id::{BlobId, CommitId},
};

/// Git's own limit on how deeply folders nest.
const MAX_DEPTH: usize = 2048;

/// A file that differs. A submodule has its commit for a blob.
#[derive(Clone, Debug, PartialEq)]
pub struct Touched {
    pub path: String,
    pub old: Option<BlobId>,
    pub new: Option<BlobId>,
}

impl Repo {
    /// The files whose content differs, sorted by path; every file where `from` is `None`.
    pub fn touched(&self, from: Option<&CommitId>, to: &CommitId) -> Result<Vec<Touched>> {
        let mut touched = self.compare(from, to)?;
        touched.retain(|file| file.old != file.new);
        Ok(touched)
    }

    pub fn diff(&self, base: Option<&CommitId>, to: &CommitId) -> Result<Diff> {
        Ok(self.compare(base, to)?.into_iter().collect())
    }

    /// The file at a path. A folder is none.
    pub fn blob_at(&self, commit: &CommitId, path: &str) -> Result<Option<BlobId>> {
        let find = |folder: Oid, name: &str, is_folder: bool| {
            let tree = self.tree(Some(folder))?;
            let mut entries = entries(&tree, folder.as_bytes().len());
            let entry = entries.find(|e| e.name == name.as_bytes() && e.is_folder() == is_folder);
            Ok(entry.and_then(Entry::oid))
        };
        descend(self.root(commit)?, path, find)
    }

    /// For looking up many paths: each folder is read once.
    pub(in crate::change) fn files_at(&self, commit: &CommitId) -> Result<Files<'_>> {
        Ok(Files {
            repo: self,
            root: self.root(commit)?,
            folders: RefCell::default(),
        })
    }

    /// Like `touched`, with the files of which only the mode differs.
    pub(super) fn compare(&self, from: Option<&CommitId>, to: &CommitId) -> Result<Vec<Touched>> {
        let (from, to) = (from.map(|c| self.root(c)).transpose()?, self.root(to)?);
        let hash_bytes = to.as_bytes().len();
        let mut touched = Vec::new();
        let mut folders = vec![(String::new(), from, Some(to), 0)];
        while let Some((folder, old, new, depth)) = folders.pop() {
            if depth > MAX_DEPTH {
                bail!("folders nest more than {MAX_DEPTH} deep");
            }
            let (old, new) = (self.tree(old)?, self.tree(new)?);
            let [old, new] = [&old, &new].map(|tree| entries(tree, hash_bytes));
            for pair in old.merge_join_by(new, Entry::order) {
                let entry = match pair {
                    EitherOrBoth::Both(old, new) if old.whole == new.whole => continue,
                    EitherOrBoth::Both(e, _) | EitherOrBoth::Left(e) | EitherOrBoth::Right(e) => e,
                };
                let (old, new) = pair.left_and_right();
                let (old, new) = (old.and_then(Entry::oid), new.and_then(Entry::oid));
                let path = folder.clone() + &lossy(entry.name);
                if entry.is_folder() {
                    folders.push((path + "/", old, new, depth + 1));
                } else {
                    let (old, new) = (old.map(blob_id), new.map(blob_id));
                    touched.push(Touched { path, old, new });
                }
            }
        }
        touched.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(touched)
    }

    fn root(&self, commit: &CommitId) -> Result<Oid> {
        self.with_commit(commit, |commit| commit.tree_id())
    }

    /// A tree's bytes. An absent tree is an empty one.
    fn tree(&self, oid: Option<Oid>) -> Result<Arc<[u8]>> {
        let bytes = oid.map(|oid| self.object(oid)).transpose();
        let bytes = bytes.map_err(|error| unreadable("a folder of the repository", &error))?;
        Ok(bytes.unwrap_or_default())
    }
}

/// The files of one commit.
pub struct Files<'a> {
    repo: &'a Repo,
    root: Oid,
    folders: RefCell<FxHashMap<Oid, Folder>>,
}

/// Entries by name, and whether they are folders.
type Folder = FxHashMap<(String, bool), Oid>;

impl Files<'_> {
    pub fn blob(&self, path: &str) -> Result<Option<BlobId>> {
        let mut folders = self.folders.borrow_mut();
        descend(self.root, path, |folder, name, is_folder| {
            let entries = match folders.entry(folder) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(unknown) => {
                    let tree = self.repo.tree(Some(folder))?;
                    let entries = entries(&tree, folder.as_bytes().len());
                    let keyed = |e: Entry| Some(((lossy(e.name), e.is_folder()), e.oid()?));
                    unknown.insert(entries.filter_map(keyed).collect())
                }
            };
            Ok(entries.get(&(name.to_owned(), is_folder)).copied())
        })
    }
}

/// Follows a path down from `oid`. `find` is given a folder, a name, and whether that is a folder's.
fn descend(
    mut oid: Oid,
    path: &str,
    mut find: impl FnMut(Oid, &str, bool) -> Result<Option<Oid>>,
) -> Result<Option<BlobId>> {
    for (position, name) in path.split('/').with_position() {
        match find(oid, name, !position.is_last())? {
            Some(next) => oid = next,
            None => return Ok(None),
        }
    }
    Ok(Some(blob_id(oid)))
}

pub(super) fn blob_id(oid: Oid) -> BlobId {
    oid.to_string().into()
}

/// An entry of a tree object: `MODE NAME\0HASH`.
#[derive(Clone, Copy)]
struct Entry<'a> {
    whole: &'a [u8],
    name: &'a [u8],
    hash: &'a [u8],
}

impl Entry<'_> {
    fn is_folder(&self) -> bool {
        self.whole.starts_with(b"40000 ") || self.whole.starts_with(b"040000 ")
    }

    fn oid(self) -> Option<Oid> {
        Oid::from_bytes(self.hash).ok()
    }

    /// Git sorts a folder as if its name ended in a slash.
    fn order(&self, other: &Self) -> Ordering {
        if self.whole == other.whole {
            return Ordering::Equal;
        }
        let key = |entry: &Self| entry.name.iter().chain(entry.is_folder().then_some(&b'/'));
        key(self).cmp(key(other))
    }
}

fn entries(mut tree: &[u8], hash_bytes: usize) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let space = tree.iter().position(|&byte| byte == b' ')?;
        let end = space + memchr::memchr(0, &tree[space..])?;
        let whole;
        (whole, tree) = tree.split_at_checked(end + 1 + hash_bytes)?;
        Some(Entry {
            whole,
            name: &whole[space + 1..end],
            hash: &whole[end + 1..],
        })
    })
}
