//! Finding tests in a tree, and telling which of them a report means. The projects are made up.

use std::{path::Path, sync::Arc};

use testcast::{
    change::{self, Plugins},
    config::Config,
    history::{Finder, Role},
    id::TestId,
    results::{Case, Outcome},
};

use crate::support::Repo;

struct Found {
    finder: Finder,
    /// In the order of the files.
    tests: Vec<String>,
}

/// Commits the files, and gives a finder for them with the tests that it finds.
pub fn commit_and_find(
    scratch: &Repo,
    config: &str,
    files: &[(&str, &str)],
) -> (Finder, Vec<TestId>) {
    let commit = scratch.commit(files).into();
    let repo = change::Repo::open(scratch.path()).unwrap();
    let plugins = Arc::new(Plugins::load(repo.top()).unwrap());
    let suite = Config::parse(config).unwrap().suite(None).unwrap();
    let finder = Finder::new(&suite, plugins, &repo, &commit).unwrap();
    let tests = files
        .iter()
        .flat_map(|(path, text)| match finder.role(path) {
            Role::Holder => finder
                .tests_in(path, text)
                .into_iter()
                .map(|(test, _)| test)
                .collect(),
            Role::Input(test) => vec![test],
            Role::Expected(_) | Role::None => vec![],
        });
    let tests = tests.collect();
    (finder, tests)
}

fn find(config: &str, files: &[(&str, &str)]) -> Found {
    let (finder, tests) = commit_and_find(&Repo::new(), config, files);
    let tests = tests.iter().map(TestId::to_string).collect();
    Found { finder, tests }
}

fn case(suite: &str, class: &str, name: &str) -> Case {
    Case {
        suite: suite.into(),
        class: class.into(),
        name: name.into(),
        ..Case::new(Path::new("report.xml").into(), Outcome::Pass)
    }
}

impl Found {
    fn id(&self, class: &str, name: &str) -> String {
        self.finder.identify(&case("", class, name)).0.to_string()
    }
}

#[test]
fn patterns_name_tests_by_the_groups_that_took_part() {
    let config = r"[tests]
        pattern = '^(db)/(?:(slow)/)?(\w+)\.\w+$'
        snapshot_pattern = '^(db)/(\w+)\.out$'
        exclude = 'common'";
    let Found { finder, .. } = find(config, &[]);
    assert_eq!(finder.role("db/a.sql"), Role::Input("db/a".into()));
    assert_eq!(
        finder.role("db/slow/a.sql"),
        Role::Input("db/slow/a".into())
    );
    assert_eq!(finder.role("db/a.out"), Role::Expected("db/a".into()));
    assert_eq!(finder.role("db/common.sql"), Role::None);
    assert_eq!(finder.role("tests/test_a.py"), Role::None);

    let whole_paths = find("[tests]\npattern = '\\.t$'", &[("t/a.t", "")]);
    assert_eq!(whole_paths.tests, ["t/a.t"]);
}

const PYTHON: &str = r#"
import pytest, unittest

@pytest.fixture
def test_data(): ...

@pytest.mark.parametrize("n", [1, 2])
async def test_top(n):
    def test_local(): ...
    source = """
def test_in_a_string(): ...
"""

class TestOuter:
    def test_a(self): ...
    class TestInner:
        def test_b(self): ...

class Mixin:
    def test_inherited(self): ...

class TestHeir(Mixin): ...

class Legacy(unittest.TestCase):
    def testOld(self): ...
"#;

#[test]
fn pytest_tests_are_those_that_pytest_collects() {
    let found = find(
        "",
        &[
            ("t/test_x.py", PYTHON),
            ("t/helpers.py", PYTHON),
            ("build/test_y.py", PYTHON),
        ],
    );
    let names = [
        "test_top",
        "TestOuter::test_a",
        "TestOuter::TestInner::test_b",
        "TestHeir::test_inherited",
        "Legacy::testOld",
    ];
    assert_eq!(
        found.tests,
        names.map(|name| format!("t/test_x.py::{name}"))
    );
}

#[test]
fn pytest_configuration_is_followed_in_each_of_its_files() {
    let ini = "testpaths = qa\r\npython_files =\r\n  check_*.py\r\npython_functions = it_\r\nnorecursedirs = old\r\n";
    let toml = "testpaths = ['qa']\npython_files = 'check_*.py'\npython_functions = ['it_']\nnorecursedirs = ['old']";
    for (file, text) in [
        ("pytest.ini", format!("\u{feff}[pytest]\r\n{ini}")),
        (
            "setup.cfg",
            format!("[metadata]\nname = x\n[tool:pytest]\n{ini}"),
        ),
        ("pytest.toml", format!("[pytest]\n{toml}")),
        (
            "pyproject.toml",
            format!("[tool.pytest.ini_options]\n{toml}"),
        ),
    ] {
        let source = "def it_works(): ...\ndef test_no(): ...\n";
        let paths = [
            "qa/check_a.py",
            "qa/test_a.py",
            "qa/old/check_b.py",
            "other/check_c.py",
        ];
        let files = [
            &[(file, text.as_str())],
            &paths.map(|path| (path, source))[..],
        ]
        .concat();
        assert_eq!(
            find("", &files).tests,
            ["qa/check_a.py::it_works"],
            "{file}"
        );
    }
}

#[test]
fn pytest_reports_fold_parameters_and_find_where_the_module_ends() {
    let found = find("[tests]\nroot = 'api'", &[("api/v1.0/test_x.py", PYTHON)]);
    let (test, file) =
        found
            .finder
            .identify(&case("pytest", "v1.0.test_x.TestOuter", "test_a[a::b.c]"));
    assert_eq!(test.as_str(), "v1.0/test_x.py::TestOuter::test_a");
    assert_eq!(file.unwrap(), "api/v1.0/test_x.py");
    assert_eq!(
        found.id("t.test_new.TestA", "test_b"),
        "t/test_new.py::TestA::test_b"
    );
    assert_eq!(found.id("", "v1.0.test_x"), "v1.0/test_x.py");
}

#[test]
fn set_up_governs_its_folder_and_a_lock_above_the_root_governs_all() {
    let Found { finder, .. } = find("[tests]\nroot = 'api'\nrunner = 'pytest'", &[]);
    for path in [
        "uv.lock",
        "api/requirements-dev.txt",
        "api/conftest.py",
        "api/pytest.ini",
    ] {
        assert!(finder.governs_all(path).is_some(), "{path}");
        assert_eq!(finder.governed_folder(path), None, "{path}");
    }
    for path in [
        "web/uv.lock",
        "api/yarn.lock",
        "api/pyproject.toml",
        "api/db/conftest.py",
    ] {
        assert_eq!(finder.governs_all(path), None, "{path}");
    }
    assert_eq!(
        finder.governed_folder("api/db/conftest.py").unwrap(),
        "api/db"
    );
    assert_eq!(finder.governed_folder("web/uv.lock"), None);

    let Found { finder, .. } = find(
        "",
        &[(
            "jest.config.js",
            "exports.x = { setupFiles: ['<rootDir>/qa/boot'] }",
        )],
    );
    for path in ["package-lock.json", "qa/boot.ts", "jest.config.js"] {
        assert!(finder.governs_all(path).is_some(), "{path}");
    }
}

#[test]
fn rust_tests_are_named_by_binary_and_module() {
    let test = "#[test]\nfn t() {}\n";
    let found = find(
        "",
        &[
            (
                "Cargo.toml",
                "[package]\nname = 'my-app'\n[workspace]\nmembers = ['core']",
            ),
            ("core/Cargo.toml", "[package]\nname = 'core'"),
            ("core/src/lib.rs", test),
            ("src/lib.rs", ""),
            ("src/main.rs", "mod cli;"),
            ("src/cli.rs", test),
            (
                "src/cart/mod.rs",
                "#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {}\n}\n",
            ),
            ("tests/smoke.rs", test),
            ("tests/it/main.rs", ""),
            ("tests/it/web.rs", test),
            ("tests/ui/sample.rs", test),
        ],
    );
    let expected = [
        "core t",
        "my-app::bin/my-app cli::t",
        "my-app cart::tests::t",
        "my-app::smoke t",
        "my-app::it web::t",
    ];
    assert_eq!(found.tests, expected);

    let from_nextest = found
        .finder
        .identify(&case("my-app::it", "my-app::it", "web::t"));
    assert_eq!(
        from_nextest,
        (expected[4].into(), Some("tests/it/web.rs".into()))
    );
    let from_cargo = case(
        "Running unittests src/lib.rs (target/debug/deps/my_app-0a1b)",
        "",
        "cart::tests::t",
    );
    assert_eq!(
        found.finder.identify(&from_cargo),
        (expected[2].into(), Some("src/cart/mod.rs".into()))
    );
}

#[test]
fn a_go_subtest_belongs_to_its_function() {
    let source = "package cart\nfunc TestMain(m *testing.M) {}\nfunc TestAdd(t *testing.T) {}\nfunc (s *S) TestB() {}\n";
    let found = find(
        "",
        &[
            ("go.mod", "module example.org/shop\n"),
            ("cart/a_test.go", source),
        ],
    );
    assert_eq!(found.tests, ["example.org/shop/cart::TestAdd"]);
    assert_eq!(
        found.id("example.org/shop/cart", "TestAdd/a/b#01"),
        found.tests[0]
    );
}

#[test]
fn a_nested_java_class_belongs_to_its_outer_class() {
    let files = [
        ("pom.xml", ""),
        (
            "src/test/java/a/CartTest.java",
            "package a;\nclass CartTest { @Test void adds() {} }",
        ),
        (
            "src/test/java/a/BaseTest.java",
            "package a;\nabstract class BaseTest { @Test void adds() {} }",
        ),
    ];
    let found = find("", &files);
    assert_eq!(found.tests, ["a.CartTest"]);
    assert_eq!(found.id("a.CartTest$Nested", "adds(int)[1]"), "a.CartTest");
}

#[test]
fn a_dotnet_method_has_its_namespace_and_nested_classes() {
    let source = "namespace Shop.Tests\n{\n  public class Cart\n  {\n    public class Empty\n    {\n      [Fact]\n      public void Adds() { }\n    }\n  }\n}\n";
    let found = find("", &[("Shop.sln", ""), ("Tests/Cart.cs", source)]);
    assert_eq!(found.tests, ["Shop.Tests.Cart+Empty.Adds"]);
    assert_eq!(
        found.id("Shop.Tests.Cart+Empty", "Adds(n: 1.5)"),
        found.tests[0]
    );
}

#[test]
fn a_bazel_label_comes_from_the_path_of_its_report() {
    let build = "cc_library(name = \"a\")\ncc_test(\n    name = \"a_test\",\n    srcs = glob([\"*.cc\"]),\n)\n";
    let found = find("", &[("MODULE.bazel", ""), ("lib/cart/BUILD", build)]);
    assert_eq!(found.tests, ["//lib/cart:a_test"]);
    let report = Path::new("bazel-testlogs/lib/cart/a_test/shard_1_of_2/test.xml");
    let (test, _) = found
        .finder
        .identify(&Case::new(report.into(), Outcome::Pass));
    assert_eq!(test.as_str(), found.tests[0]);
}

#[test]
fn ctest_names_that_hold_variables_are_left_to_reports() {
    let lists = "enable_testing()\nadd_test(NAME \"a b\" COMMAND x)\nadd_test(old x)\nadd_test(NAME ${n} COMMAND x)\ngtest_discover_tests(t)";
    let source = "TEST(Cart, Adds) {\n  if (a) {\n  }\n}\nTEST_F(Cart, Empty) {}\n";
    assert_eq!(
        find("", &[("CMakeLists.txt", lists), ("test.cc", source)]).tests,
        ["a b", "old", "Cart.Adds", "Cart.Empty"]
    );
}
