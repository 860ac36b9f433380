//! A request that failed, as JSON for the API and as a page for people.

use axum::{
    Extension, Json,
    body::to_bytes,
    extract::{Request, multipart::MultipartError},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use itertools::Itertools;
use serde::Serialize;

use super::{pages, query};

/// The most that is read of the text with which axum refuses a request.
const MAX_REJECTION_BYTES: usize = 4096;

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: String,
    pub help: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self {
            status,
            error: error.into(),
            help: None,
        }
    }

    pub fn help(self, help: &str) -> Self {
        Self {
            help: Some(help.to_owned()),
            ..self
        }
    }

    /// For work that panicked. The details are on the server's standard error.
    pub fn bug() -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "this is a bug in testcast",
        )
        .help("please report it, with what the server printed")
    }
}

/// What makes the command line exit with 1.
impl From<miette::Report> for Failure {
    fn from(report: miette::Report) -> Self {
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            error: report.chain().join(": "),
            help: report.help().map(|help| help.to_string()),
        }
    }
}

impl From<MultipartError> for Failure {
    fn from(error: MultipartError) -> Self {
        Self::new(error.status(), error.body_text())
    }
}

/// It has no body until [`present`] gives it one.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// Gives our failures and axum's own refusals one form.
pub async fn present(request: Request, next: Next) -> Response {
    let is_api = request.uri().path().starts_with("/api/");
    let response = next.run(request).await;
    let status = response.status();
    if status.as_u16() < 400 {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let body = to_bytes(body, MAX_REJECTION_BYTES)
        .await
        .unwrap_or_default();
    let failure = match parts.extensions.remove::<Failure>() {
        _ if status == StatusCode::PAYLOAD_TOO_LARGE => query::too_large(),
        Some(failure) => failure,
        None if body.is_empty() => Failure::new(status, status.canonical_reason().unwrap_or("")),
        None => Failure::new(status, String::from_utf8_lossy(&body)),
    };
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    match is_api {
        true => (parts, Json(failure)).into_response(),
        false => (parts, pages::failure(&failure)).into_response(),
    }
}
