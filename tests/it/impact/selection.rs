//! What each kind of change selects, from a made-up lcov report.

use super::{affected, affected_by, edit, impact, lcov};
use crate::support::Repo;

const CART: &str = "\
RATE = 2
def tax(x):
    return x * RATE
def total(x):
    return x + tax(x)
def unused():
    return 0
class Base:
    def name(self):
        return 'base'
";

const TESTS: &str = "\
from cart import total, tax
def test_tax():
    assert tax(1) == 2
def test_total():
    assert total(1) == 3
";

/// A test, a file, and the lines of it that the test executes.
const COVERAGE: [(&str, &str, &[u32]); 7] = [
    ("test_tax", "cart.py", &[3]),
    ("test_tax", "tests/test_cart.py", &[3]),
    ("test_total", "cart.py", &[3, 5]),
    ("test_total", "tests/test_cart.py", &[5]),
    ("test_name", "cart.py", &[10]),
    ("test_name", "kinds.py", &[]),
    ("test_other", "Other.kt", &[1]),
];

fn shop() -> Repo {
    let repo = Repo::new();
    repo.commit(&[
        ("pytest.ini", ""),
        ("cart.py", CART),
        (
            "kinds.py",
            "from cart import Base\nclass Kind(Base):\n    size = 1\n",
        ),
        ("unmeasured.py", "def f():\n    return 1\n"),
        ("Other.kt", "fun other() = 1\n"),
        ("rates.csv", "1\n"),
        ("README.md", "A shop.\n"),
        ("tests/test_cart.py", TESTS),
        (
            "tests/test_more.py",
            "def test_name():\n    pass\ndef test_other():\n    pass\n",
        ),
        (".gitignore", "*.info\n"),
    ]);
    repo.write("all.info", lcov(&COVERAGE));
    repo.ok(&["impact", "import", "all.info"]);
    repo.commit(&[]);
    repo
}

#[test]
fn a_changed_function_selects_the_tests_that_executed_it() {
    let repo = shop();
    assert_eq!(
        affected_by(&repo, "cart.py", "x * RATE", "x"),
        "test_tax test_total"
    );
    assert_eq!(affected_by(&repo, "Other.kt", "1", "2"), "test_other");
    edit(&repo, "cart.py", "x + tax", "x - tax");
    let reasons = Vec::from_iter(impact(&repo).tests.into_values());
    assert_eq!(reasons, ["executes cart.py:total, which changed"]);
}

#[test]
fn comments_prose_and_code_that_nothing_calls_select_nothing() {
    let repo = shop();
    for (path, from, to) in [
        ("cart.py", "def tax", "# Shifts every line.\n\ndef tax"),
        ("unmeasured.py", "1", "1  # one"),
        ("README.md", "shop", "store"),
        ("cart.py", "return 0", "return 1"),
        ("cart.py", "def unused():\n    return 0\n", ""),
        (
            "cart.py",
            "def unused",
            "def fresh():\n    return 1\ndef unused",
        ),
    ] {
        assert_eq!(affected_by(&repo, path, from, to), "", "{to}");
    }
}

#[test]
fn what_coverage_cannot_see_selects_everything_and_says_why() {
    let repo = shop();
    for (path, from, to, why) in [
        (
            "cart.py",
            "= 2",
            "= 3",
            "code outside functions changed in cart.py",
        ),
        (
            "cart.py",
            "def unused",
            "@route\ndef unused",
            "outside functions",
        ),
        ("cart.py", "return 0", "return (", "no longer parses"),
        ("cart.py", "def total(x)", "def sum(x)", "total was deleted"),
        ("rates.csv", "1", "2", "rates.csv changed"),
        ("unmeasured.py", "1", "2", "the map lacks it"),
    ] {
        edit(&repo, path, from, to);
        let reason = impact(&repo).everything.unwrap();
        assert!(reason.contains(why), "{reason}");
        affected(&repo);
    }
    for change in [&["rm", "kinds.py"][..], &["mv", "kinds.py", "sorts.py"]] {
        repo.git(change);
        assert_eq!(affected(&repo), "everything");
    }
    repo.write("plugins/new.py", "print()\n");
    assert_eq!(affected(&repo), "everything");
}

#[test]
fn a_new_method_selects_the_tests_of_what_it_may_override() {
    let method = "size = 1\n    def name(self):\n        return 'kind'";
    assert_eq!(
        affected_by(&shop(), "kinds.py", "size = 1", method),
        "test_name"
    );
}

#[test]
fn a_new_signature_selects_the_users_of_its_file() {
    let selected = affected_by(&shop(), "cart.py", "total(x)", "total(x=1)");
    assert_eq!(selected, "test_tax test_total test_name");
}

#[test]
fn a_file_of_tests_affects_its_own_until_another_imports_it() {
    let repo = shop();
    let import = |repo| affected_by(repo, "tests/test_cart.py", "from", "import os\nfrom");
    assert_eq!(
        affected_by(&repo, "tests/test_cart.py", "== 2", "== 4"),
        "test_tax"
    );
    assert_eq!(import(&repo), "test_tax test_total");
    repo.write("tests/test_new.py", "def test_new():\n    pass\n");
    assert_eq!(affected(&repo), "");
    repo.commit(&[("tests/test_new.py", "from test_cart import *\n")]);
    assert_eq!(import(&repo), "everything");
}

#[test]
fn a_new_set_up_function_selects_the_tests_of_its_file() {
    let set_up = "def setup_function():\n    pass\ndef test_tax";
    assert_eq!(
        affected_by(&shop(), "tests/test_cart.py", "def test_tax", set_up),
        "test_tax test_total"
    );
}

#[test]
fn a_doc_comment_is_more_than_cosmetic_since_its_examples_run() {
    let repo = shop();
    repo.commit(&[("lib.rs", "// Plain.\n/// One.\n#[inline]\nfn f() {}\n")]);
    edit(&repo, "lib.rs", "Plain", "Simple");
    assert!(impact(&repo).is_cosmetic);
    edit(&repo, "lib.rs", "One", "Two");
    assert!(!impact(&repo).is_cosmetic);
    assert_eq!(affected(&repo), "");
}

#[test]
fn a_stale_map_adds_the_tests_that_were_affected_since() {
    let repo = shop();
    repo.commit(&[(
        "cart.py",
        &CART.replace("x + tax(x)", "x + tax(x) + unused()"),
    )]);
    assert_eq!(
        affected_by(&repo, "cart.py", "RATE = 2", "RATE = 2  # why"),
        ""
    );
    edit(&repo, "cart.py", "return 0", "return 1");
    let reason = &impact(&repo).tests["tests/test_cart.py::test_total"];
    assert!(
        reason.starts_with("the map is older than the base"),
        "{reason}"
    );
}

#[test]
fn without_the_measured_commit_only_a_current_map_is_trusted() {
    let repo = shop();
    let measured = repo.git(&["rev-parse", "HEAD~"]);
    edit(&repo, "testcast.map", &measured, &"1".repeat(40));
    repo.commit(&[]);
    assert_eq!(
        affected_by(&repo, "cart.py", "x + tax", "x - tax"),
        "test_total"
    );
    repo.commit(&[("rates.csv", "2\n")]);
    assert_eq!(
        affected_by(&repo, "cart.py", "x + tax", "x - tax"),
        "everything"
    );
}

#[test]
fn shifted_lines_leave_the_map_as_it_was() {
    let repo = shop();
    let before = repo.read("testcast.map");
    repo.commit(&[("Other.kt", "\nfun other() = 1\n"), ("kinds.py", "\n")]);
    let mut coverage = COVERAGE;
    coverage[6].2 = &[2];
    repo.write("all.info", lcov(&coverage));
    repo.ok(&["impact", "import", "all.info"]);
    assert!(
        before
            .lines()
            .skip(3)
            .eq(repo.read("testcast.map").lines().skip(3))
    );
}

#[test]
fn the_map_answers_questions() {
    let repo = shop();
    let shown = repo.json(&["impact", "show", "cart.py:name"]);
    assert_eq!(shown[0]["function"], "Base.name");
    assert_eq!(shown[0]["tests"][0], "tests/test_more.py::test_name");
    assert_eq!(
        repo.ok(&["impact", "show", "./cart.py"])
            .matches("test_total")
            .count(),
        2
    );
    assert!(
        repo.fails(&["impact", "show", "unmeasured.py"])
            .contains("not in the map")
    );

    let redundant = serde_json::json!([
        {"test": "tests/test_cart.py::test_tax", "within": "tests/test_cart.py::test_total"}
    ]);
    assert_eq!(repo.json(&["impact", "redundant"]), redundant);

    edit(&repo, "cart.py", "return 0", "return 1");
    edit(&repo, "cart.py", "x * RATE", "x");
    assert_eq!(repo.ok(&["impact", "uncovered"]), "cart.py:unused\n");
}

#[test]
fn a_report_that_does_not_fit_is_refused_and_the_map_stays() {
    let repo = shop();
    let before = repo.read("testcast.map");
    let refusal = |report: &str| {
        repo.write("bad.info", report);
        repo.fails(&["impact", "import", "all.info", "bad.info"])
    };
    assert!(refusal("hello").contains("not a coverage report"));
    assert!(refusal(&lcov(&[("", "cart.py", &[3])])).contains("impact build"));
    assert!(refusal(&lcov(&[("t", "/usr/x.c", &[3])])).contains("no file of this repository"));
    assert!(refusal(&lcov(&[("t", "cart.py", &[99])])).contains("another version"));
    edit(&repo, "cart.py", "RATE", "\nRATE");
    assert!(refusal("").contains("cart.py has uncommitted changes"));
    assert_eq!(repo.read("testcast.map"), before);
}
