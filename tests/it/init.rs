//! `testcast init` on made-up projects, and the pipelines that it and this project have.

use std::{fs, process::Command};

use crate::support::{Repo, has_program, own};

const PYTEST: &str = "def test_adds(): pass\n";
const GO: &str = "package cart\n\nimport \"testing\"\n\nfunc TestAdds(t *testing.T) {}\n";
const RUST: &str = "#[test]\nfn adds() {}\n";
const CARGO: &str = "[package]\nname = \"tax\"\nversion = \"0.1.0\"\n";

fn initialised(files: &[(&str, &str)], options: &[&str]) -> Repo {
    let repo = Repo::new();
    repo.commit(files);
    repo.ok(&[&["init"], options].concat());
    repo
}

fn tests(repo: &Repo, suite: &str) -> Vec<String> {
    let names = repo.ok(&["--suite", suite, "predict", "--format", "names"]);
    let mut tests = Vec::from_iter(names.lines().map(str::to_owned));
    tests.sort();
    tests
}

fn monorepo(options: &[&str]) -> Repo {
    let files = [
        ("it's an api/pyproject.toml", "[project]\nname = \"api\"\n"),
        ("it's an api/tests/test_cart.py", PYTEST),
        ("cart/go.mod", "module example.org/cart\n"),
        ("cart/cart_test.go", GO),
        ("cart/testdata/sample/go.mod", "module sample\n"),
        ("cart/testdata/sample/cart_test.go", GO),
        ("Cargo.toml", "[workspace]\nmembers = [\"tax\"]\n"),
        ("tax/Cargo.toml", CARGO),
        ("tax/src/lib.rs", RUST),
        ("site/package.json", "{}"),
    ];
    initialised(&files, options)
}

#[test]
fn each_project_of_a_monorepo_is_a_suite() {
    let repo = monorepo(&[]);
    let config = testcast::config::Config::load(repo.path()).unwrap();
    let suites = config.suites().into_iter();
    let suites =
        Vec::from_iter(suites.map(|suite| [suite.name, suite.root, suite.runner.unwrap()]));
    assert_eq!(
        suites,
        [
            ["cargo-test", "", "cargo-test"],
            ["cart", "cart", "go"],
            ["it-s-an-api", "it's an api", "pytest"]
        ]
    );
    assert_eq!(tests(&repo, "cart"), ["example.org/cart::TestAdds"]);
}

#[test]
fn a_lone_suite_is_the_default_one_and_keeps_its_history() {
    let repo = initialised(&[("tests/test_cart.py", PYTEST)], &[]);
    assert!(
        repo.read("testcast.toml")
            .contains("[tests]\nrunner = \"pytest\"\n")
    );
}

#[test]
fn the_common_snapshot_layouts_are_found() {
    let layouts: [(&[&str], &[&str]); 5] = [
        (
            &[
                "test/fixtures/loops/input.js",
                "test/fixtures/loops/expected.js",
                "test/fixtures/arrows/input.ts",
                "test/fixtures/arrows/output.js",
                "src/audio/input.js",
                "src/audio/output.js",
                "src/video/input.js",
                "src/video/output.js",
            ],
            &["test/fixtures/arrows", "test/fixtures/loops"],
        ),
        (
            &["test/sql/join.sql", "test/expected/join.out"],
            &["test/join"],
        ),
        (
            &["src/a.test.ts", "src/__snapshots__/a.test.ts.snap"],
            &["src/a.test.ts"],
        ),
        (&["src/snapshots/tax__rounds.snap"], &["src/tax__rounds"]),
        (
            &[
                "tests/ui/lints/unused.rs",
                "tests/ui/lints/unused.stderr",
                "tests/ui/clean.rs",
                "tests/ui/auxiliary/helper.rs",
                "src/main.rs",
            ],
            &["tests/ui/clean", "tests/ui/lints/unused"],
        ),
    ];
    for (paths, expected) in layouts {
        let repo = initialised(&Vec::from_iter(paths.iter().map(|path| (*path, "x"))), &[]);
        assert_eq!(tests(&repo, "default"), expected);
    }
}

#[test]
fn a_few_snapshots_do_not_displace_the_runner() {
    let files = [
        ("Cargo.toml", CARGO),
        ("src/lib.rs", RUST),
        ("src/snapshots/tax__adds.snap", "x"),
    ];
    let repo = initialised(&files, &[]);
    assert!(
        repo.read("testcast.toml")
            .contains("# [suite.insta]\n# snapshot_pattern")
    );
    assert_eq!(tests(&repo, "default"), ["tax adds"]);
}

#[test]
fn nothing_is_overwritten_and_pipelines_follow_the_existing_configuration() {
    let own = "[suite.mine]\nrunner = 'go'\n";
    let files = [
        ("testcast.toml", own),
        (".github/workflows/testcast-mine-import.yml", "mine"),
        ("tests/test_cart.py", PYTEST),
    ];
    let repo = initialised(&files, &["--ci", "github"]);
    assert_eq!(
        [repo.read(files[0].0), repo.read(files[1].0)],
        [own, "mine"]
    );
    assert!(
        repo.read(".github/workflows/testcast-mine.yml")
            .contains("-- go test ./...")
    );
}

#[test]
fn tests_that_only_the_runner_can_see_are_left_to_a_first_run() {
    let repo = Repo::new();
    repo.commit(&[
        ("Cargo.toml", "[package]\nname = 'made'"),
        ("src/lib.rs", "cases!(adds, subtracts);"),
    ]);
    assert!(repo.ok(&["init"]).contains("`testcast run -- cargo test "));
}

#[test]
fn a_dry_run_writes_nothing() {
    let repo = Repo::new();
    repo.commit(&[("README", "")]);
    assert!(
        repo.ok(&["init", "--dry-run"])
            .contains("No tests were found")
    );
    assert!(
        repo.fails(&["init", "--ci", "gitlab"])
            .contains("no suite has a runner")
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_folder_name_reaches_a_shell_only_as_a_variable() {
    for service in ["github", "gitlab", "kubernetes"] {
        let printed = monorepo(&[]).ok(&["init", "--ci", service, "--dry-run"]);
        let pipelines = &printed[printed.find(".yml\n").unwrap()..];
        assert!(pipelines.contains("it's an api") && !pipelines.contains("@\n"));
        for line in pipelines.lines().filter(|line| line.contains("it's")) {
            let keys = ["working-directory", "SUITE_ROOT", "value"];
            let is_a_value = |key: &&str| line.trim() == format!("{key}: \"it's an api\"");
            assert!(keys.iter().any(is_a_value), "{line}");
        }
    }
    let repo = Repo::new();
    repo.commit(&[
        ("${{ x }}/go.mod", "module m\n"),
        ("${{ x }}/a_test.go", GO),
    ]);
    assert!(
        repo.fails(&["init", "--ci", "github"])
            .contains("would expand")
    );
}

#[test]
fn no_recipe_lets_a_pipeline_without_the_tests_stand_for_one_with_them() {
    let printed = |service| monorepo(&[]).ok(&["init", "--ci", service, "--dry-run"]);
    assert!(!printed("github").contains("name: testcast-cart passed"));
    let gitlab = printed("gitlab");
    assert!(gitlab.contains("\nworkflow:\n") && gitlab.contains("_IID || $CI_COMMIT_BRANCH"));
}

#[test]
fn actionlint_accepts_the_recipes_the_action_and_our_own_workflows() {
    if !has_program("actionlint") {
        return;
    }
    let repo = monorepo(&["--ci", "github", "--shards", "3"]);
    let workflows = ".github/workflows";
    // Only an action in the same repository has its inputs checked.
    let action = fs::read_to_string(own("action.yml")).unwrap();
    assert!(
        !action
            .lines()
            .any(|line| line.contains("run:") && line.contains("${{"))
    );
    repo.write("action.yml", action);
    let recipe = repo.read(".github/workflows/testcast-cart.yml");
    let published = concat!("OWNER/testcast@v", env!("CARGO_PKG_VERSION"));
    assert!(recipe.contains(published) && recipe.contains("shard: [1, 2, 3]"));
    repo.write(
        ".github/workflows/local.yml",
        recipe.replace(published, "./"),
    );
    for file in fs::read_dir(own(workflows)).unwrap().map(Result::unwrap) {
        fs::copy(
            file.path(),
            repo.path().join(workflows).join(file.file_name()),
        )
        .unwrap();
    }
    let output = Command::new("actionlint")
        .current_dir(repo.path())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
}

#[test]
fn init_names_the_command_and_the_suites_that_no_pipeline_runs() {
    let repo = Repo::new();
    repo.commit(&[("go.mod", "module cart\n"), ("cart_test.go", GO)]);
    assert!(repo.ok(&["init"]).contains("run -- go test ./..."));
    let two = "[suite.cart]\nrunner = 'go'\n[suite.sql]\nroot = 'db'\npattern = '^db/(.+)'\n";
    repo.commit(&[("testcast.toml", two), ("db/join.sql", "x")]);
    let said = repo.ok(&["init", "--ci", "gitlab"]);
    assert!(said.contains("No pipeline runs the suite sql"), "{said}");
}

#[test]
fn the_command_that_init_suggests_starts_its_own_runner() {
    let folder = tempfile::tempdir().unwrap();
    for runner in testcast::runner::ALL {
        let words = shlex::split(runner.usual_command()).unwrap();
        let found = testcast::runner::recognise(&words, folder.path());
        assert_eq!(found.map(|(found, _)| found.name()), Some(runner.name()));
    }
}

#[test]
fn tests_that_only_resemble_a_runners_are_rooted_at_its_own_manifest() {
    let files = [
        ("shop/Gemfile", "gem 'rspec'\n"),
        ("shop/spec/cart_spec.rb", "it 'adds' do\nend\n"),
    ];
    let config = initialised(&files, &[]).read("testcast.toml");
    assert!(config.contains("root = \"shop\"\nrunner = \"rspec\"\n"));
}
