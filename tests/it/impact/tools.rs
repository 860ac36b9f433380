//! The recipes of `docs/impact.md`, with the real coverage tools.

use std::{env, process::Command};

use super::{affected_by, impact};
use crate::support::{Repo, has_program};

/// The pytest that is installed beside coverage.py, and so has pytest-cov. With none, the test skips.
fn pytest() -> Option<String> {
    let found = env::split_paths(&env::var_os("PATH")?).find_map(|folder| {
        let pytest = folder
            .join("coverage")
            .exists()
            .then(|| folder.join("pytest"))?;
        let help = Command::new(&pytest).arg("--help").output().ok()?;
        let has_plugin = String::from_utf8_lossy(&help.stdout).contains("--cov-context");
        has_plugin.then(|| pytest.display().to_string())
    });
    if found.is_none() {
        eprintln!("skipped: this test needs pytest with pytest-cov");
    }
    found
}

fn run(repo: &Repo, program: &str, arguments: &[&str]) {
    let mut command = Command::new(program);
    let output = command
        .args(arguments)
        .current_dir(repo.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn build(repo: &Repo, command: &[&str]) {
    repo.ok(&[&["impact", "build", "--jobs", "2", "--"], command].concat());
    repo.commit(&[]);
}

const SHOP: &str = "\
import functools
def tax(x):
    return x * 2
def connect():
    return 'db'
def scratch():
    return 'tmp'
def on_import():
    return 'early'
EARLY = on_import()
def parse():
    return 'settings'
@functools.cache
def settings():
    return parse()
_cache = {}
def load():
    return 'table'
def table():
    if not _cache:
        _cache[0] = load()
    return _cache[0]
";

const SHOP_TESTS: &str = "\
import pytest, shop
@pytest.fixture(scope='module')
def db():
    return shop.connect()
def test_first(db):
    assert shop.settings() and shop.table()
def test_second(db):
    assert shop.settings() and shop.table()
";

const TAX_TESTS: &str = "\
import pytest, shop
@pytest.fixture
def folder():
    return shop.scratch()
def test_folder(folder):
    assert folder
class TestTax:
    @pytest.mark.parametrize('x', [1, 'a::b|c'])
    def test_tax(self, x):
        assert shop.tax(x)
";

fn python_project(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::new();
    repo.write(".gitignore", "__pycache__\n.coverage\ncoverage.json\n");
    repo.write("pytest.ini", "[pytest]\npythonpath = .\n");
    repo.write("shop.py", SHOP);
    repo.commit(files);
    repo
}

#[test]
fn pytest_contexts_give_shared_work_to_every_test_that_needs_it() {
    let Some(pytest) = pytest() else { return };
    let repo = python_project(&[
        ("tests/test_shop.py", SHOP_TESTS),
        ("tests/test_tax.py", TAX_TESTS),
    ]);
    run(&repo, &pytest, &["--cov=.", "--cov-context=test"]);
    run(&repo, "coverage", &["json", "--show-contexts"]);
    repo.ok(&["impact", "import", "coverage.json"]);
    repo.commit(&[]);
    for (from, expected) in [
        ("x * 2", "test_tax"),
        ("'tmp'", "test_folder"),
        ("'db'", "test_first test_second"),
        ("'table'", "test_first test_second"),
        ("'early'", "everything"),
        ("'settings'", "everything"),
    ] {
        assert_eq!(
            affected_by(&repo, "shop.py", from, "None"),
            expected,
            "{from}"
        );
    }
    super::edit(&repo, "shop.py", "x * 2", "x");
    assert!(
        impact(&repo)
            .tests
            .contains_key("tests/test_tax.py::TestTax::test_tax")
    );
}

#[test]
fn python_is_measured_one_test_at_a_time() {
    let Some(pytest) = pytest() else { return };
    let repo = python_project(&[("tests/test_tax.py", TAX_TESTS)]);

    build(
        &repo,
        &[
            &pytest,
            "{test}",
            "--cov=.",
            "--cov-fail-under=0",
            "--cov-report=lcov:{out}",
        ],
    );
    assert_eq!(affected_by(&repo, "shop.py", "x * 2", "x"), "test_tax");
    assert_eq!(
        affected_by(&repo, "shop.py", "'early'", "1"),
        "test_tax test_folder"
    );
}

#[test]
fn c_is_measured_with_gcov() {
    if !has_program("gcov") || !has_program("gcovr") {
        return;
    }
    let repo = Repo::new();
    let test =
        |call| format!("#include \"../src/calc.h\"\nint main(void) {{ return {call} != 4; }}\n");
    repo.commit(&[
        ("testcast.toml", "[tests]\npattern = '^tests/(.+)\\.c$'\n"),
        ("src/calc.h", "#define TWO 2\nint add(int, int);\nint twice(int);\n"),
        ("src/calc.c", "#include \"calc.h\"\nint add(int a, int b)\n{\n  return a + b;\n}\nint twice(int a)\n{\n  return add(a, a);\n}\n"),
        ("tests/add.c", &test("add(1, 3)")),
        ("tests/twice.c", &test("twice(TWO)")),
    ]);
    let script = "cc --coverage -O0 $PWD/src/*.c $PWD/{file} -o {tmp}/test; {tmp}/test; \
        gcovr {tmp} --gcov-object-directory {tmp} --lcov {out}";
    build(&repo, &["sh", "-ec", script]);
    assert_eq!(affected_by(&repo, "src/calc.c", "add(a, a)", "a"), "twice");
    assert_eq!(affected_by(&repo, "src/calc.c", "a + b", "a"), "add twice");
    assert_eq!(
        affected_by(&repo, "src/calc.h", "TWO 2", "TWO 3"),
        "everything"
    );
}

#[test]
fn go_is_measured_across_packages() {
    if !has_program("go") {
        return;
    }
    let repo = Repo::new();
    repo.commit(&[
        ("go.mod", "module example.com/shop\n\ngo 1.21\n"),
        ("tax/tax.go", "package tax\n\nfunc Of(x int) int {\n\treturn x * 2\n}\n\nfunc Rate() int {\n\treturn 20\n}\n"),
        ("tax/tax_test.go", "package tax\n\nimport \"testing\"\n\nfunc TestOf(t *testing.T) { Of(1) }\n\nfunc TestRate(t *testing.T) { Rate() }\n"),
        ("cart.go", "package shop\n\nimport \"example.com/shop/tax\"\n\nfunc Total() int {\n\treturn tax.Of(5)\n}\n"),
        ("cart_test.go", "package shop\n\nimport \"testing\"\n\nfunc TestTotal(t *testing.T) { Total() }\n"),
    ]);
    let command = [
        "go",
        "test",
        "{dir}",
        "-run",
        "^{name}$",
        "-coverprofile={out}",
    ];
    assert!(
        repo.fails(&[&["impact", "build", "--"], &command[..]].concat())
            .contains("-coverpkg")
    );
    build(&repo, &[&command[..], &["-coverpkg=./..."]].concat());
    assert_eq!(affected_by(&repo, "tax/tax.go", "20", "21"), "TestRate");
    assert_eq!(
        affected_by(&repo, "tax/tax.go", "x * 2", "x"),
        "TestOf TestTotal"
    );
    assert_eq!(
        affected_by(&repo, "tax/tax_test.go", "Of(1)", "Of(2)"),
        "TestOf TestRate"
    );
}
