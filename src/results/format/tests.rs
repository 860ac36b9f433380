use std::{
    fs,
    io::{self, Cursor, Read},
    path::Path,
};

use itertools::Itertools;
use miette::Result;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use crate::results::{
    Outcome, Report,
    source::{HEAD_BYTES, PIECE_LIMIT, Source},
};

const FIXTURES: [&str; 10] = [
    "junit.xml",
    "vstest.trx",
    "nunit.xml",
    "xunit.xml",
    "ctrf.json",
    "go.jsonl",
    "dejagnu.sum",
    "points.tap",
    "cargo-test.txt",
    "table.csv",
];

fn fixture(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/reports");
    fs::read_to_string(folder.join(name)).unwrap()
}

/// `None` for what is no report.
fn stream(bytes: impl Read + 'static) -> Result<Option<Report>> {
    let mut report = Report::default();
    let source = Source::new(Path::new("report"), bytes).unwrap();
    Ok(super::read(source, &mut report)?.then_some(report))
}

fn parse(bytes: impl AsRef<[u8]>) -> Result<Option<Report>> {
    stream(Cursor::new(bytes.as_ref().to_vec()))
}

fn report(bytes: impl AsRef<[u8]>) -> Report {
    parse(bytes).unwrap().expect("it is a report")
}

fn refusal(text: &str) -> String {
    parse(text).unwrap_err().to_string()
}

/// Each case as `class/name Outcome`.
fn listing(text: &str) -> String {
    let cases = report(text).cases.into_iter();
    let mut lines = cases.map(|case| match case.id {
        Some(id) => format!("{id} {:?}", case.outcome),
        None => format!("{}/{} {:?}", case.class, case.name, case.outcome),
    });
    lines.join("; ")
}

#[test]
fn every_format_gives_its_cases() {
    let expected = [
        "shop.CartTest/adds <2> Pass; shop.CartTest/rounds Fail; shop.CartTest/pays Flaky; \
         shop.CartTest/ships Skip; shop.CartTest/wraps Skip",
        "Shop.Cart/Adds Pass; Shop.Cart/Rounds Fail; Shop.Cart/Ships Skip",
        "Shop.Cart/Adds Pass; Shop.Cart/Rounds(2.5) Fail; Shop.Cart/Ships Skip",
        "Shop.Cart/Adds Pass; Shop.Cart/Rounds Fail; Shop.Cart/Ships Skip",
        "/adds Pass; /rounds Fail; /pays Flaky; /ships Skip",
        "shop/cart/TestAdds Pass; shop/cart/TestPays Flaky; shop/cart/TestHangs Fail; \
         shop/tax/ Fail; shop/cart/TestPays Pass",
        "cart/add.exp Pass; cart/round.exp Fail; cart/ship.exp Skip; cart/tax.exp Fail",
        "/adds # two Pass; /report 2 Pass; /rounds Fail; /ships Skip; /wraps Skip; /pays Fail; \
         /taxes Pass",
        "/cart::adds Pass; /cart::refuses Pass; /cart::rounds Fail; /cart::ships Skip; \
         /cart::talks Pass; / Fail; /src/lib.rs - cart (line 3) Pass",
        "cart::adds Pass; cart::rounds[1,5] Fail; cart::café Skip",
    ];
    for (name, expected) in FIXTURES.into_iter().zip_eq(expected) {
        assert_eq!(listing(&fixture(name)), expected, "{name}");
    }
}

#[test]
fn durations_are_in_seconds() {
    let first = |name| report(fixture(name)).cases[0].seconds;
    assert_eq!(first("junit.xml"), Some(1234.5));
    assert_eq!(first("vstest.trx"), Some(61.5));
    for name in [
        "nunit.xml",
        "xunit.xml",
        "ctrf.json",
        "go.jsonl",
        "points.tap",
        "table.csv",
    ] {
        assert_eq!(first(name), Some(0.5), "{name}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    for name in FIXTURES {
        let text = fixture(name);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(report(windows), report(&text), "{name}");
        assert_eq!(report(wide), report(&text), "{name}");
    }
}

#[test]
fn a_carriage_return_ends_a_line_only_where_no_line_feed_does() {
    for name in FIXTURES {
        let text = fixture(name);
        assert_eq!(report(text.replace('\n', "\r")), report(&text), "{name}");
    }
    let long = format!("1..1\r{}ok 1 a\r", "#\r".repeat(HEAD_BYTES));
    assert_eq!(listing(&long), "/a Pass");
    assert_eq!(listing("1..1\n# 50%\rok 1 b\nnot ok 1 a\n"), "/a Fail");
}

#[test]
fn a_spreadsheet_reads_as_the_plain_table() {
    let saved = "Nightly results\n;;\n Status ;Seconds;TEST\nPASSED;0,5; a \n;;\nFail;n/a;b\n";
    assert_eq!(
        report(saved),
        report("test,status,seconds\na,pass,0.5\nb,fail,")
    );
}

#[test]
fn a_bad_row_is_refused_by_its_line() {
    assert_eq!(
        refusal("test,status\na,pass\nb,fai"),
        "report, line 3: `fai` is not a status"
    );
    assert!(refusal("test,status\na").contains("line 2: the row has no status"));
    assert!(refusal("status,test\npass,a[1,2]").contains("more cells"));
    assert!(refusal("test,status,seconds\na,pass,-1").contains("`-1`"));
    assert!(refusal("test,status,commit\na,pass,").contains("no commit"));
    assert!(parse(b"test,status\ncaf\xe9,pass").is_err());
}

#[test]
fn a_failure_outside_any_case_keeps_the_report_red() {
    let hidden = [
        r#"<testsuite><testcase name="a"/><error message="exited with 2"/></testsuite>"#,
        r#"<testsuites><testsuite errors="1"/></testsuites>"#,
        r#"<testsuite><testcase><skipped message="Unable to find executable"/></testcase></testsuite>"#,
        r#"<TestRun><ResultSummary outcome="Aborted"/></TestRun>"#,
        r#"<test-run><test-suite result="Failed"><test-case result="Passed"/></test-suite></test-run>"#,
        r#"<assemblies><assembly><errors><error/></errors></assembly></assemblies>"#,
        r#"{"results": {"tool": {}, "summary": {"failed": 1}, "tests": []}}"#,
        r#"{"Action":"fail","Package":"shop"}"#,
        "1..3\nok 1\nBail out! no database",
        "1..1\nok 1\nok 2",
        "Test run by dev\nERROR: no tool\n=== shop Summary ===",
        "running 1 test\ntest a ... \nerror: test failed, to rerun pass `--lib`",
    ];
    for text in hidden {
        let report = report(text);
        assert_eq!(report.failed, 1, "{text}");
        assert!(
            report
                .cases
                .iter()
                .any(|case| case.outcome == Outcome::Fail)
        );
    }
}

#[test]
fn a_repeated_name_is_a_retry_only_where_names_are_unique() {
    let (pass, fail) = (
        r#"<testcase name="a"/>"#,
        r#"<testcase name="a"><failure/></testcase>"#,
    );
    let go = r#"<properties><property name="go.version"/></properties>"#;
    let suite = |name, cases| listing(&format!("<testsuite name='{name}'>{cases}</testsuite>"));
    assert_eq!(suite("jest", format!("{fail}{pass}")), "/a Fail; /a Pass");
    assert_eq!(
        suite("shop", format!("{go}{fail}{pass}")),
        "/a Flaky; /a Pass"
    );
    assert_eq!(
        suite("shop", format!("{go}{pass}{fail}")),
        "/a Pass; /a Fail"
    );
    assert_eq!(
        suite("pytest", format!("{pass}{pass}")),
        "/a Flaky; /a Pass"
    );
    assert_eq!(suite("pytest", format!("{fail}{pass}")), "/a Fail; /a Pass");
}

#[test]
fn sub_results_change_with_their_statuses_and_not_with_process_ids() {
    let text = fixture("dejagnu.sum");
    let detail = |from, to| report(text.replace(from, to)).cases[0].detail;
    assert_eq!(detail("4711", "23"), detail("", ""));
    assert_ne!(detail("XFAIL", "PASS"), detail("", ""));
    assert_ne!(detail("adds nothing", "adds all"), detail("", ""));
}

#[test]
fn cargo_says_which_binary_a_test_is_in() {
    let coloured = fixture("cargo-test.txt").replace("   Doc-tests", "\x1b[32m   Doc-tests\x1b[0m");
    let cases = report(coloured).cases;
    assert!(cases[0].suite.starts_with("Running unittests src/lib.rs ("));
    assert!(cases[5].suite.starts_with("Running tests/deep.rs ("));
    assert_eq!(cases[6].suite, "Doc-tests shop");
}

#[test]
fn a_cut_off_report_is_refused_by_name_and_line() {
    for name in FIXTURES.into_iter().filter(|name| *name != "table.csv") {
        let message = refusal(&fixture(name).lines().take(6).join("\n"));
        let expected = "report, line 6: the report is cut off";
        assert!(message.starts_with(expected), "{name}: {message}");
    }
}

#[test]
fn no_cut_turns_a_report_green() {
    // A table has no end to miss.
    for name in FIXTURES.into_iter().filter(|name| *name != "table.csv") {
        let text = fixture(name);
        for end in 0..text.len() {
            let read = parse(&text.as_bytes()[..end]);
            let is_green = matches!(read, Ok(Some(report)) if report.failed == 0);
            assert!(!is_green, "{name} cut at {end}");
        }
    }
}

#[test]
fn declared_entities_stay_as_they_are_written() {
    let text = r#"<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;"><!ENTITY c SYSTEM "other.xml">]>
        <testsuite><testcase classname="&c;" name="&b;">&c;</testcase></testsuite>"#;
    assert_eq!(listing(text), "&c;/&b; Pass");
}

#[test]
fn deep_nesting_and_endless_lines_are_refused() {
    assert!(refusal(&"<testsuite>".repeat(1000)).contains("limit of 256"));
    let endless = Cursor::new("1..1\n").chain(io::repeat(b'x').take(2 * PIECE_LIMIT as u64));
    let message = stream(endless).unwrap_err().to_string();
    assert!(message.contains("line 2: one piece"), "{message}");
}

#[test]
fn json_nests_only_so_deep_even_where_it_is_passed_over() {
    let ctrf = |key: &str, value: &str| {
        let test = format!(r#"{{"name": "a", "status": "passed", "{key}": {value}}}"#);
        format!("{{\"results\": {{\"tool\": {{}},\n\"tests\": [{test}\n]}}}}")
    };
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(listing(&ctrf("extra", &nested(200))), "/a Pass");
    let quoted = format!(r#""\\\"{}""#, nested(1000));
    assert_eq!(listing(&ctrf("extra", &quoted)), "/a Pass");
    assert_eq!(
        refusal(&ctrf("extra", &nested(100_000))),
        "report, line 2: values nest deeper than the limit of 256"
    );
    assert!(refusal(&ctrf("suite", &nested(100_000))).contains("limit"));
}

#[test]
fn separators_are_limited_in_a_row_and_not_in_a_table() {
    let table = |rows, separators| {
        let row = format!("a,pass{}\n", ",".repeat(separators));
        format!("test,status\n{}", row.repeat(rows))
    };
    assert!(refusal(&table(1, 2_000_000)).contains("line 2: a row is over the limit"));
    assert_eq!(report(table(2, 600_000)).cases.len(), 2);
}

#[test]
fn a_long_name_is_neither_copied_to_every_case_nor_quoted_whole() {
    let long = "é".repeat(100_000);
    let junit = format!("<testsuite name='{long}' file='{long}'><testcase name='a'/></testsuite>");
    let trx = format!(
        "<TestRun><UnitTestResult testId='1'/>\
         <UnitTest id='1'><TestMethod className='{long}' name='{long}'/></UnitTest></TestRun>"
    );
    for text in [junit, trx] {
        assert!(format!("{:?}", report(text).cases).len() < 3000);
    }
    assert!(refusal(&format!("test,status\na,{long}")).len() < 1000);
}

#[test]
fn what_tests_printed_may_be_of_any_size() {
    let printed = "x]]y".repeat(PIECE_LIMIT / 2);
    let text = format!(
        "<testsuite><testcase name='a'>{printed}<![CDATA[<{printed}]]><failure/></testcase></testsuite>"
    );
    assert_eq!(listing(&text), "/a Fail");
}

#[test]
fn other_files_are_no_reports() {
    let others = [
        "",
        "ok  \tshop/cart\t0.01s",
        "name,price\npen,2",
        r#"{"name": "shop", "results": []}"#,
        "<coverage>\n1..2\n</coverage>",
        "<assembly><id>zip</id></assembly>",
    ];
    for text in others {
        assert_eq!(parse(text).unwrap(), None, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_never_panics_and_counts_agree_with_cases(
        name in prop::sample::select(&FIXTURES[..]),
        edits in prop::collection::vec((any::<Index>(), 0..9usize, "[<>/&\"{}#. \n0-9é]{0,3}"), 1..5),
    ) {
        let mut bytes = fixture(name).into_bytes();
        for (at, length, text) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), text.bytes());
        }
        if let Ok(Some(report)) = parse(bytes) {
            let is_red = |outcome| matches!(outcome, Outcome::Fail | Outcome::Flaky);
            prop_assert!(report.failed == 0 || report.cases.iter().any(|case| is_red(case.outcome)));
        }
    }

    /// Each of these reports tells of failure in two places, and the reader must heed both.
    #[test]
    fn one_wrong_byte_never_turns_a_report_green(
        name in prop::sample::select(&FIXTURES[..9]),
        at: Index,
        byte: u8,
    ) {
        let mut bytes = fixture(name).into_bytes();
        *at.get_mut(&mut bytes) = byte;
        prop_assert!(!matches!(parse(bytes), Ok(Some(report)) if report.failed == 0));
    }
}

#[test]
fn an_option_that_go_refuses_is_no_failure_of_every_test() {
    let refusal = r#"{"Action":"output","Package":"shop","Output":"flag provided but not defined: -budget\n"}"#;
    let start = r#"{"Action":"run","Package":"shop","Test":"TestAdd"}"#;
    let end = r#"{"Action":"fail","Package":"shop"}"#;
    let error = parse([refusal, end].join("\n")).err().unwrap();
    assert!(error.to_string().contains("shop has no option -budget"));
    // A package may parse flags of its own, complain and go on.
    assert_eq!(report([refusal, start, end].join("\n")).failed, 1);
}
