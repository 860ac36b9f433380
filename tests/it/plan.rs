//! Saved plans, their shards and `verify`, with the real pytest on a made-up project.

use std::{
    fs,
    io::Write,
    process::Output,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::json;

use crate::support::{Repo, has_program, runs, serve};

/// The folder ignores itself, so nothing in it is an edit.
const PLAN: &str = ".testcast/plan.json";

/// Four tests that testcast can find, and one that only pytest can.
const TESTS: &str = r#"import os

def test_a(): pass
def test_b(): assert os.environ.get("MISHAP") != "fail"
def test_c():
    if os.environ.get("MISHAP") == "quit":
        os._exit(0)
def test_d(): pass

globals()["test_unheard_of"] = lambda: None
"#;

const SET_UP: &str = r#"import os, pytest

assert os.environ.get("MISHAP") != "load"

def pytest_sessionfinish(session):
    if os.environ.get("MISHAP") == "exit":
        session.exitstatus = 3

def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if os.environ.get("MISHAP") != "lose " + item.name]

def pytest_runtest_setup(item):
    if os.environ.get("MISHAP") == "skip" and item.name == "test_b":
        pytest.skip()
    if os.environ.get("MISHAP") == "stop" and item.name == "test_c":
        pytest.exit("enough", returncode=0)
"#;

fn planned() -> Option<Repo> {
    has_program("pytest").then_some(())?;
    let repo = Repo::new();
    repo.commit(&[
        (".gitignore", "__pycache__\n"),
        ("pytest.ini", "[pytest]\naddopts = -rp\n"),
        ("conftest.py", SET_UP),
        ("test_all.py", TESTS),
    ]);
    repo.ok(&["predict", "--save-plan", PLAN]);
    Some(repo)
}

fn shard(repo: &Repo, shard: &str, mishap: &str, rest: &[&str]) -> Output {
    let rest = if rest.is_empty() {
        &["--", "pytest"]
    } else {
        rest
    };
    // Each call is a further attempt at one job.
    static JOB: AtomicUsize = AtomicUsize::new(1);
    let job = JOB.fetch_add(1, Ordering::Relaxed).to_string();
    let mut command = repo.testcast(&["run", "--plan", PLAN, "--shard", shard]);
    command.envs(gitlab("test", &job));
    command.args(rest).env("MISHAP", mishap).output().unwrap()
}

fn gitlab<'a>(name: &'a str, id: &'a str) -> Vec<(&'a str, &'a str)> {
    vec![
        ("GITLAB_CI", "true"),
        ("CI_JOB_NAME", name),
        ("CI_JOB_ID", id),
    ]
}

fn github<'a>(runner: &'a str, attempt: &'a str) -> Vec<(&'a str, &'a str)> {
    vec![
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_JOB", "test"),
        ("GITHUB_RUN_ATTEMPT", attempt),
        ("RUNNER_NAME", runner),
    ]
}

/// Runs the whole plan in a job with these variables, and tells whether it passed.
fn job(repo: &Repo, mishap: &str, variables: Vec<(&str, &str)>) -> bool {
    let mut command = repo.testcast(&["run", "--plan", PLAN, "--", "pytest"]);
    command.envs(variables).env("MISHAP", mishap);
    command.output().unwrap().status.success()
}

fn passed(output: &Output) -> Vec<String> {
    let lines = std::str::from_utf8(&output.stdout).unwrap().lines();
    let names = lines.filter_map(|line| line.strip_prefix("PASSED test_all.py::test_"));
    names.map(str::to_owned).collect()
}

/// What `verify` says of a plan that it must refuse.
fn problems(repo: &Repo) -> String {
    let assert = repo.testcast(&["verify", "--plan", PLAN]).assert().code(1);
    String::from_utf8(assert.get_output().stdout.clone()).unwrap()
}

#[test]
fn shards_run_each_test_once_and_make_one_full_run() {
    let Some(repo) = planned() else { return };
    assert!(problems(&repo).contains("no shard of this plan reported"));
    let first = passed(&shard(&repo, "1/2", "", &[]));
    assert!(problems(&repo).contains("shard 2/2 did not report"));
    let second = passed(&shard(&repo, "2/2", "", &[]));
    assert_eq!((first.len(), second.len()), (3, 2));
    let mut all = [first, second].concat();
    all.sort();
    assert_eq!(all, ["a", "b", "c", "d", "unheard_of"]);
    assert!(runs(&repo).iter().all(|run| !run.full));

    let proof = repo.json(&["verify", "--plan", PLAN]);
    assert_eq!(
        [&proof["passed"], &proof["full"]],
        [&json!(5), &json!(true)]
    );
    let joined = runs(&repo).pop().unwrap();
    assert!(joined.full && joined.commit.is_some() && joined.outcomes.len() == 5);

    assert_eq!(repo.json(&["status"])["recorded_runs"], 1);

    // Another pipeline of the same commit has yet to prove anything.
    repo.ok(&["predict", "--save-plan", PLAN]);
    assert!(problems(&repo).contains("no shard of this plan reported"));
}

#[test]
fn an_empty_part_starts_no_runner() {
    let Some(repo) = planned() else { return };
    let output = shard(&repo, "5/5", "", &["--", "no-such-program"]);
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_plan_is_refused_for_another_suite_commit_or_tree() {
    let Some(repo) = planned() else { return };
    let refusal = |plan| repo.fails(&["run", "--plan", plan, "--", "pytest"]);
    assert!(refusal("pytest.ini").contains("it is not a plan"));
    repo.write("conftest.py", "");
    assert!(refusal(PLAN).contains("this checkout has edits"));
    assert!(
        repo.fails(&["predict", "--save-plan", PLAN])
            .contains("has edits")
    );
    repo.commit(&[]);
    assert!(refusal(PLAN).contains("it is for the commit"));
    assert!(
        repo.fails(&["verify", "--plan", PLAN])
            .contains("it is for the commit")
    );
    repo.write("testcast.toml", "[suite.other]\n");
    assert!(refusal(PLAN).contains("it is for the suite \"default\""));
}

#[test]
fn a_shard_that_fails_quits_or_exits_badly_proves_nothing() {
    let Some(repo) = planned() else { return };
    for (mishap, problem) in [
        ("quit", "no shard of this plan reported"),
        (
            "stop",
            "did not report test_all.py::test_c, test_all.py::test_d",
        ),
        ("exit", "exited with code 3"),
        ("fail", "failed test_all.py::test_b"),
    ] {
        shard(&repo, "1/1", mishap, &[]);
        let said = problems(&repo);
        assert!(said.contains(problem), "{mishap}: {said}");
    }
    shard(&repo, "1/1", "", &[]);
    assert_eq!(repo.json(&["verify", "--plan", PLAN])["flaky"], 1);
}

#[test]
fn tests_that_the_command_filters_out_are_counted_and_the_run_is_not_full() {
    let Some(repo) = planned() else { return };
    shard(&repo, "1/1", "", &["--", "pytest", "-k", "not test_d"]);
    let proof = repo.json(&["verify", "--plan", PLAN]);
    assert_eq!(
        [&proof["absent"], &proof["full"]],
        [&json!(1), &json!(false)]
    );
    assert_eq!(proof["unreported"], json!(["test_all.py::test_d"]));
}

#[test]
fn an_export_proves_a_plan_and_its_untrusted_import_does_not() {
    let Some(repo) = planned() else { return };
    let part = ".testcast/parts/1.json";
    let apart = ["--store", ".testcast/apart"];
    shard(
        &repo,
        "1/1",
        "",
        &[&apart[..], &["--export", part, "--", "pytest"]].concat(),
    );
    repo.ok(&["import", part]);
    assert!(problems(&repo).contains("no shard of this plan reported"));
    repo.ok(&["verify", "--plan", PLAN, part]);

    // An attempt that leaves no report does not leave the one before it either.
    shard(&repo, "1/1", "quit", &["--export", part, "--", "pytest"]);
    assert!(!fs::exists(repo.path().join(part)).unwrap());
}

#[test]
fn without_a_plan_no_test_is_lost_when_the_store_moves_between_shards() {
    let repo = Repo::new();
    repo.commit(&[("test_all.py", TESTS)]);
    let part = |shard| {
        let prediction = repo.json(&["predict", "--shard", shard]);
        let tests = prediction["tests"].as_array().unwrap().iter();
        let selected = tests.filter(|test| test["selected"] == true);
        Vec::from_iter(selected.map(|test| test["id"].to_string()))
    };
    let mut tests = part("1/2");
    repo.write(
        ".testcast/slow.csv",
        "test,status,seconds\ntest_all.py::test_b,pass,90\ntest_all.py::test_a,pass,1\n",
    );
    repo.ok(&["record", ".testcast/slow.csv"]);
    repo.commit(&[]);
    tests.extend(part("2/2"));
    tests.sort();
    assert_eq!(
        tests,
        ["a", "b", "c", "d"].map(|name| format!("\"test_all.py::test_{name}\""))
    );
}

#[test]
fn a_command_that_lacks_much_of_the_plan_proves_nothing() {
    let Some(repo) = planned() else { return };
    let failing = "def test_e(): assert False\ndef test_f(): pass\n";
    repo.commit(&[("test_more.py", failing)]);
    repo.ok(&["predict", "--save-plan", PLAN]);
    let output = shard(&repo, "1/1", "", &["--", "pytest", "test_all.py"]);
    assert!(output.status.success(), "{output:?}");
    assert!(problems(&repo).contains("the command does not have test_more.py::test_"));
    let allowed = repo.ok(&["verify", "--plan", PLAN, "--allow-absent"]);
    assert!(allowed.contains("not a full run"), "{allowed}");
}

#[test]
fn a_test_may_be_absent_only_if_every_shard_lacks_it() {
    let Some(repo) = planned() else { return };
    let mishap = format!("lose test_{}", passed(&shard(&repo, "2/2", "", &[]))[0]);
    shard(&repo, "1/2", "", &[]);
    assert!(shard(&repo, "2/2", &mishap, &[]).status.success());
    assert!(problems(&repo).contains("the shards found different tests"));
    assert!(runs(&repo).iter().all(|run| !run.full));

    shard(&repo, "1/2", &mishap, &[]);
    let said = repo.ok(&["verify", "--plan", PLAN]);
    assert!(
        said.contains("No shard's command has test_all.py::"),
        "{said}"
    );
}

#[cfg(unix)]
#[test]
fn without_a_list_of_tests_only_shards_with_one_command_excuse_an_absence() {
    let Some(repo) = planned() else { return };
    let report = |part, comment| {
        let rows = ["a", "c", "d"]
            .map(|name| format!("test_all.py::test_{name},pass\\n"))
            .concat();
        let script = format!("printf 'test,status\\n{rows}' >.testcast/out.csv # {comment}");
        shard(
            &repo,
            part,
            "",
            &["--report", ".testcast/out.csv", "--", "sh", "-c", &script],
        );
    };
    report("1/2", "one");
    report("2/2", "another");
    assert!(problems(&repo).contains("no shard reported test_all.py::test_b"));
    report("2/2", "one");
    repo.ok(&["verify", "--plan", PLAN]);
}

#[test]
fn only_a_retry_that_passes_the_failed_test_puts_it_right() {
    let Some(repo) = planned() else { return };
    shard(&repo, "1/1", "fail", &[]);
    for (mishap, command, problem) in [
        (
            "",
            &["--", "pytest", "-k", "test_a"][..],
            "no later one repeats",
        ),
        (
            "",
            &["--", "env", "FEATURE=other", "pytest"],
            "no later one repeats",
        ),
        ("skip", &[], "test_b, which its retry did not run"),
        ("lose test_b", &[], "test_b, which its retry did not run"),
    ] {
        assert!(shard(&repo, "1/1", mishap, command).status.success());
        let said = problems(&repo);
        assert!(said.contains(problem), "{mishap} {command:?}: {said}");
    }
    shard(&repo, "1/1", "", &[]);
    assert_eq!(repo.json(&["verify", "--plan", PLAN])["flaky"], 1);
}

#[test]
fn one_job_of_a_matrix_does_not_excuse_another() {
    let Some(repo) = planned() else { return };
    for (mishap, one, other, problem) in [
        ("fail", vec![], vec![], "ran with other variables"),
        ("load", vec![], vec![], "ran with other variables"),
        (
            "fail",
            gitlab("test: [old]", "1"),
            gitlab("test: [new]", "2"),
            "ran in several jobs",
        ),
        (
            "",
            github("one", "1"),
            github("other", "1"),
            "ran in several jobs",
        ),
    ] {
        repo.ok(&["predict", "--save-plan", PLAN]);
        assert_eq!(job(&repo, mishap, one), mishap.is_empty());
        assert!(job(&repo, "", other));
        let said = problems(&repo);
        assert!(said.contains(problem), "{mishap}: {said}");
    }
    assert!(
        runs(&repo)
            .iter()
            .all(|run| run.plan.as_ref().unwrap().contains("shard"))
    );
    repo.ok(&["verify", "--plan", PLAN, "--allow-retries"]);
}

#[test]
fn a_retry_is_told_by_its_service_or_by_equal_variables() {
    let Some(repo) = planned() else { return };
    assert!(!job(&repo, "fail", github("one", "1")));
    assert!(job(&repo, "", github("other", "2")));
    assert_eq!(repo.json(&["verify", "--plan", PLAN])["flaky"], 1);

    let once = "def test_e(): open('.testcast/luck').close()\n";
    repo.commit(&[("test_luck.py", once)]);
    repo.ok(&["predict", "--save-plan", PLAN]);
    assert!(!job(&repo, "", vec![]));
    repo.write(".testcast/luck", "");
    assert!(job(&repo, "", vec![]));
    assert_eq!(repo.json(&["verify", "--plan", PLAN])["flaky"], 1);
}

#[test]
fn a_shard_that_fails_before_any_test_leaves_a_run_without_outcomes() {
    let Some(repo) = planned() else { return };
    let part = ".testcast/part.json";
    shard(&repo, "1/1", "load", &["--export", part, "--", "pytest"]);
    assert!(problems(&repo).contains("exited with code 4, and reported no test"));
    repo.fails(&["verify", "--plan", PLAN, part]);
    for command in ["runs", "status", "train", "predict"] {
        repo.ok(&[command]);
    }
    shard(&repo, "1/1", "", &[]);
    assert_eq!(repo.json(&["verify", "--plan", PLAN])["full"], true);
}

#[test]
fn the_gitlab_recipe_imports_a_forks_runs_and_passes_over_what_it_cannot_read() {
    let Some(repo) = planned().filter(|_| ["bash", "curl", "jq"].into_iter().all(has_program))
    else {
        return;
    };
    let part = ".testcast/part.json";
    shard(
        &repo,
        "1/1",
        "",
        &[
            "--store",
            ".testcast/fork",
            "--export",
            part,
            "--",
            "pytest",
        ],
    );
    let request = |number, source| json!({"iid": number, "source_project_id": source, "target_project_id": 1});
    let job = |id, name| json!({"id": id, "name": name});
    let jobs = [
        job(6, "testcast-plan"),
        job(7, "testcast-test 1/2"),
        job(8, "testcast-test 2/2"),
    ];
    let replies = [
        (
            "1/merge_requests?",
            json!([request(3, 1), request(4, 2), request(5, 2)]).to_string(),
        ),
        (
            "1/merge_requests/4 ",
            json!({"head_pipeline": null}).to_string(),
        ),
        (
            "1/merge_requests/5 ",
            json!({"head_pipeline": {"id": 9, "project_id": 2}}).to_string(),
        ),
        ("2/pipelines/9/jobs?", json!(jobs).to_string()),
        (
            "2/jobs/7/artifacts/.testcast/testcast/parts/1.json ",
            "no export".to_owned(),
        ),
        (
            "2/jobs/8/artifacts/.testcast/testcast/parts/2.json ",
            repo.read(part),
        ),
    ];
    let api = serve(move |mut stream, head| {
        let asked = replies
            .iter()
            .find(|(path, _)| head.starts_with(&format!("GET /projects/{path}")));
        let (_, body) = asked
            .filter(|_| head.contains("Bearer secret"))
            .expect(&head);
        write!(stream, "HTTP/1.0 200 OK\r\n\r\n{body}").unwrap();
    });

    repo.ok(&["init", "--ci", "gitlab"]);
    let recipe = repo.read(".gitlab/testcast.yml");
    let script = recipe.rsplit_once("- |\n").unwrap().1;
    let script = format!("testcast() {{ \"$PROGRAM\" \"$@\"; }}\n{script}");
    let output = std::process::Command::new("bash")
        .args(["-eo", "pipefail", "-c", &script])
        .current_dir(repo.path())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([
            ("PROGRAM", env!("CARGO_BIN_EXE_testcast")),
            ("CI_API_V4_URL", &api),
            ("CI_PROJECT_ID", "1"),
            ("TESTCAST_API_TOKEN", "secret"),
            ("WORK", ".testcast"),
        ])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        Vec::from_iter(runs(&repo).iter().map(|run| run.trusted)),
        [false],
        "{output:?}"
    );
}
