//! A client of ResultCloud, a server that keeps DejaGnu results.
//!
//! Its API gives no outcomes: only a flag for each test, which says that its results differ from
//! those of the project's previous submission.

mod http;

use std::{collections::BTreeMap, panic::resume_unwind, thread};

use itertools::Itertools;
use miette::{Result, miette};
use serde::Deserialize;

use super::format::dejagnu_test_id;
use crate::{
    config::NameOrId,
    id::{CommitId, TestId},
};

pub use http::Patience;

pub struct Client(http::Server);

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CloudProject {
    pub id: u64,
    pub name: String,
    git_repository: Option<String>,
}

impl CloudProject {
    /// Where the project's code can be cloned from.
    pub fn repository(&self) -> Option<&str> {
        Some(self.git_repository.as_deref()?.trim()).filter(|url| !url.is_empty())
    }
}

/// One upload of results.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Submission {
    pub id: u64,
    git_hash: Option<String>,
    /// The place in git ancestry. It shifts when an older commit is uploaded.
    sequence_number: Option<i64>,
}

impl Submission {
    /// The commit that was tested, if its full hash is given.
    pub fn commit(&self) -> Option<CommitId> {
        let hash = self.git_hash.as_deref()?.trim();
        let is_full = matches!(hash.len(), 40 | 64) && hash.bytes().all(|b| b.is_ascii_hexdigit());
        is_full.then(|| hash.to_ascii_lowercase().into())
    }
}

pub type Flags = BTreeMap<TestId, Flag>;

/// What a submission says of one test.
#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    /// The `.exp` file, as the machine that ran it spelled its path.
    pub path: String,
    pub changed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Details {
    /// Absent for an unknown hash, which is no error to the server.
    id: Option<u64>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Category {
    test_cases: Vec<TestCase>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TestCase {
    name: String,
    change_flag: Option<u8>,
}

impl Client {
    /// Makes no request. A user name and password in `url` are sent as basic authentication.
    pub fn new(url: &str, patience: Patience) -> Result<Self> {
        http::Server::new(url, patience).map(Self)
    }

    /// The projects that have a git repository.
    pub fn git_projects(&self) -> Result<Vec<CloudProject>> {
        let mut projects: Vec<CloudProject> = self.0.call("projects.getGitList", &[])?;
        projects.retain(|project| project.repository().is_some());
        Ok(projects)
    }

    /// Looks in the list, since the server calls any id valid, or crashes on an unknown one.
    pub fn project(&self, wanted: &NameOrId) -> Result<CloudProject> {
        let projects: Vec<CloudProject> = self.0.call("projects.getList", &[])?;
        let wanted = match wanted {
            NameOrId::Id(id) => (None, id.to_string()),
            NameOrId::Name(name) => (Some(name), name.clone()),
        };
        let mut found = Vec::from_iter(projects.iter().filter(|p| Some(&p.name) == wanted.0));
        if found.is_empty() {
            found.extend(projects.iter().find(|p| p.id.to_string() == wanted.1));
        }
        if let [project] = found[..] {
            return Ok(project.clone());
        }
        let known = projects
            .iter()
            .map(|p| format!("{} ({})", p.name, p.id))
            .join(", ");
        Err(miette!(
            help = format!("set `project` under [resultcloud] to a name or id among: {known}"),
            "ResultCloud at {} has {} project `{}`",
            self.0.name(),
            if found.is_empty() {
                "no"
            } else {
                "more than one"
            },
            wanted.1
        ))
    }

    /// In the order in which the server compares them, oldest commit first.
    pub fn submissions(&self, project: &CloudProject) -> Result<Vec<Submission>> {
        let query = [("project", &*project.id.to_string())];
        let mut submissions: Vec<Submission> = self.0.call("submissions.getList", &query)?;
        submissions.sort_by_key(|submission| (submission.sequence_number, submission.id));
        Ok(submissions)
    }

    /// The flags of several submissions, asked for at the same time.
    pub fn flags_of<'a>(
        &self,
        submissions: impl Iterator<Item = &'a Submission>,
    ) -> Vec<Result<Option<Flags>>> {
        thread::scope(|scope| {
            let requests = submissions.map(|submission| scope.spawn(|| self.flags(submission)));
            let replies = requests
                .collect_vec()
                .into_iter()
                .map(|request| request.join());
            replies
                .map(|reply| reply.unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    }

    /// The submission's flags, or `None` where the server can't give them: it finds submissions
    /// only by commit, and gives the first of any project.
    fn flags(&self, submission: &Submission) -> Result<Option<Flags>> {
        let Some(hash) = submission
            .git_hash
            .as_deref()
            .filter(|hash| !hash.is_empty())
        else {
            return Ok(None);
        };
        let details: Details = self.0.call("submissions.getByHash", &[("hash", hash)])?;
        if details.id != Some(submission.id) {
            return Ok(None);
        }
        let mut flags = BTreeMap::new();
        for case in details.categories.into_iter().flat_map(|c| c.test_cases) {
            let flag = flags.entry(dejagnu_test_id(&case.name)).or_insert(Flag {
                path: case.name,
                changed: false,
            });
            flag.changed |= case.change_flag > Some(0);
        }
        Ok(Some(flags))
    }
}
