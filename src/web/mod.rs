//! The web application and its JSON API. It parses and presents; the work is done by `Project`.

mod access;
mod api;
mod charts;
mod failure;
mod job;
mod pages;
mod projects;
mod query;

use std::{net::TcpListener, sync::Arc};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderName, HeaderValue, header},
    middleware::{from_fn, from_fn_with_state, map_response},
    response::Response,
    routing::{get, post},
};
use miette::{IntoDiagnostic, Result};

pub use access::Access;
pub use projects::Projects;

/// The path, type and content of each file that is compiled in.
const ASSETS: [(&str, &str, &str); 3] = [
    (
        "/assets/style.css",
        "text/css; charset=utf-8",
        include_str!("assets/style.css"),
    ),
    (
        "/assets/app.js",
        "text/javascript; charset=utf-8",
        include_str!("assets/app.js"),
    ),
    (
        "/assets/icon.svg",
        "image/svg+xml",
        include_str!("assets/icon.svg"),
    ),
];

/// Sent with every response. No inline script or style runs, and no other site may embed one.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, browsers would send our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cache-control", "private, no-cache"),
];

/// Answers requests until the process ends. A kill loses nothing, since the store is atomic.
pub fn serve(listener: TcpListener, projects: Projects, access: Access) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
    let served = runtime.block_on(async {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        axum::serve(listener, router(projects, access)).await
    });
    served.into_diagnostic()
}

fn router(projects: Projects, access: Access) -> Router {
    let mut open = Router::new().route("/sign-in", post(access::sign_in));
    for (path, kind, content) in ASSETS {
        let asset = move || async move { ([(header::CONTENT_TYPE, kind)], content) };
        open = open.route(path, get(asset));
    }
    Router::new()
        .merge(pages::routes())
        .merge(api::routes())
        .with_state(Arc::new(projects))
        .layer(from_fn_with_state(access, access::require_token))
        .merge(open.with_state(access))
        .layer(DefaultBodyLimit::max(query::MAX_UPLOAD_BYTES))
        .layer(from_fn(query::refuse_large_uploads))
        .layer(from_fn_with_state(access, access::refuse_other_sites))
        .layer(from_fn(failure::present))
        .layer(map_response(with_headers))
}

async fn with_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        let name = HeaderName::from_static(name);
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
