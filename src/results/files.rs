//! From what was named on the command line to files.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::WalkDir;

/// The files that a file, a folder or a glob stands for, in order of name.
pub fn expand(named: &Path) -> Result<Vec<PathBuf>> {
    // What exists is taken literally, since `[id].xml` is also a glob.
    if named.exists() {
        return files_in(named).map(without_logs);
    }
    let matches = glob::glob(&named.to_string_lossy());
    let mut files = Vec::new();
    for path in matches.into_iter().flatten() {
        files.extend(files_in(&path.into_diagnostic()?)?);
    }
    if files.is_empty() {
        bail!(
            help = "check the path, and that the runner was asked to write a report",
            "there is no file at {}",
            named.display()
        );
    }
    Ok(without_logs(files))
}

/// DejaGnu and Bazel write a log beside each report, which tells the same results again.
fn without_logs(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let is_report = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|end| end == "sum" || end == "xml")
    };
    let reports = files.iter().filter(is_report);
    let logs: FxHashSet<_> = reports.map(|path| path.with_extension("log")).collect();
    files.retain(|path| !logs.contains(path));
    files
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    let entries = WalkDir::new(path).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry
            .into_diagnostic()
            .wrap_err_with(|| format!("can't list {}", path.display()))?;
        // This follows a link to a file, and leaves out pipes, which could block for ever.
        if entry.path().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Keeps a file that is named twice, or through a link, from being counted twice.
#[derive(Default)]
pub struct Seen(FxHashMap<PathBuf, bool>);

impl Seen {
    /// What `read` says of the file, asked only the first time.
    pub fn once(&mut self, path: &Path, read: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(&answer) = self.0.get(&real) {
            return Ok(answer);
        }
        let answer = read()?;
        self.0.insert(real, answer);
        Ok(answer)
    }
}
