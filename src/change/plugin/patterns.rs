//! A plugin's patterns, compiled.

use itertools::Itertools;
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::{
    mask::Openers,
    spec::{Fault, Spec},
};
use crate::change::COUNTER_NAMES;

/// Stands in for an empty list of patterns.
const NOTHING: &str = r"[^\s\S]";

/// They are over bytes and their classes are ASCII, which makes them quick to compile and run.
pub struct Patterns {
    pub openers: Openers,
    /// A pattern for each counter but the first.
    pub counters: RegexSet,
    /// Matches where a definition starts. Its first group takes part if that is a scope.
    pub definition: Option<Regex>,
    pub keywords: Vec<String>,
    pub test_paths: Regex,
    pub tests: Vec<TestRule>,
}

pub struct TestRule {
    pub header: Regex,
    pub unless: Option<Regex>,
    pub scope: Option<Regex>,
    pub source: Option<Regex>,
}

impl Patterns {
    pub fn new(spec: &Spec) -> Result<Self, Fault> {
        let tests = spec.tests.iter().enumerate().map(|(index, rule)| {
            let compile =
                |key: &str, pattern: &str| compile(&format!("tests[{index}].{key}"), pattern);
            let optional = |key, pattern: &Option<String>| {
                let compiled = pattern.as_deref().map(|pattern| compile(key, pattern));
                compiled.transpose()
            };
            Ok(TestRule {
                header: compile("header", &rule.header)?,
                unless: optional("unless", &rule.unless)?,
                scope: optional("scope", &rule.scope)?,
                source: optional("source", &rule.source)?,
            })
        });
        let (scopes, functions) = (&spec.definitions.scopes, &spec.definitions.functions);
        let definition = format!(r"\A(?:({})|{})", any(scopes), any(functions));
        let has_definitions = !scopes.is_empty() || !functions.is_empty();
        Ok(Self {
            openers: Openers::new(&spec.syntax)?,
            counters: counters(spec)?,
            definition: (has_definitions.then(|| compile("definitions", &definition)))
                .transpose()?,
            keywords: spec.definitions.keywords.clone(),
            test_paths: compile("test_paths", &any(&spec.test_paths))?,
            tests: tests.try_collect()?,
        })
    }

    /// Compiles one by one the patterns that `new` joins, so that a fault has its exact key.
    pub fn check_parts(spec: &Spec) -> Result<(), Fault> {
        for (name, pattern) in &spec.counters {
            let key = format!("counters.{name}");
            if !COUNTER_NAMES[1..].contains(&name.as_str()) {
                let known = COUNTER_NAMES[1..].join(", ");
                return Err(Fault::new(key, format!("expected one of {known}")));
            }
            compile(&key, pattern)?;
        }
        let lists = [
            ("scopes", &spec.definitions.scopes),
            ("functions", &spec.definitions.functions),
        ];
        for (name, patterns) in lists {
            for (index, pattern) in patterns.iter().enumerate() {
                let key = format!("definitions.{name}[{index}]");
                if compile(&key, pattern)?.captures_len() < 2 {
                    return Err(Fault::new(key, "no group captures the name"));
                }
            }
        }
        Ok(())
    }
}

fn counters(spec: &Spec) -> Result<RegexSet, Fault> {
    let patterns = COUNTER_NAMES[1..].iter().map(|&name| {
        let pattern = spec
            .counters
            .get(name)
            .filter(|pattern| !pattern.is_empty());
        pattern.map_or(NOTHING, String::as_str)
    });
    let set = RegexSetBuilder::new(patterns).unicode(false).build();
    set.map_err(|error| Fault::new("counters", error))
}

fn any(patterns: &[String]) -> String {
    match patterns {
        [] => NOTHING.to_owned(),
        _ => patterns.iter().map(|p| format!("(?:{p})")).join("|"),
    }
}

fn compile(key: &str, pattern: &str) -> Result<Regex, Fault> {
    let regex = RegexBuilder::new(pattern).unicode(false).build();
    regex.map_err(|error| Fault::new(key, error))
}
