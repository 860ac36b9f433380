//! Language plugins: TOML files that say how a language's lines, definitions and tests look.

mod built_in;
mod definitions;
mod examples;
mod grammar;
mod mask;
mod patterns;
mod spec;

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    ops::Range,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result, WrapErr};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

pub use self::grammar::Grammar;
pub(super) use self::mask::Code;
use self::{built_in::BUILT_IN, patterns::Patterns, spec::Spec};
use super::diff::decode;
use crate::runner::name_of;

/// The folder, at the top of a repository, whose plugins add to the built-in ones or replace them.
pub const PLUGIN_FOLDER: &str = "lang-plugins";

const PLAIN: &str = "plain";

/// A function, class or the like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// The classes and modules around it, outermost first.
    pub scopes: Vec<String>,
    /// Its bytes in the text, with attributes or decorators, and its body.
    pub span: Range<usize>,
    /// Whether it can hold other definitions, as a class does and a function does not.
    pub is_scope: bool,
}

pub struct Plugin {
    name: String,
    spec: Spec,
    /// Compiled when the language is first met, to keep start-up quick.
    patterns: OnceLock<Patterns>,
}

impl Plugin {
    /// Whether this is the fallback for files of no known language.
    pub fn is_plain(&self) -> bool {
        self.name == PLAIN
    }

    pub fn may_hold_tests(&self, path: &str) -> bool {
        !self.spec.tests.is_empty() && self.patterns().test_paths.is_match(path.as_bytes())
    }

    /// The definitions outside any function's body, in the order of the text.
    pub fn definitions(&self, text: &str) -> Vec<Definition> {
        self.code(text, text.len()).definitions()
    }

    /// Those of the definitions that are tests.
    pub fn tests(&self, text: &str) -> Vec<Definition> {
        self.code(text, text.len()).tests()
    }

    /// The first `end` bytes of a text, with its comments and strings told from the rest.
    pub(super) fn code<'a>(&'a self, text: &'a str, end: usize) -> Code<'a> {
        Code::new(text, end, &self.spec.syntax, self.patterns())
    }

    fn patterns(&self) -> &Patterns {
        self.patterns.get_or_init(|| {
            Patterns::new(&self.spec)
                .expect("tests compile built-in plugins, and `load` the others")
        })
    }
}

pub struct Plugins {
    plain: Plugin,
    languages: Vec<Plugin>,
    /// Indexes of `languages`, by `.extension` in lower case and by whole file name.
    by_name: FxHashMap<String, usize>,
    fingerprint: u64,
}

impl Plugins {
    /// The built-in plugins and the repository's own, which are checked against their examples.
    pub fn load(repo_top: &Path) -> Result<Self> {
        let own = own_sources(&repo_top.join(PLUGIN_FOLDER))?;
        let mut hasher = Xxh3::new();
        let mut tables = BTreeMap::new();
        let mut plugins: Vec<Plugin> = Vec::new();
        let built_in = BUILT_IN.iter().map(|one| (one.name, one.text, false));
        let own = own.iter().map(|(name, text)| (&**name, &**text, true));
        let changed =
            own.filter(|&(name, text, _)| !built_in.clone().contains(&(name, text, false)));
        for (name, text, is_own) in built_in.clone().chain(changed) {
            hasher.update(format!("{name}\0{text}\0").as_bytes());
            let plugin = Spec::parse(name, text, &mut tables).and_then(|spec| {
                let plugin = Plugin {
                    name: name.to_owned(),
                    spec,
                    patterns: OnceLock::new(),
                };
                if is_own {
                    plugin.check()?;
                }
                Ok(plugin)
            });
            plugins.retain(|earlier| earlier.name != name);
            plugins.push(plugin.map_err(|fault| fault.in_plugin(name))?);
        }

        let plain = plugins.iter().position(Plugin::is_plain);
        let plain = plugins.remove(plain.expect("the plain plugin is built in"));
        let mut by_name = FxHashMap::default();
        for (index, Plugin { spec, .. }) in plugins.iter().enumerate() {
            let extensions = spec.extensions.iter();
            let extensions = extensions.map(|e| format!(".{}", e.trim_start_matches(['*', '.'])));
            let extensions = extensions.map(|extension| extension.to_ascii_lowercase());
            let names = extensions.chain(spec.file_names.iter().cloned());
            by_name.extend(names.map(|name| (name, index)));
        }
        Ok(Self {
            plain,
            languages: plugins,
            by_name,
            fingerprint: hasher.digest(),
        })
    }

    pub fn for_path(&self, path: &str) -> &Plugin {
        let name = name_of(path);
        let by_extension = || {
            self.by_name
                .get(&name[name.rfind('.')?..].to_ascii_lowercase())
        };
        let index = self.by_name.get(name).or_else(by_extension);
        index.map_or(&self.plain, |&index| &self.languages[index])
    }

    /// Changes whenever a plugin does.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }
}

/// The name and text of each plugin in a folder, by name.
fn own_sources(folder: &Path) -> Result<BTreeMap<String, String>> {
    let failed = |path: &Path| format!("can't read {}", path.display());
    let paths: std::io::Result<Vec<PathBuf>> =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let paths = match paths {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(BTreeMap::new());
        }
        paths => paths.into_diagnostic().wrap_err_with(|| failed(folder))?,
    };
    let mut sources = BTreeMap::new();
    for path in paths {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_toml = path
            .extension()
            .is_some_and(|e| e.eq_ignore_ascii_case("toml"));
        if is_toml && !name.starts_with('.') {
            let bytes = fs::read(&path).into_diagnostic();
            sources.insert(
                name.to_string(),
                decode(&bytes.wrap_err_with(|| failed(&path))?),
            );
        }
    }
    Ok(sources)
}
