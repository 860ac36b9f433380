//! The pages. maud escapes all that is spliced into them, so text from a repository stays text.

mod home;
mod overview;
pub mod parts;
mod prediction;
mod revisions;
mod suite;
mod test;
mod upload;

use std::sync::Arc;

use axum::{
    Router,
    http::StatusCode,
    response::Html,
    routing::{get, post},
};
use maud::{DOCTYPE, Markup, html};

use super::{
    failure::Failure,
    job::Task,
    projects::{Projects, Served},
};

type Document = Html<String>;
type Shown = Result<Document, Failure>;

/// A project's sections: the end of each one's path, and its name.
type Tab = (&'static str, &'static str);
const OVERVIEW: Tab = ("", "Overview");
const TESTS: Tab = ("/tests", "Tests");
const REVISIONS: Tab = ("/revisions", "Revisions");
const UPLOAD: Tab = ("/predict", "Try a diff");

pub fn routes() -> Router<Arc<Projects>> {
    let start = |task| post(move |served: Served| overview::start(served, task));
    Router::new()
        .route("/", get(home::page))
        .route("/projects/{name}", get(overview::page))
        .route("/projects/{name}/sync", start(Task::Sync))
        .route("/projects/{name}/train", start(Task::Train))
        .route("/projects/{name}/tests", get(suite::page))
        .route("/projects/{name}/test", get(test::page))
        .route("/projects/{name}/revisions", get(revisions::log))
        .route("/projects/{name}/revision", get(revisions::page))
        .route(
            "/projects/{name}/predict",
            get(upload::page).post(upload::predict),
        )
}

pub fn failure(failure: &Failure) -> Document {
    if failure.status == StatusCode::UNAUTHORIZED {
        let form = html! {
            form.card.narrow method="post" action="/sign-in" {
                h1 { "Sign in" }
                p.muted role="alert" { (parts::sentence(&failure.error)) }
                label { "Token" input type="password" name="token" required autofocus; }
                button.primary { "Sign in" }
            }
        };
        return document("Sign in", html! {}, form);
    }
    let body = html! {
        h1 { "That did not work" }
        div #result { (parts::problem(failure)) }
        p { a href="/" { "Back to the projects" } }
    };
    document("Error", html! {}, body)
}

fn project_page(served: &Served, tab: Tab, title: &str, body: Markup) -> Document {
    let navigation = html! {
        a.project href=(served.url("")) { (served.name) }
        nav aria-label="Project" {
            @for (path, name) in [OVERVIEW, TESTS, REVISIONS, UPLOAD] {
                a href=(served.url(path)) aria-current=[(path == tab.0).then_some("page")] { (name) }
            }
        }
    };
    document(&format!("{title} · {}", served.name), navigation, body)
}

fn document(title: &str, navigation: Markup, body: Markup) -> Document {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · testcast" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                script defer src="/assets/app.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header { div {
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "testcast" }
                    (navigation)
                } }
                main #main { (body) }
            }
        }
    };
    Html(page.into_string())
}
