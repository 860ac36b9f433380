//! A scratch repository to time commands in.

use std::{
    ffi::OsStr,
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::clock::{median, seconds};

pub struct Subject {
    pub name: String,
    folder: PathBuf,
    _scratch: TempDir,
}

impl Subject {
    /// A repository with no commit.
    pub fn new(name: &str) -> Self {
        let subject = Self::folder(name);
        subject.git_quietly(&["init", "-q", "-b", "main"]);
        subject
    }

    /// Shares a project's commits, and copies its configuration and recorded runs.
    pub fn copy_of(project: &Path) -> Self {
        let project = project.canonicalize().expect("the project exists");
        let name = project.file_name().expect("it has a name");
        let subject = Self::folder(&name.to_string_lossy());
        let from = project.to_string_lossy();
        subject.git_quietly(&["clone", "-q", "--shared", "--no-checkout", &from, "."]);
        let is_derived = |name: &OsStr| name == "local" || name == "derived";
        let files = [".testcast", "testcast.toml"].into_iter().flat_map(|own| {
            let entries = WalkDir::new(project.join(own)).into_iter();
            entries.filter_entry(move |entry| !is_derived(entry.file_name()))
        });
        for file in files.flatten().filter(|entry| entry.file_type().is_file()) {
            let copy = subject.path(file.path().strip_prefix(&project).expect("it is inside"));
            fs::create_dir_all(copy.parent().expect("it is inside")).expect("the folder is made");
            fs::copy(file.path(), copy).expect("the file is copied");
        }
        subject
    }

    /// Adds commits to `main`, each given as the paths and texts that it writes.
    pub fn import(&self, commits: impl Iterator<Item = Vec<(String, String)>>) {
        let past = self
            .git(&["rev-list", "--all"])
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        let import = || -> io::Result<bool> {
            let mut git = self.git_command(&["fast-import", "--quiet"]);
            let mut git = git.stdin(Stdio::piped()).spawn()?;
            let mut stream = BufWriter::new(git.stdin.take().expect("it is piped"));
            if past > 0 {
                writeln!(stream, "reset refs/heads/main\nfrom refs/heads/main^0")?;
            }
            for (at, files) in (past..).zip(commits) {
                let time = 1_600_000_000 + at * 60;
                writeln!(
                    stream,
                    "commit refs/heads/main\ncommitter bench <> {time} +0000\ndata 0"
                )?;
                for (path, text) in files {
                    writeln!(stream, "M 644 inline {path}\ndata {}\n{text}", text.len())?;
                }
            }
            drop(stream);
            Ok(git.wait()?.success())
        };
        assert!(import().expect("git starts"), "git imports the history");
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_testcast"));
        command.args(words.split(' ')).current_dir(&self.folder);
        command
    }

    pub fn testcast(&self, words: &str) {
        succeed(self.command(words).stdout(Stdio::null()));
    }

    /// The seconds of a command that leaves the next call less to do.
    pub fn once(&self, words: &str) -> f64 {
        seconds(|| self.testcast(words))
    }

    /// The median seconds of a command that can be repeated.
    pub fn often(&self, words: &str) -> f64 {
        median(|_| self.once(words))
    }

    pub fn git(&self, words: &[&str]) -> Vec<u8> {
        succeed(&mut self.git_command(words))
    }

    pub fn git_quietly(&self, words: &[&str]) {
        succeed(self.git_command(words).stdout(Stdio::null()));
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.path(path), text).expect("the file is written");
    }

    fn folder(name: &str) -> Self {
        let scratch = TempDir::new().expect("there is room");
        let folder = scratch.path().join(name);
        fs::create_dir(&folder).expect("the folder is made");
        Self {
            name: name.to_owned(),
            folder,
            _scratch: scratch,
        }
    }

    fn git_command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(words).current_dir(&self.folder);
        command
    }
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("the program starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    output.stdout
}
