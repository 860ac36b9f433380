//! Scratch git repositories, the program run inside them, and servers for it to call.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process, thread,
};

use assert_cmd::Command;
use itertools::Itertools;
use tempfile::TempDir;
use testcast::store::{Run, Store};

/// A file or folder of testcast's own source tree.
pub fn own(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file of the outside collection beside the checkout. Where that is absent, the test skips.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = own("../shared").join(path);
    if !path.exists() {
        eprintln!("skipped: this test reads {}", path.display());
        return None;
    }
    Some(path)
}

/// Whether an outside program is on `PATH`. Where it is not, the test skips.
pub fn has_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    let is_there = env::split_paths(&path).any(|folder| folder.join(&file).exists());
    if !is_there {
        eprintln!("skipped: this test runs {name}");
    }
    is_there
}

/// The program, blind to the CI service that may be running these tests.
fn program() -> process::Command {
    let mut command = process::Command::new(env!("CARGO_BIN_EXE_testcast"));
    let prefixes = ["CI", "GITHUB_", "GITLAB_", "TESTCAST_"];
    for (name, _) in env::vars().filter(|(name, _)| prefixes.iter().any(|p| name.starts_with(p))) {
        command.env_remove(name);
    }
    command
}

pub fn testcast() -> Command {
    program().into()
}

/// Starts a server on loopback, and gives its address. `reply` is handed each request's head.
pub fn serve(reply: impl Fn(TcpStream, String) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let reply = &reply;
        thread::scope(|scope| {
            for stream in listener.incoming().flatten() {
                scope.spawn(move || {
                    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                    let head = lines.take_while(|line| !line.is_empty()).join(" ");
                    reply(stream, head);
                });
            }
        });
    });
    address
}

/// The runs in a repository's store, oldest first.
pub fn runs(repo: &Repo) -> Vec<Run> {
    let store = Store::open(None, repo.path(), "default").unwrap();
    let ids = store.list().unwrap();
    let runs = ids.iter().map(|id| store.read(id).unwrap());
    runs.sorted_by_key(|run| run.recorded).collect()
}

/// A repository in a scratch folder, on branch `main`.
pub struct Repo(TempDir);

impl Repo {
    pub fn new() -> Self {
        let repo = Self(TempDir::new().unwrap());
        repo.git(&["init", "-q", "-b", "main"]);
        repo
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path().join(path)).unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Runs git, and gives what it printed less the last line end.
    pub fn git(&self, args: &[&str]) -> String {
        let output = process::Command::new("git")
            .args(["-c", "user.name=test", "-c", "user.email=test@example.org"])
            .args(["-c", "commit.gpgsign=false"])
            .args(args)
            .current_dir(self.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args:?}: {output:?}");
        let printed = String::from_utf8(output.stdout).unwrap();
        printed.strip_suffix('\n').unwrap_or(&printed).to_owned()
    }

    /// Writes the files, commits everything, and gives the commit's hash.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// The program, for a test that does not just wait for its end.
    pub fn process(&self, args: &[&str]) -> process::Command {
        let mut command = program();
        command.current_dir(self.path()).args(args);
        command
    }

    pub fn testcast(&self, args: &[&str]) -> Command {
        self.process(args).into()
    }

    /// Runs the program, which must succeed, and gives its standard error.
    pub fn notes(&self, args: &[&str]) -> String {
        let assert = self.testcast(args).assert().success();
        String::from_utf8(assert.get_output().stderr.clone()).unwrap()
    }

    /// Runs the program, which must succeed, and gives its standard output.
    pub fn ok(&self, args: &[&str]) -> String {
        let assert = self.testcast(args).assert().success();
        String::from_utf8(assert.get_output().stdout.clone()).unwrap()
    }

    pub fn json(&self, args: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.ok(&[args, &["--format", "json"]].concat())).unwrap()
    }

    /// Runs the program, which must fail with code 1, and gives its message.
    pub fn fails(&self, args: &[&str]) -> String {
        let assert = self.testcast(args).assert().code(1);
        String::from_utf8(assert.get_output().stderr.clone()).unwrap()
    }
}
