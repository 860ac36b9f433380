//! From history to a trained model, and what its predictions may know.

use std::collections::BTreeMap;

use testcast::{
    evidence::{Evidence, Question, Spelling},
    history::{Env, Timeline},
    progress::Silent,
    project::{Options, Project},
};

use crate::{
    shop::{self, MODULES, selected, source, test_of},
    support::Repo,
};

fn edit(repo: &Repo, module: usize) {
    let (path, text) = source(module, 9999);
    repo.write(&path, text);
}

#[test]
fn a_trained_project_selects_the_test_that_history_points_at() {
    let repo = shop::regular(70);
    assert_eq!(repo.json(&["status"])["changes"], 70);
    edit(&repo, 3);
    let untrained = repo.json(&["predict"]);
    assert_eq!(selected(&untrained).len(), MODULES);

    let headline = repo.ok(&["train"]);
    for model in ["blend", "pooled", "per-test"] {
        let prediction = repo.json(&["predict", "--model", model]);
        assert_eq!(prediction["tests"][0]["id"], test_of(3), "{model}");
        assert!(selected(&prediction).len() <= MODULES / 2, "{model}");
    }
    let table = repo.ok(&["predict"]);
    assert!(table.contains("past edits to"), "{table}");
    assert!(
        table
            .lines()
            .last()
            .unwrap()
            .contains("expect to catch 95%"),
        "{table}"
    );

    let explanation = repo.json(&["explain", &test_of(3)]);
    assert_eq!(
        explanation["per_test"]["votes"].as_array().unwrap().len(),
        7
    );
    assert_eq!(explanation["per_test"]["counters"][0]["file"], "src/m3.c");
    assert!(
        repo.ok(&["explain", &test_of(MODULES - 1)])
            .contains("Too little history")
    );

    assert!(repo.ok(&["backtest"]).ends_with(&headline));
    let backtest = repo.json(&["backtest"]);
    let missed = |name: &str| {
        let mut models = backtest["models"].as_array().unwrap().iter();
        models.find(|model| model["model"] == name).unwrap()["missed"]
            .as_f64()
            .unwrap()
    };
    assert!(
        missed("blend") < 10.0 && missed("frequent") > 40.0,
        "{backtest}"
    );
}

#[test]
fn a_revision_and_its_own_diff_give_the_same_prediction() {
    let repo = shop::regular(40);
    repo.ok(&["train"]);
    let of_revision = repo.json(&["predict", "--rev", "HEAD~5"]);
    let patch = repo.git(&["diff", "HEAD~6", "HEAD~5"]) + "\n";
    repo.git(&["reset", "-q", "--hard", "HEAD~6"]);
    repo.write("change.patch", patch);
    assert_eq!(
        repo.json(&["predict", "--diff", "change.patch"])["tests"],
        of_revision["tests"]
    );
}

#[test]
fn a_model_that_has_seen_a_revision_does_not_predict_it() {
    let repo = shop::regular(40);
    let before = repo.json(&["predict", "--rev", "HEAD~30"]);
    repo.ok(&["train"]);
    assert_eq!(repo.json(&["predict", "--rev", "HEAD~30"]), before);
}

/// Every figure of every test, for the change that is step `now`.
fn figures(repo: &Repo, now: usize) -> BTreeMap<String, Vec<f32>> {
    let project = Project::open(repo.path(), &Options::default()).unwrap();
    let mut history = project.history(&Silent).unwrap();
    let base = project.repo.resolve(&format!("HEAD~{}", 41 - now)).unwrap();
    history
        .index
        .reach(&base, project.reader(&history.finder), &Silent)
        .unwrap();
    let index = &history.index;
    let timeline = Timeline::new(index, &Env::new());
    assert_eq!(timeline.steps[now].base, Some(&base));
    let tests = timeline.tests(now, &index.catalogue);
    let question = Question {
        now,
        digest: &timeline.steps[now].digest,
        catalogue: &index.catalogue,
        tests: &tests,
        spelling: &Spelling::default(),
    };
    Evidence::new(&timeline, true).gather(&question, |sheet| {
        let ids = tests
            .iter()
            .map(|&(test, _)| index.register.id(test).to_string());
        ids.enumerate()
            .map(|(row, id)| (id, sheet.row(row).collect()))
            .collect()
    })
}

#[test]
fn answers_at_and_after_a_revision_change_none_of_its_figures() {
    let other_from_25 = shop::with_history(40, |at, module| {
        test_of(if at < 25 { module } else { module + 11 })
    });
    let regular = shop::regular(40);
    assert_eq!(figures(&regular, 25), figures(&other_from_25, 25));
    assert_ne!(figures(&regular, 26), figures(&other_from_25, 26));
}

#[test]
fn history_follows_a_renamed_file_and_a_renamed_test() {
    let repo = shop::regular(70);
    let test = test_of(3);
    repo.git(&["mv", "src/m3.c", "src/tax.c"]);
    for extension in ["in", "out"] {
        repo.git(&[
            "mv",
            &format!("cases/{test}.{extension}"),
            &format!("cases/other.{extension}"),
        ]);
    }
    repo.commit(&[]);
    repo.write("src/tax.c", source(3, 9999).1);
    let reasons = repo.json(&["explain", "other"])["reasons"].to_string();
    assert!(
        reasons.contains("changed in") && reasons.contains("past edits to src/tax.c"),
        "{reasons}"
    );
}

#[test]
fn a_damaged_index_and_model_are_rebuilt_and_rewritten_history_is_followed() {
    let repo = shop::regular(20);
    repo.ok(&["train"]);
    let trained = repo.json(&["predict", "--rev", "HEAD"]);
    for file in ["local/index.bin", "derived/model.bin"] {
        let path = repo.path().join(".testcast/suites/default").join(file);
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(repo.json(&["status"])["trained"], false);
    repo.ok(&["train"]);
    assert_eq!(repo.json(&["predict", "--rev", "HEAD"]), trained);

    repo.git(&["reset", "-q", "--hard", "HEAD~5"]);
    repo.commit(&[("src/new.c", "int x;\n")]);
    assert_eq!(repo.json(&["status"])["changes"], 15);
}

#[test]
fn a_prior_is_rebuilt_from_any_project() {
    let (teacher, pupil) = (shop::regular(60), shop::regular(50));
    pupil.ok(&[
        "prior",
        "--out",
        ".git/prior.bin",
        teacher.path().to_str().unwrap(),
    ]);
    edit(&pupil, 2);
    let prediction = pupil.json(&["--prior", ".git/prior.bin", "predict"]);
    assert_eq!(prediction["tests"][0]["id"], test_of(2));
    assert_ne!(prediction, pupil.json(&["predict"]));
    assert!(
        pupil
            .fails(&["--prior", "testcast.toml", "predict"])
            .contains("not a prior")
    );
}

#[test]
fn a_handful_of_changes_gives_no_rate() {
    let repo = shop::regular(8);
    for command in ["train", "backtest"] {
        let said = repo.ok(&[command]);
        assert!(
            said.contains("it takes 30") && !said.contains('%'),
            "{said}"
        );
    }
}

#[test]
fn a_setting_that_finds_no_test_is_named() {
    let repo = Repo::new();
    repo.commit(&[("api/test_a.py", "def test_a():\n    pass\n")]);
    for (key, typed) in [("root", "apo"), ("pattern", "api/*.py")] {
        repo.write("testcast.toml", format!("[tests]\n{key} = '{typed}'"));
        let said = repo.fails(&["predict"]);
        assert!(said.contains(&format!("`{typed}`")), "{said}");
    }
}

#[test]
fn training_with_nothing_to_learn_says_so_and_succeeds() {
    assert!(shop::regular(0).ok(&["train"]).contains("Nothing to learn"));
}
