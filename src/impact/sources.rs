//! The commit that is being measured, which turns a report's lines into functions.

use std::{collections::BTreeMap, sync::OnceLock};

use miette::{Result, bail};
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::Xxh3;

use super::{
    map::{Map, WHOLE_FILE},
    outline::{Function, Outline},
    paths::{self, Resolver},
    report::Report,
    text,
};
use crate::{
    change::{Repo, Touched},
    id::{BlobId, CommitId, TestId},
    runner::{folder_of, name_of},
};

/// Signs that test code starts another process.
const PROCESS_WORDS: [&str; 4] = ["subprocess", "pexpect", "popen", "cargo_bin"];

/// The files that ran in one context, each with its functions that did.
pub(super) type Executed<'a> = BTreeMap<&'a str, Vec<&'a str>>;

pub struct Sources<'a> {
    pub(super) repo: &'a Repo,
    pub(super) commit: CommitId,
    content: String,
    files: FxHashMap<String, (BlobId, OnceLock<Option<Outline>>)>,
    /// Files that the working tree has otherwise than the commit.
    dirty: FxHashSet<String>,
    resolver: Resolver,
}

/// A digest of a commit's files that does not change when a map is committed.
pub(super) fn content_digest(files: &[Touched]) -> String {
    let mut digest = Xxh3::new();
    for file in files.iter().filter(|file| !Map::is_map(&file.path)) {
        digest.update(file.path.as_bytes());
        digest.update(file.new.as_ref().map_or("", BlobId::as_str).as_bytes());
    }
    format!("{:016x}", digest.digest())
}

impl<'a> Sources<'a> {
    /// The checked-out commit. `root` is the folder that the suite's runner starts in.
    pub fn new(repo: &'a Repo, root: &str) -> Result<Self> {
        let commit = repo.resolve("HEAD")?;
        let listed = repo.touched(None, &commit)?;
        let content = content_digest(&listed);
        let files = listed.into_iter().filter(|file| text::fits(&file.path));
        let files = FxHashMap::from_iter(
            files.filter_map(|file| Some((file.path, (file.new?, OnceLock::new())))),
        );

        let mut prefixes = vec![(repo.top().to_string_lossy().into_owned(), String::new())];
        for (path, (blob, _)) in files.iter().filter(|(path, _)| name_of(path) == "go.mod") {
            let manifest = repo.text(blob).unwrap_or_default();
            let module = manifest.lines().find_map(|line| {
                line.trim()
                    .strip_prefix("module")?
                    .split_whitespace()
                    .next()
            });
            prefixes.extend(module.map(|name| (name.replace('"', ""), folder_of(path).to_owned())));
        }

        Ok(Self {
            repo,
            content,
            dirty: repo.edits()?.into_iter().collect(),
            resolver: Resolver::new(files.keys().cloned(), &prefixes, root),
            files,
            commit,
        })
    }

    pub fn commit(&self) -> &CommitId {
        &self.commit
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &BlobId)> {
        self.files
            .iter()
            .map(|(path, (blob, _))| (path.as_str(), blob))
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub(super) fn empty_map(&self) -> Map {
        Map::new(self.commit.clone(), self.content.clone())
    }

    pub(super) fn outline(&self, path: &str) -> Option<&Outline> {
        let (blob, outline) = self.files.get(path)?;
        outline
            .get_or_init(|| Outline::of(path, &self.repo.text(blob)?))
            .as_ref()
    }

    pub(super) fn function(&self, path: &str, name: &str) -> Option<&Function> {
        self.outline(path)?.functions.get(name)
    }

    /// Lines mean nothing in another version of a file, and the map would name the wrong commit.
    pub(super) fn require_clean(&self, path: &str) -> Result<()> {
        if self.dirty.contains(path) {
            bail!(
                help = "a map describes a commit: commit or stash the edit, and measure again",
                "{path} has uncommitted changes"
            );
        }
        Ok(())
    }

    /// What ran in each of a report's contexts. Every measured file is entered in `map`.
    pub(super) fn executed<'r>(
        &self,
        report: &'r Report,
        map: &mut Map,
    ) -> Result<BTreeMap<&'r str, Executed<'_>>> {
        let mut executed = BTreeMap::<_, Executed>::new();
        for (reported, contexts) in &report.files {
            let Some(path) = self.resolver.resolve(reported, &report.roots) else {
                continue;
            };
            self.require_clean(path)?;
            map.files.entry(path.to_owned()).or_default();
            for (context, lines) in contexts {
                let files = executed.entry(context.as_str()).or_default();
                files
                    .entry(path)
                    .or_default()
                    .extend(self.functions_at(path, lines)?);
            }
        }
        Ok(executed)
    }

    /// A line of a nested function counts for those around it too, whose variables it sees.
    fn functions_at(&self, path: &str, lines: &RoaringBitmap) -> Result<Vec<&str>> {
        let Some(outline) = self.outline(path) else {
            return Ok(vec![WHOLE_FILE]);
        };
        if let Some(last) = lines
            .max()
            .filter(|&last| last as usize > outline.line_count + 1)
        {
            bail!(
                help =
                    "the report is of another version of the code; measure the checked-out commit",
                "the report has line {last} of {path}, which has {} lines",
                outline.line_count
            );
        }
        let ran = outline.functions.iter().filter(|(name, function)| {
            let mut ranges = function.lines.iter().cloned();
            ranges.any(|range| lines.range_cardinality(range) > 0) && text::fits(name)
        });
        Ok(ran.map(|(name, _)| name.as_str()).collect())
    }

    /// Enters what a test executed. `files` are those that define it.
    pub(super) fn enter(
        &self,
        map: &mut Map,
        test: &TestId,
        files: &[String],
        executed: &Executed,
    ) {
        if !text::fits(test.as_str()) || executed.is_empty() {
            return;
        }
        map.tests.insert(test.clone(), files.to_vec());
        for (path, names) in executed {
            let is_test_code = paths::is_among_tests(path);
            for name in names {
                map.reach_mut(path, name).add(test);
                let function = self.function(path, name).filter(|_| is_test_code);
                if function.is_some_and(|function| function.has_any(&PROCESS_WORDS)) {
                    map.opaque.insert(test.clone());
                }
            }
        }
    }
}
