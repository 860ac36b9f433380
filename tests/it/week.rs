//! A team's week on a made-up monorepo, with the real pytest, Go, cargo and bucket. Each job makes
//! the calls of the GitHub recipe, with the variables that GitHub would set.

use std::{fs, net::TcpListener, path::PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    bucket::{self, Bucket, KEY},
    support::{Repo, has_program},
};

/// Tests in each suite. The one numbered N fails while the suite's `LIMIT` is N.
const TESTS: usize = 8;
const SOUND: usize = 99;

#[derive(Clone, Copy)]
struct Suite {
    name: &'static str,
    command: &'static [&'static str],
    /// The file that holds the limit, and the text before and after it.
    limit: [&'static str; 3],
}

const API: Suite = Suite {
    name: "api",
    command: &["pytest", "-p", "no:cacheprovider"],
    limit: ["api/shop.py", "LIMIT = ", "\n"],
};
const CART: Suite = Suite {
    name: "cart",
    command: &["go", "test", "-vet=off", "./..."],
    limit: ["cart/cart.go", "package cart\n\nvar Limit = ", "\n"],
};
const TAX: Suite = Suite {
    name: "tax",
    command: &["cargo", "test", "--lib", "--offline"],
    limit: ["tax/src/limit.rs", "pub const LIMIT: u8 = ", ";\n"],
};

type Variables = Vec<(String, String)>;

struct Team {
    repo: Repo,
    bucket: Bucket,
    /// Artifacts, events and builds.
    scratch: TempDir,
}

/// What a step did.
struct Step {
    is_green: bool,
    log: String,
}

impl Step {
    #[track_caller]
    fn green(&self, text: &str) {
        assert!(self.is_green && self.log.contains(text), "{}", self.log);
    }

    #[track_caller]
    fn red(&self, text: &str) {
        assert!(!self.is_green && self.log.contains(text), "{}", self.log);
    }
}

fn each_test(text: &str) -> String {
    String::from_iter((0..TESTS).map(|n| text.replace('N', &n.to_string())))
}

fn variables(pairs: &[(&str, &str)]) -> Variables {
    let pairs = pairs.iter();
    pairs
        .map(|&(name, value)| (name.into(), value.into()))
        .collect()
}

impl Team {
    fn new() -> Option<Self> {
        ["pytest", "go", "cargo"]
            .into_iter()
            .all(has_program)
            .then_some(())?;
        let team = Self {
            bucket: Bucket::start()?,
            repo: Repo::new(),
            scratch: TempDir::new().unwrap(),
        };
        let python =
            each_test("def test_N(): assert shop.LIMIT != N and os.getenv('luck') != 'N'\n");
        let go = each_test("func TestN(t *testing.T) { if Limit == N { t.Fail() } }\n");
        let rust = each_test("#[test]\nfn test_N() { assert_ne!(limit::LIMIT, N); }\n");
        [API, CART, TAX]
            .into_iter()
            .for_each(|suite| team.set_limit(suite, SOUND));
        team.repo.commit(&[
            (".gitignore", "Cargo.lock\n"),
            ("api/pytest.ini", "[pytest]\npythonpath = .\n"),
            ("api/test_shop.py", &format!("import os, shop\n{python}")),
            ("cart/go.mod", "module example.org/cart\n\ngo 1.21\n"),
            (
                "cart/cart_test.go",
                &format!("package cart\n\nimport \"testing\"\n\n{go}"),
            ),
            (
                "tax/Cargo.toml",
                "[package]\nname = \"tax\"\nedition = \"2021\"\n",
            ),
            ("tax/src/lib.rs", &format!("pub mod limit;\n{rust}")),
        ]);
        team.repo.ok(&["init"]);
        team.repo.commit(&[]);
        Some(team)
    }

    fn set_limit(&self, suite: Suite, limit: usize) {
        let [path, before, after] = suite.limit;
        self.repo.write(path, format!("{before}{limit}{after}"));
    }

    fn artifact(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn store(&self) -> Variables {
        [
            self.bucket.variables(KEY),
            variables(&[("TESTCAST_STORE", &self.bucket.url())]),
        ]
        .concat()
    }

    /// The variables of a job for `HEAD`.
    fn job(&self, event: &str, reference: &str, mut payload: Value, store: Variables) -> Variables {
        payload["repository"] = json!({"default_branch": "main"});
        let file = self.artifact("event.json");
        fs::write(&file, payload.to_string()).unwrap();
        let github = variables(&[
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_EVENT_PATH", file.to_str().unwrap()),
            ("GITHUB_REF", reference),
            ("GITHUB_SHA", &self.repo.git(&["rev-parse", "HEAD"])),
        ]);
        [github, store].concat()
    }

    fn step(&self, job: &Variables, suite: Suite, args: &[&str]) -> Step {
        let mut command = self
            .repo
            .testcast(&["-C", suite.name, "--suite", suite.name]);
        command.args(args).envs(job.iter().cloned());
        command.env("CARGO_TARGET_DIR", self.artifact("target"));
        command.env("CARGO_BUILD_BUILD_DIR", self.artifact("target"));
        command.envs([
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1"),
        ]);
        let output = command.output().unwrap();
        let log = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!log.contains(bucket::SECRET), "{log}");
        Step {
            is_green: output.status.success(),
            log,
        }
    }

    fn test(&self, job: &Variables, suite: Suite, args: &[&str]) -> Step {
        self.step(job, suite, &[args, &["--"], suite.command].concat())
    }

    fn nightly(&self, suite: Suite) -> Step {
        self.repo.git(&["switch", "-q", "main"]);
        let job = self.job("schedule", "refs/heads/main", json!({}), self.store());
        self.test(&job, suite, &["nightly"])
    }

    /// Opens a pull request that sets a limit, and checks out its trial merge.
    fn open(
        &self,
        topic: &str,
        suite: Suite,
        limit: usize,
        source: &str,
        store: Variables,
    ) -> Variables {
        self.repo.git(&["switch", "-qC", topic, "main"]);
        self.set_limit(suite, limit);
        let head = self.repo.commit(&[]);
        self.repo.git(&["switch", "-q", "--detach", "main"]);
        self.repo
            .git(&["merge", "-q", "--no-ff", "-m", "Trial merge", topic]);
        let payload = json!({"pull_request": {
            "number": 7,
            "head": {"sha": head, "ref": topic, "repo": {"full_name": source}},
            "base": {"ref": "main", "repo": {"full_name": "team/shop"}},
        }});
        self.job("pull_request", "refs/pull/7/merge", payload, store)
    }

    fn squash(&self, topic: &str) {
        self.repo.git(&["switch", "-q", "main"]);
        self.repo.git(&["merge", "-q", "--squash", topic]);
        self.repo.git(&["commit", "-qm", &format!("Merge {topic}")]);
    }

    /// Saves a plan, and gives the numbers of its tests.
    fn plan(&self, job: &Variables, suite: Suite, budget: &str) -> Vec<usize> {
        let (plan, parts) = (self.artifact("plan.json"), self.artifact("parts"));
        fs::remove_dir_all(&parts).ok();
        fs::create_dir(&parts).unwrap();
        let args = [
            "predict",
            "--budget",
            budget,
            "--save-plan",
            plan.to_str().unwrap(),
        ];
        self.step(job, suite, &args).green("Selected");
        let plan: Value = serde_json::from_slice(&fs::read(plan).unwrap()).unwrap();
        let tests = plan["prediction"]["tests"].as_array().unwrap().iter();
        let ids = tests
            .filter(|test| test["selected"] == true)
            .map(|test| test["id"].as_str().unwrap());
        ids.map(|id| id[id.len() - 1..].parse().unwrap()).collect()
    }

    fn shard(&self, job: &Variables, suite: Suite, number: usize) -> Step {
        let files = ["plan.json", &format!("parts/{number}.json")].map(|name| self.artifact(name));
        let [plan, part] = files.each_ref().map(|file| file.to_str().unwrap());
        let shard = format!("{number}/2");
        self.test(
            job,
            suite,
            &["run", "--plan", plan, "--shard", &shard, "--export", part],
        )
    }

    fn verify(&self, job: &Variables, suite: Suite) -> Step {
        let files = ["plan.json", "parts"].map(|name| self.artifact(name));
        let [plan, parts] = files.each_ref().map(|file| file.to_str().unwrap());
        self.step(job, suite, &["verify", "--plan", plan, parts])
    }

    /// Runs the saved plan in two shards, and gives the last step.
    fn shards(&self, job: &Variables, suite: Suite) -> Step {
        let shards = [1, 2].map(|number| self.shard(job, suite, number));
        let proof = self.verify(job, suite);
        let logs = shards.iter().chain([&proof]).map(|step| step.log.as_str());
        let log = String::from_iter(logs);
        assert_eq!(
            proof.is_green,
            shards.iter().all(|shard| shard.is_green),
            "{log}"
        );
        assert!(!log.contains("running everything"), "{log}");
        proof
    }
}

#[test]
fn a_week_of_planted_failures_has_no_step_that_is_green_by_accident() {
    let Some(team) = Team::new() else { return };
    let own = |topic, suite, limit| team.open(topic, suite, limit, "team/shop", team.store());

    // Sunday night: the first full runs.
    for suite in [API, CART, TAX] {
        team.nightly(suite).green("No test fails");
    }

    // Monday: a pull request breaks a Go test. The next push runs it again, whatever the budget.
    let job = own("cheaper", CART, 5);
    team.plan(&job, CART, "100%");
    team.shards(&job, CART)
        .red("failed example.org/cart::Test5");
    let job = own("cheaper", CART, 50);
    assert!(team.plan(&job, CART, "25%").contains(&5));
    team.shard(&job, CART, 1).green("passed");
    team.verify(&job, CART).red("shard 2/2 did not report");
    team.shard(&job, CART, 2).green("passed");
    team.verify(&job, CART).green("a selection");
    team.squash("cheaper");

    // Tuesday: a pull request breaks a test that its selection leaves out, and is squashed after
    // another commit. The night catches it, and names the change.
    let missed = (0..TESTS).rev().find_map(|victim| {
        let job = own("faster", API, victim);
        (!team.plan(&job, API, "25%").contains(&victim)).then_some((victim, job))
    });
    let (victim, job) = missed.unwrap();
    team.shards(&job, API).green("a selection");
    team.repo.git(&["switch", "-q", "main"]);
    team.repo.commit(&[("README.md", "A shop.\n")]);
    team.squash("faster");
    let (night, squashed) = (team.nightly(API), team.repo.git(&["rev-parse", "HEAD"]));
    night.red(&format!("test_shop.py::test_{victim} fails since"));
    night.red(&format!(
        "skipped by {} Merge faster (faster)",
        &squashed[..10]
    ));

    // Wednesday: main is red, and so is a pull request that does not mend it. The one that does
    // meets a flaky test, and passes when that shard is run again.
    let job = own("unrelated", CART, 51);
    team.test(&job, API, &["run", "--budget", "1%"])
        .red("Already failing at the base (1)");
    let job = own("mend", API, SOUND);
    let planned = team.plan(&job, API, "25%");
    assert!(planned.contains(&victim));
    let flaky = planned.into_iter().find(|&test| test != victim).unwrap();
    let unlucky = [job.clone(), variables(&[("luck", &flaky.to_string())])].concat();
    team.shards(&unlucky, API).red("failed test_shop.py");
    team.shards(&job, API).green("a selection");
    team.squash("mend");
    team.step(&team.store(), API, &["status"]).green("Flaky");

    // Thursday: a fork has no keys. Its failure is caught, and its runs are imported as untrusted.
    let job = team.open("guest", TAX, 3, "guest/shop", Vec::new());
    team.plan(&job, TAX, "100%");
    team.shards(&job, TAX).red("failed tax test_3");
    team.repo.git(&["switch", "-q", "main"]);
    let parts = ["parts/1.json", "parts/2.json"].map(|name| team.artifact(name));
    let [one, other] = parts.each_ref().map(|file| file.to_str().unwrap());
    team.step(&team.store(), TAX, &["import", one, other])
        .green("");
    team.step(&team.store(), TAX, &["runs"]).green("untrusted");

    // Friday: the store hangs up on everyone, so everything runs, and the failure is caught.
    let outage = TcpListener::bind("127.0.0.1:0").unwrap();
    let away = bucket::variables(&format!("http://{}", outage.local_addr().unwrap()), KEY);
    std::thread::spawn(move || outage.incoming().for_each(drop));
    let job = team.open("blind", API, 6, "team/shop", [team.store(), away].concat());
    assert_eq!(team.plan(&job, API, "1%").len(), TESTS);
    team.shards(&job, API).red("failed test_shop.py::test_6");

    // Saturday: a hot fix on a release branch runs everything, and its failure stays there.
    team.repo.git(&["switch", "-qc", "release/1.0", "main~2"]);
    let before = team.repo.git(&["rev-parse", "HEAD"]);
    team.set_limit(TAX, 7);
    team.repo.commit(&[]);
    let job = team.job(
        "push",
        "refs/heads/release/1.0",
        json!({"before": before}),
        team.store(),
    );
    assert_eq!(team.plan(&job, TAX, "1%").len(), TESTS);
    team.shards(&job, TAX).red("a full run: 7 passed");

    // Sunday night: main is sound, and neither the fork nor the release branch says otherwise.
    for suite in [API, CART, TAX] {
        team.nightly(suite).green("No test fails");
    }
    team.step(&team.store(), API, &["status", "--check"])
        .green("Caught");
}
