//! Pipelines for CI services, from the templates in `recipes/`.

use aho_corasick::AhoCorasick;
use miette::{IntoDiagnostic, Result, ensure};

use super::Offer;
use crate::{
    config::{DEFAULT_SUITE, Suite},
    runner::Runner,
};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Service {
    Github,
    Gitlab,
    Kubernetes,
}

impl Service {
    /// The files for each suite, which comes with its runner.
    pub(super) fn offers(
        self,
        suites: &[(Suite, &dyn Runner)],
        branch: &str,
        shards: usize,
    ) -> Result<Vec<Offer>> {
        ensure!(
            !suites.is_empty(),
            help = "set `runner` in testcast.toml, or write the pipeline as testcast's docs/ci.md describes",
            "no suite has a runner that testcast knows"
        );
        let mut offers = Vec::new();
        for (suite, runner) in suites {
            let root = if suite.root.is_empty() {
                "."
            } else {
                &suite.root
            };
            let name = match suite.name.as_str() {
                DEFAULT_SUITE => "testcast".to_owned(),
                name => format!("testcast-{}", name.to_lowercase().replace('_', "-")),
            };
            let values = [
                ("@NAME@", name),
                ("@SUITE@", scalar(&suite.name)?),
                ("@ROOT@", scalar(root)?),
                ("@BRANCH@", scalar(branch)?),
                ("@COMMAND@", runner.usual_command().to_owned()),
                ("@SHARDS@", shards.to_string()),
                ("@SHARD_LIST@", itertools::join(1..=shards, ", ")),
                ("@VERSION@", env!("CARGO_PKG_VERSION").to_owned()),
            ];
            let (marks, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
            let marks = AhoCorasick::new(marks).into_diagnostic()?;
            offers.extend(self.templates().iter().map(|(path, text)| Offer {
                path: marks.replace_all(path, &values),
                text: marks.replace_all(text, &values),
            }));
        }
        Ok(offers)
    }

    fn templates(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Github => &[
                (
                    ".github/workflows/@NAME@.yml",
                    include_str!("../../../recipes/github.yml"),
                ),
                (
                    ".github/workflows/@NAME@-import.yml",
                    include_str!("../../../recipes/github-import.yml"),
                ),
            ],
            Self::Gitlab => &[(
                ".gitlab/@NAME@.yml",
                include_str!("../../../recipes/gitlab.yml"),
            )],
            Self::Kubernetes => &[(
                "kubernetes/@NAME@.yml",
                include_str!("../../../recipes/kubernetes.yml"),
            )],
        }
    }
}

/// Text as a YAML scalar. Templates hand these to a shell only through variables, but all three
/// services expand `$` themselves.
fn scalar(text: &str) -> Result<String> {
    ensure!(
        !text.contains('$'),
        help = "rename it, or write the pipeline as testcast's docs/ci.md describes",
        "a CI service would expand the `$` in {text:?}"
    );
    serde_json::to_string(text).into_diagnostic()
}
