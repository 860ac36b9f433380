//! Trees fitted on other projects, for a project that has no results yet.

use std::{fs, path::Path};

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use serde::{Deserialize, Serialize};

use super::{
    Examples,
    trees::{Table, Trees},
};
use crate::store::checked;

const STAMP: &str = "testcast prior 1\n";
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
            return checked::decode(STAMP, SHIPPED)
                .ok_or_else(|| miette!("the shipped prior is damaged"));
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
        checked::decode(STAMP, &bytes).ok_or_else(|| {
            let fault = match bytes.starts_with(STAMP.as_bytes()) {
                true => "is damaged",
                false => "is not a prior of this version",
            };
            miette!(
                help = "`testcast prior` makes one",
                "{} {fault}",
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
        checked::encode(STAMP, self).into_diagnostic()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prior_with_any_part_altered_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let load = |bytes: &[u8]| {
            fs::write(&file, bytes).unwrap();
            Prior::load(Some(file.path())).map_err(|error| error.to_string())
        };
        let bytes = Prior::load(None).unwrap().to_bytes().unwrap();
        assert!(load(&bytes).is_ok());
        // The first of these is in a figure's name, which nothing but the checksum can check.
        for at in [STAMP.len() + 4, bytes.len() / 2, bytes.len() - 1] {
            let mut altered = bytes.clone();
            altered[at] ^= 1;
            assert!(load(&altered).is_err_and(|error| error.ends_with("is damaged")));
        }
        assert!(load(b"").is_err_and(|error| error.contains("is not a prior")));
    }
}
