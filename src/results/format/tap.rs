//! The Test Anything Protocol. Points at the top level are cases, and subtests belong to them.

use miette::Result;

use super::{Format, Group, next_plain_line, plain_lines, seconds};
use crate::results::{Case, Outcome, Report, source::Source};

pub struct Tap;

impl Format for Tap {
    fn name(&self) -> &'static str {
        "TAP"
    }

    fn recognises(&self, head: &str) -> bool {
        let is_news = |line: &String| !line.is_empty() && !line.starts_with(['#', ' ', '\t']);
        plain_lines(head).filter(is_news).take(20).any(|line| {
            line.starts_with("TAP version ")
                || plan(&line).is_some()
                || Point::parse(&line).is_some_and(|point| !point.number.is_empty())
        })
    }

    fn read(&self, mut source: Source, report: &mut Report) -> Result<()> {
        let mut run = Group::open("", &source, report);
        // Streams that were joined have a plan each.
        let mut planned: Option<usize> = None;
        let mut points = 0;
        let mut subtest_failed = false;
        let mut yaml_indent = None;
        let mut line = String::new();
        while next_plain_line(&mut source, &mut line)? {
            let text = line.trim();
            let indent = line.len() - line.trim_start().len();
            if let Some(start) = yaml_indent.filter(|&start| indent >= start || text.is_empty()) {
                if indent == start && text == "..." {
                    yaml_indent = None;
                } else if let Some(time) = text.strip_prefix("duration_ms:")
                    && indent == 2
                    && let Some(case) = report.cases[run.first_case..].last_mut()
                {
                    case.seconds = milliseconds(time);
                }
                continue;
            }
            yaml_indent = (indent > 0 && text == "---").then_some(indent);
            run.failed |= text.starts_with("Bail out!");
            match Point::parse(text) {
                Some(point) if indent == 0 => {
                    points += 1;
                    let mut case = point.case(&run, points);
                    if std::mem::take(&mut subtest_failed) && case.outcome == Outcome::Pass {
                        case.outcome = Outcome::Fail;
                    }
                    report.push(case);
                }
                Some(point) if indent == 4 && !point.number.is_empty() => {
                    subtest_failed |= point.outcome == Outcome::Fail;
                }
                _ => {
                    if let Some(count) = plan(&line) {
                        planned = Some(count.saturating_add(planned.unwrap_or(0)));
                    }
                }
            }
        }
        match planned {
            _ if run.failed => {}
            None => return Err(source.cut_off("its plan, a line such as `1..5`")),
            Some(planned) if points < planned => {
                return Err(source.cut_off(format!("test {} of {planned}", points + 1)));
            }
            Some(planned) => run.failed = points > planned || subtest_failed,
        }
        run.close(report);
        Ok(())
    }
}

fn plan(line: &str) -> Option<usize> {
    let count = line.strip_prefix("1..")?.split('#').next()?;
    count.trim().parse().ok()
}

fn milliseconds(text: &str) -> Option<f32> {
    seconds(text).map(|milliseconds| milliseconds / 1000.0)
}

/// A line such as `not ok 3 - adds # TODO later`.
struct Point<'a> {
    outcome: Outcome,
    number: &'a str,
    name: &'a str,
    seconds: Option<f32>,
}

impl<'a> Point<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let failed = line.strip_prefix("not ");
        let rest = failed.unwrap_or(line).strip_prefix("ok")?;
        if rest.starts_with(|c: char| !c.is_whitespace()) {
            return None;
        }
        let mut comments = rest
            .match_indices('#')
            .filter(|(at, _)| rest[..*at].ends_with(char::is_whitespace));
        let directive = comments.find_map(|(at, _)| {
            let comment = rest[at + 1..].trim().to_ascii_lowercase();
            let is_directive = ["skip", "todo", "time="]
                .iter()
                .any(|word| comment.starts_with(word));
            is_directive.then_some((at, comment))
        });
        let (end, directive) = directive.unwrap_or((rest.len(), String::new()));
        let outcome = match failed {
            Some(_) if directive.starts_with("todo") => Outcome::Skip,
            Some(_) => Outcome::Fail,
            None if directive.starts_with("skip") => Outcome::Skip,
            None => Outcome::Pass,
        };

        let rest = rest[..end].trim();
        let digits = rest.find(|c: char| !c.is_ascii_digit());
        let (number, name) = rest.split_at(digits.unwrap_or(rest.len()));
        let name = name.trim_start();
        // pg_regress marks a test of a parallel group with `+`, and ends with a column of times.
        let name = name.strip_prefix(['-', '+']).unwrap_or(name);
        let timed = name
            .strip_suffix(" ms")
            .and_then(|name| name.rsplit_once("  "));
        let timed = timed.filter(|(_, time)| seconds(time).is_some());
        let time = timed
            .map(|(_, time)| time)
            .or_else(|| directive.strip_prefix("time=")?.strip_suffix("ms"));
        Some(Self {
            outcome,
            number,
            name: timed.map_or(name, |(name, _)| name).trim(),
            seconds: time.and_then(milliseconds),
        })
    }

    fn case(&self, run: &Group, position: usize) -> Case {
        let name = match self.name {
            // A number alone would be shared with every other file.
            "" => format!(
                "{} {position}",
                run.path.file_stem().unwrap_or_default().display()
            ),
            name => name.replace("\\#", "#").replace("\\\\", "\\"),
        };
        Case {
            name,
            seconds: self.seconds,
            ..run.case(self.outcome)
        }
    }
}
