//! `testcast export` and `testcast import`.

use std::path::PathBuf;

use clap::Args;
use miette::Result;

use super::{Terminal, forget::report};
use crate::project::Project;

#[derive(Args)]
#[command(after_help = "Example:
  testcast export ../runs.json")]
pub struct Export {
    /// The file to write
    file: PathBuf,
    /// Ids from `testcast runs`, or their first digits [default: the runs of HEAD]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
}

#[derive(Args)]
#[command(after_help = "Example:
  testcast --store s3://team/shop import runs.json")]
pub struct Import {
    /// Files that `testcast export` wrote
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

impl Export {
    pub fn execute(self, project: &Project) -> Result<()> {
        let ids = project.export(&self.file, &self.runs, &Terminal::default())?;
        report("exported", &ids)
    }
}

impl Import {
    pub fn execute(self, project: &Project) -> Result<()> {
        report("imported", &project.import(&self.files)?)
    }
}
