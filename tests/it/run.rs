//! `testcast run` with the real pytest, on a made-up project.

use std::{collections::BTreeSet, fs, process::Output};

use serde_json::Value;
use testcast::{results::Outcome, store::Run};

use crate::support::{Repo, has_program, runs};

const SHOP: &str = "def total(n):\n    return n\n";
const SHOP_EDITED: &str = "def total(n):\n    return n + 0\n";
const SHOP_BROKEN: &str = "def total(n):\n    return n + 1\n";
const CART: &str = "from shop import total\n\ndef test_total():\n    assert total(1) == 1\n";

/// With the cart's, twenty tests.
const OTHERS: usize = 19;

struct Shop(Repo);

/// What a call did.
#[derive(Debug)]
struct Call {
    code: Option<i32>,
    /// The tests that pytest says it ran.
    ran: BTreeSet<String>,
    notes: String,
}

impl From<Output> for Call {
    fn from(output: Output) -> Self {
        let printed = String::from_utf8(output.stdout).unwrap();
        let test = |line: &str| {
            Some(
                line.strip_prefix("PASSED ")
                    .or(line.strip_prefix("FAILED "))?
                    .split(' ')
                    .next()?
                    .to_owned(),
            )
        };
        Self {
            code: output.status.code(),
            ran: printed.lines().filter_map(test).collect(),
            notes: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Shop {
    /// A project with one full run on `main`, now on a topic branch. `None` without pytest.
    fn new() -> Option<Self> {
        has_program("pytest").then_some(())?;
        let others = String::from_iter((0..OTHERS).map(|n| format!("def test_{n:02}(): pass\n")));
        let shop = Self(Repo::new());
        shop.0.commit(&[
            (".gitignore", "__pycache__\n"),
            ("pytest.ini", "[pytest]\npythonpath = .\naddopts = -rpf\n"),
            ("shop.py", SHOP),
            ("extra.py", ""),
            ("tests/test_cart.py", CART),
            ("tests/test_other.py", &format!("import extra\n{others}")),
        ]);
        assert_eq!(shop.call(&["run", "--", "pytest"]).ran.len(), OTHERS + 1);
        shop.0.git(&["switch", "-qc", "topic"]);
        Some(shop)
    }

    fn call(&self, args: &[&str]) -> Call {
        let mut command = self.0.testcast(args);
        command
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .output()
            .unwrap()
            .into()
    }

    fn run(&self, pytest_args: &[&str]) -> Call {
        self.call(&[&["run", "--budget", "10%", "--", "pytest"], pytest_args].concat())
    }

    fn last_run(&self) -> Run {
        runs(&self.0).pop().unwrap()
    }
}

#[test]
fn the_selected_tests_run_and_are_recorded_as_a_part() {
    let Some(shop) = Shop::new() else { return };
    assert!(shop.last_run().full);
    let commit = shop.0.commit(&[("shop.py", SHOP_EDITED)]);
    let prediction = shop.0.json(&["predict", "--budget", "10%"]);
    let selected = prediction["tests"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|test| test["selected"] == true);
    let mut expected =
        BTreeSet::from_iter(selected.map(|test: &Value| test["id"].as_str().unwrap().to_owned()));

    let call = shop.run(&[]);
    let run = shop.last_run();
    expected.extend(run.audited.iter().map(ToString::to_string));
    assert_eq!(
        (call.code, &call.ran),
        (Some(0), &expected),
        "{}",
        call.notes
    );
    assert!(expected.len() < OTHERS / 2);
    assert_eq!(
        (run.full, run.commit, run.topic),
        (false, Some(commit.into()), Some("topic".into()))
    );
    assert_eq!(run.outcomes, vec![Outcome::Pass; expected.len()]);
}

#[test]
fn a_selected_parameter_runs_its_function() {
    let Some(shop) = Shop::new() else { return };
    let functions = [7, 8].map(|n| format!("tests/test_other.py::test_0{n}"));
    for (branch, function) in [["main"].as_slice(), &["-c", "later"]]
        .iter()
        .zip(&functions)
    {
        shop.0.git(&[&["switch", "-q"], *branch].concat());
        shop.0.commit(&[("extra.py", &format!("# {function}\n"))]);
        crate::labels::record(&shop.0, &format!("{function}[a]-"), &["--partial"]);
    }
    let call = shop.call(&["run", "--budget", "1%", "--", "pytest"]);
    assert!(
        functions.iter().all(|function| call.ran.contains(function)),
        "{call:?}"
    );
    assert!(call.ran.len() < OTHERS / 2, "{call:?}");
}

#[test]
fn a_dirty_tree_is_not_recorded_as_head() {
    let Some(shop) = Shop::new() else { return };
    shop.0.write("shop.py", SHOP_BROKEN);
    let call = shop.call(&["run", "--rev", "HEAD", "--", "pytest"]);
    assert_eq!(call.code, Some(1));
    assert!(
        call.notes
            .contains("New failures (1):\n  tests/test_cart.py::test_total"),
        "{}",
        call.notes
    );
    assert_eq!(shop.last_run().commit, None);
}

#[test]
fn a_failure_from_the_base_is_told_from_a_new_one() {
    let Some(shop) = Shop::new() else { return };
    shop.0.git(&["switch", "-q", "main"]);
    shop.0.commit(&[("shop.py", SHOP_BROKEN)]);
    shop.call(&["run", "--", "pytest"]);
    shop.0.write("extra.py", "edited = True\n");
    let notes = shop.run(&[]).notes;
    assert!(
        notes.contains("Already failing at the base (1)") && !notes.contains("New failures"),
        "{notes}"
    );
}

#[test]
fn a_filtered_run_is_not_full_and_forgets_no_test() {
    let Some(shop) = Shop::new() else { return };
    shop.0.commit(&[("shop.py", SHOP_EDITED)]);
    for filter in [&["-k", "not 07"][..], &["tests/test_cart.py"]] {
        shop.call(&[&["run", "--", "pytest"], filter].concat());
        let run = shop.last_run();
        assert!(!run.full && run.outcomes.len() <= OTHERS, "{filter:?}");
    }
    assert_eq!(
        shop.0.json(&["predict"])["tests"].as_array().unwrap().len(),
        OTHERS + 1
    );
}

#[cfg(unix)]
#[test]
fn a_signal_reaches_the_runner_and_the_run_is_not_recorded() {
    let Some(shop) = Shop::new() else { return };
    let stop = "import os, signal, time\ndef test_stop():\n    os.kill(os.getppid(), signal.SIGTERM)\n    time.sleep(600)\n";
    shop.0.commit(&[("tests/test_z.py", stop)]);
    let call = shop.run(&[]);
    assert_eq!(call.code, Some(128 + 15), "{}", call.notes);
    assert_eq!(runs(&shop.0).len(), 1);
}

#[test]
fn a_command_that_holds_none_of_the_selected_tests_runs_in_full() {
    let Some(shop) = Shop::new() else { return };
    let fillers = String::from_iter((0..9).map(|n| format!("def test_{n}(): pass\n")));
    shop.0
        .commit(&[("tests/test_new.py", &fillers), ("shop.py", SHOP_BROKEN)]);
    let call = shop.run(&["tests/test_cart.py"]);
    assert_eq!(call.code, Some(1), "{}", call.notes);
    assert_eq!(shop.run(&["-k", "nothing_at_all"]).code, Some(5));
}

#[test]
fn a_selected_test_that_the_report_lacks_means_a_full_run() {
    let Some(shop) = Shop::new() else { return };
    let leave = "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('early', 0)\n";
    shop.0.commit(&[("tests/test_z.py", leave)]);
    let call = shop.run(&[]);
    assert!(
        call.notes
            .contains("test_b was selected, and is not in the report"),
        "{}",
        call.notes
    );
    assert_eq!(call.ran.len(), OTHERS + 2);
    assert!(!shop.last_run().full);
}

#[test]
fn renamed_moved_and_new_tests_run_under_their_new_names() {
    let Some(shop) = Shop::new() else { return };
    shop.0
        .git(&["mv", "tests/test_cart.py", "tests/test_basket.py"]);
    let others = shop.0.read("tests/test_other.py");
    let made = "globals()['test_made'] = lambda: None\nclass TestA:\n    class TestB:\n        def test_c(self): pass\n";
    shop.0.commit(&[(
        "tests/test_other.py",
        &(others.replace("test_05", "test_five") + made),
    )]);
    let call = shop.run(&[]);
    for test in [
        "basket.py::test_total",
        "other.py::test_five",
        "other.py::test_made",
        "other.py::TestA::TestB::test_c",
    ] {
        assert!(
            call.ran.contains(&format!("tests/test_{test}")),
            "{test}: {call:?}"
        );
    }
    assert_eq!(call.code, Some(0));
    assert!(!call.notes.contains("running everything"), "{}", call.notes);
}

#[test]
fn a_new_parameter_runs_wherever_it_is_written() {
    let Some(shop) = Shop::new() else { return };
    let source = |cases: &str| {
        format!(
            "import pytest\nCASES = {cases}\n@pytest.mark.parametrize('n', CASES)\ndef test_n(n): assert n\n"
        )
    };
    shop.0.git(&["switch", "-q", "main"]);
    shop.0.commit(&[("tests/test_z.py", &source("[1]"))]);
    shop.call(&["run", "--", "pytest"]);
    let fillers = String::from_iter((0..9).map(|n| format!("def test_{n}(): pass\n")));
    shop.0.write("tests/test_new.py", fillers);
    shop.0.write("tests/test_z.py", source("[1, 0]"));
    assert!(shop.run(&[]).ran.contains("tests/test_z.py::test_n[0]"));
}

#[test]
fn an_edit_to_set_up_or_a_lock_file_runs_everything() {
    let Some(shop) = Shop::new() else { return };
    for path in ["tests/conftest.py", "uv.lock"] {
        shop.0.write(path, "# edited\n");
        assert_eq!(shop.run(&[]).ran.len(), OTHERS + 1, "{path}");
        fs::remove_file(shop.0.path().join(path)).unwrap();
    }
}

#[test]
fn a_broken_import_fails_whatever_is_selected_and_runs_again_on_the_next_push() {
    let Some(shop) = Shop::new() else { return };
    shop.0.git(&["mv", "extra.py", "moved.py"]);
    shop.0.commit(&[(
        "tests/test_new.py",
        "def test_a(): pass\ndef test_b(): pass\n",
    )]);
    assert_eq!(shop.run(&[]).code, Some(2));
    shop.0.commit(&[("extra.py", "")]);
    let ran = shop.run(&[]).ran;
    assert_eq!(
        ran.iter()
            .filter(|test| test.contains("test_other"))
            .count(),
        OTHERS
    );
}

#[test]
fn a_test_that_failed_on_the_last_push_runs_again() {
    let Some(shop) = Shop::new() else { return };
    shop.0.commit(&[("shop.py", SHOP_BROKEN)]);
    assert_eq!(shop.call(&["run", "--", "pytest"]).code, Some(1));
    shop.0.commit(&[
        ("shop.py", SHOP),
        (
            "tests/test_new.py",
            "def test_a(): pass\ndef test_b(): pass\n",
        ),
    ]);
    assert!(shop.run(&[]).ran.contains("tests/test_cart.py::test_total"));
}

#[test]
fn observing_runs_everything_and_names_the_misses() {
    let Some(shop) = Shop::new() else { return };
    let fillers = String::from_iter((0..9).map(|n| format!("def test_{n}(): pass\n")));
    shop.0
        .commit(&[("tests/test_new.py", &fillers), ("shop.py", SHOP_BROKEN)]);
    let call = shop.call(&["run", "--observe", "--budget", "1%", "--", "pytest"]);
    assert_eq!((call.code, call.ran.len()), (Some(1), OTHERS + 10));
    assert!(
        call.notes.contains("The selection would have missed"),
        "{}",
        call.notes
    );
    assert!(shop.last_run().full);
}

#[test]
fn shards_together_run_each_test_once() {
    let Some(shop) = Shop::new() else { return };
    shop.0.commit(&[("uv.lock", "")]);
    let shard = |part| {
        shop.call(&["run", "--store", part, "--shard", part, "--", "pytest"])
            .ran
    };
    let (one, other) = (shard("1/2"), shard("2/2"));
    assert_eq!(
        (one.len() + other.len(), (&one | &other).len()),
        (OTHERS + 1, OTHERS + 1)
    );
}

#[test]
fn an_unreadable_change_or_store_runs_everything_and_keeps_the_exit_code() {
    let Some(shop) = Shop::new() else { return };
    for option in [["--base", "no-such-branch"], ["--store", "shop.py"]] {
        let call =
            shop.call(&[&["run", "--budget", "10%"][..], &option, &["--", "pytest"]].concat());
        assert_eq!(
            (call.code, call.ran.len()),
            (Some(0), OTHERS + 1),
            "{}",
            call.notes
        );
        assert!(call.notes.contains("running everything"), "{}", call.notes);
    }
}

#[test]
fn a_scheduled_job_runs_everything() {
    let Some(shop) = Shop::new() else { return };
    shop.0.commit(&[("shop.py", SHOP_EDITED)]);
    let mut command = shop.0.testcast(&["run", "--budget", "10%", "--", "pytest"]);
    command.envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_EVENT_NAME", "schedule"),
    ]);
    assert_eq!(Call::from(command.output().unwrap()).ran.len(), OTHERS + 1);
}

#[cfg(unix)]
#[test]
fn any_command_runs_and_only_a_report_that_it_wrote_is_recorded() {
    let repo = Repo::new();
    repo.commit(&[(".gitignore", "*.csv")]);
    let run = |script| {
        repo.testcast(&["run", "--report", "out.csv", "--", "sh", "-c", script])
            .assert()
            .code(3)
    };
    repo.write("out.csv", "test,status\nold,pass\n");
    let old = fs::File::options()
        .write(true)
        .open(repo.path().join("out.csv"))
        .unwrap();
    old.set_modified(std::time::UNIX_EPOCH).unwrap();
    run("exit 3");
    assert!(runs(&repo).is_empty());
    run("printf 'test,status\\nnew,fail\\n' >out.csv; exit 3");
    assert_eq!(runs(&repo)[0].outcomes, [Outcome::Fail]);
}

#[test]
fn a_runner_that_succeeds_on_running_nothing_does_not_make_the_build_green() {
    let repo = Repo::new();
    let source = |rate: u8| format!("pub const RATE: u8 = {rate};\n");
    repo.commit(&[
        (".gitignore", "target\nCargo.lock\n"),
        (
            "Cargo.toml",
            "[package]\nname = 'shop'\nedition = '2021'\n[workspace]",
        ),
        ("src/lib.rs", &source(1)),
        (
            "tests/old.rs",
            "#[test]\nfn rate() { assert_eq!(shop::RATE, 1) }\n",
        ),
    ]);
    let new = String::from_iter((0..9).map(|n| format!("#[test]\nfn t{n}() {{}}\n")));
    repo.commit(&[("src/lib.rs", &source(2)), ("tests/new.rs", &new)]);
    let mut command = repo.testcast(&[
        "run", "--budget", "1%", "--", "cargo", "test", "--test", "old",
    ]);
    let call = Call::from(command.env_remove("CARGO_TARGET_DIR").output().unwrap());
    assert_eq!(call.code, Some(101), "{}", call.notes);
}

#[test]
fn naming_a_revision_does_not_hide_what_else_the_checkout_holds() {
    let Some(shop) = Shop::new() else { return };
    shop.0.commit(&[("extra.py", "x = 1\n")]);
    shop.0.commit(&[("shop.py", SHOP_EDITED)]);
    let ran = |rev| {
        shop.call(&["run", "--rev", rev, "--budget", "10%", "--", "pytest"])
            .ran
            .len()
    };
    assert!(ran("HEAD") < OTHERS);
    assert_eq!(ran("HEAD~1"), OTHERS + 1);
    shop.0.write("conftest.py", "import os\n");
    assert_eq!(ran("HEAD"), OTHERS + 1);
}

#[test]
fn the_default_branch_runs_everything_where_no_variable_says_that_this_is_ci() {
    let Some(shop) = Shop::new() else { return };
    shop.0.git(&["switch", "-q", "main"]);
    shop.0.commit(&[("shop.py", SHOP_EDITED)]);
    let has_no_change = |args: &[&str]| {
        let said = shop
            .0
            .ok(&[&["predict", "--save-plan", ".testcast/plan.json"], args].concat());
        let notes = shop
            .call(&[&["run"], args, &["--", "pytest"]].concat())
            .notes;
        [said, notes].map(|text| text.contains("the remote's default branch"))
    };
    assert_eq!(has_no_change(&[]), [false; 2]);
    shop.0
        .git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    shop.0.write("build.log", "");
    assert_eq!(has_no_change(&[]), [true; 2]);
    assert_eq!(has_no_change(&["--rev", "HEAD"]), [false; 2]);
}

#[test]
fn the_report_of_a_printed_selection_is_not_recorded_as_a_full_run() {
    let Some(shop) = Shop::new() else { return };
    shop.0.commit(&[("shop.py", SHOP_EDITED)]);
    let every = shop.0.ok(&["predict", "--format", "names"]);
    let some = shop
        .0
        .ok(&["predict", "--budget", "10%", "--format", "names"]);
    for (tests, is_full) in [(some, false), (every, true)] {
        let rows = tests.replace('\n', ",pass\n");
        shop.0
            .write(".testcast/out.csv", format!("test,status\n{rows}"));
        shop.0.ok(&["record", ".testcast/out.csv"]);
        assert_eq!(shop.last_run().full, is_full);
    }
}
