//! The program when it is killed, crowded or out of space, or finds a run damaged or history rewritten.

use std::{
    fs,
    process::{Child, Output, Stdio},
    thread,
    time::Instant,
};

use itertools::Itertools;
use serde_json::Value;
use testcast::id::RunId;

use crate::{
    bucket::{Bucket, KEY},
    shop::{self, MODULES, selected, test_of},
    store::{files, flip_a_bit, open},
    support::{Repo, runs},
};

const COMMITS: usize = 16;
const KILLS: usize = 6;
const WRITERS: usize = 16;

/// The environment of a job, which is empty where the store is a folder.
type Variables = [(String, String)];

fn start(repo: &Repo, args: &[&str], variables: &Variables) -> Child {
    let mut command = repo.process(args);
    command.envs(variables.iter().cloned());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn finish(child: Child) -> Output {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output
}

/// Starts to record a run that differs from that of any other `number`.
fn start_recording(repo: &Repo, number: usize, variables: &Variables) -> Child {
    let status = |module| if module == number { "fail" } else { "pass" };
    let rows = (0..MODULES).map(|module| format!("{},{}", test_of(module), status(module)));
    let report = format!(".git/{number}.csv");
    repo.write(&report, format!("test,status\n{}\n", rows.format("\n")));
    let revision = format!("HEAD~{}", number % COMMITS);
    let args = ["record", "--format=json", "--rev", &revision, &report];
    start(repo, &args, variables)
}

/// The run that `record` said it had stored, if it got so far.
fn acknowledged(output: &Output) -> Option<RunId> {
    let printed: Value = serde_json::from_slice(&output.stdout).ok()?;
    Some(printed["runs"][0].as_str().unwrap().into())
}

fn record(repo: &Repo, number: usize) -> RunId {
    acknowledged(&finish(start_recording(repo, number, &[]))).unwrap()
}

/// Lets round 0 finish, to learn how long one takes, and kills each later round at a seeded share
/// of that. The moments lean to the end, where a command writes.
fn kill_rounds(mut start: impl FnMut(usize) -> Child, mut check: impl FnMut(Output)) {
    let mut random = fastrand::Rng::with_seed(3);
    let (first, started) = (start(0), Instant::now());
    let output = finish(first);
    let whole = started.elapsed();
    check(output);
    for round in 1..=KILLS {
        let mut child = start(round);
        thread::sleep(whole.mul_f64(random.f64().sqrt()));
        child.kill().unwrap();
        check(child.wait_with_output().unwrap());
    }
}

#[test]
fn a_killed_record_loses_no_run_that_it_acknowledged() {
    let repo = shop::regular(COMMITS);
    kill_rounds(
        |round| start_recording(&repo, round, &[]),
        |output| {
            let stored = runs(&repo).into_iter().map(|run| run.id().unwrap());
            let stored = stored.collect_vec();
            assert!(acknowledged(&output).is_none_or(|id| stored.contains(&id)));
            assert_eq!(repo.json(&["status"])["recorded_runs"], stored.len());
        },
    );
    // Jobs that are retried store what was lost, and double nothing.
    let ids = (0..=KILLS).map(|round| record(&repo, round)).sorted();
    itertools::assert_equal(open(repo.path()).list().unwrap().into_iter().sorted(), ids);
}

#[test]
fn a_killed_sync_or_train_leaves_no_mark_on_later_predictions() {
    for command in ["sync", "train"] {
        let repo = shop::regular(COMMITS);
        let mut recorded = 0;
        let start_with_a_new_run = |round| {
            record(&repo, round);
            start(&repo, &[command], &[])
        };
        kill_rounds(start_with_a_new_run, |_| {
            recorded += 1;
            assert_eq!(repo.json(&["status"])["recorded_runs"], recorded);
            assert!(!selected(&repo.json(&["predict", "--rev", "HEAD"])).is_empty());
        });

        let trained_prediction = || {
            repo.ok(&["train"]);
            repo.json(&["predict", "--rev", "HEAD"])
        };
        let after_kills = trained_prediction();
        for folder in ["local", "derived"] {
            fs::remove_dir_all(repo.path().join(".testcast/suites/default").join(folder)).unwrap();
        }
        assert_eq!(after_kills, trained_prediction(), "{command}");
    }
}

/// Records many runs at once, with the commands that read them beside, and counts what is stored.
fn crowd(variables: &Variables) {
    let repo = shop::regular(COMMITS);
    let predict = ["predict", "--rev", "HEAD", "--format=json"];
    let (mut writers, mut readers) = (Vec::new(), Vec::new());
    for number in 0..WRITERS {
        writers.push(start_recording(&repo, number, variables));
        if number % 8 == 1 {
            let commands = [&["train"][..], &["sync"], &predict];
            readers.extend(commands.map(|args| start(&repo, args, variables)));
        }
    }
    let outputs = writers.into_iter().map(finish).collect_vec();
    for reader in readers {
        let notes = String::from_utf8(finish(reader).stderr).unwrap();
        assert!(!notes.contains("damaged"), "{notes}");
    }

    let json = |command| -> Value {
        let output = finish(start(&repo, &[command, "--format=json"], variables));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let listed = json("runs");
    let listed = listed["runs"].as_array().unwrap().iter();
    itertools::assert_equal(
        listed
            .map(|run| RunId::from(run["id"].as_str().unwrap()))
            .sorted(),
        outputs
            .iter()
            .map(|output| acknowledged(output).unwrap())
            .sorted(),
    );
    assert_eq!(json("status")["recorded_runs"], WRITERS);
}

#[test]
fn sixteen_records_beside_train_and_predict_lose_nothing_in_a_folder() {
    crowd(&[]);
}

#[test]
fn sixteen_records_beside_train_and_predict_lose_nothing_in_a_bucket() {
    let Some(bucket) = Bucket::start() else {
        return;
    };
    let mut variables = bucket.variables(KEY);
    variables.push(("TESTCAST_STORE".into(), bucket.url()));
    crowd(&variables);
}

#[test]
fn a_damaged_run_is_named_and_the_rest_still_serve() {
    let repo = shop::regular(COMMITS);
    let [_, damaged, _] = [1, 2, 3].map(|number| record(&repo, number));
    flip_a_bit(&files(repo.path(), damaged.as_str())[0]);
    let predict = ["predict", "--rev", "HEAD"];
    for command in [&predict[..], &["train"]] {
        let notes = repo.notes(command);
        assert!(notes.contains(damaged.as_str()), "{command:?}: {notes}");
    }
    let prediction = repo.json(&predict);
    assert!(!selected(&prediction).is_empty());
    repo.ok(&["forget", damaged.as_str()]);
    assert_eq!(repo.json(&predict), prediction);
}

/// A limit on the size of files makes writes fail part of the way, as a full disk does.
#[cfg(unix)]
#[test]
fn on_a_full_disk_commands_say_so_lose_nothing_and_predict_still_answers() {
    let repo = shop::regular(COMMITS);
    let first = record(&repo, 1);
    let without_space = |args: &[&str]| {
        let program = repo.process(args);
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"trap '' XFSZ; ulimit -f 1; exec "$@""#, "sh"]);
        shell.arg(program.get_program()).args(args);
        for (name, _) in program.get_envs() {
            shell.env_remove(name);
        }
        shell.current_dir(repo.path()).output().unwrap()
    };
    let before = files(repo.path(), ".parquet");
    for args in [&["record", ".git/1.csv"][..], &["sync"], &["train"]] {
        let output = without_space(args);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{args:?}: {message}");
        assert!(message.contains("free some space"), "{args:?}: {message}");
    }
    let predict = ["predict", "--rev", "HEAD", "--format=names"];
    let answer = without_space(&predict).stdout;
    assert_eq!(files(repo.path(), ".parquet"), before);
    assert!(files(repo.path(), "testcast-draft").is_empty());
    assert_eq!(answer, repo.ok(&predict).as_bytes());
    repo.ok(&["train"]);
    assert_eq!(open(repo.path()).list().unwrap(), [first]);
}

#[test]
fn after_a_force_push_runs_are_kept_and_the_old_index_leaves_no_mark() {
    let repo = shop::regular(COMMITS);
    for number in [0, 1, 2, 9] {
        record(&repo, number);
    }
    repo.ok(&["train"]);
    repo.git(&["reset", "-q", "--hard", "HEAD~5"]);
    let (path, text) = shop::source(3, 99);
    repo.commit(&[(&path, &text)]);
    // The commits of three runs, of the index and of the model are now nowhere to be found.
    repo.git(&["reflog", "expire", "--expire=now", "--all"]);
    repo.git(&["gc", "-q", "--prune=now"]);

    let predict = ["predict", "--rev", "HEAD"];
    assert!(!selected(&repo.json(&predict)).is_empty());
    repo.ok(&["sync"]);
    repo.ok(&["train"]);
    assert_eq!(runs(&repo).len(), 4);
    let with_old_index = repo.json(&predict);
    fs::remove_dir_all(repo.path().join(".testcast/suites/default/local")).unwrap();
    assert_eq!(repo.json(&predict), with_old_index);
}
