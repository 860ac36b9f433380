//! Input that is very large, and input that is past a stated limit.

use std::{
    fs::File,
    io::{BufWriter, ErrorKind, Write},
    net::TcpListener,
};

use itertools::Itertools;
use testcast::{
    change::{Content, MAX_PATCH_BYTES},
    matrix::{Model, Source, Syntax},
};

use crate::{change::open, support::Repo};

fn model(text: String) -> miette::Result<Model> {
    Model::parse(&Source::new("model", text), Syntax::default())
}

#[test]
fn xml_entities_are_neither_fetched_nor_expanded() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let repo = Repo::new();
    repo.write("other.txt", "made-up content");
    let tenfold = |n: usize| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10));
    let nested = (1..30).map(tenfold).join("");
    let document = format!(
        "<!DOCTYPE testsuite SYSTEM '{url}/a.dtd' [<!ENTITY % p SYSTEM '{url}/p'> %p;
            <!ENTITY web SYSTEM '{url}/web'> <!ENTITY file SYSTEM 'other.txt'>
            <!ENTITY e0 'ha'> {nested}]>
        <testsuite><testcase name='&web; &file; &e29;'>&web; &file; &e29;</testcase></testsuite>"
    );
    repo.write("report.xml", document);
    let read = repo.json(&["record", "--dry-run", "report.xml"]);
    assert_eq!(read["tests"][0], "&web; &file; &e29;");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_patch_past_a_limit_is_refused_and_a_huge_file_in_one_counts_by_its_path() {
    let scratch = Repo::new();
    let base = scratch.commit(&[]).into();
    let repo = open(&scratch);
    for patch in [vec![0; MAX_PATCH_BYTES + 1], vec![b'\n'; 20_000_001]] {
        let error = repo.diff_patch(&base, &patch).unwrap_err();
        assert!(error.to_string().contains("over the limit"), "{error}");
    }
    let line = "x".repeat(16 << 20);
    let patch = format!("--- /dev/null\n+++ b/huge.txt\n@@ -0,0 +1 @@\n+{line}\n");
    let diff = repo.diff_patch(&base, patch.as_bytes()).unwrap();
    assert!(diff.files[0].new == Content::Opaque);
}

#[test]
fn an_error_on_a_very_long_line_of_a_model_does_not_draw_it() {
    let text = format!("a: 1\n[a] = {}", "x".repeat(100_000));
    let message = format!("{:?}", model(text).err().unwrap());
    assert!(message.contains("model:2: expected") && message.len() < 1000);
}

#[test]
fn a_table_with_too_many_cells_is_refused() {
    let table = Source::new("table", ",".repeat(20_000_001));
    let seeds = model("a: 1".into())
        .unwrap()
        .read_seeds(&table, &mut Vec::new());
    assert!(seeds.unwrap_err().to_string().contains("cells"));
}

#[test]
#[ignore = "slow without --release"]
fn a_model_whose_comparisons_are_too_large_together_is_refused() {
    let values = (0..2000).join(",");
    let text = format!("a: {values}\nb: {values}\n{}", "[a] = [b];\n".repeat(11));
    assert!(model(text).err().unwrap().to_string().contains("together"));
}

#[test]
#[ignore = "slow without --release"]
fn a_report_of_500_megabytes_is_recorded() {
    const TESTS: usize = 500_000;
    let repo = Repo::new();
    repo.commit(&[]);
    let mut report = BufWriter::new(File::create(repo.path().join(".git/report.xml")).unwrap());
    let printed = format!("<system-out>{}</system-out>", "x".repeat(1000));
    let cases = (0..TESTS).format_with("\n", |test, write| {
        write(&format_args!(
            "<testcase name='t{test}'>{printed}</testcase>"
        ))
    });
    write!(report, "<testsuite>{cases}</testsuite>").unwrap();
    report.flush().unwrap();
    assert_eq!(repo.json(&["record", ".git/report.xml"])["passed"], TESTS);
}

#[test]
#[ignore = "slow without --release"]
fn a_change_of_100_000_files_is_read_from_git_and_from_a_patch() {
    const FILES: usize = 100_000;
    let repo = Repo::new();
    repo.commit(&[("tests/test_a.py", "def test_a():\n    pass\n")]);
    // Writing so many files, and deleting them, would take minutes.
    let files = (0..FILES).map(|file| {
        let path = format!("src/{}/m{file}.py", file % 500);
        format!("M 644 inline {path}\ndata <<END\ndef f{file}():\n    pass\nEND\n")
    });
    let head = "commit refs/heads/big\ncommitter test <test@example.org> 0 +0000\ndata 0";
    let stream = format!("{head}\nfrom refs/heads/main\n{}", files.format(""));
    let mut import = assert_cmd::Command::new("git");
    import.arg("fast-import").current_dir(repo.path());
    import.write_stdin(stream).assert().success();
    repo.write(".git/patch", repo.git(&["diff", "main", "big"]));
    for change in ["--diff=.git/patch", "--rev=big"] {
        assert_eq!(repo.json(&["predict", change])["files"], FILES);
    }
}
