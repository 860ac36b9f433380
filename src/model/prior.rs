//! Trees fitted on other projects, for a project that has no results yet.

use std::{fs, path::Path};

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use serde::{Deserialize, Serialize};

use super::{
    Examples,
    trees::{Table, Trees},
};

const SHIPPED: &[u8] = include_bytes!("../../models/prior.bin");
const MAX_BYTES: u64 = 64 << 20;
const ROUNDS: usize = 300;
const DISTANCE: f64 = 21.0;

/// Each project weighs as much as this many changes of one, or as its own if they are fewer.
const CHANGES_A_PROJECT: f32 = 250.0;

#[derive(Serialize, Deserialize)]
pub struct Prior(pub(super) Trees);

impl Prior {
    /// The prior in a file, or else the one that is compiled in.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            return postcard::from_bytes(SHIPPED).into_diagnostic();
        };
        let read = || match fs::metadata(file)?.len() > MAX_BYTES {
            true => Err(std::io::Error::other(format!(
                "it is larger than {} MB",
                MAX_BYTES >> 20
            ))),
            false => fs::read(file),
        };
        let bytes = read()
            .into_diagnostic()
            .wrap_err_with(|| format!("can't read {}", file.display()))?;
        postcard::from_bytes(&bytes).map_err(|_| {
            miette!(
                help = "`testcast prior` makes one",
                "{} is not a prior",
                file.display()
            )
        })
    }

    pub fn fit(projects: &[Examples]) -> Result<Self> {
        let Some(first) = projects.iter().find(|project| project.changes() > 0) else {
            bail!(
                help = "record results there, or set `snapshot_pattern`",
                "no test has changed in these projects"
            );
        };
        let mut table = Table::default();
        for project in projects {
            let scale = (CHANGES_A_PROJECT / project.changes() as f32).min(1.0);
            project
                .all
                .iter()
                .for_each(|example| example.add_to(&mut table, scale));
        }
        Trees::fit(&first.figures, table, ROUNDS, DISTANCE).map(Self)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_stdvec(self).into_diagnostic()
    }
}
