//! Processes that are killed, or run out of space, while they use the store.

use std::{
    env,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use itertools::Itertools;
use tempfile::TempDir;
use testcast::{id::RunId, store::Place};

use crate::store::{MANY, assert_holds, files, open, run, small_runs, write_all};

/// Where the job that these tests start finds its store.
const TOP: &str = "STORE_FAULTS_TOP";

/// This program, set to run only the ignored test `job`.
fn job(job: &str, top: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([
        "--exact",
        &format!("store_faults::{job}"),
        "--ignored",
        "--nocapture",
    ]);
    command
        .env(TOP, top)
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    command
}

#[test]
#[ignore = "other tests run it as a process"]
fn recording_job() {
    let Some(top) = env::var_os(TOP) else { return };
    let store = open(top.as_ref());
    for seed in store.list().unwrap().len()..10_000 {
        eprintln!(
            "{}",
            store.write(&run(seed, seed * 9..seed * 9 + 40)).unwrap()
        );
        store
            .save("model", Place::Shared, &vec![seed; 999])
            .unwrap();
    }
}

#[test]
#[ignore = "other tests run it as a process"]
fn compacting_job() {
    let Some(top) = env::var_os(TOP) else { return };
    open(top.as_ref()).compact().unwrap();
}

#[test]
fn a_killed_writer_loses_no_run_that_it_acknowledged() {
    let top = TempDir::new().unwrap();
    let mut random = fastrand::Rng::with_seed(9);
    let mut acknowledged = Vec::new();
    for _ in 0..20 {
        let mut child = job("recording_job", top.path()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        acknowledged.extend(lines.by_ref().take(2));
        thread::sleep(Duration::from_micros(random.u64(..15_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        acknowledged.extend(lines);
        let model: Vec<usize> = open(top.path()).load("model", Place::Shared).unwrap();
        assert!(model.iter().all_equal());
    }
    let store = open(top.path());
    let listed = store.list().unwrap();
    assert!(
        acknowledged
            .iter()
            .all(|id| listed.contains(&RunId::from(id.as_str())))
    );
    assert_holds(
        &store,
        &(0..listed.len())
            .map(|seed| run(seed, seed * 9..seed * 9 + 40))
            .collect_vec(),
    );
}

#[test]
fn a_compactor_killed_at_any_stage_loses_and_doubles_nothing() {
    let runs = small_runs(MANY);
    let stages: [fn(&Path) -> bool; 4] = [
        |top| !files(&top.join(".testcast/tmp"), "").is_empty(),
        |top| !files(&top.join(".testcast/suites/default/packs"), ".ids").is_empty(),
        |top| !files(&top.join(".testcast/suites/default/packs"), ".parquet").is_empty(),
        |top| files(top, "runs").len() < MANY,
    ];
    for has_reached in stages {
        let top = TempDir::new().unwrap();
        write_all(&open(top.path()), &runs);
        let mut child = job("compacting_job", top.path()).spawn().unwrap();
        while !has_reached(top.path()) && child.try_wait().unwrap().is_none() {
            thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_holds(&open(top.path()), &runs);
        open(top.path()).compact().unwrap();
        assert_holds(&open(top.path()), &runs);
    }
}

/// A limit on the size of files makes writes fail part of the way, as a full disk does.
#[cfg(unix)]
#[test]
fn a_write_that_runs_out_of_space_leaves_the_store_as_it_was() {
    let top = TempDir::new().unwrap();
    let runs = small_runs(MANY);
    write_all(&open(top.path()), &runs);
    let before = files(top.path(), "");
    for name in ["recording_job", "compacting_job"] {
        let job = job(name, top.path());
        let output = Command::new("sh")
            .args(["-c", r#"trap '' XFSZ; ulimit -f 1; exec "$@""#, "sh"])
            .arg(job.get_program())
            .args(job.get_args())
            .env(TOP, top.path())
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains("free some space"),
            "{message}"
        );
        assert_eq!(files(top.path(), ""), before);
    }
    assert_eq!(open(top.path()).compact().unwrap().runs, MANY);
    assert_holds(&open(top.path()), &runs);
}
