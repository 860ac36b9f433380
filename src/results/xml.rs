//! XML as a stream of tags, for test and coverage reports.
//!
//! Only the five built-in entities and character references are resolved. One that a document
//! declares is never expanded or fetched, and stays as it is written.

use std::{
    borrow::Cow,
    io::{self, BufRead},
};

use miette::Result;
use quick_xml::{
    Reader, XmlVersion,
    errors::{Error, IllFormedError},
    escape::unescape,
    events::{BytesStart, Event},
};

use super::source::{DEPTH_LIMIT, Source};

/// Names are without their namespace prefix. An empty element opens and closes like any other.
pub enum Node<'a> {
    Open(Element<'a>),
    /// The plain text at the start of the element that just opened, where that was asked for.
    Text(&'a str),
    Close(&'a str),
}

pub struct Element<'a> {
    tag: &'a BytesStart<'a>,
    source: &'a Source,
}

impl<'a> Element<'a> {
    pub fn name(&self) -> &'a str {
        self.tag.local_name().into_inner()
    }

    pub fn source(&self) -> &'a Source {
        self.source
    }

    /// The values of these attributes, in one pass. One that is absent is empty.
    pub fn attributes<const N: usize>(&self, names: [&str; N]) -> Result<[Cow<'a, str>; N]> {
        let mut values = [const { Cow::Borrowed("") }; N];
        // The check for repeated attributes takes quadratic time.
        for attribute in self.tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| self.source.error(error))?;
            let key = attribute.key.into_inner();
            if let Some(index) = names.iter().position(|name| *name == key) {
                let resolved = attribute.normalized_value(XmlVersion::Implicit1_0);
                values[index] = resolved.unwrap_or(attribute.value);
            }
        }
        Ok(values)
    }
}

/// The name of the root element of a document that starts with `head`.
pub fn root(head: &str) -> Option<&str> {
    let mut reader = Reader::from_str(head);
    loop {
        // The name is taken before the tag is parsed, so that a cut inside the tag keeps it.
        let rest = head.get(reader.buffer_position() as usize..)?;
        let tag = rest.trim_start().strip_prefix('<')?;
        if !tag.starts_with(['?', '!']) {
            let (name, _) = tag.split_once(|c: char| c.is_whitespace() || c == '>' || c == '/')?;
            return name.rsplit(':').next();
        }
        reader.read_event().ok()?;
    }
}

/// Visits a whole document, and refuses one that is cut off or ill-formed.
///
/// Text is passed over without being held, but for that of the elements named in `with_text`.
pub fn walk(
    source: Source,
    with_text: &[&str],
    mut visit: impl FnMut(Node) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::from_reader(source);
    let mut buffer = Vec::new();
    let mut depth = 0;
    loop {
        buffer.clear();
        skip_text(reader.get_mut()).map_err(|error| reader.get_ref().error(error))?;
        let event = reader.read_event_into(&mut buffer);
        let source = reader.get_ref();
        match event.map_err(|error| refusal(source, error))? {
            Event::Start(_) if depth == DEPTH_LIMIT => {
                let problem = format!("elements nest deeper than the limit of {DEPTH_LIMIT}");
                return Err(source.error(problem));
            }
            Event::Start(ref tag) => {
                depth += 1;
                visit(Node::Open(Element { tag, source }))?;
                if with_text.contains(&tag.local_name().into_inner()) {
                    let text = read_text(reader.get_mut());
                    let text = text.map_err(|error| reader.get_ref().error(error))?;
                    visit(Node::Text(&unescape(&text).unwrap_or(Cow::Borrowed(&text))))?;
                }
            }
            Event::Empty(ref tag) => {
                visit(Node::Open(Element { tag, source }))?;
                visit(Node::Close(tag.local_name().into_inner()))?;
            }
            Event::End(tag) => {
                depth -= 1;
                visit(Node::Close(tag.local_name().into_inner()))?;
            }
            Event::Eof if depth > 0 => return Err(source.cut_off("its closing tags")),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn refusal(source: &Source, error: Error) -> miette::Report {
    match error {
        Error::Syntax(_) | Error::IllFormed(IllFormedError::MissingEndTag(_)) => {
            source.error(format!("the report is cut off or damaged: {error}"))
        }
        _ => source.error(error),
    }
}

/// Passes over text and CDATA, which the parser would hold whole. Tests can print gigabytes.
fn skip_text(source: &mut Source) -> io::Result<()> {
    loop {
        skip_until(source, |byte| byte == b'<')?;
        if !source.fill_buf()?.starts_with(b"<![CDATA[") {
            return Ok(());
        }
        let mut last = [0; 3];
        skip_until(source, |byte| {
            last = [last[1], last[2], byte];
            last == *b"]]>"
        })?;
    }
}

fn skip_until(source: &mut Source, mut is_end: impl FnMut(u8) -> bool) -> io::Result<()> {
    loop {
        source.release();
        let buffer = source.fill_buf()?;
        let length = buffer.len();
        let end = buffer.iter().position(|&byte| is_end(byte));
        source.consume(end.unwrap_or(length));
        if end.is_some() || length == 0 {
            return Ok(());
        }
    }
}

fn read_text(source: &mut Source) -> io::Result<String> {
    let mut text = Vec::new();
    loop {
        let buffer = source.fill_buf()?;
        let length = memchr::memchr(b'<', buffer).unwrap_or(buffer.len());
        if length == 0 {
            return String::from_utf8(text).map_err(io::Error::other);
        }
        text.extend(&buffer[..length]);
        source.consume(length);
    }
}
