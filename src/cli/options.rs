//! Options that several commands share.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use clap::Args;
use miette::{IntoDiagnostic, Result, WrapErr};

use crate::{
    change::{MAX_PATCH_BYTES, Revision},
    config::Confidence,
    project::{Model, Request},
    select::{Budget, Goal, Prediction, Shard},
};

/// Which change to look at.
#[derive(Args)]
pub struct ChangeOptions {
    /// A commit, or a range such as main..topic [default: the working tree]
    #[arg(long, value_name = "REVISION")]
    rev: Option<String>,
    /// A patch that applies to HEAD, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "rev")]
    diff: Option<PathBuf>,
    /// What to compare with [default: from the CI event or the default branch]
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
}

/// Which change to predict for, and how much to select.
#[derive(Args)]
pub struct PredictOptions {
    #[command(flatten)]
    change: ChangeOptions,
    /// The share of changed tests that the selection should hold [default: 0.95]
    #[arg(long, value_name = "SHARE")]
    confidence: Option<Confidence>,
    /// Select this much instead: a share of the tests (10%) or a time (5m)
    #[arg(long, conflicts_with = "confidence")]
    budget: Option<Budget>,
    /// Which model ranks and selects
    #[arg(long, value_enum, default_value_t)]
    model: Model,
    /// The environment, such as os=linux; only runs with these values count
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    env: Vec<(String, String)>,
    /// Only this job's part of the selection, by a hash of the ids; a plan's is by duration
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// The tests that the selection leaves out
    #[arg(long)]
    pub rest: bool,
}

impl ChangeOptions {
    pub fn request(&self) -> Result<Request> {
        let revision = match (&self.rev, &self.diff) {
            (Some(name), _) => Revision::Commit(name.clone()),
            (_, Some(path)) => Revision::Patch(
                read_patch(path)
                    .into_diagnostic()
                    .wrap_err_with(|| format!("can't read {}", path.display()))?,
            ),
            (None, None) => Revision::WorkingTree,
        };
        Ok(Request {
            base: self.base.clone(),
            ..revision.into()
        })
    }
}

impl PredictOptions {
    pub fn request(&self) -> Result<Request> {
        Ok(Request {
            goal: (self.confidence.map(Goal::Confidence)).or(self.budget.map(Goal::Budget)),
            model: self.model,
            env: self.env.iter().cloned().collect(),
            ..self.change.request()?
        })
    }

    /// Applies `--rest` and `--shard`, after which the selection may be empty.
    pub fn narrow(&self, prediction: &mut Prediction) {
        if self.rest {
            prediction.keep_the_rest();
        }
        if let Some(shard) = self.shard {
            prediction.keep_shard(shard);
        }
    }
}

pub(super) fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into()))
        .ok_or("write it as KEY=VALUE, such as os=linux")
}

/// Reads one byte past the limit, which is enough for the patch's reader to refuse it.
fn read_patch(path: &Path) -> io::Result<Bytes> {
    let (source, size): (Box<dyn Read>, _) = match path.to_str() {
        Some("-") => (Box::new(io::stdin()), 0),
        _ => (Box::new(File::open(path)?), path.metadata()?.len()),
    };
    // A buffer that grows is copied, and so takes twice its size.
    let enough = MAX_PATCH_BYTES as u64 + 1;
    let mut bytes = Vec::with_capacity(size.min(enough) as usize);
    source.take(enough).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
