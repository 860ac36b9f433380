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
        "db/changes.sql",
        "data/news.json",
        "requirements/requirements-test.txt",
        "ci/constraints.txt",
        "tests/__init__.py",
    ] {
        assert_eq!(least(&project(), &[(path, "\n")]).len(), 3, "{path}");
    }
    for path in [
        "README.md",
        "COPYING.LESSER",
        "docs/requirements.txt",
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
fn a_failure_is_run_again_though_no_branch_name_ties_it_to_the_change() {
    let covered = || {
        let repo = project();
        record(&repo, &format!("{TOTAL}+ {EMPTY}+ {ROUNDING}+"), &[]);
        repo
    };
    for [first, second] in [["-qd", "-qd"], ["-qclower", "-qcupper"]] {
        let repo = covered();
        repo.git(&["switch", first]);
        repo.commit(&[("other.py", "x = 1\n")]);
        record(&repo, &format!("{EMPTY}-"), &["--partial"]);
        repo.git(&["switch", second]);
        repo.commit(&[("other.py", "x = 2\n")]);
        assert_eq!(least(&repo, &[]), [EMPTY], "{first}");
    }
    let repo = covered();
    repo.write("other.py", "x = 1\n");
    repo.write(".git/dirty.csv", format!("test,status\n{EMPTY},fail\n"));
    repo.ok(&["record", "--partial", ".git/dirty.csv"]);
    assert_eq!(least(&repo, &[]), [EMPTY]);
}

#[test]
fn a_first_migration_runs_everything_on_each_push_of_its_branch() {
    let repo = project();
    repo.git(&["switch", "-qc", "topic"]);
    repo.commit(&[("db/1.sql", "create table a;\n")]);
    record(&repo, &format!("{TOTAL}+ {EMPTY}+ {ROUNDING}+"), &[]);
    assert_eq!(least(&repo, &[("db/1.sql", "drop table a;\n")]).len(), 3);
}

#[test]
fn a_plugin_that_conftest_loads_is_shared_set_up() {
    let repo = project();
    repo.commit(&[("conftest.py", "pytest_plugins = [\n    'support.db',\n]\n")]);
    assert_eq!(least(&repo, &[("support/db.py", "x = 1\n")]).len(), 3);
}

#[test]
fn always_may_name_a_file() {
    let repo = project();
    repo.commit(&[("testcast.toml", "always = ['tests/test_cart.py']\n")]);
    assert_eq!(least(&repo, &[]), [EMPTY, TOTAL]);
}

#[test]
fn a_recorded_parameter_covers_its_function_and_goes_with_it() {
    let repo = project();
    record(&repo, &format!("{TOTAL}[a]+ {EMPTY}[b]+ {ROUNDING}+"), &[]);
    assert_eq!(least(&repo, &[]), [ROUNDING]);
    repo.write("tests/test_cart.py", CART.replace("test_empty", "helper"));
    let list = repo.ok(&["predict", "--format", "pytest"]);
    assert_eq!(list.lines().sorted().collect_vec(), [TOTAL, ROUNDING]);
}

#[test]
fn a_test_that_still_runs_outlives_its_definition() {
    let repo = project();
    let heir = "tests/test_heir.py::TestHeir::test_it";
    let is_known = || {
        repo.ok(&["predict", "--diff", "-", "--format", "json"])
            .contains(heir)
    };
    repo.commit(&[(
        "tests/test_heir.py",
        "class TestHeir:\n    def test_it(self): pass\n",
    )]);
    record(&repo, &format!("{heir}+"), &[]);
    repo.commit(&[("tests/test_heir.py", "class TestHeir(base.Base): pass\n")]);
    assert!(!is_known());
    record(&repo, &format!("{heir}+"), &[]);
    assert!(is_known());
    repo.git(&["rm", "-q", "tests/test_heir.py"]);
    repo.commit(&[]);
    assert!(!is_known());
}

fn least_of(repo: &Repo) -> Vec<String> {
    let list = repo.ok(&["predict", "--budget", "1%", "--format", "names"]);
    list.lines().map(String::from).sorted().collect()
}

#[test]
fn go_set_up_runs_the_tests_of_its_package() {
    let tests = "package p\n\nfunc TestA(t *testing.T) {}\n\nfunc TestB(t *testing.T) {}\n";
    for set_up in ["cart/main_test.go", "cart/setup_test.go"] {
        let repo = Repo::new();
        repo.commit(&[
            ("go.mod", "module shop\n"),
            ("cart/cart_test.go", tests),
            ("tax/tax_test.go", tests),
        ]);
        repo.write(set_up, "package p\n\nfunc TestMain(m *testing.M) {}\n");
        assert_eq!(least_of(&repo), ["shop/cart::TestA", "shop/cart::TestB"]);
    }
}

#[test]
fn a_go_example_is_a_test_if_it_states_its_output() {
    let repo = Repo::new();
    let examples = "package p\n\nfunc ExampleA() {\n\t// Output: 1\n}\n\nfunc ExampleB() {}\n";
    repo.commit(&[("go.mod", "module shop\n"), ("a_test.go", examples)]);
    assert_eq!(least_of(&repo), ["shop::ExampleA"]);
}

#[test]
fn no_run_has_covered_the_tests_of_a_new_environment() {
    let repo = project();
    record(
        &repo,
        &format!("{TOTAL}+ {EMPTY}+ {ROUNDING}+"),
        &["--env", "os=linux"],
    );
    repo.write("other.py", "x = 1\n");
    let count = |os| selected(&repo.json(&["predict", "--budget", "1%", "--env", os])).len();
    assert_eq!([count("os=linux"), count("os=mac")], [1, 3]);
}

#[test]
fn a_later_replay_of_a_commit_is_no_part_of_its_past() {
    let repo = project();
    record(&repo, &format!("{TOTAL}+ {EMPTY}+ {ROUNDING}+"), &[]);
    let commit = repo.commit(&[("other.py", "x = 1\n")]);
    let predict = || repo.json(&["predict", "--rev", &commit, "--budget", "1%"]);
    let before = predict();
    repo.git(&["reset", "-q", "HEAD~"]);
    repo.write("other.py", "x = 2\n");
    repo.write(".git/replay.csv", format!("test,status\n{EMPTY},fail\n"));
    repo.ok(&["record", "--partial", ".git/replay.csv"]);
    repo.git(&["reset", "-q", "--hard", &commit]);
    assert_eq!(predict(), before);
}

const CRATE: &str = "fn one() -> u8 { 1 }\n\n#[cfg(test)]\nmod tests {\n    const CASES: &[u8] = &[2];\n\n    #[test]\n    fn a() {}\n\n    #[test]\n    fn b() {}\n}\n";

fn workspace() -> Repo {
    let repo = Repo::new();
    repo.commit(&[
        ("Cargo.toml", "[workspace]\nmembers = ['*']\n"),
        ("cart/Cargo.toml", "[package]\nname = 'cart'\n"),
        ("cart/src/lib.rs", CRATE),
    ]);
    repo
}

#[test]
fn an_edit_to_a_module_of_tests_runs_them_and_one_beside_it_need_not() {
    let repo = workspace();
    repo.write("cart/src/lib.rs", CRATE.replace("{ 1 }", "{ 0 }"));
    assert_eq!(least_of(&repo).len(), 1);
    repo.write("cart/src/lib.rs", CRATE.replace("[2]", "[2, 3]"));
    assert_eq!(least_of(&repo).len(), 2);
}

#[test]
fn the_tests_of_a_new_package_or_binary_are_listed() {
    let repo = workspace();
    repo.write("cart/tests/it/main.rs", "#[test]\nfn new() {}\n");
    assert_eq!(least_of(&repo), ["cart::it new"]);
    repo.write("tax/Cargo.toml", "[package]\nname = 'tax'\n");
    repo.write("tax/src/lib.rs", CRATE);
    assert_eq!(
        least_of(&repo),
        ["cart::it new", "tax tests::a", "tax tests::b"]
    );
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
