//! `testcast.toml`. Every key is optional, and an unknown key is an error.

mod values;

use std::{collections::BTreeMap, fs, io::ErrorKind, path::Path, time::Duration};

use itertools::Itertools;
use miette::{IntoDiagnostic, LabeledSpan, NamedSource, Result, WrapErr, bail, miette};
use serde::Deserialize;

pub use values::{Confidence, Globs, Pattern};

pub const FILE_NAME: &str = "testcast.toml";

/// The name of the suite that `[tests]` describes.
pub const DEFAULT_SUITE: &str = "default";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Paths left out of a change's files, counters and words.
    pub ignore: Globs,
    /// Paths whose edit runs every test.
    pub run_all: Globs,
    /// Ids of tests that always run.
    pub always: Globs,
    /// How many counters chi-squared picks for each test's own models.
    pub k_best: Option<std::num::NonZeroUsize>,
    /// The branch that changes are merged into, where git does not tell.
    pub default_branch: Option<String>,
    /// Branches beside the default one that are no topic branches, where their names don't tell.
    pub long_lived: Option<Globs>,
    pub check: Limits,
    pub resultcloud: Option<ResultCloud>,
    tests: Option<Suite>,
    suite: BTreeMap<String, Suite>,
}

/// A set of tests with one runner and one history.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
    #[serde(skip)]
    pub name: String,
    /// The folder that the runner starts in, from the top of the repository; empty for the top.
    #[serde(deserialize_with = "values::folder")]
    pub root: String,
    pub runner: Option<String>,
    /// Paths of tests. The groups, joined by `/`, are the test's id.
    pub pattern: Option<Pattern>,
    /// Paths of expected output, which wins where both patterns match.
    pub snapshot_pattern: Option<Pattern>,
    /// Paths that are neither tests nor expected output.
    pub exclude: Option<Pattern>,
    /// The default of `--confidence`.
    pub confidence: Option<Confidence>,
}

/// Past these, `status --check` fails and `run` runs everything.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The age of the mainline's last full run.
    #[serde(deserialize_with = "values::duration")]
    pub full_run_age: Duration,
    /// The changes with a changed test that the model has not learned from.
    pub untrained_changes: usize,
    /// The lowest observed catch rate. By default it is the suite's confidence.
    pub catch_rate: Option<Confidence>,
    /// How far back that rate is observed.
    #[serde(deserialize_with = "values::duration")]
    pub catch_window: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            full_run_age: Duration::from_hours(7 * 24),
            untrained_changes: 100,
            catch_rate: None,
            catch_window: Duration::from_hours(30 * 24),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResultCloud {
    pub url: String,
    pub project: NameOrId,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a project's name or id")]
pub enum NameOrId {
    Id(u64),
    Name(String),
}

impl Config {
    /// Reads the configuration in `folder`, or gives the defaults where there is none.
    pub fn load(folder: &Path) -> Result<Self> {
        match fs::read(folder.join(FILE_NAME)) {
            Ok(bytes) => Self::parse(&encoding_rs::UTF_8.decode(&bytes).0),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error)
                .into_diagnostic()
                .wrap_err(format!("can't read {FILE_NAME}")),
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text).map_err(|error| {
            let labels = Vec::from_iter(error.span().map(LabeledSpan::underline));
            miette!(labels = labels, "{FILE_NAME}: {}", error.message())
                .with_source_code(NamedSource::new(FILE_NAME, text.to_owned()))
        })?;
        if config.tests.is_some() && !config.suite.is_empty() {
            bail!(
                help = "rename [tests] to [suite.{DEFAULT_SUITE}], which keeps its history",
                "{FILE_NAME} has both [tests] and [suite.NAME] tables"
            );
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let is_odd = |name: &&String| name.is_empty() || !name.chars().all(is_plain);
        if let Some(name) = config.suite.keys().find(is_odd) {
            bail!(
                help = "it names a folder of the store, so use letters, digits, `-` and `_`",
                "{FILE_NAME}: `{name}` can't name a suite"
            );
        }
        Ok(config)
    }

    /// Every suite, by name. There is always at least one.
    pub fn suites(&self) -> Vec<Suite> {
        let named = |name: &str, suite: Suite| Suite {
            name: name.to_owned(),
            ..suite
        };
        if self.suite.is_empty() {
            return vec![named(DEFAULT_SUITE, self.tests.clone().unwrap_or_default())];
        }
        let suites = self.suite.iter();
        suites
            .map(|(name, suite)| named(name, suite.clone()))
            .collect()
    }

    /// The suite that `--suite` names, or the only one.
    pub fn suite(&self, name: Option<&str>) -> Result<Suite> {
        let suites = self.suites();
        let names = suites.iter().map(|suite| &suite.name).join(", ");
        suites
            .into_iter()
            .filter(|suite| name.is_none_or(|name| name == suite.name))
            .exactly_one()
            .map_err(|_| {
                let help = format!("pass --suite with one of: {names}");
                match name {
                    Some(name) => miette!(help = help, "there is no suite `{name}`"),
                    None => miette!(help = help, "this repository has several suites"),
                }
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        Config::parse(text).unwrap_err().to_string()
    }

    #[test]
    fn mistakes_are_refused_by_name() {
        assert!(refusal("ignored = []").contains("unknown field `ignored`"));
        assert!(refusal("[tests]\npattern = '('").contains("unclosed group"));
        assert!(refusal("[tests]\nconfidence = 95").contains("at most 1"));
        assert!(refusal("[suite.'../x']").contains("can't name a suite"));
        assert!(refusal("[tests]\n[suite.api]").contains("both"));
    }

    #[test]
    fn a_folder_covers_its_files_however_it_is_typed() {
        for typed in [
            "db", "db/", "./db", "/db", "db/**", r"db\up", r".\db\", r"db\*",
        ] {
            let config = Config::parse(&format!("run_all = ['{typed}']")).unwrap();
            assert!(config.run_all.matches("db/up/1.sql"), "{typed}");
            assert!(!config.run_all.matches("dbx/1.sql"), "{typed}");
        }
    }

    #[test]
    fn a_backslash_still_escapes_and_may_be_part_of_an_id() {
        let config = Config::parse(r"always = ['App\Smoke*', 'app/\[id\]/*']").unwrap();
        assert!(config.always.matches(r"App\SmokeTest::starts"));
        assert!(config.always.matches("app/[id]/page.test.ts"));
        assert!(!config.always.matches("app/i/page.test.ts"));
    }

    #[test]
    fn a_glob_that_could_never_match_is_refused() {
        assert!(refusal("ignore = ['docs', '!docs/conf.py']").contains("can't be negated"));
        assert!(refusal("run_all = ['./']").contains("write `*`"));
        assert!(refusal("run_all = ['db/[']").contains("`db/[`: unclosed"));
    }

    #[test]
    fn several_suites_need_a_name() {
        let config = Config::parse("[suite.api]\nroot = './api/'\n[suite.web]").unwrap();
        assert!(config.suite(None).is_err());
        assert_eq!(config.suite(Some("api")).unwrap().root, "api");
    }
}
