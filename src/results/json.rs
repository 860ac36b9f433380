//! A JSON document of any size, for test and coverage reports.

use std::io::{self, BufRead, BufReader, Read};

use miette::Result;
use serde::de::DeserializeOwned;

use super::source::{DEPTH_LIMIT, Source};

/// Reads a whole document. Fields that `T` lacks are passed over without being held. `help` is for
/// a document that is not as `T` expects.
pub fn read<T: DeserializeOwned>(source: &mut Source, help: &str) -> Result<T> {
    let stream = Stream {
        source,
        nesting: Nesting::default(),
    };
    serde_json::from_reader(BufReader::new(stream)).map_err(|error| {
        if error.is_eof() {
            source.cut_off("its closing brace")
        } else if error.is_io() {
            source.error(io::Error::from(error))
        } else {
            source.error_at(error.line() as u64, error, help)
        }
    })
}

/// Lifts the limit on a piece, since a document is often one line, and sets one on nesting, which
/// serde_json does not in fields that it passes over.
struct Stream<'a> {
    source: &'a mut Source,
    nesting: Nesting,
}

impl Read for Stream<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.source.release();
        let buffer = self.source.fill_buf()?;
        let offered = &buffer[..buffer.len().min(out.len())];
        match offered.iter().position(|&byte| !self.nesting.admits(byte)) {
            Some(0) => Err(io::Error::other(format!(
                "values nest deeper than the limit of {DEPTH_LIMIT}"
            ))),
            too_deep => {
                let amount = too_deep.unwrap_or(offered.len());
                self.source.read(&mut out[..amount])
            }
        }
    }
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    /// Moves past a byte, unless it opens one level too many.
    fn admits(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.after_backslash => self.after_backslash = false,
            b'\\' => self.after_backslash = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'[' | b'{' if self.depth == DEPTH_LIMIT => return false,
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        true
    }
}
