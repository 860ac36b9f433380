//! `testcast matrix`, `check` and `update`, as they are used from a shell.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::Repo;

pub const SHOP: &str = include_str!("../fixtures/matrix/shop.pict");

pub fn with_model(model: &str) -> Repo {
    let repo = Repo::new();
    repo.write("model", model);
    repo
}

pub fn generate(repo: &Repo, options: &[&str]) -> String {
    repo.ok(&[&["matrix", "model", "--effort", "quick"], options].concat())
}

fn rows(text: &str) -> Vec<Vec<&str>> {
    text.lines()
        .skip(1)
        .map(|line| line.split('\t').collect())
        .collect()
}

fn notes(repo: &Repo, options: &[&str]) -> String {
    repo.notes(&[&["matrix", "model", "--effort", "quick"], options].concat())
}

fn refusal(model: &str) -> String {
    with_model(model).fails(&["matrix", "model"])
}

#[test]
fn a_model_gives_the_same_rows_on_every_machine() {
    let repo = with_model(SHOP);
    assert_eq!(
        generate(&repo, &[]),
        include_str!("../fixtures/matrix/shop.tsv")
    );
    assert_ne!(generate(&repo, &["--random=7"]), generate(&repo, &[]));
    assert_eq!(generate(&repo, &["--random=7"]), generate(&repo, &["/r:7"]));
}

#[test]
fn picts_flags_mean_what_ours_do() {
    let repo = with_model("a: 1; 2\nA: x!y; @z\nc: 1; 2");
    let ours =
        "--strength 3 --value-separator ; --alias-separator ! --negative-prefix @ --case-sensitive";
    let expected = generate(&repo, &ours.split(' ').collect_vec());
    assert_eq!(rows(&expected).len(), 8);
    assert_eq!(
        generate(&repo, &["/o:3", "-d:;", "/A:!", "/n:@", "-C"]),
        expected
    );
    assert_eq!(
        generate(&repo, &["/o:max", "-C", ".", "/d:;", "/a:!", "/n:@", "/c"]),
        expected
    );
    repo.testcast(&["matrix", "model", "/o:2", "/o:3"])
        .assert()
        .code(2);
}

#[test]
fn a_conditional_parameter_has_a_value_only_under_its_condition() {
    for row in rows(&generate(&with_model(SHOP), &[])) {
        assert_eq!(row[2] == "sqlite", row[3].is_empty(), "{row:?}");
    }
}

#[test]
fn a_group_can_have_a_higher_strength() {
    let repo = with_model("a: 0, 1\nb: 0, 1\nc: 0, 1\nd: 0, 1\ne: 0, 1\nCOVER { a, c, e } @ 3");
    let text = generate(&repo, &[]);
    assert_eq!(rows(&text).len(), 8);
    assert!(
        rows(&text)
            .iter()
            .map(|row| (row[0], row[2], row[4]))
            .all_unique()
    );
}

#[test]
fn a_sub_model_has_few_settings_and_each_meets_every_other_value() {
    let repo = with_model("a: 0, 1\nb: 0, 1\nc: 0, 1\nd: x, y, z\n{ a, b, c } @ 2");
    let text = generate(&repo, &[]);
    assert_eq!(rows(&text).iter().map(|row| &row[..3]).unique().count(), 4);
    assert_eq!(rows(&text).iter().unique().count(), 12);
}

#[test]
fn negative_values_come_one_to_a_row_and_stand_in_for_no_valid_pair() {
    let text = generate(&with_model("a: 1, 2, ~0\nb: 1, 2, ~0\nc: 1, 2"), &[]);
    let by_negatives = rows(&text)
        .into_iter()
        .counts_by(|row| row.concat().matches('~').count());
    assert_eq!(by_negatives, [(0, 4), (1, 4)].into());
}

#[test]
fn aliases_take_turns_and_weights_decide_the_cells_that_are_free() {
    let text = generate(&with_model("a: 1,2,3,4,5\nb: <a>\nc: x | y (1000), z"), &[]);
    let counts = rows(&text).into_iter().counts_by(|row| row[2]);
    assert!(
        counts["z"] <= 9 && counts["x"].abs_diff(counts["y"]) <= 1,
        "{counts:?}"
    );
}

#[test]
fn a_result_is_filled_in_where_the_constraints_determine_it() {
    let text = generate(
        &with_model("a: 1, 2\n$ok: yes, no\nIF [a] = 1 THEN [$ok] = \"no\";"),
        &[],
    );
    assert_eq!(text, "a\t$ok\n1\tno\n2\t?\n");
}

#[test]
fn constraints_can_do_arithmetic() {
    let repo = with_model("a: 0.1, 1, 2\nb: 0.2, 1, 3\n[a] + [b] = 0.3 OR [a] * 2 - 1 = [b];");
    assert_eq!(generate(&repo, &[]), "a\tb\n0.1\t0.2\n1\t1\n2\t3\n");
}

#[test]
fn the_first_constraint_is_not_mistaken_for_a_parameter() {
    for constraint in ["NOT [a] IN {1, 3};", "IsNegative(a) OR [a] IN {2, 4};"] {
        let repo = with_model(&format!("a: 1, 2, 3\n{constraint}"));
        assert_eq!(generate(&repo, &[]), "a\n2\n");
    }
}

#[test]
fn seed_rows_come_first_and_those_that_break_a_constraint_are_left_out() {
    let repo = with_model(SHOP);
    repo.write(
        "seeds",
        "locale\tbrowser\tos\nja\tsafari\t\nen\tsafari\tlinux\nde\t\twindows\n",
    );
    let text = generate(&repo, &["/e:seeds"]);
    let rows = rows(&text);
    assert_eq!(
        [rows[0][0], rows[0][1], rows[0][4]],
        ["macos", "safari", "ja"]
    );
    assert_eq!([rows[1][0], rows[1][4]], ["windows", "de"]);
    assert!(notes(&repo, &["/e:seeds"]).contains("seeds:3: the row is left out"));
}

#[test]
fn fewer_rows_are_a_prefix_and_say_what_they_cover() {
    let repo = with_model("a: 1, 2, 3\nb: 1, 2, 3\nc: 1, 2, 3");
    assert!(generate(&repo, &[]).starts_with(&generate(&repo, &["--rows", "4"])));
    assert!(
        notes(&repo, &["--rows", "4"]).contains("4 of 9 rows cover 12 of 27 combinations (44%)")
    );
}

#[test]
fn what_people_use_comes_first() {
    let repo = with_model(SHOP);
    let usage = "os,browser,db,pool,locale,count\nlinux,chrome,sqlite,,en,3\nwindows,firefox,mysql,50,ja,900\n";
    repo.write("usage.csv", usage);
    let options = ["--usage", "usage.csv", "--rows", "1"];
    assert_eq!(
        rows(&generate(&repo, &options)),
        [["windows", "firefox", "mysql", "50", "ja"]]
    );
    assert!(notes(&repo, &options).contains("99% by use"));
}

#[test]
fn ci_services_get_text_values_and_no_absent_parameters() {
    let repo = with_model("python: 3.10, 3.11\njit: on WHEN [python] = 3.10");
    let parsed =
        |format| serde_json::from_str::<Value>(&generate(&repo, &["--format", format])).unwrap();
    let expected = json!([{"python": "3.10", "jit": "on"}, {"python": "3.11"}]);
    assert_eq!(parsed("json"), expected);
    assert_eq!(parsed("github"), json!({"include": expected}));
    assert_eq!(
        parsed("pict-json")[1],
        json!([{"key": "python", "value": "3.11"}])
    );
    let gitlab = generate(&repo, &["--format", "gitlab"]);
    assert!(
        gitlab.starts_with(".matrix:\n  parallel:\n    matrix:\n      - {\"python\": \"3.10\", ")
    );
}

#[test]
fn a_matrix_that_the_service_would_reject_is_refused() {
    let repo = with_model(&format!("a b: {}\nc: <a b>", (0..17).join(",")));
    assert!(
        repo.fails(&["matrix", "model", "--format", "github"])
            .contains("--rows 256")
    );
    assert!(
        repo.fails(&["matrix", "model", "--format", "gitlab", "--rows", "9"])
            .contains("`a b`")
    );
}

#[test]
fn errors_point_at_the_line_and_column() {
    let unknown = refusal("a: 1, 2\nb: 1, 2\n\n[a] = 1 OR [typo] = 2;");
    assert!(
        unknown.contains("no parameter `typo`") && unknown.contains("model:4:12"),
        "{unknown}"
    );
    assert!(refusal("a: 1, 2\n[a] = \"1\";").contains("a number with text"));
    assert!(refusal("a: 1, 2\nIF [a] = 1 [a] = 2;").contains("expected `THEN`"));
}

#[test]
fn an_impossible_model_names_just_the_constraints_that_clash() {
    let model = "a: 1, 2\nb: 1, 2\nc: 1, 2\n[a] = 1;\n[c] = 2;\n[a] = [b];\n[b] > 1;";
    assert!(refusal(model).contains("lines 4, 6, 7 together"));
}

#[test]
fn what_is_too_large_or_too_deep_is_refused_at_once() {
    assert!(
        refusal(&format!("a: 1\n{}[a] = 1;", "(".repeat(100_000)))
            .contains("levels of parentheses")
    );
    let repo = with_model(&(0..300).map(|at| format!("p{at}: 1, 2, 3\n")).join(""));
    assert!(
        repo.fails(&["matrix", "model", "/o:6"])
            .contains("combinations")
    );
    assert!(repo.fails(&["matrix", "model", "/o:max"]).contains("rows"));
}

#[test]
fn check_names_invalid_rows_and_missing_combinations() {
    let repo = with_model("a: 1, 2\nb: 1, 2\n[a] <= [b];");
    repo.write("rows", "a\tb\n1\t1\n\n2\t1\n1\t7\n2\t2\n");
    let expected = "rows:4: it breaks the constraint at model:3\nrows:5: b has no value `7`\nmissing: a=1, b=2\n";
    repo.testcast(&["matrix", "check", "model", "rows"])
        .assert()
        .code(1)
        .stdout(expected);
}

#[test]
fn files_may_be_as_windows_and_spreadsheets_save_them() {
    let repo = with_model(&format!("\u{feff}{}", SHOP.replace('\n', "\r\n")));
    let table = generate(&repo, &[])
        .to_uppercase()
        .replace('\t', ";")
        .replace('\n', "\r\n");
    let text = format!("\u{feff}Nightly matrix\r\n\r\n{table};;;;\r\n");
    repo.write(
        "rows.csv",
        text.encode_utf16().flat_map(u16::to_le_bytes).collect_vec(),
    );
    assert!(
        repo.ok(&["matrix", "check", "model", "rows.csv"])
            .contains("cover all")
    );
}

#[test]
fn cells_may_be_quoted_or_come_from_a_data_frame() {
    let repo = with_model("db: a, b\npool: 5 WHEN [db] = \"a\"");
    repo.write("rows", "\"db\"\t\"pool\"\n\"a\"\t5.0\n\"b\"\t\"\"\n");
    repo.ok(&["matrix", "check", "model", "rows"]);
    repo.write("rows", "\"db\"\t\"pool\"\n\"a\"\t5.0E+00\n\"b\"\t\"\"\n");
    assert_eq!(notes(&repo, &["--seed-rows", "rows"]), "");
}

#[test]
fn update_keeps_every_row_that_it_can() {
    let repo = with_model(SHOP);
    let before = generate(&repo, &[]);
    repo.write("rows", &before);
    let update = || {
        repo.ok(&["matrix", "update", "model", "rows", "--effort", "quick"]);
        repo.ok(&["matrix", "check", "model", "rows"]);
        fs::read_to_string(repo.path().join("rows")).unwrap()
    };
    assert_eq!(update(), before);

    repo.write(
        "model",
        SHOP.replace("en, de, ja", "en, de, fr\ntls: on, off"),
    );
    repo.fails(&["matrix", "check", "model", "rows"]);
    let after = update();
    let keepable = rows(&before).into_iter().filter(|row| row[4] != "ja");
    for (old, new) in keepable.zip(rows(&after)) {
        assert_eq!(old, new[..5]);
    }
}

#[test]
fn update_leaves_alone_a_file_that_is_not_an_array() {
    let repo = with_model(SHOP);
    repo.write("notes", "buy milk\n");
    repo.fails(&["matrix", "update", "model", "notes"]);
    assert_eq!(
        fs::read_to_string(repo.path().join("notes")).unwrap(),
        "buy milk\n"
    );
}

#[test]
fn a_mistyped_value_in_a_constraint_gets_a_note() {
    let model = "os: linux, macos\ndb: mysql, sqlite\nIF [os] = \"macs\" THEN [db] = \"mysql\";\n";
    let said = notes(&with_model(model), &[]);
    assert_eq!(said, "note: model:3: os has no value `MACS`\n");
}
