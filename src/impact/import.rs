//! A map from reports that are already by test.

use std::{collections::BTreeSet, path::PathBuf};

use miette::{Result, bail, ensure};

use super::{
    map::{Map, Tests},
    names::Names,
    report::Report,
    sharing::Sharing,
    sources::Sources,
};
use crate::id::TestId;

/// Reads reports of the checked-out commit. `identify` gives the id of a test that `tests` lacks.
pub fn import(
    reports: &[PathBuf],
    sources: &Sources,
    tests: &Tests,
    identify: &dyn Fn(&str) -> (TestId, Option<String>),
) -> Result<Map> {
    let mut map = sources.empty_map();
    let mut names = Names::new(tests, identify);
    let mut sharing = Sharing::default();
    for path in reports {
        let report = Report::read(path)?;
        let mut contexts = report.files.values().flat_map(|contexts| contexts.keys());
        ensure!(
            contexts.any(|context| !context.is_empty()),
            help = "for pytest, add `--cov-context=test` and write the report with `coverage json --show-contexts`; \
                for any other tool, use `testcast impact build`",
            "{} does not say which test executed what",
            path.display()
        );
        let by_context = sources.executed(&report, &mut map)?;
        if by_context.is_empty() {
            bail!(
                help = "measure the project's own source files, in this checkout",
                "{} covers no file of this repository",
                path.display()
            );
        }
        let loaded = BTreeSet::from_iter(
            by_context
                .get("")
                .into_iter()
                .flat_map(|executed| executed.keys()),
        );
        for (context, executed) in &by_context {
            let (name, phase) = match context.rsplit_once('|') {
                Some((name, phase @ ("setup" | "run" | "teardown"))) => (name, phase),
                _ => (*context, "run"),
            };
            if name.is_empty() {
                sharing.outside_tests(executed);
                continue;
            }
            for (test, files) in names.tests(name) {
                sources.enter(&mut map, &test, &files, executed);
                if report.is_one_process {
                    sharing.inspect(sources, &files, phase != "run", executed, &loaded);
                }
            }
        }
    }
    sharing.apply(sources, &mut map);
    Ok(map)
}
