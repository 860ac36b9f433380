//! Checks a plugin against the examples that it carries.

use std::{collections::BTreeMap, fmt::Debug};

use super::{Definition, Plugin, patterns::Patterns, spec::Fault};
use crate::change::COUNTER_NAMES;

impl Plugin {
    pub(super) fn check(&self) -> Result<(), Fault> {
        self.spec.grammar.check()?;
        Patterns::check_parts(&self.spec)?;
        let patterns = Patterns::new(&self.spec)?;
        self.patterns.get_or_init(|| patterns);
        for (index, example) in self.spec.examples.iter().enumerate() {
            let key = |name: &str| format!("examples[{index}].{name}");
            let text = &example.text;
            expect(key("counters"), &example.counters, self.counts(text))?;
            expect(
                key("definitions"),
                &example.definitions,
                names(self.definitions(text)),
            )?;
            expect(key("tests"), &example.tests, names(self.tests(text)))?;
        }
        Ok(())
    }

    /// The counters that are not zero, that of any line aside.
    fn counts(&self, text: &str) -> BTreeMap<String, u32> {
        let code = self.code(text, text.len());
        let mut counters = [0; 16];
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            code.count(start..start + line.len(), &mut counters);
            start += line.len();
        }
        let named = COUNTER_NAMES.map(String::from).into_iter().zip(counters);
        named.filter(|&(_, count)| count > 0).collect()
    }
}

fn names(definitions: Vec<Definition>) -> Vec<String> {
    let name = |d: Definition| itertools::join(d.scopes.iter().chain([&d.name]), "::");
    definitions.into_iter().map(name).collect()
}

fn expect<T: Debug + PartialEq>(key: String, expected: &Option<T>, found: T) -> Result<(), Fault> {
    match expected {
        Some(expected) if *expected != found => Err(Fault::new(key, format!("found {found:?}"))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::{path::Path, sync::LazyLock};

    use proptest::prelude::*;

    use crate::change::{Plugin, Plugins};

    static PLUGINS: LazyLock<Plugins> =
        LazyLock::new(|| Plugins::load(Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap());

    fn all() -> impl Iterator<Item = &'static Plugin> {
        PLUGINS.languages.iter().chain([&PLUGINS.plain])
    }

    #[test]
    fn every_built_in_plugin_has_examples_and_agrees_with_them() {
        assert!(all().all(|plugin| !plugin.spec.examples.is_empty()));
        let faults = all().filter_map(|plugin| Some(plugin.check().err()?.in_plugin(&plugin.name)));
        let faults = itertools::join(faults, "\n");
        assert!(faults.is_empty(), "{faults}");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(40))]

        #[test]
        fn spans_lie_within_a_text_however_it_is_damaged(
            cut in 0..2000usize,
            length in 0..200usize,
            noise in "[\"'`/*#@<\\\\(){}\\[\\]é\n ]{0,6}",
        ) {
            for plugin in all() {
                for example in &plugin.spec.examples {
                    let mut text = example.text.clone();
                    let start = text.floor_char_boundary(cut % text.len());
                    text.replace_range(start..text.floor_char_boundary(start + length), &noise);
                    for found in plugin.definitions(&text).into_iter().chain(plugin.tests(&text)) {
                        prop_assert!(text.get(found.span).is_some());
                    }
                }
            }
        }
    }
}
