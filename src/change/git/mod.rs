//! A git repository, read through its objects: only the working tree needs an index or files.

mod cache;
mod refs;
mod remote;
mod start;
mod trees;
mod worktree;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use git2::{ErrorCode, ObjectFormat, ObjectType, Oid, Repository, RepositoryOpenFlags};
use miette::{Result, miette};

use self::cache::Cache;
pub use self::{
    start::start_git,
    trees::{Files, Touched},
};
use super::{ci::Job, diff::file_text};
use crate::id::{BlobId, CommitId};

/// A repository that threads can share.
pub struct Repo {
    top: PathBuf,
    git_folder: PathBuf,
    format: ObjectFormat,
    is_shallow: bool,
    job: Job,
    /// A libgit2 handle serves one thread at a time. These are not in use.
    idle: Mutex<Vec<Repository>>,
    objects: Mutex<Cache>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommitInfo {
    pub subject: String,
    pub author: String,
    /// When it was committed.
    pub time: SystemTime,
}

impl Repo {
    /// Opens the repository that holds `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let flags = RepositoryOpenFlags::CROSS_FS;
        let git = Repository::open_ext(folder, flags, [""; 0]).map_err(|error| {
            let shown = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
            let shown = shown.display();
            match error.code() {
                ErrorCode::NotFound => miette!(
                    help = "run testcast inside a clone, or pass -C with its folder",
                    "{shown} is not in a git repository"
                ),
                ErrorCode::Owner => miette!(
                    help = "if you trust it, as in a CI container, run \
                            `git config --global --add safe.directory FOLDER`",
                    "git refuses a repository of another user: {}",
                    error.message()
                ),
                _ => miette!("can't open the repository at {shown}: {}", error.message()),
            }
        })?;
        Ok(Self {
            top: git.workdir().unwrap_or(git.path()).components().collect(),
            git_folder: git.path().to_owned(),
            format: git.object_format(),
            is_shallow: git.is_shallow(),
            job: Job::from_env(),
            idle: Mutex::new(vec![git]),
            objects: Mutex::default(),
        })
    }

    /// Replaces the CI job that the environment describes.
    pub fn with_job(self, job: Job) -> Self {
        Self { job, ..self }
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The top of the working tree, or the git folder of a bare repository.
    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn is_shallow(&self) -> bool {
        self.is_shallow
    }

    pub fn contains(&self, commit: &CommitId) -> bool {
        self.with_commit(commit, |_| ()).is_ok()
    }

    /// `None` for a first commit, and for the oldest one of a shallow clone.
    pub fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        self.with_commit(commit, |commit| commit.parent_ids().next().map(commit_id))
    }

    /// Whether the commit only looks like a first one, because the clone stops there.
    pub fn is_shallow_edge(&self, commit: &CommitId) -> bool {
        matches!(self.first_parent(commit), Ok(None)) && self.recorded_parent(commit).is_some()
    }

    /// The first parent that the commit itself names, whether or not the clone has it.
    pub(super) fn recorded_parent(&self, commit: &CommitId) -> Option<CommitId> {
        let field = self.with_commit(commit, |commit| commit.header_field_bytes("parent"));
        Some(str::from_utf8(&field.ok()?.ok()?).ok()?.into())
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Option<CommitId> {
        let base =
            self.with(|git| git.merge_base(self.oid(one.as_str())?, self.oid(other.as_str())?));
        base.ok().map(commit_id)
    }

    pub fn commit_info(&self, commit: &CommitId) -> Result<CommitInfo> {
        self.with_commit(commit, |commit| {
            let seconds = commit.time().seconds().clamp(0, u32::MAX.into());
            CommitInfo {
                subject: lossy(commit.summary_bytes().unwrap_or_default()),
                author: lossy(commit.author().name_bytes()),
                time: SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.unsigned_abs()),
            }
        })
    }

    /// A blob's text with `\n` for line ends, unless it is missing, binary or huge.
    pub fn text(&self, blob: &BlobId) -> Option<String> {
        file_text(&self.bytes(blob)?)
    }

    /// A blob as it is stored, whatever its size. `None` if the clone lacks it.
    pub fn bytes(&self, blob: &BlobId) -> Option<Arc<[u8]>> {
        self.object(self.oid(blob.as_str()).ok()?).ok()
    }

    pub fn text_at(&self, commit: &CommitId, path: &str) -> Option<String> {
        self.text(&self.blob_at(commit, path).ok()??)
    }

    fn oid(&self, hash: &str) -> Result<Oid, git2::Error> {
        Oid::from_str_ext(hash, self.format)
    }

    /// The bytes of a blob or a tree.
    fn object(&self, oid: Oid) -> Result<Arc<[u8]>, git2::Error> {
        if let Some(bytes) = lock(&self.objects).get(oid) {
            return Ok(bytes);
        }
        let bytes: Arc<[u8]> = self.with(|git| {
            let objects = git.odb()?;
            let object = objects.read(oid)?;
            match object.kind() {
                // A submodule can point at a commit of this very repository.
                ObjectType::Commit => Err(git2::Error::from_str("it is a commit")),
                _ => Ok(object.data().into()),
            }
        })?;
        lock(&self.objects).insert(oid, bytes.clone());
        Ok(bytes)
    }

    fn with<T>(
        &self,
        read: impl FnOnce(&Repository) -> Result<T, git2::Error>,
    ) -> Result<T, git2::Error> {
        let idle = lock(&self.idle).pop();
        let git = idle.map_or_else(|| self.new_handle(), Ok)?;
        let result = read(&git);
        lock(&self.idle).push(git);
        result
    }

    fn new_handle(&self) -> Result<Repository, git2::Error> {
        Repository::open(&self.top).or_else(|_| Repository::open(&self.git_folder))
    }

    fn with_commit<T>(&self, id: &CommitId, read: impl FnOnce(&git2::Commit) -> T) -> Result<T> {
        self.with(|git| Ok(read(&git.find_commit(self.oid(id.as_str())?)?)))
            .map_err(|error| unreadable(&format!("commit {}", id.short()), &error))
    }
}

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn commit_id(oid: Oid) -> CommitId {
    oid.to_string().into()
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn unreadable(what: &str, error: &git2::Error) -> miette::Report {
    miette!(
        help = "if this is a shallow or partial clone, fetch the rest of it",
        "can't read {what}: {}",
        error.message()
    )
}
