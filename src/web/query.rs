//! What a request may say, and how large it may be.

use std::time::Duration;

use axum::{
    extract::Request,
    http::{StatusCode, header},
    middleware::Next,
    response::Response,
};
use clap::ValueEnum;
use futures_util::StreamExt;
use serde::Deserialize;

use super::failure::Failure;
use crate::{
    change::Revision,
    project::{self, Model},
    select::Goal,
};

pub const MAX_UPLOAD_MIB: usize = 32;
pub const MAX_UPLOAD_BYTES: usize = MAX_UPLOAD_MIB << 20;

/// How long the rest of a refused upload is read and dropped.
const DRAIN: Duration = Duration::from_secs(10);

/// The options of `predict`, from a query or a form. An empty one is not given.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Asking {
    pub rev: String,
    pub base: String,
    pub confidence: String,
    /// It wins over a confidence, which a slider can't leave empty.
    pub budget: String,
    pub model: String,
}

#[derive(Deserialize)]
pub struct WhichTest {
    pub id: String,
}

impl Asking {
    /// About `rev`, which is `HEAD` by default.
    pub fn about_commit(&self) -> Result<project::Request, Failure> {
        let rev = given(&self.rev).unwrap_or("HEAD");
        self.about(Revision::Commit(rev.to_owned()))
    }

    pub fn about_patch(&self, patch: Vec<u8>) -> Result<project::Request, Failure> {
        if given(&self.rev).is_some() {
            let failure = invalid("`rev` does not go with a diff");
            return Err(
                failure.help("use GET for a revision, or `base` for where the diff applies")
            );
        }
        self.about(Revision::Patch(patch.into()))
    }

    fn about(&self, revision: Revision) -> Result<project::Request, Failure> {
        let confidence = given(&self.confidence).map(|text| text.parse().map(Goal::Confidence));
        let budget = given(&self.budget).map(|text| text.parse().map(Goal::Budget));
        let model = given(&self.model).map(|name| Model::from_str(name, true));
        let model = model.transpose().map_err(|_| {
            let names = model_names().collect::<Vec<_>>().join(", ");
            invalid("there is no such model").help(&format!("use one of: {names}"))
        })?;
        Ok(project::Request {
            base: given(&self.base).map(str::to_owned),
            goal: budget.or(confidence).transpose().map_err(invalid)?,
            model: model.unwrap_or_default(),
            ..revision.into()
        })
    }
}

pub fn model_names() -> impl Iterator<Item = String> {
    let models = Model::value_variants().iter();
    models.filter_map(|model| Some(model.to_possible_value()?.get_name().to_owned()))
}

/// Refuses by the announced length, before anything is read.
pub async fn refuse_large_uploads(request: Request, next: Next) -> Result<Response, Failure> {
    let length = request.headers().get(header::CONTENT_LENGTH);
    let length = length.and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    if length.is_none_or(|length| length <= MAX_UPLOAD_BYTES as u64) {
        return Ok(next.run(request).await);
    }
    // A client that is already sending would see a reset, not the answer, if nobody read on.
    if !request.headers().contains_key(header::EXPECT) {
        let rest = request.into_body().into_data_stream();
        let rest = rest.take_while(|chunk| std::future::ready(chunk.is_ok()));
        tokio::spawn(tokio::time::timeout(DRAIN, rest.count()));
    }
    Err(too_large())
}

pub fn too_large() -> Failure {
    let error = format!("an upload may be at most {MAX_UPLOAD_MIB} MiB");
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, error)
        .help("`testcast predict --diff FILE` takes larger diffs")
}

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn invalid(why: &str) -> Failure {
    Failure::new(StatusCode::BAD_REQUEST, why)
}
