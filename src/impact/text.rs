//! The map as sorted text, one fact a line. `docs/impact.md` describes the format.

use std::fmt;

use miette::{Result, miette};
use rustc_hash::FxHashSet;

use super::map::{Map, Reach};
use crate::id::TestId;

const HEADER: &str = "testcast coverage map, format 1";
const SHARED: &str = "(shared)";

/// Whether a name can stand on a line of the map. What can't is left out, and so counts as unknown.
pub(super) fn fits(name: &str) -> bool {
    !name.is_empty() && name != SHARED && !name.contains(char::is_control)
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{HEADER}\ncommit {}\ncontent {}",
            self.commit, self.content
        )?;
        for (file, functions) in &self.files {
            writeln!(f, "\nfile {file}")?;
            for (function, reach) in functions {
                writeln!(f, "\t{function}")?;
                if reach.is_shared {
                    writeln!(f, "\t\t{SHARED}")?;
                }
                reach
                    .tests
                    .iter()
                    .try_for_each(|test| writeln!(f, "\t\t{test}"))?;
            }
        }
        let homeless = self.tests.iter().filter(|(_, files)| files.is_empty());
        let others = [
            ("tests".to_owned(), homeless.map(|(test, _)| test).collect()),
            ("opaque tests".to_owned(), Vec::from_iter(&self.opaque)),
        ];
        let homes = self
            .homes()
            .into_iter()
            .map(|(file, tests)| (format!("tests in {file}"), tests));
        for (heading, tests) in homes.chain(others).filter(|(_, tests)| !tests.is_empty()) {
            writeln!(f, "\n{heading}")?;
            tests.iter().try_for_each(|test| writeln!(f, "\t{test}"))?;
        }
        writeln!(f, "\nend")
    }
}

impl Map {
    pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let mut lines = Lines {
            rest: text.lines().peekable(),
            read: 0,
        };
        lines.map_of_all().ok_or_else(|| {
            miette!(
                help = "delete it, and make it again with `testcast impact import` or `testcast impact build`",
                "{name}, line {}: the coverage map is damaged, or of a newer format",
                lines.read + 1
            )
        })
    }
}

struct Lines<'a> {
    rest: std::iter::Peekable<std::str::Lines<'a>>,
    read: usize,
}

impl<'a> Lines<'a> {
    /// Takes the next line that is not empty, if it starts so, and gives the rest of it.
    fn after(&mut self, start: &str) -> Option<&'a str> {
        while self.rest.next_if_eq(&"").is_some() {
            self.read += 1;
        }
        let rest = self.rest.peek()?.strip_prefix(start)?;
        self.rest.next();
        self.read += 1;
        Some(rest)
    }

    fn map_of_all(&mut self) -> Option<Map> {
        self.after(HEADER).filter(|rest| rest.is_empty())?;
        let mut map = Map::new(
            self.after("commit ")?.into(),
            self.after("content ")?.into(),
        );
        // A test's id is on hundreds of lines, and in memory once.
        let mut ids = FxHashSet::<TestId>::default();
        let mut id = |text: &str| {
            ids.get(text).cloned().unwrap_or_else(|| {
                let id = TestId::from(text);
                ids.insert(id.clone());
                id
            })
        };
        while let Some(file) = self.after("file ") {
            let functions = map.files.entry(file.to_owned()).or_default();
            while let Some(function) = self.after("\t") {
                let reach: &mut Reach = functions.entry(function.to_owned()).or_default();
                while let Some(test) = self.after("\t\t") {
                    match test {
                        SHARED => reach.is_shared = true,
                        test => reach.add(&id(test)),
                    }
                }
            }
        }
        while let Some(heading) = self.after("tests") {
            while let Some(test) = self.after("\t") {
                let files = map.tests.entry(id(test)).or_default();
                files.extend(heading.strip_prefix(" in ").map(String::from));
            }
        }
        if self.after("opaque tests").is_some() {
            map.opaque
                .extend(std::iter::from_fn(|| self.after("\t")).map(id));
        }
        self.after("end").map(|_| map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "testcast coverage map, format 1\ncommit abc\ncontent 123\n\n\
        file a b.py\n\tA.f\n\t\t(shared)\n\t\tend\n\t\tt.py::x\n\nfile c.py\n\n\
        tests in t.py\n\tt.py::x\n\ntests\n\tend\n\nopaque tests\n\tend\n\nend\n";

    #[test]
    fn a_map_prints_as_it_was_read_whatever_its_line_ends() {
        for text in [TEXT, &TEXT.replace('\n', "\r\n")] {
            let map = Map::parse("m", text.as_bytes()).unwrap();
            assert_eq!(map.to_string(), TEXT);
            assert_eq!(map.covered_by(&"end".into())[0].to_string(), "a b.py:A.f");
        }
    }

    #[test]
    fn a_cut_a_conflict_or_a_newer_format_is_refused() {
        let refusal = |text: &str| Map::parse("m", text.as_bytes()).unwrap_err().to_string();
        assert!(refusal(&TEXT.replace("\tA.f", "<<<<<<< HEAD")).starts_with("m, line 6:"));
        refusal(&TEXT[..TEXT.len() - 4]);
        refusal(&TEXT.replace("format 1", "format 12"));
    }
}
