//! The user's command that measures one test.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure, miette};
use regex::{Captures, Regex};

use crate::{
    id::TestId,
    impact::report::Report,
    runner::{folder_of, inside, process_in},
};

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(test|name|file|dir|out|tmp)\}").expect("it is valid"));

pub struct Recipe {
    pub(super) words: Vec<String>,
    top: PathBuf,
    root: String,
}

impl Recipe {
    /// A command that starts in the folder `root` of the working tree at `top`.
    pub fn new(words: Vec<String>, top: &Path, root: &str) -> Result<Self> {
        let has = |names: &[&str]| {
            let spellings = names
                .iter()
                .flat_map(|name| [format!("{{{name}}}"), variable(name)]);
            spellings
                .cartesian_product(&words)
                .any(|(spelling, word)| word.contains(&spelling))
        };
        let help =
            "for example: testcast impact build -- pytest {test} --cov --cov-report=lcov:{out}";
        ensure!(
            has(&["test", "name", "file"]),
            help = help,
            "the command has no {{test}}, so it can't run one test"
        );
        ensure!(
            has(&["out"]),
            help = help,
            "the command has no {{out}}, where it must write its report"
        );
        Ok(Self {
            words,
            top: top.to_owned(),
            root: root.to_owned(),
        })
    }

    /// Whether this is `go test` measuring only the tested package, whatever else a test executes.
    pub(super) fn is_blind_to_other_packages(&self) -> bool {
        let flags = self
            .words
            .iter()
            .cloned()
            .chain(env::var("GOFLAGS"))
            .join(" ");
        flags.contains("-coverprofile") && !flags.contains("-coverpkg")
    }

    /// Runs one test. The inner error says why it has no coverage; the outer stops the build.
    pub(super) fn measure(
        &self,
        test: &TestId,
        file: &str,
        scratch: &Path,
    ) -> Result<Result<Report, String>> {
        let (out, tmp, log) = (
            scratch.join("report"),
            scratch.join("tmp"),
            scratch.join("log"),
        );
        let output = fs::create_dir(&tmp).and_then(|()| File::create(&log));
        let output = output
            .into_diagnostic()
            .wrap_err("can't make a scratch folder")?;
        let file = inside(&self.root, file).unwrap_or(file);
        let values = [
            ("test", test.to_string()),
            (
                "name",
                test.as_str()
                    .rsplit([':', '#'])
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            ),
            ("file", file.to_owned()),
            ("dir", format!("./{}", folder_of(file))),
            ("out", out.display().to_string()),
            ("tmp", tmp.display().to_string()),
        ];
        let fill = |found: &Captures| {
            let value = values.iter().find(|(name, _)| *name == &found[1]);
            value.map_or("", |(_, value)| value)
        };
        let mut words = self
            .words
            .iter()
            .map(|word| PLACEHOLDER.replace_all(word, fill).into_owned());
        let Some(program) = words.next() else {
            bail!("the command is empty");
        };
        let status = process_in(&self.top.join(&self.root), &program)
            .args(words)
            .envs(values.iter().map(|(name, value)| (variable(name), value)))
            // Otherwise coverage.py's processes would write over each other's data.
            .env("COVERAGE_FILE", tmp.join(".coverage"))
            .stdin(Stdio::null())
            .stdout(output.try_clone().into_diagnostic()?)
            .stderr(output)
            .status()
            .map_err(|error| {
                miette!(
                    help = "check that it runs without testcast",
                    "can't start `{program}`: {error}"
                )
            })?;

        // A test that failed stopped short of what it executes when it passes.
        let problem = match (status.success(), out.exists()) {
            (true, true) => return Report::read(&out).map(Ok),
            (true, false) => "the command wrote nothing to {out}".to_owned(),
            (false, _) => format!("the command failed ({status})"),
        };
        Ok(Err(format!("{problem}{}", last_lines(&log))))
    }
}

fn variable(placeholder: &str) -> String {
    format!("TESTCAST_{}", placeholder.to_uppercase())
}

fn last_lines(log: &Path) -> String {
    let bytes = fs::read(log).unwrap_or_default();
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    text.lines()
        .tail(12)
        .map(|line| format!("\n  {line:.300}"))
        .collect()
}
