//! The kinds of value that keys hold, each checked as it is read.

use std::{fmt, time::Duration};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use itertools::Itertools;
use regex::Regex;
use serde::Deserialize;

pub fn duration<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?)
        .map_err(|_| serde::de::Error::custom("a time is a number with a unit, such as \"3d\""))
}

/// A folder as git spells it, however it was typed.
pub fn folder<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let typed = String::deserialize(deserializer)?;
    let parts = typed.split(['/', '\\']);
    Ok(parts.filter(|part| !matches!(*part, "" | ".")).join("/"))
}

/// The share of a change's changed tests that a selection is expected to hold.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Confidence(f64);

impl Confidence {
    pub fn share(self) -> f64 {
        self.0
    }
}

impl std::str::FromStr for Confidence {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, whole) = text
            .strip_suffix('%')
            .map_or((text, 1.0), |percent| (percent, 100.0));
        Self::try_from(number.trim().parse().unwrap_or(f64::NAN) / whole)
    }
}

impl Default for Confidence {
    fn default() -> Self {
        Self(0.95)
    }
}

impl TryFrom<f64> for Confidence {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        (share > 0.0 && share <= 1.0)
            .then_some(Self(share))
            .ok_or("a confidence is above 0 and at most 1, such as 0.95")
    }
}

/// A regular expression over paths, checked when the configuration is read.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

/// Globs in which `*` also crosses `/`. One that names a folder covers all that is in it.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs {
    typed: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn matches(&self, text: &str) -> bool {
        // Names may hold what a glob would take for its own, as `app/[id].ts` does.
        self.set.is_match(text) || self.typed.iter().any(|typed| typed == text)
    }
}

impl fmt::Debug for Globs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.typed.fmt(f)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(typed: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for text in &typed {
            // A backslash may escape, or part a path of Windows, or be in an id such as PHP's.
            let readings = [
                text.clone(),
                text.replace('\\', "/"),
                text.replace('\\', r"\\"),
            ];
            let readings = readings
                .iter()
                .unique()
                .map(|reading| with_contents(reading));
            let (globs, errors): (Vec<_>, Vec<_>) = readings.partition_result();
            if globs.is_empty() {
                return Err(format!("`{text}`: {}", errors[0]));
            }
            for glob in globs.into_iter().flatten() {
                set.add(glob);
            }
        }
        let set = set.build().map_err(|error| error.to_string())?;
        Ok(Self { typed, set })
    }
}

/// The glob, and one for all that is in the folders that it matches. What would match nothing,
/// though it looks as if it did, is refused.
fn with_contents(text: &str) -> Result<[Glob; 2], String> {
    let glob = text.trim_start_matches("./").trim_matches('/');
    if matches!(glob, "" | ".") {
        return Err("it matches nothing; write `*` for everything".into());
    }
    if text.starts_with('!') {
        return Err(
            r"a glob can't be negated: list what should match, or write `\!` for a name".into(),
        );
    }
    let build = |glob: &str| {
        let built = GlobBuilder::new(glob).backslash_escape(true).build();
        built.map_err(|error| error.kind().to_string())
    };
    Ok([build(glob)?, build(&format!("{glob}/**"))?])
}
