//! A bare copy of a repository that is not on this machine.

use std::{fs, path::Path};

use git2::{
    AutotagOption, Cred, CredentialType, FetchOptions, ProxyOptions, RemoteCallbacks, Repository,
};
use miette::{IntoDiagnostic, Result, WrapErr, miette};

use super::{Repo, lossy, start::certificates};

const REFSPECS: [&str; 2] = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];

impl Repo {
    /// Brings `folder` up to date with `url`. A first copy appears whole or not at all.
    pub fn clone_or_update(url: &str, folder: &Path) -> Result<Self> {
        if folder.join("HEAD").exists() {
            fetch(url, folder)?;
        } else {
            let parent = folder.parent().unwrap_or(folder);
            let failed = || format!("can't make {}", folder.display());
            let scratch = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
            let scratch = scratch.into_diagnostic().wrap_err_with(failed)?;
            let made = Repository::init_bare(scratch.path()).map(drop);
            made.into_diagnostic().wrap_err_with(failed)?;
            fetch(url, scratch.path())?;
            // If this fails, another job may have been quicker, and its copy is as good.
            let moved = fs::rename(scratch.path(), folder);
            if !folder.join("HEAD").exists() {
                moved.into_diagnostic().wrap_err_with(failed)?;
            }
        }
        Self::open(folder)
    }
}

/// The address is never written to the copy's configuration, since it may hold a password.
fn fetch(url: &str, folder: &Path) -> Result<()> {
    certificates::load();
    let fetched = Repository::open(folder).and_then(|git| {
        let mut remote = git.remote_anonymous(url)?;
        remote.fetch(&REFSPECS, Some(&mut options(git.config()?)), Some("fetch"))?;
        match remote.default_branch() {
            Ok(branch) => git.set_head(&lossy(&branch)),
            // The server has no branches, or does not say which is the default.
            Err(_) => Ok(()),
        }
    });
    fetched.map_err(|error| {
        let shown = without_credentials(url);
        miette!(
            help = "check the address and your access, or run testcast in a clone of your own",
            "can't fetch {shown}: {}",
            error.message().replace(url, &shown)
        )
    })
}

fn options(config: git2::Config) -> FetchOptions<'static> {
    // libgit2 asks again for as long as it is given an answer, so each kind is offered once.
    let mut untried = CredentialType::all();
    let mut callbacks = RemoteCallbacks::new();
    callbacks.credentials(move |url, user, allowed| {
        let mut take = |kind| {
            let is_due = (allowed & untried).contains(kind);
            untried.set(kind, untried.contains(kind) && !is_due);
            is_due
        };
        if take(CredentialType::SSH_KEY) {
            Cred::ssh_key_from_agent(user.unwrap_or("git"))
        } else if take(CredentialType::USER_PASS_PLAINTEXT) {
            Cred::credential_helper(&config, url, user)
        } else if take(CredentialType::USERNAME) {
            Cred::username("git")
        } else {
            Err(git2::Error::from_str("the server refused the credentials"))
        }
    });
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    let mut options = FetchOptions::new();
    options
        .remote_callbacks(callbacks)
        .proxy_options(proxy)
        .download_tags(AutotagOption::None)
        .update_fetchhead(false);
    options
}

fn without_credentials(url: &str) -> String {
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, address))) => format!("{scheme}://{address}"),
        None => url.to_owned(),
    }
}
