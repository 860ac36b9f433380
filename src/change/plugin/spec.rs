//! A plugin's file, as it is written. `docs/language-plugins.md` describes each key.

use std::{collections::BTreeMap, fmt::Display};

use miette::{Report, miette};
use serde::Deserialize;
use toml::{Table, Value};

use super::{Grammar, PLAIN, PLUGIN_FOLDER};

/// Keys that say which files a plugin is for and what it does with them, and are not inherited.
const OWN_KEYS: [&str; 3] = ["extensions", "file_names", "examples"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    pub extensions: Vec<String>,
    pub file_names: Vec<String>,
    pub test_paths: Vec<String>,
    pub syntax: Syntax,
    pub counters: BTreeMap<String, String>,
    pub definitions: Definitions,
    pub tests: Vec<TestRule>,
    pub grammar: Grammar,
    pub examples: Vec<Example>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Syntax {
    pub line_comments: Vec<String>,
    pub block_comments: Vec<(String, String)>,
    pub comments_nest: bool,
    pub strings: Vec<Quote>,
    pub heredoc: Option<String>,
    /// Code that would otherwise open a comment or a string.
    pub code: Vec<String>,
    pub blocks: Blocks,
    /// What a line of a definition may start with, though it is indented no further than the first.
    pub continuations: Vec<String>,
    pub attributes: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quote {
    pub open: String,
    pub close: Option<String>,
    #[serde(default)]
    pub raw: bool,
    #[serde(default)]
    pub multiline: bool,
    /// It holds one character or escape, and is no string otherwise.
    #[serde(default)]
    pub character: bool,
    /// It opens only after one of these characters.
    pub after: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blocks {
    #[default]
    Braces,
    Indentation,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definitions {
    pub scopes: Vec<String>,
    pub functions: Vec<String>,
    pub keywords: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestRule {
    pub header: String,
    pub unless: Option<String>,
    pub scope: Option<String>,
    pub source: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub text: String,
    pub counters: Option<BTreeMap<String, u32>>,
    pub definitions: Option<Vec<String>>,
    pub tests: Option<Vec<String>>,
}

/// What is wrong with a plugin, and under which key.
#[derive(Debug)]
pub struct Fault(String);

impl Fault {
    pub fn new(key: impl Display, problem: impl Display) -> Self {
        Self(format!("{key}: {problem}"))
    }

    pub fn in_plugin(self, name: &str) -> Report {
        miette!(
            help = "testcast's docs/language-plugins.md describes each key",
            "{PLUGIN_FOLDER}/{name}.toml: {}",
            self.0.trim_end()
        )
    }
}

impl Spec {
    /// Reads a plugin on top of the one that it extends, and adds it to the `earlier` ones.
    pub fn parse(
        name: &str,
        text: &str,
        earlier: &mut BTreeMap<String, Table>,
    ) -> Result<Self, Fault> {
        let mut own: Table = text.parse().map_err(|e| Fault(format!("{e}")))?;
        let parent = match own.remove("extends") {
            None => earlier.get(PLAIN),
            Some(parent) => {
                let found = parent.as_str().and_then(|parent| earlier.get(parent));
                let known = || itertools::join(earlier.keys(), ", ");
                let unknown = || Fault::new("extends", format!("expected one of {}", known()));
                Some(found.ok_or_else(unknown)?)
            }
        };
        let mut table = parent.cloned().unwrap_or_default();
        for (key, value) in own {
            match (table.get_mut(&key), value) {
                (Some(Value::Table(inherited)), Value::Table(own)) => inherited.extend(own),
                (_, value) => drop(table.insert(key, value)),
            }
        }
        let spec: Self = serde_path_to_error::deserialize(table.clone())
            .map_err(|error| Fault::new(error.path(), error.inner().message()))?;
        if name != PLAIN && spec.extensions.is_empty() && spec.file_names.is_empty() {
            return Err(Fault::new("extensions", "no file would use this plugin"));
        }
        table.retain(|key, _| !OWN_KEYS.contains(&key));
        earlier.insert(name.to_owned(), table);
        Ok(spec)
    }
}
