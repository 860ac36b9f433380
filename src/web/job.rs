//! A project's long work: one job at a time, whose progress anyone may read.

use std::{num::NonZeroUsize, thread};

use axum::http::StatusCode;
use miette::{IntoDiagnostic, Result};
use serde::Serialize;
use tokio::sync::watch;

use super::failure::Failure;
use crate::progress::Progress;

const MAX_NOTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Sync,
    Train,
}

/// The latest job of a project.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Job {
    /// Counts from 1; 0 before any job.
    pub number: usize,
    pub task: Option<Task>,
    pub running: bool,
    pub stage: String,
    pub done: usize,
    pub steps: usize,
    pub notes: Vec<String>,
    pub result: Option<String>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Default)]
pub struct Worker(watch::Sender<Job>);

impl Worker {
    pub fn job(&self) -> Job {
        self.0.borrow().clone()
    }

    /// Starts the work, unless the same task is running already.
    pub fn start(
        &self,
        task: Task,
        work: impl FnOnce(&dyn Progress) -> Result<String> + Send + 'static,
    ) -> Result<Job, Failure> {
        let is_new = self.0.send_if_modified(|job| {
            let is_idle = !job.running;
            if is_idle {
                *job = Job {
                    number: job.number + 1,
                    task: Some(task),
                    running: true,
                    stage: "Starting".into(),
                    ..Job::default()
                };
            }
            is_idle
        });
        let job = self.job();
        if is_new {
            tokio::spawn(self.clone().run(work));
        } else if job.task != Some(task) {
            let failure = Failure::new(StatusCode::CONFLICT, "another job is running");
            return Err(failure.help("wait until it ends"));
        }
        Ok(job)
    }

    /// Waits until no job runs, and gives the last one's failure.
    pub async fn finish(&self) -> Result<(), Failure> {
        let mut news = self.0.subscribe();
        let ended = news.wait_for(|job| !job.running).await;
        ended
            .ok()
            .and_then(|job| job.failure.clone())
            .map_or(Ok(()), Err)
    }

    async fn run(self, work: impl FnOnce(&dyn Progress) -> Result<String> + Send + 'static) {
        let progress = self.clone();
        let ended = tokio::task::spawn_blocking(move || own_pool()?.install(|| work(&progress)));
        let ended = ended.await;
        self.0.send_modify(|job| {
            job.running = false;
            match ended {
                Ok(Ok(result)) => job.result = Some(result),
                Ok(Err(report)) => job.failure = Some(report.into()),
                Err(_) => job.failure = Some(Failure::bug()),
            }
        });
    }
}

/// In rayon's global pool, a page's work would queue behind the job's. One core is left to pages.
fn own_pool() -> Result<rayon::ThreadPool> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let pool = rayon::ThreadPoolBuilder::new().num_threads((cores - 1).max(1));
    pool.build().into_diagnostic()
}

impl Progress for Worker {
    fn stage(&self, name: &str, steps: usize) {
        self.0
            .send_modify(|job| (job.stage, job.done, job.steps) = (name.to_owned(), 0, steps));
    }

    fn step(&self) {
        self.0.send_modify(|job| job.done += 1);
    }

    fn note(&self, text: &str) {
        self.0.send_modify(|job| {
            job.notes.push(text.to_owned());
            job.notes.truncate(MAX_NOTES);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn two_clicks_start_one_job_and_its_error_is_kept() {
        let worker = Worker::default();
        let (release, wait) = std::sync::mpsc::channel::<()>();
        let first = worker.start(Task::Train, move |_| {
            wait.recv().into_diagnostic()?;
            miette::bail!("the disk is full")
        });
        let second = worker.start(Task::Train, |_| Ok("a second job ran".into()));
        assert_eq!((first.unwrap().number, second.unwrap().number), (1, 1));
        let other = worker.start(Task::Sync, |_| Ok(String::new()));
        assert_eq!(other.unwrap_err().status, StatusCode::CONFLICT);

        release.send(()).unwrap();
        assert_eq!(worker.finish().await.unwrap_err().error, "the disk is full");
        let next = worker.start(Task::Sync, |_| Ok(String::new()));
        assert_eq!(next.unwrap().number, 2);
    }
}
