//! Go cover profiles: `example.com/m/a.go:3.24,4.12 1 4` is a block, its statements and its count.

use miette::Result;

use super::{Format, Report, line_if_run};
use crate::results::source::Source;

pub const FORMAT: Format = Format {
    name: "Go cover profiles",
    recognises: |head| head.starts_with("mode:"),
    read,
};

fn read(mut source: Source) -> Result<Report> {
    let mut report = Report::default();
    let mut line = String::new();
    while source.next_line(&mut line)? {
        let record = line.trim();
        if record.is_empty() || record.starts_with("mode:") {
            continue;
        }
        // A block never leaves its function, so its first line stands for it.
        let fields = record.rsplit_once(':').and_then(|(path, block)| {
            let [range, _, count] = *Vec::from_iter(block.split_whitespace()) else {
                return None;
            };
            Some((path, range.split_once('.')?.0, count))
        });
        let Some((path, first, count)) = fields else {
            return Err(source.error("this is not a block of a cover profile"));
        };
        let mut lines = line_if_run(first, count, &source)?.into_iter().collect();
        report.add(path, "", &mut lines);
    }
    Ok(report)
}
