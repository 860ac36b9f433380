//! A copy of a ResultCloud project's code, for those who have no repository at hand.

use std::path::{Path, PathBuf};

use miette::{Result, miette};

use crate::{
    change::Repo,
    config::Config,
    results::resultcloud::{Client, CloudProject, Patience},
};

/// Where the code is kept when there is no local repository.
const CLONE: &str = ".testcast-clone";

/// The repository that holds `folder`, and the folder that holds its configuration and store.
///
/// A folder in no repository will do if it names a ResultCloud project, whose code is then cloned.
pub fn locate(folder: &Path) -> Result<(Repo, PathBuf)> {
    let error = match Repo::open(folder) {
        Ok(repo) => {
            let top = repo.top().to_owned();
            return Ok((repo, top));
        }
        Err(error) => error,
    };
    let settings = Config::load(folder)?.resultcloud.ok_or(error)?;
    let copy = folder.join(CLONE);
    let repo = match copy.exists() {
        true => Repo::open(&copy)?,
        false => {
            let client = Client::new(&settings.url, Patience::default())?;
            clone(&client.project(&settings.project)?, &copy)?
        }
    };
    Ok((repo, folder.to_owned()))
}

/// Fetches new commits into our own copy. A user's repository is left alone.
pub fn update(repo: &Repo, project: &CloudProject) -> Result<()> {
    if repo.top().ends_with(CLONE) {
        clone(project, repo.top())?;
    }
    Ok(())
}

fn clone(project: &CloudProject, copy: &Path) -> Result<Repo> {
    let url = project.repository().ok_or_else(|| {
        miette!(
            help = "run testcast in a clone of its code",
            "the ResultCloud project `{}` names no git repository",
            project.name
        )
    })?;
    Repo::clone_or_update(url, copy)
}
