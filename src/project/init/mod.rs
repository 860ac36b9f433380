//! A first `testcast.toml`, and pipelines for CI services, from what a repository holds.

mod recipes;
mod snapshots;
mod suites;

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::Path,
    sync::Arc,
};

use miette::{IntoDiagnostic, Result, WrapErr};

pub use recipes::Service;

use crate::{
    change::{Plugins, Repo},
    config::{self, Config, DEFAULT_SUITE},
    history::Finder,
    store::draft_in,
};
use suites::{Found, Survey};

const PREAMBLE: &str = r#"# Every key is optional.
# ignore = ["docs/**"]              # left out of a change
# run_all = ["db/migrations/**"]    # an edit here runs everything
# always = ["*smoke*"]              # ids of tests that always run
"#;

/// A file that `init` offers.
pub struct Offer {
    /// From the top of the repository.
    pub path: String,
    pub text: String,
}

/// What `init` found, and would write.
pub struct Setup {
    repo: Repo,
    /// A line on each suite that was detected.
    pub findings: Vec<String>,
    pub offers: Vec<Offer>,
    /// The suites that get no pipeline, as their runner is not known.
    pub without_pipeline: Vec<String>,
    /// What usually runs the tests of a lone suite, from the top of the repository.
    pub command: Option<&'static str>,
}

impl Setup {
    /// Looks at `HEAD`. Pipelines follow an existing configuration, and not what is detected.
    pub fn propose(folder: &Path, service: Option<Service>, shards: usize) -> Result<Self> {
        let repo = Repo::open(folder)?;
        let plugins = Arc::new(Plugins::load(repo.top())?);
        let survey = Survey::new(&repo, Arc::clone(&plugins))?;
        let found = survey.suites()?;
        let text = configuration(&found);
        let config = match repo.top().join(config::FILE_NAME).exists() {
            true => Config::load(repo.top())?,
            false => Config::parse(&text)?,
        };
        let mut offers = vec![Offer {
            path: config::FILE_NAME.into(),
            text,
        }];
        let (mut suites, mut runnerless) = (Vec::new(), Vec::new());
        for suite in config.suites() {
            match Finder::new(&suite, Arc::clone(&plugins), &repo, &survey.head)?.runner() {
                Some(runner) => suites.push((suite, runner)),
                None => runnerless.push(suite.name),
            }
        }
        let command = match (&suites[..], &runnerless[..]) {
            ([(suite, runner)], []) if suite.root.is_empty() => Some(runner.usual_command()),
            _ => None,
        };
        if let Some(service) = service {
            let branch = repo.default_branch(&config);
            offers.extend(service.offers(&suites, branch.as_deref().unwrap_or("main"), shards)?);
        }
        let active = found.iter().filter(|suite| suite.is_active);
        Ok(Self {
            findings: active.map(Found::describe).collect(),
            offers,
            without_pipeline: service.map(|_| runnerless).unwrap_or_default(),
            command,
            repo,
        })
    }

    /// Writes the file unless there is one, and tells whether it did.
    pub fn write(&self, offer: &Offer) -> Result<bool> {
        let path = self.repo.top().join(&offer.path);
        let write = || -> io::Result<bool> {
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            let mut draft = draft_in(folder)?;
            draft.write_all(offer.text.as_bytes())?;
            match draft.persist_noclobber(&path) {
                Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
                result => Ok(result.map(|_| true)?),
            }
        };
        write()
            .into_diagnostic()
            .wrap_err_with(|| format!("can't write {}", offer.path))
    }
}

fn configuration(found: &[Found]) -> String {
    let mut text = PREAMBLE.to_owned();
    if found.is_empty() {
        text += "\n# No tests were found. Say which files are tests; the group is the test's id.\n";
        text += "# [tests]\n# pattern = '^tests/(.+)\\.sh$'\n";
    }
    let is_alone = found.iter().filter(|suite| suite.is_active).count() == 1;
    for suite in found {
        let (mut heading, mut mark) = (format!("suite.{}", suite.name), "");
        text += &format!("\n# {}\n", suite.describe().replace(char::is_control, " "));
        if !suite.is_active {
            mark = "# ";
            text += "# As a suite of its own, it would learn from the edits to them in git.\n";
            if is_alone {
                text += &format!("# To have both, rename [tests] to [suite.{DEFAULT_SUITE}].\n");
            }
        } else if is_alone {
            heading = "tests".into();
        }
        text += &format!("{mark}[{heading}]\n");
        for (key, value) in &suite.keys {
            let line = format!("{key} = {}", toml::Value::from(value.as_str()));
            text.extend(line.lines().map(|line| format!("{mark}{line}\n")));
        }
    }
    text
}
