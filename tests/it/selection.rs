//! The tests that run whatever the model says, on a project's first day and later.

use itertools::Itertools;

use crate::{labels::record, shop::selected, support::Repo};

const CART: &str = "import cart\n\ndef test_total():\n    assert cart.total()\n\ndef test_empty():\n    assert cart.empty()\n";
const TAX: &str = "import tax\n\ndef test_rounding():\n    assert tax.round_tax(1)\n";
const TOTAL: &str = "tests/test_cart.py::test_total";
const EMPTY: &str = "tests/test_cart.py::test_empty";
const ROUNDING: &str = "tests/test_tax.py::test_rounding";

fn project() -> Repo {
    let repo = Repo::new();
    repo.commit(&[
        ("pytest.ini", "[pytest]\n"),
        ("cart.py", "def total():\n    return 1\n"),
        ("tax.py", "def round_tax(x):\n    return x\n"),
        ("tests/test_cart.py", CART),
        ("tests/test_tax.py", TAX),
    ]);
    repo
}

/// The least that is selected after an edit to the tax module and to these files.
fn least(repo: &Repo, files: &[(&str, &str)]) -> Vec<String> {
    repo.write("tax.py", "def round_tax(x):\n    return round(x)\n");
    files.iter().for_each(|(path, text)| repo.write(path, text));
    let prediction = repo.json(&["predict", "--budget", "1%"]);
    selected(&prediction)
        .into_iter()
        .map(String::from)
        .sorted()
        .collect()
}

#[test]
fn a_fresh_clone_is_ranked_by_the_prior_and_all_of_it_is_selected_by_default() {
    let repo = project();
    assert_eq!(least(&repo, &[]), [ROUNDING]);
    assert_eq!(selected(&repo.json(&["predict"])).len(), 3);
    let rest = repo.ok(&["predict", "--budget", "1%", "--rest", "--format", "names"]);
    assert_eq!(rest.lines().sorted().collect_vec(), [EMPTY, TOTAL]);
    assert_eq!(repo.git(&["status", "--porcelain"]), " M tax.py");
}

#[test]
fn new_and_edited_tests_run_and_a_deleted_one_is_never_named() {
    let repo = project();
    record(&repo, &format!("{TOTAL}+ {EMPTY}+ {ROUNDING}+"), &[]);
    let edited = CART
        .replace("test_empty", "test_new")
        .replace("total()\n\n", "total() > 0\n\n");
    assert_eq!(
        least(&repo, &[("tests/test_cart.py", &edited)]),
        ["tests/test_cart.py::test_new", TOTAL]
    );
    assert!(!repo.ok(&["predict", "--format", "json"]).contains(EMPTY));
}

#[test]
fn an_edit_to_a_helper_runs_the_tests_of_its_file() {
    let edited = CART.replace("import cart", "import basket as cart");
    assert_eq!(
        least(&project(), &[("tests/test_cart.py", &edited)]),
        [EMPTY, TOTAL]
    );
}

#[test]
fn a_patch_that_does_not_apply_loses_no_test() {
    let repo = project();
    repo.write(
        ".git/stale.patch",
        "--- a/tests/test_cart.py\n+++ b/tests/test_cart.py\n@@ -1 +1 @@\n-gone\n+here\n",
    );
    let prediction = repo.json(&["predict", "--diff", ".git/stale.patch", "--budget", "1%"]);
    assert_eq!(
        selected(&prediction).into_iter().sorted().collect_vec(),
        [EMPTY, TOTAL]
    );
}

#[test]
fn what_governs_the_suite_runs_all_of_it() {
    for path in [
        "poetry.lock",
        "tests/conftest.py",
        ".python-version",
        "testcast.toml",
        "db/0001_first.sql",
    ] {
        assert_eq!(least(&project(), &[(path, "\n")]).len(), 3, "{path}");
    }
    for path in [
        "README.md",
        "docs/logo.svg",
        "package.json",
        "new_module.py",
    ] {
        assert_eq!(least(&project(), &[(path, "\n")]).len(), 1, "{path}");
    }
}

#[test]
fn configured_paths_and_tests_run_and_both_places_of_a_moved_file_count() {
    let repo = project();
    repo.commit(&[(
        "testcast.toml",
        "run_all = ['cart.py']\nalways = ['*empty']\n",
    )]);
    assert_eq!(least(&repo, &[]), [EMPTY]);
    repo.git(&["mv", "cart.py", "basket.py"]);
    assert_eq!(least(&repo, &[]).len(), 3);
}

#[test]
fn a_test_that_failed_on_the_branch_or_was_never_covered_runs() {
    let repo = project();
    record(&repo, &format!("{TOTAL}+ {ROUNDING}+"), &[]);
    repo.git(&["switch", "-qc", "topic"]);
    repo.commit(&[("other.py", "x = 1\n")]);
    record(&repo, &format!("{TOTAL}-"), &["--partial"]);
    assert_eq!(least(&repo, &[]), [EMPTY, TOTAL]);
}

#[test]
fn a_test_that_began_failing_lately_runs() {
    let repo = project();
    record(&repo, &format!("{TOTAL}+ {EMPTY}+ {ROUNDING}+"), &[]);
    repo.commit(&[("other.py", "x = 1\n")]);
    record(&repo, &format!("{TOTAL}+ {EMPTY}- {ROUNDING}+"), &[]);
    assert_eq!(least(&repo, &[]), [EMPTY]);
}

#[test]
fn a_printed_list_is_never_empty() {
    let repo = project();
    for options in [["--rest"].as_slice(), &["--budget", "1%", "--shard", "5/5"]] {
        assert_eq!(
            repo.ok(&[&["predict", "--format", "names"], options].concat())
                .lines()
                .count(),
            1
        );
    }
}

#[test]
fn bad_input_is_named_and_leaves_no_store() {
    let repo = project();
    assert!(
        repo.fails(&["predict", "--rev", "nonesuch"])
            .contains("nonesuch")
    );
    assert!(
        repo.fails(&["predict", "--diff", "cart.py"])
            .contains("patch")
    );
    assert!(
        repo.fails(&["predict", "--diff", "absent.patch"])
            .contains("absent.patch")
    );
    assert!(!repo.path().join(".testcast").exists());
    repo.write("cart.py", "");
    assert!(
        repo.fails(&["predict", "--budget", "5m"])
            .contains("duration")
    );
    assert!(repo.fails(&["explain", "test_total"]).contains(TOTAL));
    repo.testcast(&["predict", "--budget", "10"])
        .assert()
        .code(2);
}
