//! The models as a whole, and linfa's traps one by one.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

const CAUSE: u32 = 1_000_000;

/// Changes that edit a few of 200 counters at random, and `CAUSE` too in the given rows.
fn history(rows: u32, caused: &[u32]) -> Counts {
    let mut random = fastrand::Rng::with_seed(1);
    Counts::new((0..rows).map(|row| {
        let mut columns = vec![random.u32(..200), random.u32(..200)];
        columns.extend(caused.contains(&row).then_some(CAUSE));
        let count = |column| (column, f32::from(random.u8(4..12)));
        columns.into_iter().map(count).collect()
    }))
}

fn every(step: usize, rows: u32) -> Vec<u32> {
    (0..rows).step_by(step).collect()
}

fn with_cause(models: &TestModels, count: f32) -> Votes {
    models.votes(|column| if column == CAUSE { count } else { 0.0 })
}

fn are_probabilities(votes: Votes) -> bool {
    votes.0.iter().all(|vote| (0.0..=1.0).contains(vote))
}

#[test]
fn all_seven_models_find_the_cause_at_one_percent_positives() {
    let changed = every(100, 2000);
    let models = TestModels::fit(&history(2000, &changed), &changed, &[], 10).unwrap();
    assert_eq!(
        (models.counters().len(), models.counters()[0].0),
        (10, CAUSE)
    );
    assert!(with_cause(&models, 8.0).mean() > 0.75);
    assert!(with_cause(&models, 0.0).mean() < 0.01);
    let models = TestModels::fit(&history(2000, &changed), &changed, &[], 1).unwrap();
    assert_eq!(with_cause(&models, 8.0).ayes(), [true; 7]);
}

#[test]
fn logistic_regression_points_the_right_way_whichever_class_is_the_majority() {
    for changed in [every(10, 40), (0..40).filter(|row| row % 10 != 0).collect()] {
        let row = |row| Vec::from_iter(changed.contains(&row).then_some((CAUSE, 8.0)));
        let models = TestModels::fit(&Counts::new((0..40).map(row)), &changed, &[], 1).unwrap();
        let [with, without] = [8.0, 0.0].map(|count| with_cause(&models, count).0[1]);
        assert!(with > 0.5 && without < 0.5, "{with} {without}");
    }
}

#[test]
fn a_sample_does_not_inflate_the_probability() {
    // The cause is edited 200 times, and one time in four the test changes.
    let models =
        TestModels::fit(&history(2000, &every(10, 2000)), &every(40, 2000), &[], 1).unwrap();
    let logistic = with_cause(&models, 8.0).0[1];
    assert!((0.15..0.4).contains(&logistic), "{logistic}");
}

#[test]
fn too_little_history_gives_no_models() {
    let counts = history(50, &[3]);
    let all = every(1, 50);
    for changed in [&[][..], &[3], &[3, 3, 999], &all[1..], &all] {
        assert_eq!(TestModels::fit(&counts, changed, &[], 10), None);
    }
    assert_eq!(TestModels::fit(&counts, &[3, 4], &all, 10), None);
    let no_counters = Counts::new((0..50).map(|_| Vec::new()));
    assert_eq!(TestModels::fit(&no_counters, &[3, 4], &[], 10), None);
}

#[test]
fn counters_that_never_vary_give_the_base_rate() {
    let counts = Counts::new((0..100).map(|_| vec![(CAUSE, 2.0)]));
    let models = TestModels::fit(&counts, &every(10, 100), &[], 10).unwrap();
    for (name, vote) in with_cause(&models, 2.0).named() {
        let expected = if name == "linear SVM" { 0.0 } else { 0.1 };
        assert!((vote - expected).abs() < 0.02, "{name}: {vote}");
    }
}

#[test]
fn a_column_that_is_constant_in_one_class_does_not_rule_bayes() {
    // Counter 1 is 3 whenever the test changes, and now and then besides.
    let row = |row: u32| match (row % 20, row % 7) {
        (0, _) => vec![(1, 3.0), (CAUSE, (5 + row % 7) as f32)],
        (_, 0) => vec![(1, 3.0)],
        _ => Vec::new(),
    };
    let models = TestModels::fit(&Counts::new((0..400).map(row)), &every(20, 400), &[], 2).unwrap();
    let votes = models.votes(|column| if column == CAUSE { 8.0 } else { 4.0 });
    assert!(votes.0[0] > 0.5, "{votes:?}");
}

#[test]
fn an_outlier_gets_probabilities() {
    let changed = every(20, 200);
    let models = TestModels::fit(&history(200, &changed), &changed, &[], 10).unwrap();
    for count in [1e9, f32::MAX, f32::INFINITY, f32::NAN, -1.0] {
        assert!(are_probabilities(models.votes(|_| count)), "{count}");
    }
}

#[test]
fn one_huge_change_does_not_spoil_the_fit() {
    let count = |row| if row == 0 { 1e7 } else { 5.0 };
    let row = |row: u32| vec![(if row.is_multiple_of(20) { CAUSE } else { 1 }, count(row))];
    let models = TestModels::fit(&Counts::new((0..400).map(row)), &every(20, 400), &[], 1).unwrap();
    assert!(with_cause(&models, 5.0).mean() > 0.5);
}

#[test]
fn a_long_history_fits_into_a_small_model_that_survives_saving() {
    // An SVM that was handed all these rows would hold a kernel of 7 GB.
    let counts = Counts::new((0..30_000).map(|row| vec![(row % 3, (1 + row % 11) as f32)]));
    let models = TestModels::fit(&counts, &every(9, 30_000), &[], 10).unwrap();
    let saved = postcard::to_stdvec(&models).unwrap();
    assert!(saved.len() < 1000, "{}", saved.len());
    assert_eq!(postcard::from_bytes::<TestModels>(&saved).unwrap(), models);
}

#[test]
fn edits_from_before_a_test_existed_do_not_count_against_their_counter() {
    let counts = history(1000, &every(10, 1000));
    let changed = &every(10, 1000)[90..];
    let models = TestModels::fit(&counts, changed, &every(1, 900), 1).unwrap();
    assert!(with_cause(&models, 8.0).mean() > 0.8);
    assert!(with_cause(&TestModels::fit(&counts, changed, &[], 1).unwrap(), 8.0).mean() < 0.5);
}

#[test]
fn assessment_is_on_later_rows_only() {
    let changed = every(10, 300);
    let lasting = assess(&history(300, &changed), &changed, &[], 1).unwrap();
    assert!(
        lasting
            .iter()
            .all(|model| model.recall == 1.0 && model.precision == Some(1.0))
    );
    let ended = assess(&history(300, &changed[..20]), &changed, &[], 1).unwrap();
    assert!(
        ended
            .iter()
            .all(|model| model.recall == 0.0 && model.precision.is_none())
    );
}

#[test]
fn no_accuracy_is_claimed_without_enough_later_changes() {
    for changed in [
        every(10, 200),
        every(10, 230),
        every(10, 300)[20..].to_vec(),
    ] {
        assert_eq!(assess(&history(300, &changed), &changed, &[], 10), None);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_history_gives_probabilities(
        rows in vec(vec((0..4u32, prop_oneof![Just(1.0), any::<f32>()]), 0..3), 0..12),
        changed in vec(0..12u32, 0..8),
        count in any::<f32>(),
    ) {
        if let Some(models) = TestModels::fit(&Counts::new(rows.into_iter()), &changed, &[], 3) {
            prop_assert!(are_probabilities(models.votes(|_| count)));
            prop_assert!(are_probabilities(models.votes(|_| 0.0)));
        }
    }
}
