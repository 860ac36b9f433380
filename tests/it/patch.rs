//! Changes, read from the patches that git and diff write.

use std::process::Command;

use testcast::change::{Change, Diff, FileDiff, Kind, Repo};

use crate::{
    change::{CART, between, eventful, has, numbered, open, summary},
    support,
};

fn patched(repo: &Repo, base: &str, patch: impl AsRef<[u8]>) -> Change {
    summary(
        repo,
        &repo.diff_patch(&base.into(), patch.as_ref()).unwrap(),
    )
}

#[test]
fn a_revision_and_its_own_patch_are_the_same_change() {
    let (scratch, base) = eventful();
    let repo = open(&scratch);
    let expected = between(&repo, &base, &scratch.git(&["rev-parse", "HEAD"]));
    for command in [
        "diff HEAD^ HEAD",
        "diff HEAD^ HEAD -U0",
        "diff HEAD^ HEAD --no-prefix",
        "diff HEAD^ HEAD --no-renames --binary",
        "diff HEAD^ HEAD --find-copies-harder -C",
        "diff HEAD^ HEAD --src-prefix=old/ --dst-prefix=new/",
        "diff HEAD^ HEAD --color=always",
        "show --stat -p",
        "format-patch --stdout -1",
    ] {
        let patch = scratch.git(&Vec::from_iter(command.split(' '))) + "\n";
        let change = patched(&repo, &base, patch);
        for (found, expected) in change.files.iter().zip(&expected.files) {
            assert_eq!(found, expected, "{command}");
        }
        assert_eq!(change.files.len(), expected.files.len(), "{command}");
    }
}

#[test]
fn a_patch_is_read_however_it_was_saved() {
    let (scratch, base) = eventful();
    let repo = open(&scratch);
    let patch = scratch.git(&["diff", "HEAD^", "HEAD"]);
    let expected = patched(&repo, &base, format!("{patch}\n"));
    let windows = format!("\u{feff}{}\r\n", patch.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let trimmed = patch.replace("\n \n", "\n\n");
    let returns = patch.lines().collect::<Vec<_>>().join("\r");
    for saved in [
        windows.as_bytes(),
        &utf16,
        trimmed.as_bytes(),
        returns.as_bytes(),
    ] {
        assert_eq!(patched(&repo, &base, saved), expected);
    }
}

#[test]
fn a_series_of_mails_is_one_change() {
    let scratch = support::Repo::new();
    let base = scratch.commit(&[("cart.py", CART)]);
    scratch.commit(&[
        ("cart.py", &CART.replace("floor", "ceil")),
        ("scratch.py", "x = 1\n"),
    ]);
    scratch.git(&["mv", "cart.py", "basket.py"]);
    scratch.git(&["rm", "-q", "scratch.py"]);
    scratch.commit(&[]);
    let last = scratch.commit(&[("basket.py", &CART.replace("floor", "trunc"))]);
    let repo = open(&scratch);
    let series = scratch.git(&["format-patch", "--stdout", "--cover-letter", &base]);
    assert_eq!(patched(&repo, &base, series), between(&repo, &base, &last));
}

#[test]
fn plain_diff_finds_its_files_under_any_folder() {
    let scratch = support::Repo::new();
    let new = CART.replace("floor", "ceil");
    let base = scratch.commit(&[("src/cart.py", CART), ("gone.py", "gone = 1\n")]);
    scratch.git(&["checkout-index", "-a", "--prefix=.git/shop-1.0/"]);
    scratch.git(&["rm", "-q", "gone.py"]);
    let commit = scratch.commit(&[("src/cart.py", &new), ("src/new.py", "new = 2\n")]);
    scratch.git(&["checkout-index", "-a", "--prefix=.git/shop-1.1/"]);
    scratch.write("src/cart.py.orig", CART);
    let diff = |folder: &str, args: &[&str]| {
        let mut command = Command::new("diff");
        command
            .current_dir(scratch.path().join(folder))
            .args(args)
            .output()
    };
    let Ok(folders) = diff(".git", &["-ruN", "shop-1.0", "shop-1.1"]) else {
        return eprintln!("skipped: diff is not installed");
    };
    let repo = open(&scratch);
    let expected = between(&repo, &base, &commit);
    assert_eq!(patched(&repo, &base, folders.stdout), expected);

    let absolute = scratch.path().join("src/cart.py");
    for new in ["src/cart.py", "./src/cart.py", absolute.to_str().unwrap()] {
        let one = diff(".", &["-u", "src/cart.py.orig", new]).unwrap();
        assert_eq!(
            patched(&repo, &base, one.stdout).files,
            expected.files[1..2],
            "{new}"
        );
    }
}

#[test]
fn a_patch_that_has_moved_was_applied_or_does_not_fit_is_still_read() {
    let scratch = support::Repo::new();
    scratch.commit(&[("cart.py", CART)]);
    let applied = scratch.commit(&[("cart.py", &CART.replace("floor", "ceil"))]);
    let patch = scratch.git(&["diff", "HEAD^"]);
    let moved = scratch.commit(&[("cart.py", &(numbered("above") + CART))]);
    let rewritten = scratch.commit(&[("cart.py", "other = 1\n")]);
    scratch.git(&["rm", "-q", "cart.py"]);
    let deleted = scratch.commit(&[]);
    for base in [applied, moved, rewritten, deleted] {
        let file = patched(&open(&scratch), &base, &patch).files.remove(0);
        assert_eq!((&*file.path, file.kind), ("cart.py", Kind::Modified));
        assert!(has(&file.added.words, "ceil") && has(&file.removed.words, "floor"));
        assert_eq!(file.symbols, ["round_tax"]);
    }
}

#[test]
fn a_patch_that_does_not_fit_is_refused_where_it_would_change_the_list_of_tests() {
    const TESTS: &str = "class TestCart:\n    def test_total(self):\n        assert 1\n";
    let (file, with_new) = (
        "tests/test_cart.py",
        format!("{TESTS}\n    def test_new(self):\n        pass\n"),
    );
    let scratch = support::Repo::new();
    let base = scratch.commit(&[(file, TESTS)]);
    for (name, text) in [
        ("adds", with_new.clone()),
        ("renames", TESTS.replace("TestCart", "TestBasket")),
        ("removes", "class TestCart:\n    pass\n".to_owned()),
        ("edits", TESTS.replace("assert 1", "assert 2")),
    ] {
        scratch.write(file, text);
        scratch.write(&format!(".git/{name}"), scratch.git(&["diff"]) + "\n");
    }
    scratch.write(file, TESTS.replace("assert 1", "assert 2"));
    scratch.git(&["mv", file, "tests/test_basket.py"]);
    scratch.write(".git/moves", scratch.git(&["diff", "HEAD"]) + "\n");
    scratch.git(&["reset", "-q", "--hard"]);
    scratch.commit(&[(file, &TESTS.replace("assert 1", "assert 3"))]);

    let call = |patch| ["predict", "--format=names", "--diff", patch];
    for (patch, cause) in [
        (".git/adds", "`test_new`"),
        (".git/renames", "`TestBasket`"),
        (".git/removes", "`test_total`"),
        (".git/moves", "test_basket.py"),
    ] {
        let message = scratch.fails(&call(patch));
        assert!(
            message.contains("does not apply") && message.contains(cause),
            "{message}"
        );
    }
    assert!(
        scratch
            .ok(&call(".git/edits"))
            .contains("TestCart::test_total")
    );
    let on_its_base = [&call(".git/adds")[..], &["--base", &base]].concat();
    assert!(scratch.ok(&on_its_base).contains("TestCart::test_new"));
    scratch.commit(&[(file, &with_new.replace("assert 1", "assert 3"))]);
    assert!(
        scratch
            .ok(&call(".git/adds"))
            .contains("TestCart::test_new")
    );
}

#[test]
fn a_patch_whose_lines_were_padded_names_the_same_files() {
    let scratch = support::Repo::new();
    let base = scratch.commit(&[("src/cart.py", CART)]);
    scratch.commit(&[
        ("src/cart.py", &CART.replace("floor", "ceil")),
        ("new.py", "x = 1\n"),
    ]);
    let padded = scratch.git(&["diff", "HEAD^"]).replace(".py\n", ".py  \n");
    let files = patched(&open(&scratch), &base, padded).files;
    itertools::assert_equal(
        files.iter().map(|file| &file.path),
        ["new.py", "src/cart.py"],
    );
}

#[test]
fn the_patch_between_any_two_texts_leads_from_one_to_the_other() {
    // Lines that could be taken for a patch's own.
    const LINES: [&str; 10] = [
        "a",
        "",
        " ",
        "é",
        "-- a/f0",
        "++ b/f0",
        "@@ -1 +1 @@",
        "diff --git a/x b/x",
        "\\ No newline",
        "-- ",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let scratch = support::Repo::new();
    let [base, commit] = [(); 2].map(|()| {
        for file in 0..300 {
            let lines = (0..random.usize(..14)).map(|_| LINES[random.usize(..LINES.len())]);
            let text = Vec::from_iter(lines).join("\n");
            let end = if random.bool() { "\n" } else { "" };
            scratch.write(&format!("f{file}"), text + end);
        }
        scratch.commit(&[])
    });
    let (repo, base_id) = (open(&scratch), base.as_str().into());
    let texts = |diff: Diff| {
        let text = |file: FileDiff| (file.new.text(&repo).map(String::from), file.path);
        Vec::from_iter(diff.files.into_iter().map(text))
    };
    let expected = texts(repo.diff(Some(&base_id), &commit.as_str().into()).unwrap());
    for context in ["-U0", "-U1", "-U3"] {
        let patch = scratch.git(&["diff", context, &base, &commit]) + "\n";
        let found = texts(repo.diff_patch(&base_id, patch.as_bytes()).unwrap());
        assert_eq!(found.len(), expected.len(), "{context}");
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "{context}");
        }
    }
}

#[test]
fn empty_input_is_no_change_and_anything_short_of_a_whole_patch_is_refused() {
    let scratch = support::Repo::new();
    let base = scratch.commit(&[("cart.py", CART)]);
    let repo = open(&scratch);
    assert_eq!(patched(&repo, &base, " \r\n"), Change::default());
    let header = "--- a/cart.py\n+++ b/cart.py\n";
    let hunk = "@@ -1 +1 @@\n-a\n+b\n";
    for (patch, message) in [
        ("Notes\n--- a heading\n".to_owned(), "not a patch"),
        ("\0\u{1}binary".to_owned(), "not a patch"),
        (format!("{header}@@ -1,5 +1,5 @@\n-cut short\n"), "damaged"),
        (
            format!("{header}@@ -1 +1,2 @@\n-a\r\n+b\r\n+c\r\n").replace('\n', "\r"),
            "CR alone",
        ),
        (format!("{header}{hunk}wrapped\n{hunk}"), "no file"),
        (
            "diff --cc cart.py\n@@@ -1 -1 +1 @@@\n".to_owned(),
            "combined",
        ),
        (format!("{header}{hunk}Only in new: cart2.py\n"), "cart2.py"),
        (
            format!("{header}{hunk}Submodule vendor 1234567..89abcde:\n"),
            "vendor",
        ),
    ] {
        let error = repo
            .diff_patch(&base.as_str().into(), patch.as_bytes())
            .unwrap_err();
        assert!(error.to_string().contains(message), "{patch}: {error}");
    }
}

#[test]
fn a_patch_that_does_not_apply_is_refused_if_it_marks_a_test_that_it_does_not_show() {
    let scratch = support::Repo::new();
    let source = "const N: u8 = 1;\n\nfn helper() {}\n\n#[test]\nfn adds() {}\n";
    scratch.commit(&[
        ("Cargo.toml", "[package]\nname = \"cart\"\n"),
        ("src/lib.rs", source),
    ]);
    for (lines, refusal) in [
        ("+#[test]\n", Some("makes a test of")),
        ("+#[tokio::test]\n+#[ignore]\n", Some("makes a test of")),
        ("-#[tokio::test]\n", Some("takes the mark")),
        ("-#[tokio::test]\n+#[test]\n", None),
        ("+#[inline]\n", None),
        ("+#[test]\n fn adds() {}\n", None),
    ] {
        let count = |other| {
            1 + lines
                .lines()
                .filter(|line| !line.starts_with(other))
                .count()
        };
        let (old, new) = (count('+'), count('-'));
        scratch.write(
            ".git/patch",
            format!(
                "--- a/src/lib.rs\n+++ b/src/lib.rs\n@@ -2,{old} +2,{new} @@\n // gone\n{lines}"
            ),
        );
        let call = ["predict", "--diff", ".git/patch"];
        match refusal {
            Some(cause) => assert!(scratch.fails(&call).contains(cause), "{lines}"),
            None => drop(scratch.ok(&call)),
        }
    }
}
