//! Finding the reports that a command leaves where it likes, without taking old ones for them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use miette::Result;
use walkdir::WalkDir;

use super::{Exit, Ran};

/// Runs a command, and gives as its reports those under `folder` that it made or rewrote.
pub(super) fn reports(
    folder: &Path,
    is_report: impl Fn(&str) -> bool,
    run: impl FnOnce() -> Result<Exit>,
) -> Result<Ran> {
    let before = stamps(folder, &is_report);
    let exit = run()?;
    let after = stamps(folder, &is_report);
    let reports = after
        .difference(&before)
        .map(|(path, _)| path.clone())
        .collect();
    Ok(Ran {
        reports,
        ..exit.into()
    })
}

fn stamps(folder: &Path, is_report: impl Fn(&str) -> bool) -> BTreeSet<(PathBuf, SystemTime)> {
    let entries = WalkDir::new(folder).into_iter();
    entries
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
        .filter_map(Result::ok)
        .filter(|entry| is_report(&entry.path().to_string_lossy().replace('\\', "/")))
        .filter_map(|entry| {
            Some((
                entry.path().to_owned(),
                entry.metadata().ok()?.modified().ok()?,
            ))
        })
        .collect()
}
