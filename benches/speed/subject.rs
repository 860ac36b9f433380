//! A scratch repository to time commands in.

use std::{
    fs,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;
use walkdir::WalkDir;

const MODULES: usize = 500;
const RUNS: usize = 60;

pub struct Subject {
    pub name: String,
    /// The newest commit.
    pub head: String,
    folder: PathBuf,
    _scratch: TempDir,
}

impl Subject {
    /// Shares a project's commits, and copies its configuration and recorded runs.
    pub fn copy_of(project: &Path) -> Self {
        let project = project.canonicalize().expect("the project exists");
        let mut subject = Self::empty(
            &project
                .file_name()
                .expect("it has a name")
                .to_string_lossy(),
        );
        subject.git_quietly(&[
            "clone",
            "-q",
            "--shared",
            "--no-checkout",
            &project.to_string_lossy(),
            ".",
        ]);
        let is_derived = |name: &std::ffi::OsStr| name == "local" || name == "derived";
        let files = [".testcast", "testcast.toml"].into_iter().flat_map(|own| {
            WalkDir::new(project.join(own))
                .into_iter()
                .filter_entry(move |entry| !is_derived(entry.file_name()))
        });
        for file in files.flatten().filter(|entry| entry.file_type().is_file()) {
            let copy = subject
                .folder
                .join(file.path().strip_prefix(&project).expect("it is inside"));
            fs::create_dir_all(copy.parent().expect("it is inside")).expect("the folder is made");
            fs::copy(file.path(), copy).expect("the file is copied");
        }
        subject.settle();
        subject
    }

    /// Made-up history: each commit edits one module, and the latest ones each flip a few of that
    /// module's tests in a recorded run.
    pub fn generated(commits: usize, tests: usize) -> Self {
        let mut subject = Self::empty(&format!("generated-{commits}-commits-{tests}-tests"));
        subject.git_quietly(&["init", "-q", "-b", "main"]);
        let mut random = fastrand::Rng::with_seed(1);
        let modules: Vec<usize> = (0..commits).map(|_| random.usize(..MODULES)).collect();
        subject.import(&modules).expect("git imports the history");
        subject.settle();

        let mut is_failing = vec![false; tests];
        for back in (0..RUNS).rev() {
            for _ in 0..3 {
                is_failing
                    [modules[commits - 1 - back] + MODULES * random.usize(..tests / MODULES)] ^=
                    true;
            }
            let rows = is_failing.iter().enumerate().map(|(test, &fails)| {
                format!(
                    "suite/module_{}/case_{test},{}\n",
                    test % MODULES,
                    if fails { "fail" } else { "pass" }
                )
            });
            subject.write(
                ".git/run.csv",
                &format!("test,status\n{}", rows.collect::<String>()),
            );
            subject.testcast(&format!("record --rev HEAD~{back} .git/run.csv"));
        }
        subject
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_testcast"));
        command.args(words.split(' ')).current_dir(&self.folder);
        command
    }

    pub fn testcast(&self, words: &str) {
        succeed(self.command(words).stdout(Stdio::null()));
    }

    pub fn git(&self, words: &[&str]) -> Vec<u8> {
        succeed(&mut self.git_command(words))
    }

    pub fn git_quietly(&self, words: &[&str]) {
        succeed(self.git_command(words).stdout(Stdio::null()));
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.folder.join(path), text).expect("the file is written");
    }

    fn empty(name: &str) -> Self {
        let scratch = TempDir::new().expect("there is room");
        let folder = scratch.path().join(name);
        fs::create_dir(&folder).expect("the folder is made");
        Self {
            name: name.to_owned(),
            head: String::new(),
            folder,
            _scratch: scratch,
        }
    }

    fn settle(&mut self) {
        self.head = String::from_utf8_lossy(&self.git(&["rev-parse", "HEAD"]))
            .trim()
            .to_owned();
        self.write(".git/empty.patch", "");
    }

    fn git_command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(words).current_dir(&self.folder);
        command
    }

    fn import(&self, modules: &[usize]) -> std::io::Result<()> {
        let mut git = self
            .git_command(&["fast-import", "--quiet"])
            .stdin(Stdio::piped())
            .spawn()?;
        let mut stream = BufWriter::new(git.stdin.take().expect("it is piped"));
        for (at, module) in modules.iter().enumerate() {
            let function = |n: usize| {
                format!(
                    "int step_{module}_{n}(int x)\n{{\n    return x + {};\n}}\n",
                    (at + n) / 5000
                )
            };
            let text: String = (0..20)
                .map(|n| function(n * 250))
                .chain([format!("int version = {at};\n")])
                .collect();
            writeln!(
                stream,
                "commit refs/heads/main\ncommitter bench <> {} +0000\ndata 0",
                1_600_000_000 + at * 60
            )?;
            writeln!(
                stream,
                "M 644 inline src/part_{}/module_{module}.c\ndata {}\n{text}",
                module % 20,
                text.len()
            )?;
            if at == 0 {
                // With no store, only tests in the tree are known.
                let test = "def test_start():\n    pass\n";
                writeln!(
                    stream,
                    "M 644 inline tests/test_start.py\ndata {}\n{test}",
                    test.len()
                )?;
            }
        }
        drop(stream);
        git.wait().map(drop)
    }
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("the program starts");
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}
