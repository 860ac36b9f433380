//! Pipelines for CI services, from the templates in `recipes/`.

use aho_corasick::AhoCorasick;
use miette::{IntoDiagnostic, Result, ensure};

use super::Offer;
use crate::config::{DEFAULT_SUITE, Suite};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Service {
    Github,
    Gitlab,
    Kubernetes,
}

/// The usual command of each runner whose name is not all of it.
const COMMANDS: [(&str, &str); 12] = [
    ("nextest", "cargo nextest run --workspace --no-fail-fast"),
    ("cargo-test", "cargo test --workspace --no-fail-fast"),
    ("go", "go test ./..."),
    ("maven", "mvn --batch-mode --fail-at-end test"),
    ("gradle", "./gradlew test --continue"),
    ("rspec", "bundle exec rspec"),
    ("vitest", "npx vitest run"),
    ("jest", "npx jest"),
    ("dotnet", "dotnet test"),
    ("bazel", "bazel test //..."),
    ("ctest", "ctest --test-dir build"),
    ("dejagnu", "runtest"),
];

pub(super) fn usual_command(runner: &str) -> &str {
    let own = COMMANDS.iter().find(|(name, _)| *name == runner);
    own.map_or(runner, |(_, command)| command)
}

impl Service {
    /// The files for each suite, which comes with its runner's name.
    pub(super) fn offers(
        self,
        suites: &[(Suite, &str)],
        branch: &str,
        shards: usize,
    ) -> Result<Vec<Offer>> {
        ensure!(
            !suites.is_empty(),
            help = "set `runner` in testcast.toml, or write the pipeline as docs/ci.md describes",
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
                ("@COMMAND@", usual_command(runner).to_owned()),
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
        help = "rename it, or write the pipeline as docs/ci.md describes",
        "a CI service would expand the `$` in {text:?}"
    );
    serde_json::to_string(text).into_diagnostic()
}
