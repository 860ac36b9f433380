//! The reports here are made up.

use itertools::Itertools;

use super::*;

fn parse(text: &str) -> Result<Option<Report>> {
    let bytes = std::io::Cursor::new(text.to_owned());
    Report::parse(Source::new(Path::new("report"), bytes).unwrap())
}

/// Each file with its contexts' lines. Windows' way of saving the text must read the same.
fn summary(text: &str) -> String {
    let windows = format!("\u{feff}\r\n{}", text.replace('\n', "\r\n"));
    let [plain, windows] = [text, &windows].map(|text| {
        let files = parse(text).unwrap().unwrap().files.into_iter();
        let context =
            |(name, lines): (String, RoaringBitmap)| format!(" {name}={}", lines.iter().join(","));
        files
            .map(|(path, contexts)| path + &contexts.into_iter().map(context).join(""))
            .join("; ")
    });
    assert_eq!(plain, windows);
    plain
}

#[test]
fn lcov_keeps_a_test_name_until_the_next() {
    let text = "TN:one\nSF:C:\\a.c\nFNL:0,1,2\nFNA:0,1,f\nDA:1,1,abc\nDA:2,0\nend_of_record\n\
        SF:b.c\nDA:7,1.0e+3\nend_of_record\nTN:two\nSF:b.c\nDA:8,2\nend_of_record\nSF:c.c\nend_of_record\n";
    assert_eq!(summary(text), "C:\\a.c one=1; b.c one=7 two=8; c.c");
}

#[test]
fn go_profiles_may_be_joined() {
    let text =
        "mode: set\nm/a b.go:3.2,9.1 1 0\nm/c.go:1.1,2.2 1 0\nmode: set\nm/a b.go:3.2,9.1 1 1\n";
    assert_eq!(summary(text), "m/a b.go =3; m/c.go");
}

#[test]
fn cobertura_joins_the_classes_of_a_file() {
    let text = r#"<coverage><sources><source> /top </source></sources>
        <class filename="a.cs"><lines><line number="1" hits="2"/><line number="2" hits="0"/></lines></class>
        <class filename="a.cs"><lines><line number="9" hits="1"/></lines></class></coverage>"#;
    assert_eq!(summary(text), "a.cs =1,9");
    assert_eq!(parse(text).unwrap().unwrap().roots, ["/top"]);
}

#[test]
fn jacoco_names_files_by_package() {
    let text = r#"<report><package name="x/y"><sourcefile name="A.java"><line nr="3" mi="1" ci="2"/>
        <line nr="4" mi="1" ci="0"/></sourcefile></package>
        <package name=""><sourcefile name="B.java"/></package></report>"#;
    assert_eq!(summary(text), "B.java; x/y/A.java =3");
}

#[test]
fn coverage_py_reads_with_and_without_contexts() {
    let text = r#"{"meta": {}, "files": {"b.py": {"executed_lines": [4]},
        "a.py": {"executed_lines": [1, 2], "contexts": {"1": [""], "2": ["t|run", "u|setup"]}}}}"#;
    assert_eq!(summary(text), "a.py =1 t|run=2 u|setup=2; b.py =4");
}

#[test]
fn a_damaged_report_is_refused_and_another_file_is_no_report() {
    for text in [
        "SF:a.c\nDA:1,1\n",
        "SF:a.c\nDA:1\nend_of_record",
        "SF:a.c\nSF:b.c\nend_of_record",
        "mode: set\na.go:1.1,2.2 1",
        "<coverage><class filename='a'>",
        r#"{"meta": {}, "files": {"a.py": {"#,
    ] {
        assert!(
            parse(text)
                .unwrap_err()
                .to_string()
                .starts_with("report, line"),
            "{text}"
        );
    }
    for text in ["", "<testsuite/>", "{}", "hello"] {
        assert!(parse(text).unwrap().is_none());
    }
}

#[test]
fn no_cut_makes_up_a_line() {
    for text in [
        "SF:a.c\nDA:1,0\nDA:23,1\nend_of_record\n",
        "mode: set\na.c:1.1,2.2 1 0\na.c:23.1,24.2 1 1\n",
        "<coverage><class filename='a.c'><line number='23' hits='1'/></class></coverage>",
        r#"{"meta": {}, "files": {"a.c": {"executed_lines": [23]}}}"#,
    ] {
        for report in (0..text.len()).filter_map(|end| parse(&text[..end]).ok()?) {
            let mut lines = report.files.values().flat_map(Contexts::values).flatten();
            assert!(lines.all(|line| line == 23), "{text}");
        }
    }
}
