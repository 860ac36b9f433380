//! The list of projects.

use std::sync::Arc;

use axum::extract::State;
use maud::html;

use super::{
    Shown, document,
    parts::{date, empty, project_url, prose},
};
use crate::web::projects::Projects;

pub async fn page(State(projects): State<Arc<Projects>>) -> Shown {
    let projects = projects.summaries().await?;
    let body = html! {
        h1 { "Projects" }
        p.lead { "Which tests will behave differently after a change?" }
        @if projects.is_empty() {
            div.card { (empty("No projects", "Start `testcast serve` in a repository, or name some after it.")) }
        }
        div.columns {
            @for project in &projects {
                a.card href=(project_url(&project.name)) {
                    h2 {
                        (project.name)
                        @if project.source != "local" { " " span.badge { "ResultCloud" } }
                        @if project.job.running { " " span.badge.edited { "working" } }
                    }
                    p { (prose(project.training.as_deref().unwrap_or("Not trained yet."))) }
                    @if let Some(head) = &project.head {
                        p.muted { span.hash { (head.id.short()) } " · " (date(head.time)) " · " (head.subject) }
                    }
                }
            }
        }
    };
    Ok(document("Projects", html! {}, body))
}
