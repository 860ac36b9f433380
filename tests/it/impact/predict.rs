//! `predict` and `run` with a map, from a made-up lcov report.

use itertools::Itertools;
use serde_json::Value;

use super::{edit, lcov};
use crate::support::{Repo, has_program};

const SHOP: &str = "\
RATE = 2
def tax(x):
    return x * RATE
def ship(x):
    return x + 5
def greet():
    return 'hello'
def set_up():
    return 'ready'
STATE = set_up()
";

/// Each test with what it checks, and the lines of `SHOP` that this executes.
const TESTS: [(&str, &str, &[u32]); 10] = [
    ("a", "tax(1) + ship(1) == 8", &[3, 5]),
    ("b", "tax(1) + ship(1) == 8", &[3, 5]),
    ("c", "tax(1) + ship(1) == 8", &[3, 5]),
    ("d", "tax(1) == 2", &[3]),
    ("e", "greet()", &[7]),
    ("f", "greet()", &[7]),
    ("g", "greet()", &[7]),
    ("h", "greet()", &[7]),
    ("i", "set_up()", &[9]),
    ("unmeasured", "True", &[]),
];

const IMPACT: [&str; 3] = ["predict", "--model", "impact"];

fn shop_without_map() -> Repo {
    let tests = TESTS.map(|(name, check, _)| format!("def test_{name}():\n    assert {check}\n"));
    let repo = Repo::new();
    repo.commit(&[
        (".gitignore", "*.info\n__pycache__\n"),
        ("pytest.ini", "[pytest]\npythonpath = .\n"),
        ("shop.py", SHOP),
        ("rates.csv", "1\n"),
        (
            "tests/test_all.py",
            &format!("from shop import *\n{}", tests.concat()),
        ),
    ]);
    repo
}

fn shop() -> Repo {
    let repo = shop_without_map();
    let by_test =
        TESTS.map(|(name, _, lines)| lcov(&[(&format!("test_{name}"), "shop.py", lines)]));
    let on_import = lcov(&[("", "shop.py", &[1, 9, 10])]);
    repo.write("all.info", on_import + &by_test.concat());
    repo.ok(&["impact", "import", "all.info"]);
    repo.commit(&[]);
    repo
}

fn tests(prediction: &Value) -> impl Iterator<Item = (&str, &Value)> {
    prediction["tests"].as_array().unwrap().iter().map(|test| {
        let id = test["id"].as_str().unwrap();
        (id.rsplit('_').next().unwrap(), test)
    })
}

fn selected(prediction: &Value) -> String {
    let selected = tests(prediction).filter(|(_, test)| test["selected"] == true);
    selected.map(|(name, _)| name).sorted().join(" ")
}

fn reasons(prediction: &Value, name: &str) -> String {
    let (_, test) = tests(prediction).find(|test| test.0 == name).unwrap();
    test["reasons"].to_string()
}

#[test]
fn the_tests_of_a_changed_function_are_selected_with_those_that_the_map_lacks() {
    let repo = shop();
    edit(&repo, "shop.py", "x + 5", "x + 6");
    let prediction = repo.json(&IMPACT);
    assert_eq!(selected(&prediction), "a b c unmeasured");
    assert!(reasons(&prediction, "a").contains("executes shop.py:ship, which changed"));
    assert!(reasons(&prediction, "unmeasured").contains("map does not know it"));
}

#[test]
fn an_edit_to_comments_selects_one_test_only() {
    let repo = shop();
    edit(&repo, "shop.py", "x + 5", "x + 5  # by post");
    edit(&repo, "tests/test_all.py", "from", "# All tests.\nfrom");
    let prediction = repo.json(&IMPACT);
    let only = selected(&prediction);
    assert!(!only.contains(' '), "{only}");
    assert!(reasons(&prediction, &only).contains("keeps the selection from being empty"));
}

#[test]
fn what_measuring_leaves_behind_is_no_change() {
    let repo = shop();
    for path in [".coverage", "coverage.json"] {
        repo.write(path, "{}");
    }
    edit(&repo, "shop.py", "x + 5", "x + 6");
    assert_eq!(selected(&repo.json(&IMPACT)), "a b c unmeasured");
}

#[test]
fn what_coverage_cannot_see_widens_the_selection_and_says_why() {
    let repo = shop();
    for (path, from, to, why) in [
        (
            "shop.py",
            "= 2",
            "= 3",
            "outside functions changed in shop.py",
        ),
        (
            "shop.py",
            "'ready'",
            "None",
            "set_up, which changed, runs on loading",
        ),
        ("rates.csv", "1", "2", "rates.csv"),
    ] {
        edit(&repo, path, from, to);
        let prediction = repo.json(&IMPACT);
        let reason = prediction["everything"].to_string();
        assert!(reason.contains(why), "{reason}");
        assert!(tests(&prediction).all(|(_, test)| test["selected"] == true));
        repo.git(&["reset", "-q", "--hard"]);
    }
}

#[test]
fn a_branch_is_judged_by_the_map_of_its_base_even_if_that_is_stale() {
    let repo = shop();
    edit(&repo, "shop.py", "x + 5", "x + len(greet())");
    repo.commit(&[]);
    repo.git(&["switch", "-qc", "topic"]);
    edit(&repo, "shop.py", "'hello'", "'hi'");
    repo.commit(&[("testcast.map", "spoilt")]);
    let prediction = repo.json(&IMPACT);
    assert_eq!(selected(&prediction), "a b c e f g h unmeasured");
    assert!(reasons(&prediction, "a").contains("the map is older than the base"));
}

#[test]
fn a_missing_or_damaged_map_is_refused_by_the_models_that_need_it() {
    let repo = shop_without_map();
    edit(&repo, "shop.py", "x + 5", "x + 6");
    assert!(repo.fails(&IMPACT).contains("has no coverage map"));
    let prediction = repo.json(&["predict", "--budget", "20%"]);
    assert!(prediction.get("impacted_left_out").is_none());

    repo.commit(&[("testcast.map", "spoilt")]);
    assert!(repo.fails(&IMPACT).contains("--base"));
    edit(&repo, "shop.py", "x + 6", "x + 7");
    assert!(repo.fails(&["predict"]).contains("damaged"));
    repo.ok(&["predict", "--model", "pooled"]);
}

#[test]
fn a_budget_buys_impacted_tests_first_and_counts_those_left_out() {
    let repo = shop();
    edit(&repo, "shop.py", "x * RATE", "x");
    for model in ["blend", "impact"] {
        let within = |budget| repo.json(&["predict", "--model", model, "--budget", budget]);
        let (enough, short) = (within("50%"), within("20%"));
        assert_eq!(selected(&enough), "a b c d unmeasured");
        assert_eq!(enough["impacted_left_out"], 0);
        assert_eq!(short["impacted_left_out"], 3);
    }
    let told = repo.testcast(&["predict", "--budget", "20%"]).unwrap();
    let told = String::from_utf8([told.stdout, told.stderr].concat()).unwrap();
    assert!(told.contains("leaving out 3 that"), "{told}");
    let rest = repo.json(&["predict", "--budget", "20%", "--rest"]);
    assert!(rest.get("impacted_left_out").is_none());
}

#[test]
fn a_small_budget_buys_one_test_of_each_kind_before_a_second() {
    let repo = shop();
    edit(&repo, "shop.py", "x * RATE", "x");
    let prediction = repo.json(&["predict", "--budget", "20%"]);
    assert!(
        ["a d", "b d", "c d"].contains(&&*selected(&prediction)),
        "{prediction}"
    );
}

#[test]
fn where_every_test_is_impacted_those_that_executed_the_function_come_first() {
    let repo = shop();
    edit(&repo, "shop.py", "'ready'", "None");
    let prediction = repo.json(&["predict", "--budget", "10%"]);
    assert_eq!(selected(&prediction), "i");
    assert_eq!(prediction["impacted_left_out"], 9);
}

#[test]
fn run_executes_the_impacted_tests_and_fails_with_them() {
    if !has_program("pytest") {
        return;
    }
    let repo = shop();
    repo.git(&["switch", "-qc", "topic"]);
    edit(&repo, "shop.py", "x + 5", "x + 6");
    let mut run = repo.testcast(&["run", "--model", "impact", "--", "pytest", "-rpf"]);
    let run = run.assert().code(1);
    let printed = String::from_utf8_lossy(&run.get_output().stdout);
    assert!(printed.contains("3 failed"), "{printed}");
    assert!(printed.contains("PASSED tests/test_all.py::test_unmeasured"));
    // The audit may add any test, but hardly all six.
    assert!(!printed.contains("7 passed"), "{printed}");
}
