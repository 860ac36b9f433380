//! Names for commits.

use miette::{Result, miette};

use super::{Repo, commit_id, lossy};
use crate::id::CommitId;

/// Where branches are looked for, beside the local ones. In a fork, `upstream` is the project.
const REMOTES: [&str; 2] = ["upstream", "origin"];

impl Repo {
    /// The commit that git's revision syntax names.
    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        let found = self.with(|git| Ok(git.revparse_single(revision)?.peel_to_commit()?.id()));
        found.map(commit_id).map_err(|error| {
            if revision == "HEAD" {
                return miette!(help = "make a first commit", "this branch has no commits");
            }
            let help = match error.code() {
                git2::ErrorCode::Ambiguous => "give more digits of the hash",
                _ if self.is_shallow => "this clone is shallow: run `git fetch --unshallow`",
                _ => "give a branch, tag or hash that `git log` knows, or fetch it first",
            };
            miette!(help = help, "unknown revision `{revision}`")
        })
    }

    /// The branch that is checked out.
    pub fn branch(&self) -> Option<String> {
        let target = self.symbolic_target("HEAD")?;
        target.strip_prefix("refs/heads/").map(String::from)
    }

    /// The branch that a revision such as `main` or `origin/main` is the name of.
    pub(in crate::change) fn branch_named(&self, revision: &str) -> Option<String> {
        let name = self.with(|git| {
            let reference = git.resolve_reference_from_short_name(revision)?;
            Ok(lossy(reference.name_bytes()))
        });
        let name = name.ok()?;
        let remote = || Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        let branch = name.strip_prefix("refs/heads/").or_else(remote);
        branch.map(String::from)
    }

    /// Where a branch is, here and on the remotes.
    pub(in crate::change) fn branch_tips(&self, branch: &str) -> Vec<CommitId> {
        let mut tips = self.remote_tips(branch);
        tips.extend(self.tip(&format!("refs/heads/{branch}")));
        tips
    }

    pub(in crate::change) fn remote_tips(&self, branch: &str) -> Vec<CommitId> {
        let names = REMOTES.map(|remote| format!("refs/remotes/{remote}/{branch}"));
        names.iter().filter_map(|name| self.tip(name)).collect()
    }

    fn tip(&self, reference: &str) -> Option<CommitId> {
        self.with(|git| git.refname_to_id(reference))
            .ok()
            .map(commit_id)
    }

    pub(in crate::change) fn remote_default_branch(&self) -> Option<String> {
        let mut named = REMOTES.iter().filter_map(|remote| {
            let folder = format!("refs/remotes/{remote}/");
            let target = self.symbolic_target(&format!("{folder}HEAD"))?;
            target.strip_prefix(&folder).map(String::from)
        });
        // The name outlives a branch that was renamed on the server.
        named.find(|branch| !self.branch_tips(branch).is_empty())
    }

    fn symbolic_target(&self, name: &str) -> Option<String> {
        let target =
            self.with(|git| Ok(git.find_reference(name)?.symbolic_target_bytes().map(lossy)));
        target.ok()?
    }
}
