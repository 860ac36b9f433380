//! `testcast backfill` with real runners, on made-up histories.

use testcast::{results::Outcome, store::Run};

use crate::support::{Repo, has_program, runs};

/// Four commits, of which only the second changes behaviour. Gives the first one's hash too.
fn history(package: &str) -> Option<(Repo, String)> {
    has_program("pytest").then_some(())?;
    let repo = Repo::new();
    let commit = |rate: u8, comment: &str, broken: u8| {
        let tests = format!(
            "from shop import RATE\ndef test_rate(): assert RATE == {rate}{comment}\ndef test_broken(): assert not {broken}\ndef test_other(): pass\n"
        );
        repo.commit(&[
            (
                &format!("{package}/shop.py"),
                &format!("RATE = {rate}{comment}\n"),
            ),
            ("tests/test_shop.py", &tests),
        ])
    };
    let first = commit(1, "", 1);
    // A test that is mended failed already, which is not this change's doing.
    commit(2, "", 0);
    commit(2, "  # reworded", 0);
    repo.commit(&[("README.md", "")]);
    Some((repo, first))
}

fn outcomes(run: &Run) -> Vec<(String, Outcome)> {
    let name = |test: &str| test.rsplit(':').next().unwrap().to_owned();
    run.results()
        .map(|result| (name(result.test.as_str()), result.outcome))
        .collect()
}

#[test]
fn the_parents_tests_fail_on_the_commits_code() {
    for (mode, full_runs) in [("--commits=9", 4), ("--quick", 0)] {
        let Some((repo, first)) = history("src") else {
            return;
        };
        repo.write("src/shop.py", "RATE = 'uncommitted'\n");
        let before = repo.git(&["status", "--porcelain"]);
        let mut command = repo.testcast(&["backfill", mode, "--", "pytest"]);
        // As an editable install does, this leads to the user's checkout.
        command
            .env("PYTHONPATH", repo.path().join("src"))
            .assert()
            .success();

        let (replayed, full): (Vec<_>, Vec<_>) = runs(&repo)
            .into_iter()
            .partition(|run| run.commit.is_none());
        assert_eq!((replayed.len(), full.len()), (1, full_runs));
        assert!(full.iter().all(|run| run.full && run.outcomes.len() == 3));
        assert_eq!(replayed[0].base, Some(first.into()));
        assert_eq!(
            outcomes(&replayed[0]),
            [
                ("test_other".into(), Outcome::Pass),
                ("test_rate".into(), Outcome::Fail)
            ]
        );
        assert_eq!(
            Vec::from_iter(replayed[0].change.files.iter().map(|file| &file.path)),
            ["src/shop.py"]
        );
        assert_eq!(repo.git(&["status", "--porcelain"]), before);
        assert_eq!(
            repo.json(&["status"])["changes"]
                .as_u64()
                .map(|count| count > 0),
            Some(true)
        );
    }
}

#[test]
fn shards_share_the_commits_and_a_second_call_goes_on() {
    let Some((repo, _)) = history("src") else {
        return;
    };
    assert!(
        repo.ok(&["backfill", "--shard", "2/2", "--", "pytest"])
            .contains("2 tried")
    );
    let printed = repo.ok(&["backfill", "--failing", "1", "--", "pytest"]);
    assert!(
        printed.contains("2 tried") && printed.contains("so far: 1"),
        "{printed}"
    );
    assert!(printed.contains("`testcast train`"), "{printed}");
    assert!(repo.ok(&["backfill", "--", "pytest"]).contains("0 tried"));
}

#[test]
fn with_nothing_to_learn_from_the_next_step_is_not_to_train() {
    let Some((repo, _)) = history("src") else {
        return;
    };
    repo.commit(&[("README.md", "A shop.\n")]);
    let printed = repo.ok(&["backfill", "--quick", "--commits", "1", "--", "pytest"]);
    assert!(printed.contains("more --commits"), "{printed}");
}

#[test]
fn where_history_gives_no_more_the_next_step_is_not_to_go_further_back() {
    if has_program("pytest") {
        let repo = Repo::new();
        for version in 0..10 {
            repo.commit(&[("README.md", &version.to_string())]);
        }
        repo.commit(&[("test_a.py", "def test_a(): pass\n")]);
        let printed = repo.ok(&["backfill", "--commits", "11", "--", "pytest"]);
        assert!(printed.contains("backfill.log"), "{printed}");
        assert!(!printed.contains("more --commits"), "{printed}");
        let printed = repo.ok(&["backfill", "--", "pytest"]);
        assert!(!printed.contains("more --commits"), "{printed}");
    }
}

#[test]
fn an_import_from_the_users_checkout_is_refused() {
    let Some((repo, _)) = history("lib") else {
        return;
    };
    let option = format!("pythonpath={}", repo.path().join("lib").display());
    assert!(
        repo.fails(&["backfill", "--", "pytest", "-o", &option])
            .contains("from your checkout")
    );
    assert!(runs(&repo).is_empty());
}

#[test]
fn a_commit_that_hangs_is_stopped_and_not_recorded() {
    if has_program("pytest") {
        let repo = Repo::new();
        repo.commit(&[("test_a.py", "import time\ndef test_a(): time.sleep(600)\n")]);
        assert!(
            repo.fails(&["backfill", "--time-limit", "1s", "--", "pytest"])
                .contains("time limit of 1s")
        );
        assert!(runs(&repo).is_empty());
    }
}

#[test]
fn tests_that_share_a_file_with_their_code_are_put_back_one_by_one() {
    let repo = Repo::new();
    for rate in [1, 2] {
        let source = format!(
            "pub const RATE: u8 = {rate};\n#[test]\nfn rate() {{\n    assert_eq!(RATE, {rate});\n}}\n"
        );
        repo.commit(&[
            (
                "Cargo.toml",
                "[package]\nname = 'shop'\nedition = '2021'\n[workspace]",
            ),
            ("src/lib.rs", &source),
        ]);
    }
    let mut command = repo.testcast(&["backfill", "--quick", "--", "cargo", "test", "--lib"]);
    command.env_remove("CARGO_TARGET_DIR").assert().success();
    assert_eq!(
        outcomes(&runs(&repo)[0]),
        [("shop rate".into(), Outcome::Fail)]
    );
}
