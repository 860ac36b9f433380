//! The part of pytest's configuration that says where tests are.

use std::collections::BTreeMap;

use crate::runner::Tree;

/// In the order in which pytest looks for them.
pub const FILES: &[&str] = &[
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];

/// Each option's words.
#[derive(Debug, Default)]
pub struct Settings(BTreeMap<String, Vec<String>>);

impl Settings {
    pub fn find(tree: &Tree) -> Option<Self> {
        FILES
            .iter()
            .find_map(|name| Self::parse(name, &tree.text(name)?))
    }

    /// `None` if the file says nothing to pytest.
    pub fn parse(name: &str, text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}');
        match name {
            "pytest.toml" | ".pytest.toml" => {
                Some(Self::toml(text, &["pytest"]).unwrap_or_default())
            }
            "pytest.ini" | ".pytest.ini" => Some(Self::ini(text, "[pytest]").unwrap_or_default()),
            "pyproject.toml" => Self::toml(text, &["tool", "pytest"]),
            "tox.ini" => Self::ini(text, "[pytest]"),
            "setup.cfg" => Self::ini(text, "[tool:pytest]"),
            _ => None,
        }
    }

    pub fn words(&self, option: &str, default: &str) -> Vec<String> {
        self.0
            .get(option)
            .cloned()
            .unwrap_or_else(|| split(default))
    }

    fn toml(text: &str, keys: &[&str]) -> Option<Self> {
        let document = toml::Value::Table(text.parse().ok()?);
        let table = keys
            .iter()
            .try_fold(&document, |table, key| table.get(key))?;
        let table = table.get("ini_options").unwrap_or(table).as_table()?;
        let word = |value: &toml::Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let options = table.iter().map(|(option, value)| match value.as_array() {
            Some(values) => (option.clone(), values.iter().map(word).collect()),
            None => (option.clone(), split(&word(value))),
        });
        Some(Self(options.collect()))
    }

    fn ini(text: &str, header: &str) -> Option<Self> {
        let mut lines = text.lines();
        lines.find(|line| line.starts_with(header))?;
        let mut options: Vec<(String, Vec<String>)> = Vec::new();
        let is_comment = |line: &&str| line.trim_start().starts_with(['#', ';']);
        for line in lines
            .take_while(|line| !line.starts_with('['))
            .filter(|line| !is_comment(line))
        {
            if line.starts_with(char::is_whitespace) {
                if let Some((_, words)) = options.last_mut() {
                    words.extend(split(line));
                }
            } else if let Some((option, value)) = line.split_once(['=', ':']) {
                options.push((option.trim().to_owned(), split(value)));
            }
        }
        Some(Self(options.into_iter().collect()))
    }
}

fn split(value: &str) -> Vec<String> {
    shlex::split(value.trim()).unwrap_or_else(|| vec![value.to_owned()])
}
