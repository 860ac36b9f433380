//! Finds definitions by a pattern for their start, and brackets or indentation for their end.

use std::ops::Range;

use memchr::{memchr, memchr3, memrchr};

use super::{Code, Definition, patterns::TestRule, spec::Blocks};

/// Scopes that nest deeper are read as functions are: whole.
const MAX_DEPTH: usize = 32;
/// Each of these costs a pass over the rest of the text, and so many mean that it is no code.
const MAX_UNCLOSED: usize = 200;
/// How much of a definition its pattern sees.
const MAX_HEADER_BYTES: usize = 2000;

/// A definition, with what is needed to tell whether it is a test.
struct Found {
    definition: Definition,
    /// Its attributes, and all that its pattern matched.
    header: Range<usize>,
    /// The index of the scope around it.
    parent: Option<usize>,
    /// Whether all of its brackets are closed.
    is_closed: bool,
}

impl Code<'_> {
    pub(super) fn definitions(&self) -> Vec<Definition> {
        self.definitions_around(std::slice::from_ref(&(0..self.len())))
    }

    /// At least the definitions that reach into `places`, which are in order.
    pub fn definitions_around(&self, places: &[Range<usize>]) -> Vec<Definition> {
        let found = self.find(places).into_iter();
        found.map(|found| found.definition).collect()
    }

    pub(super) fn tests(&self) -> Vec<Definition> {
        let all = self.find(std::slice::from_ref(&(0..self.len())));
        let is_test = |found: &&Found| {
            let mut rules = self.patterns.tests.iter();
            rules.any(|rule| self.is_test(found, &all, rule))
        };
        let tests = all.iter().filter(is_test);
        tests.map(|found| found.definition.clone()).collect()
    }

    fn is_test(&self, found: &Found, all: &[Found], rule: &TestRule) -> bool {
        let header = |found: &Found| &self.masked[found.header.clone()];
        let parent = |found: &Found| found.parent.map(|index| &all[index]);
        let mut scopes = std::iter::successors(parent(found), |scope| parent(scope));
        let source = || {
            let span = &found.definition.span;
            let comments = self.masked[..span.start].trim_ascii_end().len();
            &self.text.as_bytes()[comments..span.end]
        };
        rule.header.is_match(header(found))
            && !(rule.unless.as_ref()).is_some_and(|unless| unless.is_match(header(found)))
            && (rule.scope.as_ref()).is_none_or(|each| scopes.all(|s| each.is_match(header(s))))
            && (rule.source.as_ref()).is_none_or(|pattern| pattern.is_match(source()))
    }

    fn find(&self, places: &[Range<usize>]) -> Vec<Found> {
        let mut all: Vec<Found> = Vec::new();
        if self.patterns.definition.is_none() {
            return all;
        }
        let mut open: Vec<usize> = Vec::new();
        let (mut at, mut unclosed) = (0, 0);
        for place in places {
            if at < place.start {
                at = self.top_level_start(at..place.start);
            }
            while let Some(start) = self.next_token(at).filter(|&start| start < place.end) {
                let head = self.after_attributes(start);
                let Some(mut found) = self.definition_at(start, head) else {
                    at = self.next_statement(head);
                    continue;
                };
                open.retain(|&scope| start < all[scope].definition.span.end);
                let around = open.iter().map(|&scope| all[scope].definition.name.clone());
                found.definition.scopes.splice(..0, around);
                found.parent = open.last().copied();
                at = found.definition.span.end;
                if found.definition.is_scope && open.len() < MAX_DEPTH {
                    open.push(all.len());
                    at = self.next_statement(found.header.end - 1);
                }
                unclosed += usize::from(!found.is_closed);
                all.push(found);
                if unclosed > MAX_UNCLOSED {
                    return all;
                }
            }
        }
        all
    }

    /// The last definition in `part` that is not indented: nothing before it can hold what follows.
    fn top_level_start(&self, part: Range<usize>) -> usize {
        let ends = memchr::memrchr_iter(b'\n', &self.masked[part.clone()]);
        let mut starts = ends.map(|end| part.start + end + 1);
        let is_flush = |at: usize| self.masked.get(at).is_some_and(u8::is_ascii_alphabetic);
        let found = starts.find(|&at| at < part.end && is_flush(at) && self.header(at).is_some());
        found.unwrap_or(part.start)
    }

    fn next_token(&self, from: usize) -> Option<usize> {
        let rest = self.masked.get(from..)?.trim_ascii_start();
        (!rest.is_empty()).then(|| self.len() - rest.len())
    }

    /// The next place after `from` where a definition could start.
    fn next_statement(&self, from: usize) -> usize {
        let rest = &self.masked[from.min(self.len())..];
        let end = match self.syntax.blocks {
            Blocks::Braces => memchr3(b'\n', b'{', b';', rest),
            Blocks::Indentation => memchr(b'\n', rest),
        };
        end.map_or(self.len(), |end| from + end + 1)
    }

    fn after_attributes(&self, mut at: usize) -> usize {
        let openers = &self.syntax.attributes;
        while openers
            .iter()
            .any(|o| self.masked[at..].starts_with(o.as_bytes()))
        {
            let mut depth = 0;
            let length = self.masked[at..].iter().enumerate().position(|(i, byte)| {
                depth += bracket(*byte);
                let has_arguments = || self.masked.get(at + i + 1) == Some(&b'(');
                i > 0 && depth <= 0 && byte.is_ascii_whitespace() && !has_arguments()
            });
            match length.and_then(|length| self.next_token(at + length)) {
                Some(next) => at = next,
                None => return self.len(),
            }
        }
        at
    }

    /// The names in the header that starts at `at`, whether it is a scope's, and its end.
    fn header(&self, at: usize) -> Option<(Vec<String>, bool, usize)> {
        let pattern = self.patterns.definition.as_ref()?;
        let rest = &self.masked[at..self.len().min(at + MAX_HEADER_BYTES)];
        let is_keyword = |word: &[u8]| self.patterns.keywords.iter().any(|k| k.as_bytes() == word);
        // Few lines match, and asking only whether one does is several times as quick.
        if !pattern.is_match(rest) {
            return None;
        }
        let captures = pattern.captures(rest)?;
        let groups = || captures.iter().skip(2).flatten();
        if captures[0].is_empty() || groups().any(|name| is_keyword(name.as_bytes())) {
            return None;
        }
        // A name may be a string's content, which only the text has.
        let names = groups().filter_map(|name| self.text.get(at + name.start()..at + name.end()));
        let names = names.map(unescape).collect();
        Some((names, captures.get(1).is_some(), at + captures[0].len()))
    }

    /// The definition whose attributes start at `start`, and whose header starts at `head`.
    fn definition_at(&self, start: usize, head: usize) -> Option<Found> {
        let (mut names, is_scope, header_end) = self.header(head)?;
        let closed = self.end_of(head..header_end);
        let end = closed
            .unwrap_or_else(|| self.end_by_layout(head))
            .max(header_end);
        let definition = Definition {
            name: names.pop()?,
            scopes: names,
            span: self.text.floor_char_boundary(start)..self.text.ceil_char_boundary(end),
            is_scope,
        };
        Some(Found {
            definition,
            header: start..header_end,
            parent: None,
            is_closed: closed.is_some(),
        })
    }

    /// Where the definition with this header ends, unless it leaves a bracket open.
    fn end_of(&self, header: Range<usize>) -> Option<usize> {
        let has_braces = self.syntax.blocks == Blocks::Braces;
        let indent = self.indent_at(header.start);
        let mut depth = 0;
        let mut at = header.start;
        while let Some(&byte) = self.masked.get(at) {
            depth += bracket(byte);
            if depth <= 0 {
                match byte {
                    _ if depth < 0 && has_braces => return Some(at),
                    _ if depth < 0 => depth = 0,
                    b'}' | b';' if has_braces && !self.goes_on(at) => return Some(at + 1),
                    b'\n' if at >= header.end => match self.next_token(at) {
                        Some(next) if self.continues(next, indent) => at = next - 1,
                        _ => return Some(self.masked[..at].trim_ascii_end().len()),
                    },
                    _ => {}
                }
            }
            at += 1;
        }
        (depth <= 0 || !has_braces).then_some(self.len())
    }

    /// Preprocessor branches can leave a bracket open. Then the layout is the best guide.
    fn end_by_layout(&self, head: usize) -> usize {
        let closer = memchr::memmem::find(&self.masked[head..], b"\n}");
        closer.map_or(self.len(), |closer| head + closer + 2)
    }

    /// Whether a closing brace is still within a header, as in Go's `func f() interface{} {`.
    fn goes_on(&self, at: usize) -> bool {
        let mut rest = self.masked[at + 1..].iter();
        self.masked[at] == b'}'
            && rest
                .find(|&&b| b != b' ')
                .is_some_and(|b| b"{,>".contains(b))
    }

    /// Whether the line whose first token is at `at` belongs to a definition indented by `indent`.
    fn continues(&self, at: usize, indent: usize) -> bool {
        let own = self.indent_at(at);
        let starts_with = |word: &String| {
            let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            let rest = self.masked[at..].strip_prefix(word.as_bytes());
            let is_word = word.as_bytes().last().is_some_and(is_name);
            rest.is_some_and(|rest| !is_word || !rest.first().is_some_and(is_name))
        };
        own > indent || (own == indent && self.syntax.continuations.iter().any(starts_with))
    }

    fn indent_at(&self, at: usize) -> usize {
        let before = &self.masked[at.saturating_sub(MAX_HEADER_BYTES)..at];
        let line = &before[memrchr(b'\n', before).map_or(0, |end| end + 1)..];
        line.len() - line.trim_ascii_start().len()
    }
}

fn bracket(byte: u8) -> isize {
    match byte {
        b'(' | b'[' | b'{' => 1,
        b')' | b']' | b'}' => -1,
        _ => 0,
    }
}

fn unescape(name: &str) -> String {
    match name.contains('\\') {
        true => name.replace("\\'", "'").replace("\\\"", "\""),
        false => name.to_owned(),
    }
}
