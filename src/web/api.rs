//! The JSON API, which `docs/web.md` describes.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use miette::IntoDiagnostic;
use serde::Serialize;

use super::{
    failure::Failure,
    job::Task,
    projects::{Projects, Served},
    query::{Asking, WhichTest},
};
use crate::{
    change::Target,
    progress::Silent,
    project::{
        Project,
        browse::{RevisionView, Search, TestView},
    },
};

type Answer = Result<Response, Failure>;

pub fn routes() -> Router<Arc<Projects>> {
    Router::new()
        .route("/api/projects", get(projects))
        .route("/api/projects/{name}", get(status))
        .route("/api/projects/{name}/backtest", get(backtest))
        .route("/api/projects/{name}/job", get(job))
        .route(
            "/api/projects/{name}/sync",
            post(|served: Served| start(served, Task::Sync)),
        )
        .route(
            "/api/projects/{name}/train",
            post(|served: Served| start(served, Task::Train)),
        )
        .route("/api/projects/{name}/tests", get(tests))
        .route("/api/projects/{name}/test", get(test))
        .route("/api/projects/{name}/revisions", get(revisions))
        .route("/api/projects/{name}/revision", get(revision))
        .route(
            "/api/projects/{name}/predict",
            get(predict_commit).post(predict_patch),
        )
}

pub fn find_test(project: &Project, id: &str) -> Result<TestView, Failure> {
    let missing = || Failure::new(StatusCode::NOT_FOUND, format!("there is no test `{id}`"));
    project.browse_test(id)?.ok_or_else(missing)
}

pub fn find_revision(project: &Project, target: &Target) -> Result<RevisionView, Failure> {
    let missing = || Failure::new(StatusCode::NOT_FOUND, "that revision is no commit");
    project.browse_revision(target)?.ok_or_else(missing)
}

async fn projects(State(projects): State<Arc<Projects>>) -> Answer {
    Ok(Json(projects.summaries().await?).into_response())
}

async fn status(served: Served) -> Answer {
    answer(served, |project| Ok(project.status(&Silent)?)).await
}

async fn backtest(served: Served) -> Answer {
    let missing = || Failure::new(StatusCode::NOT_FOUND, "this project is not trained yet");
    answer(served, move |project| {
        project.saved_backtest().ok_or_else(missing)
    })
    .await
}

async fn job(served: Served) -> Response {
    Json(served.worker.job()).into_response()
}

async fn start(served: Served, task: Task) -> Answer {
    Ok((StatusCode::ACCEPTED, Json(served.start(task)?)).into_response())
}

async fn tests(served: Served, Query(search): Query<Search>) -> Answer {
    answer(served, move |project| Ok(project.browse_tests(&search)?)).await
}

async fn test(served: Served, Query(which): Query<WhichTest>) -> Answer {
    answer(served, move |project| find_test(project, &which.id)).await
}

async fn revisions(served: Served, Query(search): Query<Search>) -> Answer {
    answer(served, move |project| Ok(project.browse_log(&search)?)).await
}

async fn revision(served: Served, Query(asking): Query<Asking>) -> Answer {
    let request = asking.about_commit()?;
    answer(served, move |project| {
        find_revision(project, &project.target(&request)?)
    })
    .await
}

async fn predict_commit(served: Served, Query(asking): Query<Asking>) -> Answer {
    let request = asking.about_commit()?;
    answer(served, move |project| {
        Ok(project.predict(&request, &Silent)?)
    })
    .await
}

async fn predict_patch(served: Served, Query(asking): Query<Asking>, patch: Bytes) -> Answer {
    let request = asking.about_patch(patch.into())?;
    served.prepare().await?;
    answer(served, move |project| {
        Ok(project.predict(&request, &Silent)?)
    })
    .await
}

/// The same bytes as `--format json` prints. They may be megabytes, so they are made in turn too.
async fn answer<T: Serialize>(
    served: Served,
    work: impl FnOnce(&Project) -> Result<T, Failure> + Send + 'static,
) -> Answer {
    let text = served.work(move |project, _| {
        let mut text = serde_json::to_vec(&work(project)?).into_diagnostic()?;
        text.push(b'\n');
        Ok(text)
    });
    Ok(([(header::CONTENT_TYPE, "application/json")], text.await?).into_response())
}
