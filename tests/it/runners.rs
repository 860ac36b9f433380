//! Round trips with the real runners, on made-up projects: find the tests, run them all, run
//! some, and compare.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::Path,
    process,
    time::Duration,
};

use tempfile::TempDir;
use testcast::{
    history::Finder,
    id::TestId,
    results::{self, Outcome},
    runner::{self, Job, Launcher, Scope},
};
use walkdir::WalkDir;

use crate::{
    finder::commit_and_find,
    support::{Repo, has_program, own},
};

/// They keep `dotnet` off the network, and have it leave no process behind.
const DOTNET_SWITCHES: [&str; 4] = [
    "DOTNET_CLI_TELEMETRY_OPTOUT",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT",
    "MSBUILDDISABLENODEREUSE",
];

struct Project {
    repo: Repo,
    finder: Finder,
    /// The tests that were found without running anything.
    found: BTreeSet<TestId>,
}

#[derive(Debug)]
struct Ran {
    code: i32,
    outcomes: BTreeMap<TestId, Outcome>,
    log: String,
}

impl Ran {
    fn tests(&self) -> Vec<&str> {
        self.outcomes.keys().map(TestId::as_str).collect()
    }
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let repo = Repo::new();
        let (finder, found) = commit_and_find(&repo, "", files);
        let found = found.into_iter().collect();
        Self {
            repo,
            finder,
            found,
        }
    }

    /// A copy of a folder of `tests/fixtures/runners`.
    fn of_fixture(name: &str) -> Self {
        let folder = own("tests/fixtures/runners").join(name);
        let paths = WalkDir::new(&folder)
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        let files = Vec::from_iter(paths.filter(|path| path.is_file()).map(|path| {
            let name = path.strip_prefix(&folder).unwrap().display().to_string();
            (name, fs::read_to_string(path).unwrap())
        }));
        Self::new(&Vec::from_iter(
            files.iter().map(|(name, text)| (&**name, &**text)),
        ))
    }

    fn run(&self, line: &str, skip: &BTreeSet<TestId>) -> Ran {
        let scope = Scope {
            skip: skip.clone(),
            keep: &self.found - skip,
            ..Scope::default()
        };
        self.run_in(line, &scope)
    }

    fn run_in(&self, line: &str, scope: &Scope) -> Ran {
        let (folder, scratch) = (self.repo.path(), TempDir::new().unwrap());
        let log = scratch.path().join("log");
        let limit = Duration::from_secs(600);
        let launcher = Launcher::unattended(File::create(&log).unwrap(), limit)
            .with_env("CARGO_TARGET_DIR", folder.join("target").into())
            .with_env("NEXTEST_PROFILE", "default".into());
        let launcher = (DOTNET_SWITCHES.iter()).fold(launcher, |launcher, name| {
            launcher.with_env(name, "1".into())
        });
        let (runner, command) = runner::recognise(&shlex::split(line).unwrap(), folder).unwrap();
        let job = Job {
            command: &command,
            folder,
            root: folder,
            scratch: scratch.path(),
            scope,
            launcher: &launcher,
        };
        let mut ran = runner.run(&job).unwrap();
        let log = fs::read_to_string(log).unwrap();
        ran.reports.retain(|report| report.exists());
        let mut outcomes = BTreeMap::new();
        for case in results::read(&ran.reports).expect(&log).cases {
            let test = self.finder.identify(&case).0;
            let outcome = outcomes.entry(test).or_insert(case.outcome);
            *outcome = case.outcome.and(*outcome);
        }
        let missing = ran
            .expected
            .iter()
            .flatten()
            .find(|test| !outcomes.contains_key(*test));
        assert!(
            missing.is_none() || !ran.exit.is_success(),
            "{missing:?}\n{log}"
        );
        Ran {
            code: ran.exit.code,
            outcomes,
            log,
        }
    }

    /// Runs with all found tests skipped but `kept`, among thousands of names that are gone.
    fn run_only(&self, line: &str, kept: &[&str]) -> Ran {
        let skipped = self
            .found
            .iter()
            .filter(|test| !kept.contains(&test.as_str()));
        let first = self.found.first().unwrap();
        let gone = (0..3000).map(|number| TestId::from(format!("{first}_gone{number}")));
        self.run(line, &skipped.cloned().chain(gone).collect())
    }

    /// Of the tests, `failing` alone fails. `unheard_of` are those that only the runner knows.
    fn round_trip(&self, line: &str, kept: &[&str], failing: &str, unheard_of: &[&str]) {
        let sorted = |tests: &[&str]| {
            let all = BTreeSet::from_iter(tests.iter().chain(unheard_of));
            Vec::from_iter(all.into_iter().map(|test| test.to_string()))
        };
        let full = self.run(line, &BTreeSet::new());
        let found = Vec::from_iter(self.found.iter().map(TestId::as_str));
        assert_eq!(full.tests(), sorted(&found), "{}", full.log);
        let failed = full
            .outcomes
            .iter()
            .filter(|(_, outcome)| **outcome == Outcome::Fail);
        assert_eq!(
            Vec::from_iter(failed.map(|(test, _)| test.as_str())),
            [failing]
        );
        assert_ne!(full.code, 0);

        let some = self.run_only(line, kept);
        assert_eq!(some.tests(), sorted(kept), "{}", some.log);
        assert_eq!(some.code, 0, "{}", some.log);

        // A later shard leaves what is unheard of to the first. Only doctests can't be left out.
        let keep = BTreeSet::from_iter(kept.iter().map(|&test| TestId::from(test)));
        let scope = Scope {
            skip: &self.found - &keep,
            keep,
            only_known: true,
            ..Scope::default()
        };
        let part = self.run_in(line, &scope);
        let tests = part
            .outcomes
            .keys()
            .filter(|test| !test.as_str().ends_with("(doctests)"));
        assert!(tests.eq(&scope.keep) && part.code == 0, "{part:?}");
    }

    /// Whether the command line that `predict` would print for these tests succeeds.
    fn passes(&self, runner: &str, tests: &[&str]) -> bool {
        let tests = Vec::from_iter(tests.iter().map(|&test| TestId::from(test)));
        let line = runner::by_name(runner).unwrap().command_line(&tests);
        let mut shell = process::Command::new("sh");
        shell
            .args(["-c", line.trim_start_matches("npx ")])
            .current_dir(self.repo.path());
        shell.env("CARGO_TARGET_DIR", self.repo.path().join("target"));
        shell.output().unwrap().status.success()
    }

    fn printed_line_tells(&self, runner: &str, passing: &[&str], failing: &str) {
        assert!(self.passes(runner, passing));
        assert!(!self.passes(runner, &[passing, &[failing]].concat()));
    }
}

const PYTHON: &[(&str, &str)] = &[
    (
        "base.py",
        "class Shared:\n    def test_shared(self): pass\n",
    ),
    (
        "test_a b.py",
        r#"
import pytest
from base import Shared
def test_x(): assert False
@pytest.mark.parametrize("text", ["a::b", "é [1] | /"])
def test_xfail(text): pass
class TestHeir(Shared):
    def test_é(self): pass
    def test_other(self): pass
"#,
    ),
];

#[test]
fn pytest_runs_what_is_kept_and_what_was_not_known() {
    if has_program("pytest") {
        let project = Project::new(PYTHON);
        let kept = ["test_a b.py::test_xfail", "test_a b.py::TestHeir::test_é"];
        let failing = "test_a b.py::test_x";
        project.round_trip(
            "pytest",
            &kept,
            failing,
            &["test_a b.py::TestHeir::test_shared"],
        );
        project.printed_line_tells("pytest", &kept, failing);
    }
}

#[test]
fn pytest_keeps_the_users_filter_and_report_and_passes_no_half_run_test() {
    if has_program("pytest") {
        let project = Project::new(PYTHON);
        let kept = [
            "test_a b.py::test_xfail",
            "test_a b.py::TestHeir::test_other",
        ];
        let ran = project.run_only("pytest --junitxml=own.xml -k 'xfail and not xe9'", &kept);
        assert_eq!(ran.outcomes, [(kept[0].into(), Outcome::Skip)].into());
        let own = results::read(&[project.repo.path().join("own.xml")]).unwrap();
        assert_eq!(project.finder.identify(&own.cases[0]).0.as_str(), kept[0]);
    }
}

const RUST: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        "[package]\nname = 'my-demo'\nedition = '2021'\n[workspace]",
    ),
    (
        "src/lib.rs",
        "/// ```\n/// assert!(true);\n/// ```\npub mod cart;\nmacro_rules! make { () => { #[test] fn made() {} } }\nmake!();\n",
    ),
    (
        "src/cart.rs",
        "#[test]\nfn add() { panic!() }\n#[test]\nfn add_more() {}\n#[test]\n#[should_panic]\nfn panics() { panic!() }\n",
    ),
    (
        "tests/it.rs",
        "#[test]\nfn one() {}\n#[test]\nfn two() {}\n",
    ),
];
const RUST_KEPT: &[&str] = &["my-demo cart::add_more", "my-demo::it two"];

#[test]
fn cargo_test_runs_what_is_kept_with_doctests_and_generated_tests() {
    let project = Project::new(RUST);
    let unheard_of = ["my-demo made", "my-demo (doctests)"];
    project.round_trip(
        "cargo test -q --no-fail-fast",
        RUST_KEPT,
        "my-demo cart::add",
        &unheard_of,
    );
    project.printed_line_tells("cargo-test", RUST_KEPT, "my-demo cart::add");
    let by_name = project.run_only("cargo test --tests o", RUST_KEPT);
    assert_eq!(by_name.tests(), RUST_KEPT, "{}", by_name.log);
}

#[test]
fn nextest_keeps_the_users_filter_and_report() {
    if has_program("cargo-nextest") {
        let own = (
            ".config/nextest.toml",
            "[profile.ci]\njunit.path = 'own.xml'",
        );
        let project = Project::new(&[RUST, &[own]].concat());
        project.round_trip(
            "cargo nextest run --no-fail-fast",
            RUST_KEPT,
            "my-demo cart::add",
            &["my-demo made"],
        );
        project.printed_line_tells("nextest", RUST_KEPT, "my-demo cart::add");
        let ran = project.run_only("cargo nextest run -P ci -j 1 -E 'kind(test)'", RUST_KEPT);
        assert_eq!(ran.tests(), ["my-demo::it two"], "{}", ran.log);
        assert!(
            project
                .repo
                .path()
                .join("target/nextest/ci/own.xml")
                .exists()
        );
    }
}

#[test]
fn go_tells_apart_tests_of_one_name_and_builds_every_package() {
    if !has_program("go") {
        return;
    }
    let source = |body: &str| {
        format!(
            "package p\nimport \"testing\"\nfunc TestAdd(t *testing.T) {{ t.Run(\"a/b c\", func(t *testing.T) {{ {body} }}) }}\nfunc TestAddMore(t *testing.T) {{}}\n"
        )
    };
    let project = Project::new(&[
        ("go.mod", "module example.org/m\ngo 1.20\n"),
        ("a/a_test.go", &source("")),
        ("b/b_test.go", &source("t.Error(\"the reason\")")),
        (
            "b/x_test.go",
            "package p\nfunc /* hides it from the finder */ Example() {\n// Output:\n}\n",
        ),
    ]);
    let (kept, failing) = (
        ["example.org/m/a::TestAdd", "example.org/m/b::TestAddMore"],
        "example.org/m/b::TestAdd",
    );
    project.round_trip(
        "go test -vet off ./... -count 1",
        &kept,
        failing,
        &["example.org/m/b::Example"],
    );
    project.printed_line_tells("go", &kept, failing);
    let log = project.run_only("go test -vet=off ./b", &[failing]).log;
    assert!(
        log.contains("the reason") && !log.contains("Action"),
        "{log}"
    );

    project
        .repo
        .write("c/c.go", "package c\nvar broken int = \"\"\n");
    assert_ne!(project.run_only("go test -vet=off ./...", &kept).code, 0);
}

fn javascript(tool: &str, script: &str, prelude: &str) {
    if !has_program(tool) {
        return;
    }
    let manifest =
        format!(r#"{{"scripts": {{"test": "{script}"}}, "devDependencies": {{"{tool}": "*"}}}}"#);
    let passing = &format!("{prelude}test('it', () => {{}});");
    let project = Project::new(&[
        ("package.json", &manifest),
        ("t/a.test.js", passing),
        ("t/aa.test.js", passing),
        ("t/[id] (é).test.js", passing),
        ("t/unloadable.test.js", "throw new Error();"),
    ]);
    let (kept, failing) = (
        ["t/a.test.js", "t/[id] (é).test.js"],
        "t/unloadable.test.js",
    );
    project.round_trip("npm test", &kept, failing, &[]);
    project.printed_line_tells(tool, &kept, failing);
    assert_eq!(
        project.run_only(&format!("{tool} a.test"), &kept).tests(),
        ["t/a.test.js"]
    );
}

#[test]
fn jest_runs_the_kept_files_also_from_an_npm_script() {
    javascript("jest", "jest --ci", "");
}

#[test]
fn vitest_runs_the_kept_files_also_from_an_npm_script() {
    javascript("vitest", "vitest run", "import { test } from 'vitest';");
}

#[test]
fn ctest_takes_any_name() {
    if !has_program("ctest") {
        return;
    }
    let lists = r#"cmake_minimum_required(VERSION 3.29)
        project(demo NONE)
        enable_testing()
        add_test(NAME a COMMAND false)
        add_test(NAME "a.b [c]+" COMMAND true)
        add_test(NAME ab COMMAND true)
        set(name made)
        add_test(NAME ${name} COMMAND true)"#;
    let project = Project::new(&[("CMakeLists.txt", lists)]);
    let mut cmake = process::Command::new("cmake");
    assert!(
        cmake
            .arg(".")
            .current_dir(project.repo.path())
            .output()
            .unwrap()
            .status
            .success()
    );
    project.round_trip("ctest", &["a.b [c]+"], "a", &["made"]);
    project.round_trip("ctest --output-junit own.xml", &["ab"], "a", &["made"]);
    project.printed_line_tells("ctest", &["a.b [c]+", "ab"], "a");
}

#[test]
fn rspec_runs_the_kept_files_and_loads_all() {
    if !has_program("rspec") {
        return;
    }
    let shared = "RSpec.shared_examples('shared') { it('works') {} }\n";
    let project = Project::new(&[
        (".rspec", "--require spec_helper"),
        ("spec/spec_helper.rb", shared),
        (
            "spec/a \"é\"_spec.rb",
            "RSpec.describe('a') { it_behaves_like 'shared' }",
        ),
        (
            "spec/b_spec.rb",
            "RSpec.describe('b') { it_behaves_like 'shared' }",
        ),
        (
            "spec/c_spec.rb",
            "RSpec.describe('c') { it { raise }; it {} }",
        ),
    ]);
    let kept = ["spec/a \"é\"_spec.rb"];
    project.round_trip("rspec", &kept, "spec/c_spec.rb", &[]);
    project.printed_line_tells("rspec", &kept, "spec/c_spec.rb");
    project.repo.write("spec/b_spec.rb", "require 'gone'");
    assert_ne!(project.run_only("rspec", &kept).code, 0);
}

#[test]
fn dejagnu_ignores_the_skipped_scripts() {
    if has_program("runtest") {
        let project = Project::new(&[
            ("testsuite/demo.a/one.exp", "pass one\n"),
            ("testsuite/demo.a/two.exp", "pass two\n"),
            ("testsuite/demo.b/three.exp", "pass a\nfail b\n"),
        ]);
        project.round_trip(
            "runtest --tool demo --srcdir testsuite",
            &["demo.a/two.exp"],
            "demo.b/three.exp",
            &[],
        );
    }
}

/// Debian's packages of JUnit and of Maven's plugins, which need no network.
const DEBIAN_REPOSITORY: &str = "/usr/share/maven-repo";

fn java(program: &str, build_file: (&str, &str), line: &str) -> Option<Project> {
    let surefire = Path::new(DEBIAN_REPOSITORY).join("org/apache/maven/surefire");
    if !surefire.exists() {
        eprintln!("skipped: this test needs {}", surefire.display());
        return None;
    }
    has_program(program).then_some(())?;
    let class = |name: &str, body: &str| {
        format!(
            "package a;\npublic class {name} {{ @org.junit.Test public void t() {{ {body} }} }}"
        )
    };
    let project = Project::new(&[
        build_file,
        (
            "src/test/java/a/CartTest.java",
            &class("CartTest", "throw new Error();"),
        ),
        (
            "src/test/java/a/CartTestTest.java",
            &class("CartTestTest", ""),
        ),
        ("src/test/java/a/OtherTest.java", &class("OtherTest", "")),
        (
            "src/test/java/a/HeirTest.java",
            "package a;\npublic class HeirTest extends OtherTest {}",
        ),
    ]);
    project.round_trip(line, &["a.CartTestTest"], "a.CartTest", &["a.HeirTest"]);
    Some(project)
}

#[test]
fn maven_excludes_the_skipped_classes() {
    let plugin = |name: &str, version: &str| {
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    let plugins = [
        plugin("resources", "3.3.0"),
        plugin("compiler", "3.10.1"),
        plugin("surefire", "2.22.3"),
    ]
    .concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        <build><plugins>{plugins}</plugins></build></project>"
    );
    let line = format!("mvn -o -B -Dmaven.repo.local={DEBIAN_REPOSITORY} test");
    let Some(project) = java("mvn", ("pom.xml", &pom), &line) else {
        return;
    };

    // Exclusions that only a module has still let its nested classes run.
    let version = "<version>2.22.3</version>";
    let own = "<configuration><excludes><exclude>Slow</exclude></excludes></configuration>";
    let module = pom
        .replace(version, &format!("{version}{own}"))
        .replace("<artifactId>a<", "<artifactId>inner<");
    project.repo.write("inner/pom.xml", module);
    let modules = "<packaging>pom</packaging><modules><module>inner</module></modules><properties>";
    project
        .repo
        .write("pom.xml", pom.replace("<properties>", modules));
    project.repo.write(
        "inner/src/test/java/a/OtherTest.java",
        "package a;\npublic class OtherTest { @org.junit.Test public void t() {}
        public static class NestedTest { @org.junit.Test public void t() { throw new Error(); } } }",
    );
    let ran = project.run_only(&line, &["a.OtherTest"]);
    assert_eq!(ran.outcomes["a.OtherTest"], Outcome::Fail, "{}", ran.log);
}

#[test]
fn gradle_excludes_the_skipped_classes() {
    let build = "apply plugin: 'java'\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }";
    java(
        "gradle",
        ("build.gradle", build),
        "gradle --offline --no-daemon -g .home test",
    );
}

#[test]
fn dotnet_filters_out_the_skipped_methods_and_keeps_the_users_filter() {
    if has_program("dotnet") {
        let project = Project::of_fixture("dotnet");
        let kept = ["Shop.CartTests+Empty.Adds", "Shop.CartTests.AddsMore"];
        project.round_trip(
            "dotnet test",
            &kept,
            "Shop.CartTests.Adds",
            &["Shop.Elsewhere.Works"],
        );
        let ran = project.run_only(
            "dotnet test --no-build --filter 'More|CartTests.Adds'",
            &kept,
        );
        assert_eq!(ran.tests(), [kept[1]], "{}", ran.log);
        // These names come after more than an argument holds.
        let gone = (0..3000).map(|number| TestId::from(format!("A.Gone{number}")));
        let skip = gone.chain(project.found.clone()).collect();
        let ran = project.run("dotnet test --no-build", &skip);
        assert_eq!(ran.tests(), ["Shop.Elsewhere.Works"], "{}", ran.log);
    }
}

#[cfg(unix)]
#[test]
fn bazel_leaves_out_the_skipped_targets_also_from_a_test_suite() {
    use std::os::unix::fs::PermissionsExt;
    if !has_program("bazel") {
        return;
    }
    let (project, output) = (Project::of_fixture("bazel"), TempDir::new().unwrap());
    let script = project.repo.path().join("stand_in/tools/test/run.sh");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    // conda-forge's Bazel has its Java beside it, not inside it.
    let path = std::env::var_os("PATH").unwrap();
    let folder = std::env::split_paths(&path).find(|folder| folder.join("bazel").exists());
    let java = Some(folder.unwrap().join("../lib/jvm/bin")).filter(|java| java.exists());
    let java = java.map(|java| format!("--server_javabase={}/..", java.display()));
    let line = format!(
        "bazel --batch --output_base={} {} test //...",
        output.path().display(),
        java.unwrap_or_default()
    );
    project.round_trip(&line, &["//cart:add_more"], "//cart:add", &["//cart:made"]);
}

#[test]
fn an_option_that_go_refuses_fails_the_run_and_no_test() {
    if has_program("go") {
        let repo = Repo::new();
        let source = "package m\nimport \"testing\"\nfunc TestAdd(t *testing.T) {}\n";
        repo.commit(&[("go.mod", "module m\ngo 1.20\n"), ("m_test.go", source)]);
        let notes = repo.fails(&[
            "run", "--", "go", "test", "-vet=off", ".", "--budget", "10%",
        ]);
        assert!(notes.contains("no option -budget"), "{notes}");
        assert!(crate::support::runs(&repo).is_empty());
    }
}

#[test]
fn go_runs_a_test_whose_name_follows_what_its_package_prints() {
    if has_program("go") {
        let source = "package m\nimport (\"fmt\"; \"testing\")\nfunc init() { fmt.Print(\"see TestMain\\nstarting\") }
func TestFirst(t *testing.T) { t.Fail() }\nfunc TestSecond(t *testing.T) {}\nfunc TestThird(t *testing.T) {}\n";
        let project = Project::new(&[("go.mod", "module m\ngo 1.20\n"), ("m_test.go", source)]);
        let kept = ["m::TestFirst", "m::TestSecond"];
        let ran = project.run_only("go test -vet=off", &kept);
        assert_eq!((ran.code, ran.tests()), (1, kept.into()), "{}", ran.log);
        assert_eq!(project.run_only("go test -vet=off", &kept[1..]).code, 0);
    }
}

#[test]
fn cargo_runs_a_harness_that_takes_any_argument_for_a_filter() {
    let manifest = format!("{}\n[[test]]\nname = 'own'\nharness = false", RUST[0].1);
    let harness = "fn main() { assert!(std::env::args().nth(1).is_some(), \"the reason\") }";
    let own = [("Cargo.toml", &*manifest), ("tests/own.rs", harness)];
    let ran = Project::new(&[RUST, &own].concat()).run_only("cargo test --tests", RUST_KEPT);
    assert!(ran.code != 0 && ran.log.contains("the reason"), "{ran:?}");
    assert!(!ran.outcomes.contains_key("my-demo cart::add"), "{ran:?}");
}

#[test]
fn pytest_leaves_tests_out_after_other_plugins_have_and_never_a_kept_one() {
    if has_program("pytest") {
        let splitter = "import pytest\n@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(items):\n    yield\n    items[:] = items[1::2]\n";
        let tests = String::from_iter((0..4).map(|n| format!("def test_{n}(): pass\n")));
        let project = Project::new(&[("conftest.py", splitter), ("test_a.py", &tests)]);
        let skip = ["test_a.py::test_0", "test_a.py"].map(TestId::from).into();
        assert_eq!(
            project.run("pytest", &skip).tests(),
            ["test_a.py::test_1", "test_a.py::test_3"]
        );
    }
}

#[test]
fn vitest_keeps_the_reporters_of_its_configuration() {
    if has_program("vitest") {
        let reporters = "['junit', { onTestRunEnd() { process.exitCode = 1; } }]";
        let configuration = format!(
            "export default {{ test: {{ reporters: {reporters}, outputFile: 'own.xml' }} }};"
        );
        let passing = "import { test } from 'vitest'; test('it', () => {});";
        let project = Project::new(&[
            ("vitest.config.mjs", &configuration),
            ("a.test.js", passing),
            ("b.test.js", passing),
        ]);
        let ran = project.run_only("vitest run", &["a.test.js"]);
        assert_eq!(
            (ran.code, ran.tests()),
            (1, vec!["a.test.js"]),
            "{}",
            ran.log
        );
        assert!(project.repo.read("own.xml").contains("<testcase"));
    }
}
