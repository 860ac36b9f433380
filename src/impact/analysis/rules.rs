//! What each kind of edit selects. `docs/impact.md` has these rules as a table.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use rayon::prelude::*;

use super::Impact;
use crate::{
    change::{Diff, FileDiff, Grammar, Kind, Repo},
    id::{CommitId, TestId},
    impact::{
        map::{Map, Unit, WHOLE_FILE},
        outline::{Function, Outline, bare_name, has_word},
        paths::{self, is_leftover},
    },
    runner::{folder_of, name_of},
};

pub struct Analysis<'a> {
    map: &'a Map,
    repo: &'a Repo,
    diff: &'a Diff,
    /// Where files that the diff leaves alone are read.
    commit: &'a CommitId,
    homes: BTreeMap<&'a str, Vec<&'a TestId>>,
    /// The text of every file of code or tests. Few changes need it.
    texts: OnceCell<Option<BTreeMap<String, String>>>,
    impact: Impact,
    /// Whether doc comments changed. Their examples are tests, which coverage tools leave out.
    has_doc_comments: bool,
}

impl<'a> Analysis<'a> {
    pub fn run(
        map: &'a Map,
        diff: &'a Diff,
        repo: &'a Repo,
        commit: &'a CommitId,
        keep: &dyn Fn(&str) -> bool,
    ) -> Impact {
        let mut analysis = Self {
            map,
            repo,
            diff,
            commit,
            homes: map.homes(),
            texts: OnceCell::new(),
            impact: Impact::default(),
            has_doc_comments: false,
        };
        let matters = |path: &&str| {
            let is_configuration = Map::is_map(path) || *path == crate::config::FILE_NAME;
            let is_prose = paths::is_prose(path) && !map.has_test_in(path);
            keep(path) && !is_configuration && !is_prose
        };
        let is_leftover = |file: &FileDiff| file.kind == Kind::Added && is_leftover(&file.path);
        let mut is_cosmetic = true;
        for file in diff.files.iter().filter(|file| !is_leftover(file)) {
            if let Some(old_path) = file.old_path.as_deref().filter(matters) {
                analysis.unseen(old_path, format!("{old_path} was renamed"));
            }
            match matters(&file.path.as_str()) {
                true => analysis.file(file),
                false => is_cosmetic = false,
            }
        }
        analysis.impact.is_cosmetic =
            is_cosmetic && !analysis.has_doc_comments && !analysis.impact.has_code;
        if analysis.impact.has_code {
            analysis.select(
                &map.opaque,
                "starts a process, whose coverage may be missing",
            );
        }
        analysis.impact
    }

    fn file(&mut self, file: &FileDiff) {
        let path = file.path.as_str();
        let [old, new] = [&file.old, &file.new].map(|content| content.text(self.repo));
        let outline = |text: &Option<_>| Outline::of(path, text.as_deref()?);
        let (before, after) = (outline(&old), outline(&new));
        if file.kind == Kind::Deleted {
            return self.unseen(path, format!("{path} was deleted"));
        }
        if file.kind == Kind::Added || file.old_path.is_some() {
            let functions = after.iter().flat_map(|outline| outline.functions.keys());
            functions.for_each(|function| self.note_uncovered(path, function));
            return self.new_file(path);
        }
        let (Some(before), Some(after)) = (before, after) else {
            return self.whole_file(path);
        };
        self.has_doc_comments |= before.doc_comments != after.doc_comments;
        if after.has_errors && !before.has_errors {
            self.unseen(path, format!("{path} no longer parses"));
        }
        let names = BTreeSet::from_iter(before.functions.keys().chain(after.functions.keys()));
        for name in names {
            let unit = Unit {
                file: path,
                function: name,
            };
            match (before.functions.get(name), after.functions.get(name)) {
                (Some(old), Some(new)) if old.is_like(new) => {}
                _ if !self.map.has_file(path) => {
                    self.unseen(path, format!("{path} changed, and the map lacks it"));
                }
                (Some(old), Some(new)) => self.edited(unit, old, new, after.grammar),
                (Some(old), None) => self.deleted(unit, old, after.grammar),
                (None, Some(new)) => self.added(unit, new, old.as_deref().unwrap_or("")),
                (None, None) => {}
            }
        }
        if before.outside != after.outside {
            self.unseen(path, format!("code outside functions changed in {path}"));
        }
    }

    fn whole_file(&mut self, path: &str) {
        match self.map.reach(path, WHOLE_FILE) {
            Some(_) => self.executors(
                Unit {
                    file: path,
                    function: WHOLE_FILE,
                },
                "changed",
            ),
            None => self.unseen(
                path,
                format!("{path} changed, and coverage does not show what reads it"),
            ),
        }
    }

    /// New tests run because the map lacks them. Any other new file may be found by its name alone.
    fn new_file(&mut self, path: &str) {
        let why = format!("{path} is new, so the map lacks it");
        let is_test = paths::is_among_tests(name_of(path)) && !path.ends_with("conftest.py");
        match Grammar::for_path(path).is_some() && is_test {
            true => self.within_tests(path, why),
            false => self.widen(why),
        }
    }

    fn edited(&mut self, unit: Unit, old: &Function, new: &Function, grammar: &Grammar) {
        self.executors(unit, "changed");
        if !old.is_traceable() {
            self.unseen(
                unit.file,
                format!("{unit} changed, and coverage can't see it run"),
            );
        } else if grammar.is_dynamic && old.signature != new.signature {
            // A call with the wrong arguments, and introspection, execute no line of it.
            self.neighbours(
                unit.file,
                &format!("uses the file of {unit}, whose signature changed"),
            );
        }
        if old.is_traceable() && self.map.reach(unit.file, unit.function).is_none() {
            self.note_uncovered(unit.file, unit.function);
        }
    }

    fn deleted(&mut self, unit: Unit, old: &Function, grammar: &Grammar) {
        self.executors(unit, "was deleted");
        // An import of it fails although nothing calls it.
        let is_named = || grammar.is_dynamic && self.mentioned(bare_name(unit.function), None);
        if !old.is_nested && (!old.is_traceable() || is_named()) {
            self.unseen(
                unit.file,
                format!("{unit} was deleted, and may still be referred to"),
            );
        }
    }

    /// Edited callers are changes of their own. But a new function can also take over old calls.
    fn added(&mut self, unit: Unit, new: &Function, old_text: &str) {
        self.impact.has_code = true;
        if new.is_nested {
            return;
        }
        self.note_uncovered(unit.file, unit.function);
        let name = bare_name(unit.function);
        if new.is_method || has_word(old_text, name) {
            self.neighbours(unit.file, &format!("uses the file of the new {unit}"));
            let namesakes = self
                .map
                .units()
                .filter(|(other, _)| bare_name(other.function) == name);
            for (other, _) in namesakes {
                self.executors(other, &format!("the new {unit} may override"));
            }
        }
    }

    fn note_uncovered(&mut self, file: &str, function: &str) {
        if !paths::is_among_tests(file) {
            self.impact
                .uncovered
                .push(Unit { file, function }.to_string());
        }
    }

    /// Selects the tests that executed a function.
    fn executors(&mut self, unit: Unit, event: &str) {
        self.impact.has_code = true;
        let Some(reach) = self.map.reach(unit.file, unit.function) else {
            return;
        };
        self.impact.changed.insert(unit.to_string());
        // Of several reasons, this is the one worth telling.
        let why = format!("executes {unit}, which {event}");
        self.impact
            .tests
            .extend(reach.tests.iter().map(|test| (test.clone(), why.clone())));
        if reach.is_shared {
            let why = format!("{unit}, which {event}, runs on loading or for many tests at once");
            self.unseen(unit.file, why);
        }
    }

    /// Selects the tests that a file defines, and those that executed any of it.
    fn neighbours(&mut self, path: &str, why: &str) {
        self.select(self.map.users_of(path), why);
        self.select(self.homes.get(path).cloned().unwrap_or_default(), why);
    }

    /// Something changed in a file, and coverage does not tell what depends on it.
    fn unseen(&mut self, path: &str, why: String) {
        // Rust keeps tests beside the code, and Python doctests in it.
        let holds_code = Grammar::for_path(path).is_some() && !paths::is_among_tests(path);
        if self.homes.contains_key(path) && !holds_code {
            self.within_tests(path, why);
        } else {
            self.neighbours(path, &why);
            self.widen(why);
        }
    }

    /// A file of tests affects only its own, unless another file makes use of it.
    fn within_tests(&mut self, path: &str, why: String) {
        self.impact.has_code = true;
        self.neighbours(path, &why);
        let name = name_of(path);
        match Grammar::for_path(path) {
            Some(grammar) if grammar.shares_folder => {
                let beside = self
                    .homes
                    .iter()
                    .filter(|(home, _)| folder_of(home) == folder_of(path));
                self.select(
                    Vec::from_iter(beside.flat_map(|(_, tests)| tests).copied()),
                    &why,
                );
            }
            grammar => {
                let module = name.rsplit_once('.').filter(|_| grammar.is_some());
                let module = module.map_or(name, |(stem, _)| stem);
                if self.impact.everything.is_none() && self.mentioned(module, Some(path)) {
                    self.widen(format!("{why}, and another file refers to it"));
                }
            }
        }
    }

    fn widen(&mut self, why: String) {
        self.impact.has_code = true;
        self.impact.everything.get_or_insert(why);
    }

    fn select<'t>(&mut self, tests: impl IntoIterator<Item = &'t TestId>, why: &str) {
        for test in tests {
            self.impact
                .tests
                .entry(test.clone())
                .or_insert_with(|| why.to_owned());
        }
    }

    /// Whether any file of code or tests has this word once the change is made, or may have it.
    fn mentioned(&self, word: &str, except: Option<&str>) -> bool {
        self.texts
            .get_or_init(|| self.read_texts())
            .as_ref()
            .is_none_or(|texts| {
                texts
                    .iter()
                    .any(|(path, text)| Some(path.as_str()) != except && has_word(text, word))
            })
    }

    fn read_texts(&self) -> Option<BTreeMap<String, String>> {
        let (repo, homes) = (self.repo, &self.homes);
        let is_code = |path: &str| Grammar::for_path(path).is_some() || homes.contains_key(path);
        let files = repo.touched(None, self.commit).ok()?.into_par_iter();
        let mut texts: BTreeMap<_, _> = files
            .filter(|file| is_code(&file.path))
            .filter_map(|file| Some((file.path, repo.text(&file.new?)?)))
            .collect();
        for file in self.diff.files.iter().filter(|file| is_code(&file.path)) {
            let text = file.new.text(repo).unwrap_or_default();
            texts.insert(file.path.clone(), text.into_owned());
        }
        Some(texts)
    }
}
