//! `testcast serve`, on a loopback port of its own.

mod access;
mod api;
mod browser;

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use crate::support::Repo;

/// How often, and how many times, a test looks for what it waits for.
const PAUSE: Duration = Duration::from_millis(100);
const LOOKS: usize = 1200;

const PARTS: [&str; 4] = ["tax", "cart", "mail", "stock"];

/// Markup that must stay text, in a test's id, a commit's subject and a diff.
const MARKUP: &str = "<img src=x id=injected>&\"#?";

/// A child that ends with the test, and the port that it announced after `marker`.
struct Listening {
    child: Child,
    port: u16,
}

impl Listening {
    fn start(mut command: Command, marker: &str) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let port = lines.find_map(|line| {
            let line = line.unwrap();
            line.split_once(marker)?
                .1
                .trim_end_matches('.')
                .parse()
                .ok()
        });
        thread::spawn(|| lines.count());
        let port = port.expect("it announces its port");
        Self { child, port }
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Site(Listening);

impl Site {
    pub fn start(repo: &Repo, args: &[&str]) -> Self {
        let mut command = repo.process(&["serve", "--listen", "127.0.0.1:0"]);
        command.args(args);
        Self(Listening::start(command, "http://127.0.0.1:"))
    }

    fn get(&self, path: &str) -> RequestBuilder {
        client().get(self.0.url(path))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        client().post(self.0.url(path))
    }

    pub fn json(&self, path: &str) -> Value {
        let (status, text) = send(self.get(path));
        assert_eq!(status, 200, "{path}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The first project's path, less `/api`.
    fn project(&self) -> String {
        let projects = self.json("/api/projects");
        format!("/projects/{}", projects[0]["name"].as_str().unwrap())
    }
}

fn client() -> Client {
    let client = Client::builder().no_proxy().timeout(None);
    client
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

pub fn send(request: RequestBuilder) -> (u16, String) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let found = (0..LOOKS).find_map(|_| {
        look().or_else(|| {
            thread::sleep(PAUSE);
            None
        })
    });
    found.unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

fn source(part: &str, version: usize) -> String {
    format!("def {part}():\n    return {version}\n")
}

/// A made-up pytest project. Each commit edits one part, whose test then flips. The last is `tax`.
fn shop(commits: usize) -> Repo {
    let repo = Repo::new();
    repo.write("pytest.ini", "[pytest]\n");
    for part in PARTS {
        repo.write(&format!("src/{part}.py"), source(part, 0));
        let test = format!("def test_{part}():\n    assert {part}()\n");
        repo.write(&format!("tests/test_{part}.py"), test);
    }
    let mut fails = [false; PARTS.len()];
    let mut rows = vec![["commit", "test", "status"].map(String::from)];
    for version in 0..=commits {
        let edited = (commits - version) % PARTS.len();
        repo.write(
            &format!("src/{}.py", PARTS[edited]),
            source(PARTS[edited], version),
        );
        repo.git(&["add", "-A"]);
        repo.git(&["commit", "-qm", &format!("Edit {} {MARKUP}", PARTS[edited])]);
        let commit = repo.git(&["rev-parse", "HEAD"]);
        fails[edited] ^= version > 0;
        let ids = PARTS.map(|part| format!("tests/test_{part}.py::test_{part}"));
        for (id, fails) in ids.into_iter().zip(fails).chain([(MARKUP.into(), false)]) {
            rows.push([
                commit.clone(),
                id,
                if fails { "fail" } else { "pass" }.into(),
            ]);
        }
    }
    let mut report = csv::Writer::from_path(repo.path().join(".git/runs.csv")).unwrap();
    rows.iter()
        .for_each(|row| report.write_record(row).unwrap());
    report.flush().unwrap();
    repo.ok(&["record", ".git/runs.csv"]);
    repo
}

/// A diff of `src/mail.py`, which is left as it was.
fn patch(repo: &Repo) -> String {
    repo.write("src/mail.py", source("mail", 999) + "# " + MARKUP + "\n");
    let patch = repo.git(&["diff"]) + "\n";
    repo.git(&["checkout", "-q", "."]);
    patch
}
