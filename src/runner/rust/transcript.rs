//! What `cargo test` prints, with each binary under its id.
//!
//! cargo announces a binary by a file name that several packages may share. Its JSON messages
//! tell which is meant.

use std::collections::HashMap;

use serde_json::Value;

use super::{binary_id, test_id};
use crate::id::TestId;

/// The option that asks cargo for those messages.
pub const MESSAGES: &str = "--message-format=json-render-diagnostics";

const RUNNING: &str = "     Running ";
const DOC_TESTS: &str = "   Doc-tests ";

#[derive(Default)]
pub struct Transcript {
    /// Binary ids, by the name of the executable.
    binaries: HashMap<String, String>,
    /// From the start of the first binary.
    text: String,
}

impl Transcript {
    /// Adds a line, and says whether it is meant for the user.
    pub fn add(&mut self, line: &str) -> bool {
        if line.starts_with(r#"{"reason":"#)
            && let Ok(message) = serde_json::from_str(line)
        {
            self.binaries.extend(artifact(&message));
            return false;
        }
        let line = anstream::adapter::strip_str(line).to_string();
        let mut words = line
            .strip_prefix(RUNNING)
            .unwrap_or("")
            .split(['/', '\\', ')', '`', ' ']);
        match words.find_map(|word| self.binaries.get(word)) {
            Some(binary) => self.text.extend([RUNNING, binary, "\n"]),
            None if self.has_begun() || line.starts_with(DOC_TESTS) => {
                self.text.extend([&line, "\n"])
            }
            None => {}
        }
        true
    }

    pub fn has_begun(&self) -> bool {
        !self.text.is_empty()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The tests in the output of `--list`, less doctests.
    pub fn listed(&self) -> impl Iterator<Item = TestId> {
        let mut binary = None;
        self.text.lines().filter_map(move |line| {
            if line.starts_with(RUNNING) || line.starts_with(DOC_TESTS) {
                binary = line.strip_prefix(RUNNING);
            }
            Some(test_id(binary?, line.strip_suffix(": test")?))
        })
    }

    /// The binaries that did not answer `--list` as libtest does.
    pub fn unlisted(&self) -> impl Iterator<Item = &str> {
        let is_answer = |line: &str| {
            [": test", " benchmark", " benchmarks"]
                .iter()
                .any(|end| line.ends_with(end))
        };
        let binaries = self.text.split(DOC_TESTS).next().unwrap_or_default();
        binaries.split(RUNNING).filter_map(move |part| {
            let mut lines = part.lines();
            lines.next().filter(|_| !lines.any(is_answer))
        })
    }
}

/// The executable's name and the binary id in one of cargo's messages.
fn artifact(message: &Value) -> Option<(String, String)> {
    let executable = message["executable"].as_str()?.rsplit(['/', '\\']).next()?;
    // `path+file:///x/demo#0.1.0`, `path+file:///x/y#demo@0.1.0`, or once `demo 0.1.0 (path+...)`.
    let package = message["package_id"].as_str()?;
    let package = match package.rsplit_once('#') {
        Some((url, end)) => end
            .split_once('@')
            .map_or(url.rsplit('/').next()?, |(name, _)| name),
        None => package.split(' ').next()?,
    };
    let target = &message["target"];
    let binary = binary_id(
        package,
        target["kind"][0].as_str()?,
        target["name"].as_str()?,
    );
    Some((executable.to_owned(), binary))
}
