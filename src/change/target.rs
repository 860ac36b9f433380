//! What to predict for, and which commit it is compared with.

use bytes::Bytes;
use miette::{Report, Result, bail, miette};

use super::{
    Diff, Repo,
    ci::{Event, Job, is_queue_branch},
};
use crate::{config::Config, id::CommitId};

/// What the user asks about.
#[derive(Clone, Debug, PartialEq)]
pub enum Revision {
    /// Anything that git resolves to a commit, or a range: `A..B` or `A...B`.
    Commit(String),
    WorkingTree,
    /// Shared, since a request is cloned and a patch may be large.
    Patch(Bytes),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// `None` for a repository's first commit.
    pub base: Option<CommitId>,
    /// `None` for a dirty tree or a patch.
    pub commit: Option<CommitId>,
    /// The topic branch, or `pull/N` for a pull request from a fork.
    pub topic: Option<String>,
    pub diff: Diff,
}

const USUAL_DEFAULTS: [&str; 4] = ["main", "master", "trunk", "develop"];
const RELEASE_WORDS: [&str; 5] = ["release", "releases", "stable", "maint", "support"];

impl Repo {
    /// Finds the base, unless `base` names one, and the diff from it.
    pub fn target(
        &self,
        revision: Revision,
        base: Option<&str>,
        config: &Config,
    ) -> Result<Target> {
        let (name, range_base) = match &revision {
            Revision::Commit(text) => self.split_range(text)?,
            _ => ("HEAD", None),
        };
        let commit = self.resolve(name)?;
        let place = Place::new(self, config, name, &commit);
        let named_base = match (base, range_base) {
            (Some(_), Some(_)) => bail!(help = "leave out --base", "a range names its own base"),
            (Some(name), None) => Some(place.named_base(name)?),
            (None, base) => base,
        };
        let edits = match revision {
            Revision::WorkingTree => self.edits()?,
            _ => Vec::new(),
        };
        let is_commit = edits.is_empty() && !matches!(revision, Revision::Patch(_));
        let base = match (named_base, &revision) {
            (Some(base), _) => Some(base),
            (None, Revision::Patch(_)) => Some(commit.clone()),
            (None, _) => place.base(is_commit)?,
        };
        let diff = match (&revision, &base) {
            (Revision::Patch(patch), Some(base)) => self.diff_patch(base, patch)?,
            (_, Some(base)) if !is_commit => self.diff_with_edits(base, edits)?,
            _ => self.diff(base.as_ref(), &commit)?,
        };
        Ok(Target {
            base,
            topic: place.topic(),
            commit: is_commit.then_some(commit),
            diff,
        })
    }

    /// Where history is read from: `HEAD` on a long-lived branch, else where `HEAD` left one.
    pub fn mainline_tip(&self, config: &Config) -> Result<CommitId> {
        let head = self.resolve("HEAD")?;
        let place = Place::new(self, config, "HEAD", &head);
        if place.is_long_lived() {
            return Ok(head);
        }
        let is_merging = |job: &&Job| matches!(job.event, Event::PullRequest | Event::MergeQueue);
        if let Some(job) = place.job.filter(is_merging)
            && let Some(base) = place.event_base(job)?
        {
            return Ok(base);
        }
        place.fork_point()
    }

    /// The branch that changes are merged into, as far as can be told.
    pub fn default_branch(&self, config: &Config) -> Option<String> {
        let head = self.resolve("HEAD").ok()?;
        Place::new(self, config, "HEAD", &head).default_branch()
    }

    /// Why this is no place to run only a selection, as in "this is …".
    pub fn why_run_everything(&self, config: &Config) -> Option<&'static str> {
        match self.job().event {
            Event::None => None,
            Event::MergeQueue => Some("a merge queue"),
            Event::Schedule => Some("a scheduled job"),
            Event::Tag => Some("a tag"),
            Event::PullRequest | Event::Push | Event::Other => match self.resolve("HEAD") {
                Ok(head) => Place::new(self, config, "HEAD", &head).why_no_topic(),
                Err(_) => Some("a CI job on no known branch"),
            },
        }
    }

    /// Why `HEAD`'s own change is not what sets it apart from a remote's default branch, if so.
    pub fn why_unlike_remote(&self, config: &Config) -> Option<&'static str> {
        let head = self.resolve("HEAD").ok()?;
        let place = Place::new(self, config, "HEAD", &head);
        let default = place.default_branch()?;
        let published = place.latest_merge_base(self.remote_tips(&default))?;
        if published == head {
            return Some("the checkout has nothing that the remote's default branch lacks");
        }
        (place.branch == Some(default) && self.recorded_parent(&head) != Some(published))
            .then_some("the default branch has several commits that the remote's lacks")
    }

    /// A revision's last commit, and its base if it is a range.
    fn split_range<'a>(&self, text: &'a str) -> Result<(&'a str, Option<CommitId>)> {
        let Some((from, rest)) = text.split_once("..") else {
            return Ok((text, None));
        };
        let ends = [from, rest.strip_prefix('.').unwrap_or(rest)];
        let [from, to] = ends.map(|end| if end.is_empty() { "HEAD" } else { end });
        let mut base = self.resolve(from)?;
        if rest.starts_with('.') {
            let shared = self.merge_base(&base, &self.resolve(to)?);
            base = shared.ok_or_else(|| missing(&format!("the merge base of {from} and {to}")))?;
        }
        Ok((to, Some(base)))
    }
}

/// A commit, and what is known of where it stands.
struct Place<'a> {
    repo: &'a Repo,
    config: &'a Config,
    commit: &'a CommitId,
    branch: Option<String>,
    /// The CI job, if it is about this commit.
    job: Option<&'a Job>,
}

impl<'a> Place<'a> {
    fn new(repo: &'a Repo, config: &'a Config, name: &str, commit: &'a CommitId) -> Self {
        let is_head = repo.resolve("HEAD").is_ok_and(|head| head == *commit);
        let job = Some(repo.job()).filter(|job| {
            // A job may check out other repositories too, and the event says nothing of those.
            let mut named = job.commit.iter().chain(&job.head);
            named.any(|named| named == commit || (is_head && repo.contains(named)))
        });
        let branch = job
            .and_then(|job| job.branch.clone())
            .or_else(|| repo.branch_named(name))
            .or_else(|| repo.branch().filter(|_| is_head));
        Self {
            repo,
            config,
            commit,
            branch,
            job,
        }
    }

    fn default_branch(&self) -> Option<String> {
        let exists = |name: &&str| !self.repo.branch_tips(name).is_empty();
        (self.config.default_branch.clone())
            .or_else(|| self.job?.default_branch.clone())
            .or_else(|| self.repo.remote_default_branch())
            .or_else(|| USUAL_DEFAULTS.into_iter().find(exists).map(String::from))
            // A shallow clone holds one branch, which need not be the default one.
            .or_else(|| self.repo.branch().filter(|_| !self.repo.is_shallow()))
    }

    fn is_long_lived(&self) -> bool {
        let event = self.job.map(|job| &job.event);
        let is_merging = matches!(event, Some(Event::PullRequest | Event::MergeQueue));
        let Some(branch) = self.branch.as_deref().filter(|_| !is_merging) else {
            return false;
        };
        let is_listed = match &self.config.long_lived {
            Some(globs) => globs.matches(branch),
            None => looks_long_lived(branch) || self.job.is_some_and(|job| job.is_protected),
        };
        is_listed || self.default_branch().as_deref() == Some(branch)
    }

    fn topic(&self) -> Option<String> {
        if let Some(job) = self.job.filter(|job| job.is_fork) {
            // Forks name their branches as they like, and most often `main`.
            return Some(format!(
                "pull/{}",
                job.pull_request.as_deref().unwrap_or("fork")
            ));
        }
        self.branch.clone().filter(|_| !self.is_long_lived())
    }

    /// What a CI job is, if it does not test a topic's own commits. Its diff is then not the change
    /// that it was started for, as in a sibling repository or after a pull request's merge.
    fn why_no_topic(&self) -> Option<&'static str> {
        let event = self.repo.job();
        let mainlines = self
            .default_branch()
            .into_iter()
            .chain(event.target_branch.clone());
        if event.commit.is_some() && self.job.is_none() {
            Some("a checkout that the CI event is not about")
        } else if self.branch.as_deref().is_some_and(is_queue_branch) {
            Some("a merge queue")
        } else if self.is_long_lived() {
            Some("a long-lived branch")
        } else if event.event != Event::PullRequest && self.topic().is_none() {
            Some("a CI job on no known branch")
        } else {
            let tips = mainlines.flat_map(|name| self.repo.branch_tips(&name));
            self.is_within(tips)
                .then_some("a commit that is merged already")
        }
    }

    fn is_within(&self, tips: impl IntoIterator<Item = CommitId>) -> bool {
        self.latest_merge_base(tips).as_ref() == Some(self.commit)
    }

    /// A branch stands for the commit where the work left it, and anything else for itself.
    fn named_base(&self, name: &str) -> Result<CommitId> {
        let named = self.repo.resolve(name)?;
        let fork = self.repo.branch_named(name);
        let fork = fork.and_then(|_| self.repo.merge_base(&named, self.commit));
        Ok(fork.filter(|fork| fork != self.commit).unwrap_or(named))
    }

    /// `is_commit` is false where there are uncommitted edits on top.
    fn base(&self, is_commit: bool) -> Result<Option<CommitId>> {
        if let Some(job) = self.job
            && let Some(base) = self.event_base(job)?
        {
            return Ok(Some(base));
        }
        match self.fork_point()? {
            fork if fork == *self.commit && is_commit => self.parent(),
            fork => Ok(Some(fork)),
        }
    }

    fn event_base(&self, job: &Job) -> Result<Option<CommitId>> {
        let named = job.base.as_ref().filter(|base| self.repo.contains(base));
        let base = match job.event {
            // The event's own hash of the target can be older than the one that was merged into.
            Event::PullRequest if job.is_trial_merge && self.is_own_commit(job) => {
                return self.parent();
            }
            Event::PullRequest => {
                let branches = job.target_branch.iter();
                let tips = branches.flat_map(|branch| self.repo.branch_tips(branch));
                let base = self.latest_merge_base(tips.chain(named.cloned()));
                Some(base.ok_or_else(|| missing("the pull request's base"))?)
            }
            // A topic branch is judged from its fork point: the job of the push before this one
            // may have been cancelled, and then nothing was selected for its commits.
            Event::Push if !self.is_long_lived() => None,
            Event::MergeQueue | Event::Push if job.base.is_some() => {
                let base = self.latest_merge_base(named.cloned());
                // In a full clone, a base that is not there was force-pushed away.
                if base.is_none() && self.repo.is_shallow() {
                    let base = named.cloned().ok_or_else(|| missing("the event's base"))?;
                    return Ok(Some(base));
                }
                base
            }
            _ => None,
        };
        Ok(base.filter(|base| base != self.commit))
    }

    fn is_own_commit(&self, job: &Job) -> bool {
        job.commit.as_ref() == Some(self.commit) && job.head != job.commit
    }

    /// The last commit that is also on the default branch: this one, if it is on that branch.
    fn fork_point(&self) -> Result<CommitId> {
        let default = self.default_branch();
        if default.is_some() && default == self.branch {
            return Ok(self.commit.clone());
        }
        let tips = Vec::from_iter(default.iter().flat_map(|name| self.repo.branch_tips(name)));
        match (self.latest_merge_base(tips.iter().cloned()), default) {
            (Some(fork), _) => Ok(fork),
            (None, Some(name)) if tips.is_empty() || self.repo.is_shallow() => {
                Err(missing(&format!("the merge base with `{name}`")))
            }
            (None, None) if self.repo.is_shallow() => Err(missing("the default branch")),
            // A history that has nothing to do with the default branch is its own main line.
            (None, _) => Ok(self.commit.clone()),
        }
    }

    fn latest_merge_base(&self, tips: impl IntoIterator<Item = CommitId>) -> Option<CommitId> {
        let repo = self.repo;
        let tips = tips.into_iter();
        tips.filter_map(|tip| repo.merge_base(&tip, self.commit))
            .reduce(|a, b| match repo.merge_base(&a, &b) {
                Some(older) if older == a => b,
                _ => a,
            })
    }

    /// The first parent, even where it was fetched apart from a shallow commit.
    fn parent(&self) -> Result<Option<CommitId>> {
        match self.repo.recorded_parent(self.commit) {
            Some(parent) if !self.repo.contains(&parent) => {
                Err(missing(&format!("the parent of {}", self.commit.short())))
            }
            parent => Ok(parent),
        }
    }
}

/// `develop`, `release/2.1`, `stable-5`, `1.x` and the like, but not `release-notes`.
fn looks_long_lived(branch: &str) -> bool {
    let is_version = |text: &str| {
        let text = text.trim_start_matches('v');
        text.starts_with(|c: char| c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_digit() || ".x".contains(c))
    };
    let is_release = |word: &str| RELEASE_WORDS.contains(&word);
    USUAL_DEFAULTS.contains(&branch)
        || branch.split('/').next().is_some_and(is_release)
        || (branch.contains('.') && is_version(branch))
        || (branch.split_once('-')).is_some_and(|(word, rest)| is_release(word) && is_version(rest))
}

fn missing(what: &str) -> Report {
    miette!(
        help = "fetch the history (`git fetch --unshallow`; `fetch-depth: 0` on GitHub Actions; \
                `GIT_DEPTH: 0` and `git fetch origin` on GitLab CI), or pass --base",
        "{what} is not in this clone"
    )
}
