//! The store as the rest of the library uses it. What is public here also runs against a bucket.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant, UNIX_EPOCH},
};

use itertools::Itertools;
use tempfile::TempDir;
use testcast::{
    change::{Change, FileChange, Side},
    id::RunId,
    results::Outcome,
    store::{Compaction, Damaged, Place, Run, Store, TestResult},
};
use walkdir::WalkDir;

use crate::support::own;

use crate::support::Repo;

/// Enough runs for compaction to be worth while.
pub const MANY: usize = 130;

pub fn open(top: &Path) -> Store {
    Store::open(None, top, "default").unwrap()
}

/// A made-up run of the numbered tests, which differs from that of any other seed.
pub fn run(seed: usize, tests: impl IntoIterator<Item = usize>) -> Run {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let results = tests.into_iter().map(|number| {
        let file = format!("tests/test_{}.py", number / 40);
        let name = fastrand::Rng::with_seed(number as u64).u64(..);
        TestResult {
            test: format!("{file}::test_{name:x}").into(),
            outcome: if random.u32(..500) == 0 {
                Outcome::Fail
            } else {
                Outcome::Pass
            },
            file: Some(file),
            seconds: None,
            detail: None,
        }
    });
    let facts = Run {
        commit: Some(format!("{seed:040x}").into()),
        recorded: UNIX_EPOCH + Duration::from_secs(1_700_000_000 + seed as u64),
        ..Run::default()
    };
    facts.with_results(results.collect())
}

/// A run that uses every field.
pub fn rich_run() -> Run {
    use Outcome::*;
    let outcomes = [Pass, Fail, Skip, Flaky, Same, Changed];
    let results = (0..30_u8).map(|number| TestResult {
        test: format!("příliš \"odd\"\n{number}").into(),
        outcome: outcomes[usize::from(number) % 6],
        file: (number % 2 == 0).then(|| "odd.rs".to_owned()),
        seconds: (number % 3 == 0).then_some(f32::from(number) / 10.0),
        detail: (number % 4 == 0).then_some(u64::MAX - u64::from(number)),
    });
    let edit = FileChange {
        path: "src/tax.rs".into(),
        old_path: Some("src/vat.rs".into()),
        added: Side {
            counters: [1; 16],
            words: vec![("round".into(), 2)],
            literals: vec!["%".into()],
        },
        symbols: vec!["round_tax".into()],
        context: vec![("price".into(), 3)],
        ..FileChange::default()
    };
    let facts = Run {
        base: Some("b".repeat(40).into()),
        topic: Some("fix/rounding".into()),
        env: [("os".into(), "linux".into())].into(),
        full: false,
        source: Some("submission 7".into()),
        plan: Some("plan".into()),
        change: Change { files: vec![edit] },
        edited: vec!["new".into()],
        audited: vec!["sampled".into()],
        ..run(1_000_000, [])
    };
    facts.with_results(results.collect())
}

pub fn write_all(store: &Store, runs: &[Run]) -> Vec<RunId> {
    runs.iter().map(|run| store.write(run).unwrap()).collect()
}

pub fn small_runs(count: usize) -> Vec<Run> {
    (0..count).map(|seed| run(seed, 0..20 + seed % 7)).collect()
}

#[track_caller]
pub fn assert_holds(store: &Store, runs: &[Run]) {
    let ids = runs.iter().map(|run| run.id().unwrap()).collect_vec();
    assert_eq!(
        store.list().unwrap(),
        ids.iter().cloned().sorted().collect_vec()
    );
    store.fetch(&ids).unwrap();
    for (id, run) in ids.iter().zip(runs) {
        assert!(
            store.read(id).unwrap() == *run,
            "run {id} came back changed"
        );
    }
}

/// The files under `top` whose path holds `part`.
pub fn files(top: &Path, part: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(top).into_iter().filter_map(Result::ok);
    let paths = entries.map(|entry| entry.path().to_owned());
    let is_wanted = |path: &Path| {
        path.strip_prefix(top)
            .unwrap()
            .to_string_lossy()
            .contains(part)
    };
    paths
        .filter(|path| path.is_file() && is_wanted(path))
        .sorted()
        .collect()
}

pub fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

fn bytes_in(top: &Path, part: &str) -> u64 {
    files(top, part)
        .iter()
        .map(|path| path.metadata().unwrap().len())
        .sum()
}

#[track_caller]
fn assert_damaged(store: &Store, id: &RunId) {
    let error = store.read(id).err().unwrap();
    assert_eq!(error.downcast_ref::<Damaged>().unwrap().run, *id);
    assert!(error.to_string().contains(id.as_str()));
}

/// Each job opens the store for itself, as a process would. Every run is recorded by two of them.
pub fn crowd(open: impl Fn(usize) -> Store + Sync) {
    let runs = small_runs(320);
    let doomed = run(999, 0..20);
    let doomed = open(0).write(&doomed).unwrap();
    let (open, writing) = (&open, &AtomicBool::new(true));
    let until_written = |work: &mut dyn FnMut()| {
        while writing.load(Ordering::Relaxed) {
            work();
            thread::sleep(Duration::from_millis(30));
        }
        work();
    };
    thread::scope(|scope| {
        let shares = runs.chunks(40).cycle().take(16).enumerate();
        let writers = shares
            .map(|(job, runs)| scope.spawn(move || write_all(&open(job), runs)))
            .collect_vec();
        for job in [16, 17] {
            scope.spawn(move || until_written(&mut || _ = open(job).compact().unwrap()));
        }
        scope.spawn(|| {
            let (store, mut seen) = (open(18), BTreeSet::new());
            until_written(&mut || {
                let mut listed = BTreeSet::from_iter(store.list().unwrap());
                listed.remove(&doomed);
                assert!(listed.is_superset(&seen), "a listing missed a run");
                for id in listed.difference(&seen) {
                    store.read(id).unwrap();
                }
                if listed.len() > MANY {
                    store.remove(std::slice::from_ref(&doomed)).unwrap();
                }
                seen = listed;
            });
        });
        let results = writers
            .into_iter()
            .map(|writer| writer.join())
            .collect_vec();
        writing.store(false, Ordering::Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    assert_holds(&open(19), &runs);
}

/// Each call of `open` gives a store with nothing in memory.
pub fn forgetting(open: impl Fn() -> Store) {
    let mut runs = small_runs(MANY);
    write_all(&open(), &runs);
    assert_eq!(
        open().compact().unwrap(),
        Compaction {
            runs: MANY,
            packs: 1
        }
    );
    let gone = [runs.swap_remove(5), rich_run()];
    let ids = write_all(&open(), &gone);
    open().remove(&ids).unwrap();
    assert_holds(&open(), &runs);
    assert_damaged(&open(), &ids[0]);
    write_all(&open(), &gone);
    runs.extend(gone);
    assert_holds(&open(), &runs);
}

#[test]
fn sixteen_writers_lose_nothing_beside_compactors_and_a_reader() {
    let top = TempDir::new().unwrap();
    crowd(|_| open(top.path()));
    assert!(!files(top.path(), "packs").is_empty());
}

#[test]
fn a_forgotten_run_is_gone_until_it_is_recorded_again() {
    let top = TempDir::new().unwrap();
    forgetting(|| open(top.path()));
}

#[test]
fn looking_writes_nothing_and_writing_is_hidden_from_git() {
    let repo = Repo::new();
    let store = open(repo.path());
    assert_eq!(store.list().unwrap(), []);
    assert_eq!(store.load::<u8>("index", Place::Local), None);
    assert_eq!(store.compact().unwrap(), Compaction::default());
    assert!(!repo.path().join(".testcast").exists());
    store.write(&rich_run()).unwrap();
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_folder_with_other_files_is_not_hidden_from_git() {
    let repo = Repo::new();
    repo.write("data/mine.txt", "");
    let store = Store::open(repo.path().join("data").to_str(), repo.path(), "default");
    store.unwrap().write(&rich_run()).unwrap();
    assert!(
        repo.git(&["status", "--porcelain", "-uall"])
            .contains("mine.txt")
    );
}

#[test]
fn recording_twice_keeps_the_first_and_suites_are_apart() {
    let top = TempDir::new().unwrap();
    let runs = [rich_run(), run(1, []), run(2, 0..3)];
    write_all(&open(top.path()), &runs);
    let later = Run {
        recorded: std::time::SystemTime::now(),
        ..rich_run()
    };
    open(top.path()).write(&later).unwrap();
    assert_holds(&open(top.path()), &runs);
    assert_eq!(files(top.path(), "runs").len(), 3);
    assert_holds(&Store::open(None, top.path(), "web").unwrap(), &[]);
}

#[test]
fn a_malformed_run_is_refused() {
    let top = TempDir::new().unwrap();
    let short = Run {
        seconds: vec![],
        ..run(1, 0..3)
    };
    assert!(open(top.path()).write(&short).is_err());
    assert!(open(top.path()).write(&run(1, [7, 7])).is_err());
    assert!(files(top.path(), "").is_empty());
}

#[test]
fn any_selection_of_a_changing_suite_comes_back_exactly() {
    let top = TempDir::new().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let runs = (0..40).map(|seed| {
        let share = random.f32();
        let tests = (seed..200 + 5 * seed)
            .filter(|_| random.f32() < share)
            .collect_vec();
        let run = Run {
            full: share > 0.8,
            ..run(seed, tests)
        };
        let vary = |result| TestResult {
            file: (random.u8(..30) > 0).then(|| "moved.py".to_owned()),
            seconds: Some(f32::from(random.u8(..99))),
            detail: random.bool().then(|| random.u64(..)),
            ..result
        };
        let results = run.results().map(vary).collect();
        run.with_results(results)
    });
    let runs = runs.collect_vec();
    write_all(&open(top.path()), &runs);
    assert_holds(&open(top.path()), &runs);
}

#[test]
fn a_large_suite_that_drifts_takes_a_few_kilobytes_a_run() {
    let top = TempDir::new().unwrap();
    let runs = [(0, 0), (1, 0), (2, 25)].map(|(seed, drift)| run(seed, drift..54_000 + drift));
    let ids = write_all(&open(top.path()), &runs);
    assert_eq!(files(top.path(), "rosters").len(), 1);
    let size = bytes_in(top.path(), "runs") / 3;
    assert!(size < 5_000, "{size} bytes a run");
    let store = open(top.path());
    let read = ids.iter().map(|id| store.read(id).unwrap()).collect_vec();
    assert!(read == runs);
    assert!(Arc::ptr_eq(&read[0].roster, &read[1].roster));
}

#[test]
fn shards_come_to_share_one_roster() {
    let top = TempDir::new().unwrap();
    let shard = |seed| Run {
        plan: Some("plan".into()),
        ..run(seed, (seed % 8..800).step_by(8))
    };
    let runs = (0..32).map(shard).collect_vec();
    write_all(&open(top.path()), &runs);
    assert_eq!(files(top.path(), "rosters").len(), 8);
    assert_holds(&open(top.path()), &runs);
}

#[test]
fn a_damaged_run_is_named_outlasts_compaction_and_can_be_recorded_again() {
    let top = TempDir::new().unwrap();
    let runs = small_runs(MANY);
    let ids = write_all(&open(top.path()), &runs);
    flip_a_bit(&files(top.path(), ids[0].as_str())[0]);
    fs::write(&files(top.path(), ids[1].as_str())[0], "").unwrap();
    assert_eq!(open(top.path()).compact().unwrap().runs, MANY - 2);
    let store = open(top.path());
    assert_damaged(&store, &ids[0]);
    assert_damaged(&store, &ids[1]);
    store.write(&runs[1]).unwrap();
    store.remove(&ids[..1]).unwrap();
    assert_holds(&store, &runs[1..]);
}

#[test]
fn a_damaged_roster_is_not_used_again() {
    let top = TempDir::new().unwrap();
    let first = open(top.path()).write(&run(1, 0..50)).unwrap();
    flip_a_bit(&files(top.path(), "rosters")[0]);
    let second = open(top.path()).write(&run(2, 0..50)).unwrap();
    assert_damaged(&open(top.path()), &first);
    open(top.path()).read(&second).unwrap();
}

#[test]
fn a_pack_needs_no_index_and_its_index_names_what_it_lost() {
    let top = TempDir::new().unwrap();
    let (store, runs) = (open(top.path()), small_runs(MANY));
    let ids = write_all(&store, &runs);
    open(top.path()).compact().unwrap();
    assert!(files(top.path(), "runs").is_empty());
    assert!(
        store.read(&ids[0]).unwrap() == runs[0],
        "a reader follows a run that moved"
    );
    let [index, pack] = &files(top.path(), "packs")[..] else {
        panic!("one pack was expected")
    };
    flip_a_bit(index);
    assert_holds(&open(top.path()), &runs);
    flip_a_bit(index);
    flip_a_bit(pack);
    assert_eq!(open(top.path()).list().unwrap().len(), MANY);
    assert_damaged(&open(top.path()), &ids[0]);
}

#[test]
fn a_slow_compactor_does_not_bring_a_forgotten_run_back() {
    let top = TempDir::new().unwrap();
    let runs = small_runs(MANY);
    let ids = write_all(&open(top.path()), &runs);
    open(top.path()).compact().unwrap();
    let late = files(top.path(), "packs")
        .into_iter()
        .map(|path| (fs::read(&path).unwrap(), path));
    let late = late.collect_vec();
    open(top.path()).remove(&ids[..1]).unwrap();
    for (bytes, path) in late {
        assert!(!path.exists(), "the forgotten run is still on disk");
        fs::write(path, bytes).unwrap();
    }
    assert_holds(&open(top.path()), &runs[1..]);
}

#[test]
fn a_derived_file_is_replaced_and_is_absent_when_in_doubt() {
    let top = TempDir::new().unwrap();
    let store = open(top.path());
    for place in [Place::Local, Place::Shared] {
        assert_eq!(store.load::<Vec<u32>>("model", place), None);
        store.save("model", place, &vec![1_u32]).unwrap();
        store.save("model", place, &vec![2_u32; 99]).unwrap();
        assert_eq!(store.load("model", place), Some(vec![2_u32; 99]));
        assert_eq!(store.load::<u8>("model", place), None);
    }
    let [shared, local] = &files(top.path(), "model")[..] else {
        panic!("two files were expected")
    };
    flip_a_bit(shared);
    fs::write(local, "testcast").unwrap();
    assert_eq!(store.load::<Vec<u32>>("model", Place::Shared), None);
    assert_eq!(store.load::<Vec<u32>>("model", Place::Local), None);
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let repo = Repo::new();
    repo.write(".testcast/format", "2\r\n");
    let error = Store::open(None, repo.path(), "default").err().unwrap();
    assert!(error.to_string().contains("format 2"));
    assert_eq!(files(repo.path(), ".testcast").len(), 1);
}

/// The store is made up. It has two packed runs, a loose one, a roster and a tombstone.
#[test]
fn a_store_of_format_1_is_read_whole() {
    let fixture = own("tests/fixtures/store-1");
    let store = Store::open(fixture.to_str(), &fixture, "default").unwrap();
    let runs = store
        .list()
        .unwrap()
        .into_iter()
        .map(|id| store.read(&id).unwrap());
    let runs = runs.sorted_by_key(|run| run.topic.clone()).collect_vec();
    assert!(runs == ["loose", "packed 0", "packed 1"].map(on_topic));
}

fn on_topic(topic: &str) -> Run {
    Run {
        topic: Some(topic.into()),
        ..rich_run()
    }
}

#[test]
#[ignore = "slow without --release"]
fn thirty_three_million_results_fit_in_50_megabytes() {
    let top = TempDir::new().unwrap();
    let store = open(top.path());
    for seed in 0..600 {
        let drift = seed / 3 * 15;
        store.write(&run(seed, drift..55_000 + drift)).unwrap();
    }
    store.compact().unwrap();
    let (store, started) = (open(top.path()), Instant::now());
    for id in store.list().unwrap() {
        assert_eq!(store.read(&id).unwrap().outcomes.len(), 55_000);
    }
    let (size, rosters) = (bytes_in(top.path(), ""), bytes_in(top.path(), "rosters"));
    println!(
        "{size} bytes, {rosters} in rosters; {:?} to read a run",
        started.elapsed() / 600
    );
    assert!(size < 50_000_000);
}
