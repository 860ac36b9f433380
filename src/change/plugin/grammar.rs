//! What a function looks like to a language's tree-sitter parser, for `impact`.
//!
//! Patterns are quick and forgive broken text, which suits evidence. But to skip a test for certain,
//! `impact` needs a parse.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use tree_sitter::Language;

use super::{
    BUILT_IN,
    spec::{Fault, Spec},
};

/// A plugin's `[grammar]`. `docs/language-plugins.md` describes each key.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grammar {
    extensions: Vec<Vec<String>>,
    pub functions: Vec<String>,
    pub scopes: Vec<String>,
    pub directives: Vec<String>,
    pub inert_decorators: Vec<String>,
    called_implicitly: Vec<String>,
    pub is_dynamic: bool,
    pub shares_folder: bool,
}

/// That of each built-in plugin, in order.
static GRAMMARS: LazyLock<Vec<Grammar>> = LazyLock::new(|| {
    let mut earlier = BTreeMap::new();
    let specs = (BUILT_IN.iter()).map(|one| Spec::parse(one.name, one.text, &mut earlier));
    let grammars = specs.map(|spec| spec.expect("tests load the built-in plugins").grammar);
    grammars.collect()
});

impl Grammar {
    pub fn for_path(path: &str) -> Option<&'static Self> {
        Self::with_parser(path).map(|(grammar, _)| grammar)
    }

    pub fn with_parser(path: &str) -> Option<(&'static Self, Language)> {
        let (_, wanted) = path.rsplit_once('.')?;
        GRAMMARS.iter().zip(BUILT_IN).find_map(|(grammar, plugin)| {
            let mut parsers = grammar.extensions.iter().zip(plugin.parsers);
            let (_, parser) = parsers.find(|(own, _)| own.iter().any(|own| own == wanted))?;
            Some((grammar, parser()))
        })
    }

    /// Whether the language or a test runner calls a function of this name, so that merely having
    /// one matters.
    pub fn is_called_implicitly(&self, name: &str) -> bool {
        let mut known = self.called_implicitly.iter();
        known.any(|known| match known.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == known,
        })
    }

    /// A repository's plugin may inherit or copy a grammar, but one of its own would have no parser.
    pub(super) fn check(&self) -> Result<(), Fault> {
        match GRAMMARS.contains(self) {
            true => Ok(()),
            false => Err(Fault::new(
                "grammar",
                "only a built-in plugin has a parser; remove this table",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_parser_has_its_extensions_and_knows_its_kinds_of_node() {
        for (grammar, plugin) in GRAMMARS.iter().zip(BUILT_IN) {
            for (index, parser) in plugin.parsers.iter().enumerate() {
                let path = format!("a.{}", grammar.extensions[index][0]);
                assert!(
                    Grammar::with_parser(&path) == Some((grammar, parser())),
                    "{path}"
                );
                for kind in grammar.functions.iter().chain(&grammar.scopes) {
                    assert_ne!(parser().id_for_node_kind(kind, true), 0, "{path}: {kind}");
                }
            }
        }
    }
}
