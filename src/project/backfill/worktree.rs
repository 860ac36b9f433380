//! A scratch checkout. It is a repository of its own that borrows the user's objects, so nothing
//! in the user's checkout or `.git` is written, and a kill leaves nothing there to prune.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use git2::{Repository, RepositoryInitOptions, build::CheckoutBuilder};
use miette::{IntoDiagnostic, Result, WrapErr};
use tempfile::TempDir;

use super::replay::Replay;
use crate::{
    change::{Content, Repo},
    id::CommitId,
    runner::{folder_of, join, name_of},
};

/// What installing a project leaves beside its sources, out of git, and tests can't do without.
const INSTALLED: [(&str, &str); 3] = [
    ("package.json", "node_modules"),
    ("__init__.py", "_version.py"),
    ("__init__.py", "version.py"),
];

pub struct Worktree {
    git: Repository,
    top: PathBuf,
    _folder: TempDir,
}

impl Worktree {
    pub fn new(checkout: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("testcast-")
            .tempdir()
            .into_diagnostic()?;
        // On Windows a canonical path starts with `\\?\`, and `cmd` can't work in such a folder.
        let top = match cfg!(windows) {
            true => folder.path().to_owned(),
            false => folder.path().canonicalize().into_diagnostic()?,
        };
        // Some builds take their name from the folder's.
        let top = top.join(checkout.file_name().unwrap_or("checkout".as_ref()));
        let own = Repository::open(checkout).into_diagnostic()?;
        let mut options = RepositoryInitOptions::new();
        options
            .object_format(own.object_format())
            .external_template(false);
        Repository::init_opts(&top, &options).into_diagnostic()?;
        let objects = own.commondir().join("objects");
        write(
            &top.join(".git/objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        let git = Repository::open(&top).into_diagnostic()?;
        Ok(Self {
            git,
            top,
            _folder: folder,
        })
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Lends the worktree what is installed in the checkout, whose tracked files are `paths`.
    pub fn borrow_installed(&self, checkout: &Path, paths: &[String]) -> Result<()> {
        let mut lent = String::new();
        for (marker, name) in INSTALLED {
            let folders = paths
                .iter()
                .filter(|path| name_of(path) == marker)
                .map(|path| folder_of(path));
            for path in folders.map(|folder| join(folder, name)) {
                let (own, copy) = (checkout.join(&path), self.top.join(&path));
                if own.exists() && !paths.contains(&path) {
                    match own.is_dir() {
                        true => link(&own, &copy)?,
                        false => write(&copy, &fs::read(own).into_diagnostic()?)?,
                    }
                    lent += &format!("/{path}\n");
                }
            }
        }
        write(&self.top.join(".git/info/exclude"), lent.as_bytes())
    }

    /// Ignored files stay, so that builds are incremental.
    pub fn check_out(&self, commit: &CommitId) -> Result<()> {
        let checked_out = self
            .git
            .revparse_single(commit.as_str())
            .and_then(|object| {
                let mut options = CheckoutBuilder::new();
                self.git
                    .checkout_tree(&object, Some(options.force().remove_untracked(true)))?;
                self.git.set_head_detached(object.id())
            });
        checked_out.into_diagnostic().wrap_err("can't check it out")
    }

    /// Turns a commit's checkout into its code with its parent's tests.
    pub fn put_back(&self, replay: &Replay, repo: &Repo) -> Result<()> {
        for (path, content) in &replay.restored {
            let path = self.top.join(path);
            // A link in a commit may lead anywhere, and writing must not follow it.
            let mut above = path.ancestors().take_while(|above| *above != self.top);
            if above.any(Path::is_symlink) {
                continue;
            }
            match content {
                Content::Blob(blob) => repo
                    .bytes(blob)
                    .map_or(Ok(()), |bytes| write(&path, &bytes))?,
                Content::Text(text) => write(&path, text.as_bytes())?,
                Content::Absent => match fs::remove_file(&path) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    removed => removed.into_diagnostic()?,
                },
                Content::Excerpt(_) | Content::Opaque => {}
            }
        }
        Ok(())
    }
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    make_room(path)
        .and_then(|()| fs::write(path, bytes))
        .into_diagnostic()
        .wrap_err_with(|| format!("can't write {}", path.display()))
}

fn link(folder: &Path, path: &Path) -> Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_dir as symlink;
    make_room(path)
        .and_then(|()| symlink(folder, path))
        .into_diagnostic()
        .wrap_err_with(|| format!("can't link to {}", folder.display()))
}

fn make_room(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
