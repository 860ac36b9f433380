//! Changes, read from real repositories.

use std::{fs, process::Command};

use testcast::{
    change::{
        COUNTER_NAMES, Change, Diff, FileChange, Kind, Plugins, Repo, Revision, Side, ci::Job,
    },
    config::Config,
};

use crate::support;

pub const CART: &str = r#"import math

class Cart:
    def total(self):
        subtotal = sum(self.prices)
        return subtotal

    def round_tax(self, cents):
        rate = self.region_rate
        return math.floor(cents * rate)
"#;

pub fn open(scratch: &support::Repo) -> Repo {
    Repo::open(scratch.path()).unwrap().with_job(Job::default())
}

pub fn summary(repo: &Repo, diff: &Diff) -> Change {
    diff.summarise(repo, &Plugins::load(repo.top()).unwrap(), |_| true)
}

pub fn between(repo: &Repo, base: &str, commit: &str) -> Change {
    summary(
        repo,
        &repo.diff(Some(&base.into()), &commit.into()).unwrap(),
    )
}

fn working_paths(scratch: &support::Repo) -> Vec<String> {
    let repo = open(scratch);
    let diff = repo.diff_working_tree(&repo.resolve("HEAD").unwrap());
    diff.unwrap().files.into_iter().map(|f| f.path).collect()
}

fn edit(path: &str, old: &str, new: &str) -> FileChange {
    let scratch = support::Repo::new();
    let (base, commit) = (
        scratch.commit(&[(path, old)]),
        scratch.commit(&[(path, new)]),
    );
    between(&open(&scratch), &base, &commit).files.remove(0)
}

fn count(side: &Side, name: &str) -> u32 {
    side.counters[COUNTER_NAMES.iter().position(|n| *n == name).unwrap()]
}

pub fn has(words: &[(String, u32)], word: &str) -> bool {
    words.iter().any(|(found, _)| found == word)
}

pub fn numbered(name: &str) -> String {
    String::from_iter((0..40).map(|n| format!("{name}_{n} = {n}\n")))
}

/// A repository whose last commit does everything that a patch can show, and that commit's parent.
pub fn eventful() -> (support::Repo, String) {
    let scratch = support::Repo::new();
    let base = scratch.commit(&[
        ("cart.py", CART),
        ("b/nested.py", "one = 1\n"),
        ("with space/naïve.py", "old = 1\n"),
        ("windows.cs", "\u{feff}class Old {\r\n  int a;\r\n}\r\n"),
        ("moved.py", &numbered("moved")),
        ("edited.py", &numbered("edited")),
        ("gone.sql", "-- a comment\nselect gone;\n"),
        ("run.sh", "echo run"),
        ("tail.txt", "no line end"),
        ("logo.png", "\0old"),
        ("becomes_folder", "a file\n"),
    ]);
    scratch.git(&["mv", "moved.py", "b/moved.py"]);
    scratch.git(&["rm", "-q", "edited.py", "gone.sql", "becomes_folder"]);
    for (path, content) in [
        ("cart.py", &*CART.replace("floor", "ceil")),
        ("b/nested.py", "one = 2\n"),
        ("b/cart.py", "namesake = True\n"),
        ("with space/naïve.py", "new = 1\n"),
        ("windows.cs", "\u{feff}class New {\r\n  int a;\r\n}\r\n"),
        ("renamed.py", &numbered("edited").replace("= 7", "= 70")),
        ("tail.txt", "no line end\nstill none"),
        ("logo.png", "\0new"),
        ("empty.py", ""),
        ("becomes_folder/inside.txt", "something else\n"),
    ] {
        scratch.write(path, content);
    }
    scratch.git(&["add", "-A"]);
    scratch.git(&["update-index", "--chmod=+x", "run.sh"]);
    scratch.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{base},vendor"),
    ]);
    scratch.git(&["commit", "-qm", "Do everything\n\n---\nand more"]);
    (scratch, base)
}

#[test]
fn an_edit_names_its_method_and_the_words_around_it() {
    let new = CART.replace(
        "math.floor(cents * rate)",
        "format(cents, \"for display\")  # while",
    );
    let file = edit("cart.py", CART, &new);
    assert_eq!(file.symbols, ["round_tax"]);
    assert_eq!(
        ["line", "return", "loop"].map(|n| count(&file.added, n)),
        [1, 1, 0]
    );
    assert_eq!(file.added.literals, ["for display"]);
    assert!(has(&file.added.words, "while") && has(&file.removed.words, "floor"));
    assert!(has(&file.context, "region_rate"));
    assert!(!has(&file.context, "subtotal") && !has(&file.context, "display"));
}

#[test]
fn a_method_that_is_added_or_removed_leaves_its_neighbours_out() {
    let with = CART.replace(
        "    def round",
        "    @cached\n    def size(self):\n        pass\n\n    def round",
    );
    assert_eq!(edit("cart.py", CART, &with).symbols, ["size"]);
    assert_eq!(edit("cart.py", &with, CART).symbols, ["size"]);
}

#[test]
fn a_comment_that_opens_far_above_a_hunk_still_hides_keywords() {
    let old = format!("/*\n{}*/\n", numbered("note"));
    let file = edit("a.c", &old, &old.replace("note_39", "while (1) return"));
    assert_eq!(file.added.counters.iter().sum::<u32>(), 1);
}

#[test]
fn every_line_of_a_huge_edit_is_counted_but_not_read() {
    let file = edit("a.py", "", &"total = 1\n".repeat(5000));
    assert_eq!(
        ["line", "assignment"].map(|n| count(&file.added, n)),
        [5000, 3000]
    );
}

#[test]
fn renames_binaries_modes_and_submodules_are_files_of_a_change() {
    let (scratch, base) = eventful();
    let change = between(&open(&scratch), &base, &scratch.git(&["rev-parse", "HEAD"]));
    let file = |path: &str| change.files.iter().find(|f| f.path == path).unwrap();
    assert_eq!(file("b/moved.py").old_path.as_deref(), Some("moved.py"));
    assert_eq!(file("renamed.py").old_path.as_deref(), Some("edited.py"));
    assert_eq!(count(&file("renamed.py").added, "line"), 1);
    assert_eq!(
        (file("gone.sql").kind, file("vendor").kind),
        (Kind::Deleted, Kind::Added)
    );
    for path in ["b/moved.py", "logo.png", "run.sh", "vendor"] {
        assert_eq!(file(path).added, Side::default(), "{path}");
    }
}

#[test]
fn a_file_that_moves_out_of_sight_is_deleted() {
    let (scratch, base) = eventful();
    let repo = open(&scratch);
    let diff = repo
        .diff(Some(&base.into()), &repo.resolve("HEAD").unwrap())
        .unwrap();
    let change = diff.summarise(&repo, &Plugins::load(repo.top()).unwrap(), |p| {
        p == "moved.py"
    });
    let files = Vec::from_iter(change.files.iter().map(|f| (&*f.path, f.kind)));
    assert_eq!(files, [("moved.py", Kind::Deleted)]);
}

#[test]
fn the_working_tree_has_staged_unstaged_and_untracked_files_but_no_ignored_ones() {
    let scratch = support::Repo::new();
    let base = scratch.commit(&[
        (".gitignore", "*.log\n"),
        ("cart.py", CART),
        ("old.py", "a = 1\n"),
    ]);
    scratch.write("build.log", "ignored");
    scratch.write(".testcast/runs/1.parquet", "the store");
    let repo = open(&scratch);
    let target = || {
        repo.target(Revision::WorkingTree, None, &Config::default())
            .unwrap()
    };
    assert_eq!(target().commit, Some(base.as_str().into()));

    scratch.git(&["mv", "old.py", "new.py"]);
    scratch.write("cart.py", CART.replace("floor", "ceil"));
    scratch.write("deep/untracked.py", "b = 2\n");
    let dirty = target();
    assert_eq!(
        (&dirty.commit, &dirty.base),
        (&None, &Some(base.as_str().into()))
    );
    fs::remove_dir_all(scratch.path().join(".testcast")).unwrap();
    assert_eq!(
        summary(&repo, &dirty.diff),
        between(&repo, &base, &scratch.commit(&[]))
    );
}

#[test]
fn sparse_checkouts_and_split_indexes_show_only_real_edits() {
    for command in [
        "sparse-checkout set --no-sparse-index kept",
        "sparse-checkout set --sparse-index kept",
        "update-index --split-index",
    ] {
        let scratch = support::Repo::new();
        scratch.commit(&[
            ("kept/a.py", "a\n"),
            ("kept/b.py", "b\n"),
            ("other/c.py", "c\n"),
        ]);
        scratch.git(&Vec::from_iter(command.split(' ')));
        assert_eq!(working_paths(&scratch), [""; 0], "{command}");
        scratch.write("kept/a.py", "edited\n");
        fs::remove_file(scratch.path().join("kept/b.py")).unwrap();
        assert_eq!(
            working_paths(&scratch),
            ["kept/a.py", "kept/b.py"],
            "{command}"
        );
    }
}

#[test]
fn borrowed_objects_need_no_index_and_no_files() {
    let (origin, base) = eventful();
    let head = origin.git(&["rev-parse", "HEAD"]);
    let scratch = support::Repo::new();
    let objects = origin.path().join(".git/objects");
    scratch.write(".git/objects/info/alternates", objects.to_str().unwrap());
    scratch.git(&["update-ref", "HEAD", &head]);
    assert_eq!(
        between(&open(&scratch), &base, &head),
        between(&open(&origin), &base, &head)
    );
    assert_eq!(working_paths(&scratch), [""; 0]);
}

#[test]
fn a_blob_that_a_partial_clone_lacks_leaves_the_path_alone() {
    let (origin, folder) = (support::Repo::new(), tempfile::tempdir().unwrap());
    let base = origin.commit(&[("cart.py", CART)]);
    let commit = origin.commit(&[("cart.py", "other = 1\n")]);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let to = folder.path().to_str().unwrap();
    origin.git(&["clone", "-q", "--no-local", "--filter=blob:none", ".", to]);
    let file = between(&Repo::open(folder.path()).unwrap(), &base, &commit)
        .files
        .remove(0);
    assert_eq!((&*file.path, file.added), ("cart.py", Side::default()));
}

#[test]
fn linked_worktrees_and_newer_repository_formats_are_read() {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        let scratch = support::Repo::new();
        fs::remove_dir_all(scratch.path().join(".git")).unwrap();
        let mut init = Command::new("git");
        let init = init
            .args(["init", "-qb", "main", format])
            .arg(scratch.path());
        if !init.output().unwrap().status.success() {
            eprintln!("skipped: this git has no {format}");
            continue;
        }
        scratch.commit(&[("src/cart.py", CART)]);
        scratch.git(&["worktree", "add", "-q", "topic"]);
        scratch.write("topic/src/cart.py", CART.replace("floor", "ceil"));
        let repo = Repo::open(&scratch.path().join("topic/src")).unwrap();
        let target = repo
            .target(Revision::WorkingTree, None, &Config::default())
            .unwrap();
        assert_eq!(target.topic.as_deref(), Some("topic"), "{format}");
        assert_eq!(
            summary(&repo, &target.diff).files[0].symbols,
            ["round_tax"],
            "{format}"
        );
    }
}

#[test]
fn a_copy_is_made_whole_or_not_at_all_and_then_updated() {
    let (origin, scratch) = (support::Repo::new(), tempfile::tempdir().unwrap());
    let folder = scratch.path().join("copies/shop");
    let absent = scratch.path().join("absent");
    assert!(Repo::clone_or_update(absent.to_str().unwrap(), &folder).is_err());
    assert!(!folder.exists());
    for content in ["first\n", "second\n"] {
        let commit = origin.commit(&[("a.txt", content)]);
        let copy = Repo::clone_or_update(origin.path().to_str().unwrap(), &folder).unwrap();
        assert_eq!(copy.resolve("HEAD").unwrap().as_str(), commit);
        assert_eq!(copy.text_at(&commit.into(), "a.txt").unwrap(), content);
        assert!(copy.edits().unwrap().is_empty());
    }
}

#[test]
fn a_dropped_in_plugin_adds_a_language() {
    let scratch = support::Repo::new();
    let before = Plugins::load(scratch.path()).unwrap();
    scratch.write(
        "lang-plugins/zig.toml",
        "\u{feff}extends = 'c'\r\nextensions = ['.zig']\r\ndefinitions.functions = ['fn (\\w+)']\r\n",
    );
    let after = Plugins::load(scratch.path()).unwrap();
    assert!(before.for_path("a.zig").is_plain());
    assert_eq!(
        after
            .for_path("src/A.ZIG")
            .definitions("// fn no\nfn yes() {}")[0]
            .name,
        "yes"
    );
    assert_ne!(before.fingerprint(), after.fingerprint());
}

#[test]
fn the_documented_plugin_agrees_with_its_examples() {
    let page = include_str!("../../docs/language-plugins.md");
    let plugin = page
        .split("```")
        .find_map(|block| block.strip_prefix("toml"));
    let scratch = support::Repo::new();
    scratch.write("lang-plugins/zig.toml", plugin.unwrap());
    assert!(
        Plugins::load(scratch.path())
            .unwrap()
            .for_path("a.zig")
            .may_hold_tests("a.zig")
    );
}

#[test]
fn a_bad_plugin_is_reported_by_file_and_key() {
    let scratch = support::Repo::new();
    for (text, key) in [
        ("counters.loop = '('", "counters.loop"),
        ("counters.loops = 'x'", "counters.loops"),
        ("syntax.comments = []", "syntax.comments"),
        ("syntax.line_comments = ['']", "syntax.line_comments"),
        ("syntax.strings = [{ open = 1 }]", "syntax.strings[0].open"),
        ("definitions.functions = ['fn']", "definitions.functions[0]"),
        ("tests = [{ header = '[' }]", "tests[0].header"),
        ("extends = 'cobol'", "extends"),
        ("grammar.functions = ['fn']", "grammar"),
        (
            "examples = [{ text = 'x', tests = ['x'] }]",
            "examples[0].tests",
        ),
        ("syntax = ", "TOML parse error at line 2"),
    ] {
        scratch.write(
            "lang-plugins/zig.toml",
            format!("extensions = ['zig']\n{text}"),
        );
        let error = Plugins::load(scratch.path()).err().unwrap().to_string();
        assert!(
            error.starts_with(&format!("lang-plugins/zig.toml: {key}")),
            "{error}"
        );
    }
}
