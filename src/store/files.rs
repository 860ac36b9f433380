//! The files of one suite: in a folder, or in a bucket with a folder as its cache.

use std::{
    path::{self, Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use bytes::Bytes;
use itertools::Itertools;
use miette::{IntoDiagnostic, Result, bail};

use super::{
    Place,
    bucket::{Bucket, Download},
    folder::{
        Durability::{Durable, Rebuildable},
        Folder,
    },
    seal::{BadFile, checksum, unseal},
};

pub(super) const DEFAULT_FOLDER: &str = ".testcast";

/// The version of the format, which the file `format` holds.
const VERSION: u32 = 1;
const FORMAT: &str = "format";
const SUITES: &str = "suites";
const BUCKETS: &str = "buckets";

/// How many downloads are under way at once.
const PARALLEL: usize = 32;

/// Paths are relative to the suite's folder.
pub struct Files {
    folder: Folder,
    bucket: Option<Bucket>,
    /// The suite's folder on this machine and in the bucket.
    local: String,
    remote: String,
    is_new: bool,
    prepared: OnceLock<()>,
    announced: OnceLock<()>,
}

impl Files {
    pub fn open(
        location: Option<&str>,
        repo_top: &Path,
        suite: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        let default = repo_top.join(DEFAULT_FOLDER);
        let (root, bucket) = match location.filter(|location| !location.is_empty()) {
            Some(url) if url.contains("://") || url.starts_with("s3:") => {
                (default, Some(Bucket::new(url, variables)?))
            }
            Some(folder) => (folder.into(), None),
            None => (default, None),
        };
        let folder = Folder::new(path::absolute(root).into_diagnostic()?);
        let remote = format!("{SUITES}/{suite}");
        let (format, local) = match &bucket {
            Some(bucket) => {
                let cache = checksum(bucket.identity().as_bytes());
                (
                    bucket.first_contact(FORMAT)?,
                    format!("{BUCKETS}/{cache}/{suite}"),
                )
            }
            None => (folder.get(FORMAT)?, remote.clone()),
        };
        format.as_deref().map(check_version).transpose()?;
        Ok(Self {
            folder,
            bucket,
            local,
            remote,
            is_new: format.is_none(),
            prepared: OnceLock::new(),
            announced: OnceLock::new(),
        })
    }

    /// The paths of the files in a folder, sorted.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let names = match &self.bucket {
            Some(bucket) => bucket.list(&self.remote(folder))?,
            None => self.folder.list(&self.local(folder))?,
        };
        Ok(names
            .iter()
            .map(|name| format!("{folder}/{name}"))
            .sorted_unstable()
            .collect())
    }

    /// Checks that a bucket still answers as one. A proxy's web page reads as an empty listing.
    pub fn confirm_bucket(&self) -> Result<()> {
        let Some(bucket) = &self.bucket else {
            return Ok(());
        };
        bucket.get(FORMAT)?.as_deref().map_or(Ok(()), check_version)
    }

    /// A file that has a sealed name, or [`BadFile`].
    pub fn verified(&self, file: &str) -> Result<Bytes> {
        self.immutable(file, unseal(file).map_or("", |(_, checksum)| checksum))
    }

    /// A file that never changes and has the expected checksum, or [`BadFile`].
    pub fn immutable(&self, file: &str, expected: &str) -> Result<Bytes> {
        let check = |bytes: Option<Bytes>| match bytes {
            Some(bytes) if checksum(&bytes) == expected => Ok(bytes),
            Some(_) => Err(BadFile::Damaged(file.to_owned())),
            None => Err(BadFile::Missing(file.to_owned())),
        };
        let at_hand = check(self.folder.get(&self.local(file))?);
        let (Err(_), Some(bucket)) = (&at_hand, &self.bucket) else {
            return Ok(at_hand?);
        };
        let bytes = check(bucket.get(&self.remote(file))?)?;
        self.cache(file, &bytes);
        Ok(bytes)
    }

    /// Fills the cache with immutable files, several at a time.
    pub fn fetch<'a>(&self, files: impl Iterator<Item = &'a str>) -> Result<()> {
        let Some(bucket) = &self.bucket else {
            return Ok(());
        };
        let missing = files
            .unique()
            .filter(|file| !self.folder.contains(&self.local(file)));
        for batch in missing.collect_vec().chunks(PARALLEL) {
            let replies = bucket.get_all(batch.iter().map(|file| self.remote(file)))?;
            for (file, reply) in batch.iter().zip(replies) {
                if let Some(bytes) = reply {
                    self.cache(file, &bytes);
                }
            }
        }
        Ok(())
    }

    /// Stores an immutable file durably.
    pub fn put(&self, file: &str, bytes: Bytes) -> Result<()> {
        self.announce()?;
        let Some(bucket) = &self.bucket else {
            return self.folder.put(&self.local(file), &bytes, Durable);
        };
        bucket.put(&self.remote(file), bytes.clone())?;
        if unseal(file).is_some() {
            self.cache(file, &bytes);
        }
        Ok(())
    }

    /// Deletes those of the files that exist.
    pub fn delete(&self, files: &[String]) -> Result<()> {
        if let Some(bucket) = &self.bucket {
            bucket.delete(files.iter().map(|file| self.remote(file)))?;
        }
        files
            .iter()
            .try_for_each(|file| self.folder.delete(&self.local(file)))
    }

    /// A file that may be replaced. The cache keeps a bucket's after a line with its entity tag.
    pub fn derived(&self, file: &str, place: Place) -> Result<Option<Bytes>> {
        let at_hand = self.folder.get(&self.local(file))?;
        let (Place::Shared, Some(bucket)) = (place, &self.bucket) else {
            return Ok(at_hand);
        };
        let (tag, cached) = at_hand.and_then(untag).unzip();
        Ok(match bucket.download(&self.remote(file), tag)? {
            Download::Missing => None,
            Download::Unchanged => cached,
            Download::Content { bytes, tag } => {
                if let Some(tag) = tag {
                    let line = format!("{} {tag}\n", checksum(&bytes));
                    self.cache(file, &[line.as_bytes(), &bytes].concat());
                }
                Some(bytes)
            }
        })
    }

    pub fn replace(&self, file: &str, place: Place, bytes: Bytes) -> Result<()> {
        if let (Place::Shared, Some(bucket)) = (place, &self.bucket) {
            self.announce()?;
            return bucket.put(&self.remote(file), bytes);
        }
        self.prepare()?;
        self.folder.put(&self.local(file), &bytes, Rebuildable)
    }

    pub fn local_folder(&self, name: &str) -> Result<PathBuf> {
        self.prepare()?;
        self.folder.create(&self.local(name))
    }

    /// Deletes unfinished files past an age, and cached files of `folders` that the bucket lacks.
    pub fn sweep(&self, folders: &[&str], age: Duration) -> Result<()> {
        for folder in folders.iter().filter(|_| self.bucket.is_some()) {
            let current = self.list(folder)?;
            for name in self.folder.list(&self.local(folder))? {
                let file = format!("{folder}/{name}");
                if current.binary_search(&file).is_err() {
                    self.folder.delete(&self.local(&file))?;
                }
            }
        }
        self.folder.sweep(age)
    }

    /// The bucket has the file, so a cache that can't be written only costs time.
    fn cache(&self, file: &str, bytes: &[u8]) {
        let put = |()| self.folder.put(&self.local(file), bytes, Rebuildable);
        self.prepare().and_then(put).ok();
    }

    /// Readies the folder on this machine for its first file.
    fn prepare(&self) -> Result<()> {
        once(&self.prepared, || {
            self.folder.ignore_in_git(&[FORMAT, SUITES, BUCKETS])?;
            if self.is_new && self.bucket.is_none() {
                self.folder
                    .put(FORMAT, format!("{VERSION}\n").as_bytes(), Durable)?;
            }
            Ok(())
        })
    }

    /// Gives a new store its version, before anything else goes in.
    fn announce(&self) -> Result<()> {
        match &self.bucket {
            None => self.prepare(),
            Some(bucket) if self.is_new => once(&self.announced, || {
                bucket.put(FORMAT, format!("{VERSION}\n").into())
            }),
            Some(_) => Ok(()),
        }
    }

    fn local(&self, file: &str) -> String {
        format!("{}/{file}", self.local)
    }

    fn remote(&self, file: &str) -> String {
        format!("{}/{file}", self.remote)
    }
}

/// Does the work until it has succeeded. Threads may race to do it, which is harmless here.
fn once(done: &OnceLock<()>, work: impl FnOnce() -> Result<()>) -> Result<()> {
    if done.get().is_none() {
        work()?;
        done.get_or_init(|| ());
    }
    Ok(())
}

fn check_version(content: &[u8]) -> Result<()> {
    match String::from_utf8_lossy(content).trim().parse() {
        Ok(VERSION) => Ok(()),
        Ok(newer) if newer > VERSION => bail!(
            help = "upgrade testcast, or pass another --store",
            "the store has format {newer}, and this testcast reads only format {VERSION}"
        ),
        _ => bail!(
            help = "check that --store names a store of testcast",
            "the store's `{FORMAT}` file holds no version"
        ),
    }
}

/// The entity tag and the content of a cached file, unless it is damaged.
fn untag(mut line: Bytes) -> Option<(String, Bytes)> {
    let content = line.split_off(memchr::memchr(b'\n', &line)? + 1);
    let (expected, tag) = str::from_utf8(&line).ok()?.trim_end().split_once(' ')?;
    let is_sound =
        checksum(&content) == expected && tag.bytes().all(|byte| byte.is_ascii_graphic());
    is_sound.then(|| (tag.to_owned(), content))
}
