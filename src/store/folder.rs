//! Files on this machine, which appear whole or not at all.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;
use miette::{Report, Result, miette};
use tempfile::NamedTempFile;

use super::files::DEFAULT_FOLDER;

/// Holds files while they are written.
const UNFINISHED: &str = "tmp";

/// Starts their names.
const DRAFT: &str = "testcast-draft-";

/// Whether a file must outlive a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Durable,
    Rebuildable,
}

/// Paths are relative to the root, with `/` between their parts.
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// The names in a folder, which need not exist.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let read = |path: &Path| -> io::Result<Vec<_>> {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().into_string().ok()));
            names.filter_map(io::Result::transpose).collect()
        };
        Ok(self.if_present("list", folder, read)?.unwrap_or_default())
    }

    pub fn contains(&self, file: &str) -> bool {
        self.root.join(file).exists()
    }

    pub fn get(&self, file: &str) -> Result<Option<Bytes>> {
        self.if_present("read", file, |path| fs::read(path).map(Bytes::from))
    }

    pub fn delete(&self, file: &str) -> Result<()> {
        self.if_present("delete", file, |path| fs::remove_file(path))
            .map(drop)
    }

    pub fn put(&self, file: &str, bytes: &[u8], durability: Durability) -> Result<()> {
        let (path, unfinished) = (self.root.join(file), self.root.join(UNFINISHED));
        let folder = path.parent().unwrap_or(&self.root);
        let write = || {
            create_folder(&unfinished)?;
            create_folder(folder)?;
            let mut draft = draft_in(&unfinished)?;
            draft.as_file_mut().write_all(bytes)?;
            if durability == Durability::Rebuildable {
                return Ok(draft.into_temp_path().persist(&path)?);
            }
            draft.as_file().sync_all()?;
            draft.into_temp_path().persist(&path)?;
            sync_folder(folder)
        };
        write().map_err(|error| failure("write", &path, &error))
    }

    pub fn create(&self, folder: &str) -> Result<PathBuf> {
        let path = self.root.join(folder);
        create_folder(&path).map_err(|error| failure("create", &path, &error))?;
        Ok(path)
    }

    /// Hides the root from git, unless it is the user's folder and holds more than `ours`.
    pub fn ignore_in_git(&self, ours: &[&str]) -> Result<()> {
        let is_ours = |name: &String| name == UNFINISHED || ours.contains(&name.as_str());
        if self.root.ends_with(DEFAULT_FOLDER) || self.list("")?.iter().all(is_ours) {
            self.put(".gitignore", b"*\n", Durability::Durable)?;
        }
        Ok(())
    }

    /// Deletes what killed writers left unfinished.
    pub fn sweep(&self, age: Duration) -> Result<()> {
        for name in self
            .list(UNFINISHED)?
            .iter()
            .filter(|name| name.starts_with(DRAFT))
        {
            let file = format!("{UNFINISHED}/{name}");
            let modified = self.if_present("read", &file, |path| path.metadata()?.modified())?;
            if modified.and_then(|time| time.elapsed().ok()) > Some(age) {
                self.delete(&file)?;
            }
        }
        Ok(())
    }

    fn if_present<T>(
        &self,
        verb: &str,
        file: &str,
        act: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<Option<T>> {
        let path = self.root.join(file);
        match act(&path) {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failure(verb, &path, &error)),
        }
    }
}

/// A file that is deleted unless it is given its real name.
pub fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    // The default would be a private file, which a team could not share.
    tempfile::Builder::new()
        .prefix(DRAFT)
        .make_in(folder, |path| File::create_new(path))
}

/// Replaces the file at `path` with what `fill` writes, or else leaves it as it was.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut draft = draft_in(path.parent().unwrap_or(path))?;
    fill(draft.as_file_mut())?;
    Ok(draft.into_temp_path().persist(path)?)
}

/// Creates a folder and those above it, durably.
fn create_folder(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|path| !path.exists()).count();
    if missing > 0 {
        fs::create_dir_all(path)?;
    }
    path.ancestors()
        .skip(1)
        .take(missing)
        .try_for_each(sync_folder)
}

/// Makes a folder's entries durable, where the system has a way to.
fn sync_folder(path: &Path) -> io::Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    match File::open(path)?.sync_all() {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::Unsupported | ErrorKind::InvalidInput
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}

fn failure(verb: &str, path: &Path, error: &io::Error) -> Report {
    let help = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "free some space and try again; what was stored before is intact"
        }
        _ => "pass --store with a folder that you can read and write",
    };
    miette!(help = help, "can't {verb} {}: {error}", path.display())
}
