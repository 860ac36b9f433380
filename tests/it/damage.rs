//! Files that are cut short or scribbled on are read or refused, and never cause a panic.

use std::fs;

use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::Index,
    string::bytes_regex,
    test_runner::{RngSeed, TestRunner},
};
use testcast::{
    change::{Plugins, Revision},
    history,
    id::CommitId,
    matrix::{self, Effort, Format, Model, Source, Syntax},
    progress::Silent,
    project::{Options, Project},
};

use crate::{
    change::{eventful, open},
    matrix::SHOP,
    shop,
    store::files,
    support::own,
};

const ANY_BYTES: &str = "(?s-u).{0,4}";

/// Every form of the language.
const PICT: &str = r#"# Made up.
os: linux | gnu, macos (3), windows, ~none
size: 1, 2, 8
spare: <size>
pool: 5, 50 WHEN [os] <> "macos"
mode @ 3: on, off
$result: ok, slow
COVER { os, size, mode } @ 3
{ size, spare } @ 2
IF [os] LIKE "win*" AND NOT ([size] IN {1, 2}) THEN [$result] = "slow" ELSE [$result] = "ok";
[size] * 2 + [spare] <= 20 OR IsNegative(os);
"#;

/// Tries `read` on copies of `sound` in which a few stretches are replaced by matches of `noise`.
/// Some are cut short too.
fn for_each_damaged(sound: &[u8], noise: &str, cases: u32, read: impl Fn(&[u8])) {
    let edits = vec(
        (any::<Index>(), 0..12_usize, bytes_regex(noise).unwrap()),
        1..4,
    );
    let damage = (edits, option::weighted(0.2, any::<Index>()));
    let mut runner = TestRunner::new(ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let outcome = runner.run(&damage, |(edits, end)| {
        let mut bytes = sound.to_vec();
        for (at, length, noise) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), noise);
        }
        bytes.truncate(end.map_or(bytes.len(), |end| end.index(bytes.len())));
        read(&bytes);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_damaged_patch_is_read_or_refused() {
    let (scratch, base) = eventful();
    let (repo, base) = (open(&scratch), CommitId::from(base));
    let plugins = Plugins::load(repo.top()).unwrap();
    let patch = scratch.git(&["diff", "HEAD^", "HEAD"]) + "\n";
    let noise = r#"(@@ -0,9 \+99999999999 @@|diff --git |--- |\+\+\+ |[-+ \n"\\/é0-9]){0,4}"#;
    for noise in [noise, ANY_BYTES] {
        for_each_damaged(patch.as_bytes(), noise, 300, |patch| {
            if let Ok(diff) = repo.diff_patch(&base, patch) {
                diff.summarise(&repo, &plugins, |_| true);
            }
        });
    }
}

#[test]
fn a_damaged_matrix_model_gives_rows_or_a_message() {
    let rows = |bytes: &[u8]| -> miette::Result<String> {
        let source = Source::new("model", String::from_utf8_lossy(bytes));
        let model = Model::parse(&source, Syntax::default())?;
        let array = model.generate(&matrix::Options {
            effort: Effort::Quick,
            ..matrix::Options::default()
        })?;
        model.sheet(&array.rows)?.render(Format::Tsv)
    };
    rows(PICT.as_bytes()).unwrap();
    let noise = r#"( @ | WHEN |NOT |99999999999999999999|[-\[\]{}()<>"~|,:;*$#\\ \né0-3]){0,2}"#;
    for_each_damaged(PICT.as_bytes(), noise, 600, |bytes| {
        // Drawing an error slices the text at its labels.
        let text = rows(bytes).unwrap_or_else(|error| format!("{error:?}"));
        assert!(!text.is_empty());
    });
}

#[test]
fn a_damaged_matrix_table_is_read_or_refused() {
    let model = Model::parse(&Source::new("model", SHOP), Syntax::default()).unwrap();
    let table = "os,browser,db,pool,locale,count\nmacos,safari,sqlite,,ja,\"1,200.5\"\nlinux,chrome,mysql,5,de,3\n";
    for_each_damaged(
        table.as_bytes(),
        r#"[-\t,;|."~eé0-9 \n]{0,4}"#,
        500,
        |bytes| {
            let source = Source::new("table", String::from_utf8_lossy(bytes));
            model.read_seeds(&source, &mut Vec::new()).ok();
            model.read_trials(&source).ok();
            model.read_measurements(&source, None).ok();
            let usage = model.read_usage(&source, &mut Vec::new());
            assert!(usage.iter().flatten().all(|(_, count)| count.is_normal()));
        },
    );
}

#[test]
fn a_damaged_prior_is_refused_by_name() {
    let repo = shop::regular(3);
    let file = repo.path().join(".git/prior.bin");
    let options = Options {
        prior: Some(file.clone()),
        ..Options::default()
    };
    let project = Project::open(repo.path(), &options).unwrap();
    let predict = |prior: &[u8]| {
        fs::write(&file, prior).unwrap();
        project.predict(&Revision::Commit("HEAD".into()).into(), &Silent)
    };
    let sound = fs::read(own("models/prior.bin")).unwrap();
    predict(&sound).unwrap();
    for_each_damaged(&sound, ANY_BYTES, 60, |prior| match predict(prior) {
        Ok(_) => assert!(prior == sound),
        Err(error) => assert!(error.to_string().contains("prior.bin is ")),
    });
}

#[test]
fn a_damaged_model_or_index_counts_as_absent() {
    let repo = shop::regular(20);
    repo.ok(&["train"]);
    let project = Project::open(repo.path(), &Options::default()).unwrap();
    let check = |name: &str, loads: fn(&Project) -> bool| {
        let file = &files(repo.path(), name)[0];
        let sound = fs::read(file).unwrap();
        assert!(loads(&project), "{name}");
        for_each_damaged(&sound, ANY_BYTES, 100, |bytes| {
            fs::write(file, bytes).unwrap();
            assert_eq!(loads(&project), bytes == sound, "{name}");
        });
    };
    check("model.bin", |project| project.latest_checkpoint().is_some());
    check("backtest.bin", |project| project.saved_backtest().is_some());
    check("index.bin", |project| {
        history::Index::load(&project.store).commit_count() > 0
    });
}
