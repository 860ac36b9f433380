//! lcov tracefiles. Only line records matter, since functions are found in the source.

use miette::Result;
use roaring::RoaringBitmap;

use super::{Format, Report, line_if_run};
use crate::results::source::Source;

pub const FORMAT: Format = Format {
    name: "lcov",
    recognises,
    read,
};

fn recognises(head: &str) -> bool {
    let first = head
        .lines()
        .find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| line.starts_with("TN:") || line.starts_with("SF:"))
}

fn read(mut source: Source) -> Result<Report> {
    let mut report = Report::default();
    let (mut line, mut test) = (String::new(), String::new());
    let (mut file, mut lines) = (None::<String>, RoaringBitmap::new());
    while source.next_line(&mut line)? {
        let record = line.trim();
        match (record.split_once(':').unwrap_or((record, "")), &file) {
            (("TN", name), None) => name.trim().clone_into(&mut test),
            (("SF", path), None) => file = Some(path.to_owned()),
            (("DA", fields), Some(_)) => {
                let mut fields = fields.split(',');
                let [number, count] = [(); 2].map(|()| fields.next().unwrap_or_default());
                lines.extend(line_if_run(number, count, &source)?);
            }
            (("end_of_record", _), Some(path)) => {
                report.add(path, &test, &mut lines);
                file = None;
            }
            (("TN" | "SF", _), Some(_)) => return Err(source.cut_off("`end_of_record`")),
            (("DA", _), None) => return Err(source.error("`DA` comes before any `SF`")),
            _ => {}
        }
    }
    match file {
        Some(_) => Err(source.cut_off("`end_of_record`")),
        None => Ok(report),
    }
}
