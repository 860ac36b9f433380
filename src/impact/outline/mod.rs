//! A source file as its functions and the code outside them, without comments or layout.
//!
//! Two versions of a function are the same when their tokens and their tree's shape are, so moving
//! it, reformatting it or editing a comment changes nothing.

mod syntax;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, ops::RangeInclusive};

use tree_sitter::{Node, Parser};

use crate::change::Grammar;

/// Larger files are generated, and count as if they had no grammar.
const MOST_BYTES: usize = 8 << 20;

/// What lies deeper is compared as plain text, which errs towards finding a change.
const MOST_DEPTH: usize = 200;

pub(super) struct Outline {
    pub grammar: &'static Grammar,
    /// By qualified name. Functions of one name, such as overloads, are one.
    pub functions: BTreeMap<String, Function>,
    /// The code that is in no function.
    pub outside: String,
    /// Those of Rust, whose examples are run as tests.
    pub doc_comments: String,
    pub has_errors: bool,
    pub line_count: usize,
}

#[derive(Default)]
pub(super) struct Function {
    /// The lines, from 1, that run only when it is called.
    pub lines: Vec<RangeInclusive<u32>>,
    /// Decorators and annotations, as they are written.
    pub decorators: String,
    pub signature: String,
    pub body: String,
    pub is_method: bool,
    pub is_nested: bool,
    /// It may run while compiling, where no coverage tool looks.
    pub is_compile_time: bool,
}

impl Function {
    /// Whether a call of it would show in coverage. An empty body has no line to show.
    pub fn is_traceable(&self) -> bool {
        !self.lines.is_empty() && !self.is_compile_time
    }

    /// Whether its body has one of these lower-case words, alone or as part of a name.
    pub fn has_any(&self, wanted: &[&str]) -> bool {
        let body = self.body.to_ascii_lowercase();
        wanted.iter().any(|word| body.contains(word))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.signature == other.signature && self.body == other.body
    }
}

/// The last part of a qualified name.
pub(super) fn bare_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

pub(super) fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c| !is_in_name(c))
        .filter(|name| !name.is_empty())
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether code has this name, and not just as part of a longer one.
pub(super) fn has_word(code: &str, word: &str) -> bool {
    code.match_indices(word).any(|(start, _)| {
        !code[..start].ends_with(is_in_name) && !code[start + word.len()..].starts_with(is_in_name)
    })
}

impl Outline {
    /// `None` for a language without a grammar.
    pub fn of(path: &str, text: &str) -> Option<Self> {
        let (grammar, language) =
            Grammar::with_parser(path).filter(|_| text.len() <= MOST_BYTES)?;
        // A checkout on Windows differs from its commit in nothing else.
        let text = text.replace("\r\n", "\n");
        let mut parser = Parser::new();
        parser.set_language(&language).ok()?;
        let tree = parser.parse(&text, None)?;
        let mut reader = Reader {
            grammar,
            text: &text,
            functions: BTreeMap::new(),
            doc_comments: String::new(),
            scopes: Vec::new(),
            open_functions: 0,
            depth: 0,
        };
        let mut outside = String::new();
        reader.write(tree.root_node(), &mut outside);
        Some(Self {
            grammar,
            functions: reader.functions,
            outside,
            doc_comments: reader.doc_comments,
            has_errors: tree.root_node().has_error(),
            line_count: text.lines().count(),
        })
    }
}

struct Reader<'a> {
    grammar: &'static Grammar,
    text: &'a str,
    functions: BTreeMap<String, Function>,
    doc_comments: String,
    scopes: Vec<String>,
    open_functions: usize,
    depth: usize,
}

impl Reader<'_> {
    const OPEN: char = '\u{1}';
    const CLOSE: char = '\u{2}';

    /// Appends the node's tokens and shape, less the functions in it, which are set aside.
    fn write(&mut self, node: Node, out: &mut String) {
        let text = syntax::text(node, self.text);
        if syntax::is_comment(node) && !self.grammar.directives.iter().any(|d| text.contains(d)) {
            let doc = node.child_by_field_name("doc");
            self.doc_comments.extend(doc.map(|_| text));
            return;
        }
        let start = out.len();
        out.push(Self::OPEN);
        if syntax::is_verbatim(node) || self.depth >= MOST_DEPTH {
            out.push_str(text);
        } else {
            let is_scope = syntax::is_among(node, &self.grammar.scopes);
            let outer_scopes = self.scopes.len();
            self.scopes
                .extend(is_scope.then(|| syntax::name(node, self.text)).flatten());
            self.depth += 1;
            self.write_children(node, None, out);
            self.depth -= 1;
            self.scopes.truncate(outer_scopes);
        }
        match out.len() > start + 1 {
            true => out.push(Self::CLOSE),
            false => out.truncate(start),
        }
    }

    fn write_children(&mut self, node: Node, except: Option<Node>, out: &mut String) {
        let mut prefixes = Vec::new();
        let mut end = node.start_byte();
        for child in node.children(&mut node.walk()) {
            // Some tokens have no node of their own.
            out.push_str(self.text.get(end..child.start_byte()).unwrap_or("").trim());
            end = child.end_byte();
            if syntax::is_prefix(child) || syntax::is_comment(child) && !prefixes.is_empty() {
                prefixes.push(child);
                continue;
            }
            match self.as_function(child) {
                Some((name, body)) => self.set_aside(child, name, body, &prefixes, out),
                None => {
                    let kept = Some(child).filter(|&child| Some(child) != except);
                    for &part in prefixes.iter().chain(&kept) {
                        self.write(part, out);
                    }
                }
            }
            prefixes.clear();
        }
        for prefix in prefixes {
            self.write(prefix, out);
        }
        out.push_str(self.text.get(end..node.end_byte()).unwrap_or("").trim());
    }

    fn as_function<'tree>(&self, node: Node<'tree>) -> Option<(String, Node<'tree>)> {
        if !syntax::is_among(node, &self.grammar.functions) {
            return None;
        }
        Some((
            syntax::name(node, self.text)?,
            node.child_by_field_name("body")?,
        ))
    }

    /// Files a function under its name, and appends to `out` what of it acts without a call.
    fn set_aside(
        &mut self,
        node: Node,
        name: String,
        body: Node,
        prefixes: &[Node],
        out: &mut String,
    ) {
        let (mut signature, mut code) = (String::new(), String::new());
        let (is_nested, is_method) = (self.open_functions > 0, !self.scopes.is_empty());
        let is_method = is_method || name.contains('.');
        let is_implicit = self.grammar.is_called_implicitly(bare_name(&name));
        self.scopes.push(name);
        self.open_functions += 1;
        self.depth += 1;
        for &prefix in prefixes {
            self.write(prefix, &mut signature);
        }
        self.write_children(node, Some(body), &mut signature);
        self.write(body, &mut code);
        self.depth -= 1;
        self.open_functions -= 1;
        let name = self.scopes.join(".");
        self.scopes.pop();

        let decorators = syntax::decorators(node, prefixes);
        let decorators = Vec::from_iter(decorators.map(|node| syntax::text(node, self.text)));
        // A decorator runs on loading, and may register the function and show its docstring.
        if is_nested
            || !decorators
                .iter()
                .all(|text| syntax::is_inert(text, self.grammar))
        {
            out.push_str(&signature);
            out.extend(syntax::docstring(body).map(|node| syntax::text(node, self.text)));
        } else if is_implicit {
            out.push_str(&name);
        }

        let first = syntax::first_statement(body);
        let first = first.map(|statement| {
            if self.grammar.is_dynamic {
                statement
            } else {
                node
            }
        });
        let line = |point: tree_sitter::Point| point.row as u32 + 1;
        let function = self.functions.entry(name).or_default();
        function
            .lines
            .extend(first.map(|first| line(first.start_position())..=line(node.end_position())));
        function.decorators.extend(decorators);
        function.signature.push_str(&signature);
        function.body.push_str(&code);
        function.is_method = is_method;
        function.is_nested = is_nested;
        function.is_compile_time |= syntax::is_compile_time(node, self.text);
    }
}
