//! Uncommitted edits, untracked files included.

use std::{collections::BTreeMap, fs, io::ErrorKind, path::Path};

use git2::{DiffOptions, Index, IndexEntryExtendedFlag, ObjectType, Oid, Repository};
use miette::{Result, miette};

use super::{Repo, lossy, trees::blob_id};
use crate::{
    change::{
        Content, Diff,
        diff::{MAX_FILE_BYTES, file_text},
    },
    id::CommitId,
};

/// The store ignores itself, but a CI cache or artifact may drop its `.gitignore`.
const STORE_FOLDER: &str = ".testcast/";

impl Repo {
    pub fn diff_working_tree(&self, base: &CommitId) -> Result<Diff> {
        self.diff_with_edits(base, self.edits()?)
    }

    /// The paths at which the working tree differs from `HEAD`.
    pub fn edits(&self) -> Result<Vec<String>> {
        // A handle of its own, since its index may be replaced.
        let edits = self.new_handle().and_then(|git| edited_paths(&git));
        edits.map_err(|error| {
            miette!(
                help = "commit the change and pass --rev HEAD",
                "can't read the working tree: {}",
                error.message()
            )
        })
    }

    pub(in crate::change) fn diff_with_edits(
        &self,
        base: &CommitId,
        edits: Vec<String>,
    ) -> Result<Diff> {
        let committed = self.compare(Some(base), &self.resolve("HEAD")?)?;
        let mut files: BTreeMap<String, (Content, Content)> = committed
            .into_iter()
            .map(|file| (file.path, (file.old.into(), file.new.into())))
            .collect();
        for path in edits {
            let old = self.blob_at(base, &path)?.into();
            let new = self.on_disk(&path, &old);
            // Undoing the branch's own edit leaves nothing. Any other equal file has a new mode.
            if files.remove(&path).is_none() || old != new {
                files.insert(path, (old, new));
            }
        }
        Ok(files.into_iter().collect())
    }

    fn on_disk(&self, path: &str, old: &Content) -> Content {
        let path = self.top.join(path);
        let bytes = match fs::symlink_metadata(&path) {
            Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES as u64 => {
                fs::read(&path).ok()
            }
            Ok(file) if file.is_symlink() => {
                let target = fs::read_link(&path).ok();
                target.map(|target| target.into_os_string().into_encoded_bytes())
            }
            // A folder that took a file's place. A submodule, in contrast, has a `.git`.
            Ok(file) if file.is_dir() && *old != Content::Absent && !path.join(".git").exists() => {
                return Content::Absent;
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Content::Absent;
            }
            _ => None,
        };
        let Some(bytes) = bytes else {
            return Content::Opaque;
        };
        // As a blob, a file that was moved or put back is known to be the same.
        let known = self.with(|git| {
            let oid = Oid::hash_object_ext(ObjectType::Blob, &bytes, self.format)?;
            Ok(git.odb()?.exists(oid).then(|| blob_id(oid)))
        });
        match known {
            Ok(Some(blob)) => Content::Blob(blob),
            _ => file_text(&bytes).map_or(Content::Opaque, Content::Text),
        }
    }
}

fn edited_paths(git: &Repository) -> Result<Vec<String>, git2::Error> {
    let Some(top) = git.workdir() else {
        return Ok(Vec::new());
    };
    let head = git.head()?.peel_to_tree()?;
    let was_checked_out = git.path().join("index").exists();
    // libgit2 can't read a sparse or split index. `HEAD` serves as well, but every file is hashed.
    let (index, is_own_index) = match git.index() {
        Ok(index) if was_checked_out => (index, true),
        _ => {
            let mut index = Index::new_ext(git.object_format())?;
            index.read_tree(&head)?;
            git.set_index(&mut index)?;
            (index, false)
        }
    };
    let is_sparse = git.config()?.get_bool("core.sparseCheckout") == Ok(true);
    let was_left_out = |path: &Path| {
        if is_own_index {
            let flags = index.get_path(path, 0).map(|entry| entry.flags_extended);
            let flags = IndexEntryExtendedFlag::from_bits_truncate(flags.unwrap_or_default());
            return flags.is_skip_worktree();
        }
        !was_checked_out || (is_sparse && !top.join(path).parent().is_some_and(Path::exists))
    };

    let mut options = DiffOptions::new();
    options
        .include_untracked(true)
        .recurse_untracked_dirs(true)
        .include_typechange(true)
        .skip_binary_check(true);
    let diff = git.diff_tree_to_workdir_with_index(Some(&head), Some(&mut options))?;
    let paths = diff.deltas().filter_map(|delta| {
        let file = delta.new_file();
        let is_absent = delta.status() == git2::Delta::Deleted && was_left_out(file.path()?);
        let path = lossy(file.path_bytes()?);
        let is_edit = !is_absent && !path.starts_with(STORE_FOLDER);
        is_edit.then(|| path.trim_end_matches('/').to_owned())
    });
    Ok(paths.collect())
}
