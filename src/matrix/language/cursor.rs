//! The words and symbols of constraints.

use miette::{Report, Result};

use crate::matrix::source::Source;

/// A place in the text. It always rests on a token, past any space and comments.
pub struct Cursor<'a> {
    pub source: &'a Source,
    pub rest: &'a str,
    /// Where the last token ended.
    end: usize,
    /// Remarks on what has been read.
    pub notes: Vec<String>,
    /// How many combinations the model's comparisons so far span between them.
    pub compared: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Source, text: &'a str, compared: usize) -> Self {
        let mut cursor = Self {
            source,
            rest: text,
            end: 0,
            notes: Vec::new(),
            compared,
        };
        cursor.advance(0);
        cursor
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
        self.end = self.source.span(self.rest).start;
        loop {
            let token = self.rest.trim_start();
            let starts_line = self.rest[..self.rest.len() - token.len()].contains('\n');
            self.rest = token;
            if !(starts_line && token.starts_with('#')) {
                break;
            }
            self.rest = &token[token.find('\n').unwrap_or(token.len())..];
        }
    }

    /// The text that has been read since `rest` was `start`.
    pub fn since(&self, start: &str) -> &'a str {
        let start = self.source.span(start).start;
        &self.source.text[start..self.end.max(start)]
    }

    /// Passes a symbol, or a keyword in any case, if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        let in_word = |text: &str| text.starts_with(|c: char| c.is_ascii_alphabetic());
        let found = self
            .rest
            .split_at_checked(token.len())
            .is_some_and(|(next, after)| {
                next.eq_ignore_ascii_case(token) && !(in_word(token) && in_word(after))
            });
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        match self.eat(token) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{token}`"))),
        }
    }

    pub fn expected(&self, what: &str) -> Report {
        let at_end = &self.source.text[self.end..self.end];
        self.source.error(
            self.rest.split_whitespace().next().unwrap_or(at_end),
            format!("expected {what}"),
            r#"a constraint reads like: IF [os] = "linux" AND [cores] > 2 THEN [db] IN {"a", "b"};"#,
        )
    }

    /// The text between two marks, if the first is next. A backslash escapes `\`, `"` and `]`.
    pub fn enclosed(&mut self, open: char, close: char) -> Result<Option<String>> {
        let Some(inner) = self.rest.strip_prefix(open) else {
            return Ok(None);
        };
        let mut text = String::new();
        let mut characters = inner.char_indices();
        while let Some((at, character)) = characters.next() {
            match character {
                '\n' if open != '(' => break,
                '\\' => match characters.next() {
                    Some((_, escaped @ ('\\' | '"' | ']'))) => text.push(escaped),
                    _ => {
                        let help = r#"write \\ for a backslash; only \, " and ] are escaped"#;
                        return Err(self.source.error(&inner[at..=at], "unknown escape", help));
                    }
                },
                _ if character == close => {
                    self.advance(at + 2);
                    return Ok(Some(text));
                }
                _ => text.push(character),
            }
        }
        let message = format!("this {open} is not closed");
        Err(self
            .source
            .error(&self.rest[..1], message, format!("add {close}")))
    }

    pub fn number(&mut self) -> Option<f64> {
        let numeric = |c: &u8| c.is_ascii_digit() || b"+-.eE".contains(c);
        let longest = self.rest.bytes().take(400).take_while(numeric).count();
        let parse = |length| Some((length, super::number(&self.rest[..length])?));
        let (length, number) = (1..=longest).rev().find_map(parse)?;
        self.advance(length);
        Some(number)
    }
}
