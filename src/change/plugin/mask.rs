//! Tells code from comments and strings, in one pass and without parsing.

use std::{cmp::Reverse, ops::Range};

use memchr::{memchr, memmem};

use super::{
    patterns::Patterns,
    spec::{Fault, Quote, Syntax},
};

/// A one-line string that is not closed within this many bytes is taken for a stray quote.
const MAX_STRING_LINE: usize = 10_000;
/// The same for a here-document.
const MAX_HEREDOC: usize = 100_000;

/// A text beside a copy in which comments and the insides of strings are spaces.
///
/// Offsets are the same in both. Line ends inside a string are spaces too, so that its lines are
/// never taken for lines of code.
pub struct Code<'a> {
    pub(super) text: &'a str,
    pub(super) masked: Vec<u8>,
    pub(super) syntax: &'a Syntax,
    pub(super) patterns: &'a Patterns,
    strings: Vec<Range<usize>>,
}

/// Everything that starts a comment or a string, longest first.
pub struct Openers {
    all: Vec<Opener>,
    /// Whether a byte is the first of some opener, letters aside.
    triggers: [bool; 256],
}

struct Opener {
    text: String,
    /// The letters that it starts with, as in `r#"`. Letters are too common to stop at.
    letters: usize,
    opens: Opens,
}

enum Opens {
    LineComment,
    BlockComment { close: String },
    String(Quote),
    Heredoc,
    Nothing,
}

impl Openers {
    pub fn new(syntax: &Syntax) -> Result<Self, Fault> {
        let mut all = Vec::new();
        let mut triggers = [false; 256];
        let mut add = |key: &str, text: &str, close: &str, opens| {
            let letters = text.bytes().position(|byte| !byte.is_ascii_alphabetic());
            let (Some(letters), false) = (letters, close.is_empty()) else {
                let problem = "a delimiter can't be empty, or open with letters alone";
                return Err(Fault::new(format!("syntax.{key}"), problem));
            };
            triggers[usize::from(text.as_bytes()[letters])] = true;
            let text = text.to_owned();
            all.push(Opener {
                text,
                letters,
                opens,
            });
            Ok(())
        };
        for text in &syntax.line_comments {
            add("line_comments", text, text, Opens::LineComment)?;
        }
        for (open, close) in &syntax.block_comments {
            let opens = Opens::BlockComment {
                close: close.clone(),
            };
            add("block_comments", open, close, opens)?;
        }
        for quote in &syntax.strings {
            add(
                "strings",
                &quote.open,
                quote.close(),
                Opens::String(quote.clone()),
            )?;
        }
        if let Some(text) = &syntax.heredoc {
            add("heredoc", text, text, Opens::Heredoc)?;
        }
        for text in &syntax.code {
            add("code", text, text, Opens::Nothing)?;
        }
        all.sort_by_key(|opener| Reverse(opener.text.len()));
        Ok(Self { all, triggers })
    }

    /// The opener triggered at `at`, and where it starts, which is not before `from`.
    fn at(&self, bytes: &[u8], from: usize, at: usize) -> Option<(&Opener, usize)> {
        self.all.iter().find_map(|opener| {
            let text = opener.text.as_bytes();
            let start = at.checked_sub(opener.letters).filter(|&s| s >= from)?;
            let is_here = text[opener.letters] == bytes[at] && bytes[start..].starts_with(text);
            is_here.then_some((opener, start))
        })
    }
}

impl Quote {
    fn close(&self) -> &str {
        self.close.as_deref().unwrap_or(&self.open)
    }

    /// The length of the string that `rest` starts inside, if it is one.
    fn length(&self, rest: &[u8]) -> Option<usize> {
        let close = self.close().as_bytes();
        if self.character && rest.first() != Some(&b'\\') {
            let length = rest.first()?.leading_ones().max(1) as usize;
            return rest.get(length..)?.starts_with(close).then_some(length);
        }
        let limit = if self.multiline {
            rest.len()
        } else {
            rest.len().min(MAX_STRING_LINE)
        };
        let mut at = 0;
        while at < limit {
            match rest[at] {
                b'\\' if !self.raw => at += 1,
                b'\n' if !self.multiline => return None,
                byte if byte == close[0] && rest[at..].starts_with(close) => return Some(at),
                _ => {}
            }
            at += 1;
        }
        self.multiline.then_some(rest.len())
    }
}

impl<'a> Code<'a> {
    pub(super) fn new(
        text: &'a str,
        end: usize,
        syntax: &'a Syntax,
        patterns: &'a Patterns,
    ) -> Self {
        let bytes = &text.as_bytes()[..end];
        let mut code = Self {
            text,
            masked: bytes.to_vec(),
            syntax,
            patterns,
            strings: Vec::new(),
        };
        if text.starts_with('\u{feff}') {
            code.masked[..end.min(3)].fill(b'\n');
        }
        let openers = &patterns.openers;
        let is_trigger = |&byte: &u8| openers.triggers[usize::from(byte)];
        let mut from = 0;
        while let Some(skipped) = bytes[from..].iter().position(is_trigger) {
            from = match openers.at(bytes, from, from + skipped) {
                Some((opener, start)) => code.mask(bytes, opener, start).min(end),
                None => from + skipped + 1,
            };
        }
        code
    }

    /// Blanks what `opener` opens at `start`, and says where code goes on.
    fn mask(&mut self, bytes: &[u8], opener: &Opener, start: usize) -> usize {
        let inside = start + opener.text.len();
        let rest = &bytes[inside..];
        match &opener.opens {
            Opens::Nothing => inside,
            Opens::LineComment => {
                let end = inside + memchr(b'\n', rest).unwrap_or(rest.len());
                self.masked[start..end].fill(b' ');
                end
            }
            Opens::BlockComment { close } => {
                let nested = self.syntax.comments_nest.then_some(opener.text.as_bytes());
                let end = inside + comment_length(rest, nested, close.as_bytes());
                let comment = self.masked[start..end].iter_mut();
                comment.for_each(|byte| *byte = if *byte == b'\n' { b'\n' } else { b' ' });
                end
            }
            Opens::String(quote) => {
                let may_open = quote.after.as_ref().is_none_or(|after| {
                    let before = self.masked[..start].trim_ascii_end().last();
                    before.is_some_and(|byte| after.as_bytes().contains(byte))
                });
                match may_open.then(|| quote.length(rest)).flatten() {
                    Some(length) => self.string(inside..inside + length) + quote.close().len(),
                    None => inside,
                }
            }
            Opens::Heredoc => match heredoc(rest) {
                Some(body) => self.string(inside + body.start..inside + body.end),
                None => inside,
            },
        }
    }

    fn string(&mut self, content: Range<usize>) -> usize {
        self.masked[content.clone()].fill(b' ');
        self.strings.push(content.clone());
        content.end
    }

    /// How many bytes of the text are covered.
    pub fn len(&self) -> usize {
        self.masked.len()
    }

    /// Adds one to the counter of each kind that a line is of, the first counter aside.
    pub fn count(&self, line: Range<usize>, counters: &mut [u32; 16]) {
        let line = self.masked[line].trim_ascii();
        if !line.is_empty() {
            for kind in self.patterns.counters.matches(line) {
                counters[kind + 1] += 1;
            }
        }
    }

    /// The content of strings, as far as it is within `part`.
    pub fn literals(&self, part: Range<usize>) -> impl Iterator<Item = &'a str> {
        let first = self
            .strings
            .partition_point(|string| string.end <= part.start);
        let strings = self.strings[first..].iter();
        let text = self.text;
        strings
            .take_while(move |string| string.start < part.end)
            .filter_map(move |string| {
                text.get(string.start.max(part.start)..string.end.min(part.end))
            })
    }
}

/// The length of the comment that `rest` starts inside, with its closing delimiter.
fn comment_length(rest: &[u8], nested: Option<&[u8]>, close: &[u8]) -> usize {
    let (mut depth, mut at) = (1, 0);
    for end in memmem::find_iter(rest, close) {
        depth += nested.map_or(0, |open| memmem::find_iter(&rest[at..end], open).count());
        (depth, at) = (depth - 1, end + close.len());
        if depth == 0 {
            return at;
        }
    }
    rest.len()
}

/// The body of a here-document, given what follows its opener: `EOF`, `~SQL`, `-'END'`.
///
/// Only a name in capitals counts, which keeps shifts and appends apart. The body runs to the end
/// of the closing name.
fn heredoc(rest: &[u8]) -> Option<Range<usize>> {
    let is_name = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
    let marks = rest.iter().take(3).take_while(|b| b" -~'\"\\".contains(b));
    let name = &rest[marks.count()..];
    let (name, after) = name.split_at(name.iter().take_while(|b| is_name(b)).count());
    if name.is_empty() || after.first().is_some_and(u8::is_ascii_alphanumeric) {
        return None;
    }
    let rest = &rest[..rest.len().min(MAX_HEREDOC)];
    let start = memchr(b'\n', rest)?;
    let body = &rest[start..];
    let is_closing = |&at: &usize| {
        let mut before = body[..at].iter().rev();
        before.find(|byte| !b" \t".contains(byte)) == Some(&b'\n')
            && (body.get(at + name.len())).is_none_or(|byte| b"\r\n;,)".contains(byte))
    };
    let closing = memmem::find_iter(body, name).find(is_closing)?;
    Some(start..start + closing + name.len())
}
