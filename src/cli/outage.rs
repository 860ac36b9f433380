//! Going on without a store that can't be reached.

use miette::{IntoDiagnostic, Report, Result};
use tempfile::TempDir;

use super::{Global, Terminal};
use crate::{
    progress::Progress,
    project::{Options, Project, in_a_line},
};

/// Why the store did not open. The empty one that stands in for it lasts as long as this.
pub(super) struct Outage {
    pub error: Report,
    _stand_in: TempDir,
}

impl Outage {
    pub fn note(&self) {
        let why = in_a_line(&self.error);
        Terminal::default().note(&format!("going on without the store: {why}"));
    }
}

impl Global {
    pub(super) fn project_despite_outage(&self) -> Result<(Project, Option<Outage>)> {
        let error = match self.project() {
            Ok(project) => return Ok((project, None)),
            Err(error) => error,
        };
        let stand_in = TempDir::new().into_diagnostic()?;
        let options = Options {
            store: Some(stand_in.path().to_string_lossy().into_owned()),
            ..self.options()
        };
        // If the store was not at fault, this fails in the same way.
        let project = Project::open(".".as_ref(), &options)?;
        Ok((
            project,
            Some(Outage {
                error,
                _stand_in: stand_in,
            }),
        ))
    }
}
