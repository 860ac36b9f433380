//! The projects that are served. Each request opens its own, so it sees what a command would.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    extract::{self, FromRequestParts},
    http::{StatusCode, request::Parts},
};
use miette::{IntoDiagnostic, Result};
use serde::Serialize;
use tokio::sync::Semaphore;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    failure::Failure,
    job::{Job, Task, Worker},
};
use crate::{
    change::Repo,
    config::{NameOrId, ResultCloud},
    progress::Progress,
    project::{Options, Project, browse::CommitView, locate},
    results::resultcloud::{Client, Patience},
    wording::counted,
};

/// Requests that work at once. Each holds an index in memory, so the others wait their turn.
static TURNS: Semaphore = Semaphore::const_new(4);

pub struct Projects {
    /// For the next repository. Only the first gets the store and the suite: two that shared a
    /// store would mix their runs.
    options: Options,
    all: Vec<Served>,
}

/// One suite of one repository, under a name.
#[derive(Clone)]
pub(super) struct Served {
    pub name: String,
    pub worker: Worker,
    folder: PathBuf,
    options: Options,
    cloud: Option<Cloud>,
}

#[derive(Clone)]
struct Cloud {
    settings: ResultCloud,
    repository: String,
}

/// What the list of projects says of one. It reads no history.
#[derive(Serialize)]
pub(super) struct Summary {
    pub name: String,
    pub source: &'static str,
    /// `None` until it is cloned, or has a commit.
    pub head: Option<CommitView>,
    /// The last training's result.
    pub training: Option<String>,
    pub job: Job,
}

impl Projects {
    pub fn new(options: Options) -> Self {
        let all = Vec::new();
        Self { options, all }
    }

    /// Adds each suite of the repository that holds `folder`, unless it is there already.
    pub fn add_repository(&mut self, folder: &Path) -> Result<()> {
        let suites = Project::open_each(folder, &self.options)?;
        let options = self.options.clone();
        (self.options.store, self.options.suite) = (None, None);
        let home = fs::canonicalize(locate(folder)?.1).into_diagnostic()?;
        for project in &suites {
            let suite = Some(project.suite.name.clone());
            let is_same = |other: &Served| other.folder == home && other.options.suite == suite;
            if self.all.iter().any(is_same) {
                continue;
            }
            let name = home.file_name().unwrap_or_default().to_string_lossy();
            let name = name.trim_end_matches(".git");
            let name = match suites.len() {
                1 => name.to_owned(),
                _ => format!("{name}.{}", project.suite.name),
            };
            let options = Options {
                suite,
                ..options.clone()
            };
            self.add(&name, home.clone(), options, None);
        }
        Ok(())
    }

    /// Adds the server's projects that have a git repository. None is cloned yet.
    pub fn add_resultcloud(&mut self, url: &str, clones: &Path) -> Result<()> {
        let server = clones.join(format!("{:016x}", xxh3_64(url.as_bytes())));
        for project in Client::new(url, Patience::default())?.git_projects()? {
            let cloud = project.repository().map(|repository| Cloud {
                repository: repository.to_owned(),
                settings: ResultCloud {
                    url: url.to_owned(),
                    project: NameOrId::Id(project.id),
                },
            });
            let options = Options {
                store: None,
                suite: None,
                ..self.options.clone()
            };
            self.add(
                &project.name,
                server.join(project.id.to_string()),
                options,
                cloud,
            );
        }
        Ok(())
    }

    pub(super) async fn summaries(self: Arc<Self>) -> Result<Vec<Summary>, Failure> {
        in_turn(move || Ok(self.all.iter().map(Served::summary).collect())).await
    }

    /// The name is made fit for a URL's path, and unique.
    fn add(&mut self, name: &str, folder: PathBuf, options: Options, cloud: Option<Cloud>) {
        let plain = name.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
        let plain = Some(plain.trim_matches('.')).filter(|name| !name.is_empty());
        let plain = plain.unwrap_or("project");
        let (mut name, mut count) = (plain.to_owned(), 1);
        while self.all.iter().any(|other| other.name == name) {
            count += 1;
            name = format!("{plain}-{count}");
        }
        self.all.push(Served {
            name,
            worker: Worker::default(),
            folder,
            options,
            cloud,
        });
    }
}

impl Served {
    pub fn awaits_clone(&self) -> bool {
        self.cloud.is_some() && !self.folder.exists()
    }

    /// Makes the first clone and sync, if they are due, and waits for them.
    pub async fn prepare(&self) -> Result<(), Failure> {
        let job = self.worker.job();
        let is_first_sync = job.running && job.number == 1 && job.task == Some(Task::Sync);
        if self.awaits_clone() {
            self.start(Task::Sync)?;
        } else if !(self.cloud.is_some() && is_first_sync) {
            return Ok(());
        }
        self.worker.finish().await
    }

    /// Opens the project and works on it, off the threads that answer requests.
    pub async fn work<T: Send + 'static>(
        self,
        work: impl FnOnce(&Project, &Self) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        if self.awaits_clone() {
            let failure = Failure::new(StatusCode::CONFLICT, "this project is not cloned yet");
            return Err(failure.help("start a sync, from its overview or through the API"));
        }
        in_turn(move || work(&self.open()?, &self)).await
    }

    pub fn start(&self, task: Task) -> Result<Job, Failure> {
        let served = self.clone();
        self.worker.start(task, move |progress| match task {
            Task::Sync => served.sync(progress),
            Task::Train => served.train(progress),
        })
    }

    fn sync(&self, progress: &dyn Progress) -> Result<String> {
        if let Some(cloud) = &self.cloud {
            progress.stage("Fetching the repository", 0);
            Repo::clone_or_update(&cloud.repository, &self.folder)?;
        }
        let new = self.open()?.sync(progress)?;
        Ok(format!(
            "Up to date. New commits: {}; new runs: {}.",
            new.commits, new.runs
        ))
    }

    fn train(&self, progress: &dyn Progress) -> Result<String> {
        if self.awaits_clone() {
            self.sync(progress)?;
        }
        Ok(match self.open()?.train(progress)? {
            Some(backtest) => format!("Trained on {}.", counted(backtest.learned_from, "change")),
            None => "Nothing to learn from: no test has changed in a recorded run.".into(),
        })
    }

    fn open(&self) -> Result<Project> {
        let mut project = Project::open(&self.folder, &self.options)?;
        if let Some(cloud) = &self.cloud {
            project.config.resultcloud = Some(cloud.settings.clone());
        }
        Ok(project)
    }

    fn summary(&self) -> Summary {
        let project = (!self.awaits_clone()).then(|| self.open().ok()).flatten();
        let backtest = project.as_ref().and_then(Project::saved_backtest);
        Summary {
            name: self.name.clone(),
            source: if self.cloud.is_some() {
                "resultcloud"
            } else {
                "local"
            },
            head: project.and_then(|project| project.commit("HEAD").ok()),
            training: backtest.map(|backtest| backtest.headline()),
            job: self.worker.job(),
        }
    }
}

/// The project that a request's path names.
impl FromRequestParts<Arc<Projects>> for Served {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        projects: &Arc<Projects>,
    ) -> Result<Self, Failure> {
        let name = extract::Path::<String>::from_request_parts(parts, projects).await;
        let name = name.map(|name| name.0).unwrap_or_default();
        let found = projects.all.iter().find(|served| served.name == name);
        found.cloned().ok_or_else(|| {
            Failure::new(
                StatusCode::NOT_FOUND,
                format!("there is no project `{name}`"),
            )
            .help("the front page and /api/projects list them")
        })
    }
}

async fn in_turn<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let turn = TURNS.acquire().await;
    // The turn lasts as long as the work, even if the client has hung up.
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await.unwrap_or_else(|_| Err(Failure::bug()))
}
