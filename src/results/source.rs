//! A file as a stream of text that knows its name and line.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufRead, BufReader, Chain, Cursor, Read},
    path::Path,
    sync::Arc,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use miette::{IntoDiagnostic, Result, WrapErr, miette};

/// How much of a file's start tells its format.
pub const HEAD_BYTES: usize = 256 << 10;

/// The most that is held in memory at once: a line, a row or a tag. Unit tests reach it sooner.
pub const PIECE_LIMIT: usize = if cfg!(test) { 1 << 20 } else { 128 << 20 };

/// How deeply XML's elements or JSON's values may nest.
pub const DEPTH_LIMIT: usize = 256;

/// A problem may quote the file, at any length. This much of it is shown.
const PROBLEM_BYTES: usize = 500;

/// The start of the text, read ahead, and then the rest.
type Text = Chain<Cursor<Vec<u8>>, BufReader<Box<dyn Read>>>;

pub struct Source {
    path: Arc<Path>,
    text: Text,
    line_ends: u64,
    at_line_start: bool,
    piece: usize,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        File::open(path)
            .and_then(|file| Self::new(path, file))
            .into_diagnostic()
            .wrap_err_with(|| format!("can't read {}", path.display()))
    }

    /// Text from anywhere, which messages call `path`.
    pub fn new(path: &Path, bytes: impl Read + 'static) -> io::Result<Self> {
        let mut text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(bytes);
        let mut head = Vec::new();
        (&mut text).take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        let lines = head.trim_ascii_end();
        let rest: Box<dyn Read> = if lines.contains(&b'\r') && !lines.contains(&b'\n') {
            returns_to_feeds(&mut head);
            Box::new(ReturnsAsFeeds(text))
        } else {
            Box::new(text)
        };
        Ok(Self {
            path: path.into(),
            text: Cursor::new(head).chain(BufReader::new(rest)),
            line_ends: 0,
            at_line_start: true,
            piece: 0,
        })
    }

    pub fn path(&self) -> Arc<Path> {
        self.path.clone()
    }

    /// The start of the text, however much has been read.
    pub fn head(&self) -> &str {
        let head = self.text.get_ref().0.get_ref();
        head.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    /// Says that what was read so far is no longer held, so it does not count towards the limit.
    pub fn release(&mut self) {
        self.piece = 0;
    }

    /// Replaces `line` with the next one, less its line end. At the end of the file, gives false.
    pub fn next_line(&mut self, line: &mut String) -> Result<bool> {
        self.release();
        line.clear();
        let length = self.read_line(line).map_err(|error| self.error(error))?;
        line.truncate(line.trim_end_matches(['\r', '\n']).len());
        Ok(length > 0)
    }

    /// The line of the last character that was read.
    pub fn line(&self) -> u64 {
        (self.line_ends + u64::from(!self.at_line_start)).max(1)
    }

    /// A problem with what was read last.
    pub fn error(&self, problem: impl Display) -> miette::Report {
        let help = "have the file written again, or leave it out";
        self.error_at(self.line(), problem, help)
    }

    /// The file ends before `missing`.
    pub fn cut_off(&self, missing: impl Display) -> miette::Report {
        let help = "the run was interrupted or is still going; run the tests again";
        let problem = format!("the report is cut off before {missing}");
        self.error_at(self.line(), problem, help)
    }

    pub fn error_at(&self, line: u64, problem: impl Display, help: &str) -> miette::Report {
        let (path, problem) = (self.path.display(), problem.to_string());
        let problem = &problem[..problem.floor_char_boundary(PROBLEM_BYTES)];
        miette!(help = help.to_owned(), "{path}, line {line}: {problem}")
    }
}

impl BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.piece > PIECE_LIMIT {
            let limit = PIECE_LIMIT >> 20;
            let problem = format!("one piece of the file is over the limit of {limit} MiB");
            return Err(io::Error::other(problem));
        }
        self.text.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        if amount == 0 {
            return;
        }
        // The buffer is not empty, so this reads nothing and can't fail.
        if let Ok(buffer) = self.text.fill_buf() {
            let used = &buffer[..amount];
            self.line_ends += memchr::memchr_iter(b'\n', used).count() as u64;
            self.at_line_start = used.ends_with(b"\n");
        }
        self.piece += amount;
        self.text.consume(amount);
    }
}

impl Read for Source {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(out)?;
        self.consume(amount);
        Ok(amount)
    }
}

/// Text whose lines end in a carriage return alone. In other text, one redraws a terminal's line.
struct ReturnsAsFeeds<R>(R);

impl<R: Read> Read for ReturnsAsFeeds<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.0.read(out)?;
        returns_to_feeds(&mut out[..amount]);
        Ok(amount)
    }
}

fn returns_to_feeds(text: &mut [u8]) {
    for byte in text.iter_mut().filter(|byte| **byte == b'\r') {
        *byte = b'\n';
    }
}
