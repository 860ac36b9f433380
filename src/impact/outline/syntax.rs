//! Questions about single nodes. The grammars name things so alike that one answer serves all.

use std::iter::successors;

use tree_sitter::Node;

use crate::change::Grammar;

pub fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub fn is_among(node: Node, kinds: &[String]) -> bool {
    kinds.iter().any(|kind| kind == node.kind())
}

pub fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

/// Whether white space inside the node matters.
pub fn is_verbatim(node: Node) -> bool {
    let kind = node.kind();
    let parts = ["string", "heredoc", "nowdoc", "regex", "char", "text"];
    parts.iter().any(|part| kind.contains(part))
}

/// Whether the node belongs to the definition that follows it.
pub fn is_prefix(node: Node) -> bool {
    matches!(node.kind(), "decorator" | "attribute_item" | "export")
}

fn children(node: Node) -> impl Iterator<Item = Node> {
    (0..node.child_count()).filter_map(move |index| node.child(index))
}

/// The name of a function or scope. It holds dots where the definition names its own class.
pub fn name(node: Node, source: &str) -> Option<String> {
    let named = match node.kind() {
        "impl_item" => node.child_by_field_name("type"),
        "arrow_function" | "function_expression" => {
            let holder = node.parent()?;
            let fields = ["name", "key", "property", "left"];
            fields
                .iter()
                .find_map(|field| holder.child_by_field_name(field))
        }
        _ => node.child_by_field_name("name").or_else(|| declared(node)),
    };
    let receiver = node.child_by_field_name("receiver");
    let receiver = receiver.and_then(|list| list.named_child(0)?.child_by_field_name("type"));
    let parts = receiver.into_iter().chain([named?]).map(|part| {
        let text = text(part, source).trim_start_matches(['*', '&']);
        // Type parameters are left out, since renaming one does not make another function.
        let plain = text
            .split(['<', '['])
            .next()
            .filter(|plain| !plain.is_empty());
        String::from_iter(plain.unwrap_or(text).split_whitespace()).replace("::", ".")
    });
    Some(Vec::from_iter(parts).join(".")).filter(|name| !name.is_empty())
}

/// The name at the heart of a C declarator.
fn declared(function: Node) -> Option<Node> {
    let inner = |node: &Node<'_>| node.kind().ends_with("declarator");
    successors(function.child_by_field_name("declarator"), |node| {
        let last = || children(*node).filter(Node::is_named).last();
        inner(node).then(|| node.child_by_field_name("declarator").or_else(last))?
    })
    .last()
}

pub fn decorators<'tree>(
    function: Node<'tree>,
    prefixes: &[Node<'tree>],
) -> impl Iterator<Item = Node<'tree>> {
    let modifiers = children(function).filter(|child| child.kind() == "modifiers");
    let inside = children(function).chain(modifiers.flat_map(children));
    prefixes.iter().copied().chain(inside).filter(|node| {
        let kinds = [
            "decorator",
            "attribute_item",
            "annotation",
            "marker_annotation",
            "attribute_list",
            "attribute_specifier",
        ];
        kinds.contains(&node.kind())
    })
}

/// Whether a decorator is known to do nothing until its function is called.
pub fn is_inert(decorator: &str, grammar: &Grammar) -> bool {
    let path = decorator.split(['(', '=']).next().unwrap_or(decorator);
    let last = super::identifiers(path).last();
    (grammar.inert_decorators.iter()).any(|word| Some(word.as_str()) == last)
}

pub fn is_compile_time(function: Node, source: &str) -> bool {
    children(function).any(|child| match child.kind() {
        "function_modifiers" => text(child, source).contains("const"),
        "type_qualifier" => matches!(text(child, source), "constexpr" | "consteval"),
        _ => false,
    })
}

fn statements(body: Node) -> impl Iterator<Item = Node> {
    children(body).filter(|&child| child.is_named() && !is_comment(child))
}

/// Whether the statement is a lone value of this kind, which runs no code.
fn is_lone(statement: Node, kind: &str) -> bool {
    let value = statement
        .child(0)
        .filter(|_| statement.kind() == "expression_statement");
    statement.child_count() == 1 && value.is_some_and(|value| value.kind() == kind)
}

pub fn docstring(body: Node) -> Option<Node> {
    statements(body)
        .next()
        .filter(|&first| is_lone(first, "string"))
}

/// The first statement that a coverage tool could see run.
pub fn first_statement(body: Node) -> Option<Node> {
    statements(body)
        .find(|&statement| !is_lone(statement, "string") && !is_lone(statement, "ellipsis"))
}
