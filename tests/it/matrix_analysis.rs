//! `matrix blame` and `matrix tune` find what was planted in made-up results, and nothing else.

use itertools::Itertools;
use serde_json::json;
use testcast::matrix::{Model, Source, Syntax};

use crate::{
    matrix::{SHOP, generate, with_model},
    support::Repo,
};

/// The rows, `repeats` times over, with one more column.
fn with_column(
    rows: &str,
    name: &str,
    repeats: usize,
    mut cell: impl FnMut(&[&str]) -> String,
) -> String {
    let (header, body) = rows.split_once('\n').unwrap();
    let lines = body
        .lines()
        .flat_map(|line| std::iter::repeat_n(line, repeats));
    let lines = lines.map(|line| format!("{line}\t{}\n", cell(&line.split('\t').collect_vec())));
    format!("{header}\t{name}\n{}", lines.collect::<String>())
}

fn shop_with_outcomes(strength: &str, fails: impl Fn(&[&str]) -> bool) -> Repo {
    let repo = with_model(SHOP);
    let outcome = |row: &[&str]| if fails(row) { "fail" } else { "pass" }.to_owned();
    repo.write(
        "outcomes",
        with_column(&generate(&repo, &[strength]), "outcome", 1, outcome),
    );
    repo
}

const BLAME: [&str; 4] = ["matrix", "blame", "model", "outcomes"];

#[test]
fn blame_names_a_value_and_a_pair_that_were_planted() {
    let repo = shop_with_outcomes("/o:4", |row| {
        row[1] == "safari" || row[0] == "windows" && row[2] == "mysql"
    });
    let report = &repo.json(&BLAME)["findings"][0];
    let causes = report["causes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cause| &cause["candidates"]);
    assert_eq!(
        json!(causes.collect_vec()),
        json!([[{"browser": "safari"}], [{"os": "windows", "db": "mysql"}]])
    );
    assert!(
        repo.ok(&BLAME)
            .contains("in none that passed:\n    os=windows, db=mysql\n")
    );
}

#[test]
fn blame_lists_rivals_as_seed_rows() {
    let repo = shop_with_outcomes("/o:2", |row| row[0] == "windows" && row[2] == "mysql");
    let seeds = repo.ok(&[&BLAME[..], &["--format", "seeds"]].concat());
    assert!(
        seeds.contains("\nwindows\t\tmysql\t\t\n") && seeds.lines().count() > 2,
        "{seeds}"
    );
    repo.write("seeds", &seeds);
    generate(&repo, &["--seed-rows", "seeds"]);
}

#[test]
fn blame_invents_no_cause_for_a_flaky_row_or_when_all_fail() {
    let repo = with_model("a: 1, 2\nb: 1, 2");
    repo.write("outcomes", "a,b,outcome\n1,1,pass\n1,1,fail\n2,2,pass\n");
    assert_eq!(repo.json(&BLAME)["findings"][0]["causes"], json!([]));
    assert_eq!(
        repo.json(&BLAME)["findings"][0]["unexplained"],
        json!([{"a": "1", "b": "1"}])
    );
    assert!(
        shop_with_outcomes("/o:2", |_| true)
            .ok(&BLAME)
            .contains("no row passed")
    );
}

#[test]
fn blame_reads_recorded_runs_and_judges_each_test_where_it_ran() {
    let repo = with_model("os: linux, windows\ndb: mysql, sqlite");
    repo.commit(&[(".gitignore", "report.xml")]);
    assert!(repo.fails(&BLAME[..3]).contains("--env"));
    let case = |name, fails| {
        format!(
            "<testcase name='{name}'>{}</testcase>",
            if fails { "<failure/>" } else { "" }
        )
    };
    for (os, db) in ["linux", "windows"]
        .into_iter()
        .cartesian_product(["mysql", "sqlite"])
    {
        let left_out = (os, db) == ("windows", "sqlite");
        let paths = if left_out {
            String::new()
        } else {
            case("paths", os == "windows")
        };
        repo.write(
            "report.xml",
            format!("<testsuite>{}{paths}</testsuite>", case("broken", true)),
        );
        let (os, db) = (format!("os={os}"), format!("db={db}"));
        repo.ok(&[
            "record",
            "--rev",
            "HEAD",
            "--env",
            &os,
            "--env",
            &db,
            "report.xml",
        ]);
    }
    let text = repo.ok(&BLAME[..3]);
    assert!(
        text.contains("broken\nfailed in 4 of 4 rows\n  no row passed"),
        "{text}"
    );
    assert!(text.contains("paths\nfailed in 1 of 3 rows\n  in 1 of them and in none that passed:\n    os=windows\n"), "{text}");
}

const SERVER: &str = "
    cache: off, on\ncodec: none, lz4, zstd\nthreads: 1, 4, 16\nlog: quiet, debug\ntls: off, on\nmmap: off, on
    IF [cache] = \"on\" THEN [mmap] = \"off\";";

fn seconds(row: &[&str]) -> f64 {
    let term = |holds: bool, size: f64| f64::from(holds) * size;
    100.0
        + term(row[0] == "on", -20.0)
        + term(row[5] == "on", -12.0)
        + term(row[3] == "debug", 8.0)
        + term(row[1] == "zstd" && row[2] == "16", -15.0)
}

/// Close to normal, with a standard deviation of 1.
fn noise(random: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}

#[test]
fn tune_finds_the_planted_terms_and_the_best_valid_configuration() {
    let repo = with_model(SERVER);
    let rows = generate(&repo, &["/o:3"]);
    let tune = ["matrix", "tune", "model", "times"];
    for (seed, scale) in [(0, 0.0), (1, 1.0), (2, 1.0), (3, 1.0)] {
        let random = &mut fastrand::Rng::with_seed(seed);
        repo.write(
            "times",
            with_column(&rows, "seconds", 2, |row| {
                (seconds(row) + scale * noise(random)).to_string()
            }),
        );
        let report = repo.json(&tune);
        let influences = report["influences"].as_array().unwrap();
        assert_eq!(influences.len(), 4, "{report:#}");
        let pair = influences
            .iter()
            .find(|term| term["values"] == json!({"codec": "zstd", "threads": "16"}));
        assert!((pair.unwrap()["influence"]["value"].as_f64().unwrap() + 15.0).abs() < 1.5);
        assert!((report["noise"].as_f64().unwrap() - scale).abs() < 0.4);
        let best = ["cache", "codec", "threads", "log", "mmap"]
            .map(|name| &report["best"]["values"][name]);
        assert_eq!(best, ["on", "zstd", "16", "quiet", "off"]);
    }
    assert_eq!(
        repo.json(&[&tune[..], &["--maximise"]].concat())["best"]["values"]["log"],
        "debug"
    );
    let next = repo.ok(&[&tune[..], &["--format", "seeds"]].concat());
    assert_eq!(
        next.lines()
            .skip(1)
            .filter(|line| !rows.contains(line))
            .count(),
        5
    );
}

#[test]
fn tune_finds_nothing_in_noise() {
    let rows = generate(&with_model(SERVER), &["/o:3"]);
    let model = Model::parse(&Source::new("model", SERVER), Syntax::default()).unwrap();
    let finds_something = |&seed: &u64| {
        let random = &mut fastrand::Rng::with_seed(seed);
        let text = with_column(&rows, "seconds", 1 + seed as usize % 2, |_| {
            (50.0 + noise(random)).to_string()
        });
        let measurements = model
            .read_measurements(&Source::new("times", text), None)
            .unwrap();
        model.tune(&measurements, false, 0).unwrap().best.is_some()
    };
    assert!((0..40).filter(finds_something).count() <= 1);
}

#[test]
fn tune_refuses_a_figure_that_is_not_a_number() {
    let repo = with_model("a: 1, 2");
    repo.write("times", "a,remark,seconds\n1,cold,3.5\n2,warm,slow\n");
    assert!(
        repo.fails(&["matrix", "tune", "model", "times"])
            .contains("times:3: seconds is `slow`")
    );
}

#[test]
fn tables_with_semicolons_take_decimal_commas_and_guess_no_thousands() {
    let repo = with_model("os: linux, macos\npy: 3.9, 3.10\n");
    let call = ["matrix", "model", "--usage", "usage"];
    repo.write("usage", "os;py;count\nmacos;3,10;12000\nlinux;3,9;950\n");
    assert_eq!(repo.ok(&call).lines().nth(1), Some("macos\t3.10"));
    repo.write("usage", "os;py;count\nmacos;3.10;12.000\nlinux;3.9;950\n");
    assert!(repo.fails(&call).contains("usage:2: count is `12.000`"));
    repo.write("usage", "os;py;share\nmacos;3.10;12.000\nlinux;3.9;0.950\n");
    assert_eq!(repo.ok(&call).lines().nth(1), Some("macos\t3.10"));
}

#[test]
fn thousands_may_be_set_off_by_what_is_no_decimal_mark() {
    let model = Model::parse(&Source::new("model", "os: linux"), Syntax::default()).unwrap();
    let count = |text: &str| {
        let usage = Source::new("usage", format!("os\tcount\nlinux\t{text}"));
        Some(model.read_usage(&usage, &mut Vec::new()).ok()?[0].1)
    };
    for text in ["1,534.5", "1.534,5", "1\u{a0}534,5", "1'534.5"] {
        assert_eq!(count(text), Some(1534.5), "{text}");
    }
    assert_eq!(count("1 534"), Some(1534.0));
    assert_eq!(count("1,534,000"), Some(1_534_000.0));
    for text in ["1,534", "1.2.3", "1,534,5", "15 34"] {
        assert_eq!(count(text), None, "{text}");
    }
}

#[test]
fn a_lone_figure_that_is_no_number_is_named() {
    let repo = with_model("os: linux, macos\ndb: mysql, sqlite\n");
    repo.write("times", "os,db,time\nlinux,mysql,3 s\n");
    let said = repo.fails(&["matrix", "tune", "model", "times"]);
    assert!(said.contains("times:2: time is `3 s`"), "{said}");
}
