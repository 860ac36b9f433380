use super::*;

fn outline(path: &str, text: &str) -> Outline {
    let outline = Outline::of(path, text).unwrap();
    assert!(!outline.has_errors, "{text}");
    outline
}

/// The functions that differ, after "outside" if the rest does.
fn differences(path: &str, old: &str, new: &str) -> Vec<String> {
    let (old, new) = (outline(path, old), outline(path, new));
    let is_same = |name: &str, f| old.functions.get(name).is_some_and(|old| old.is_like(f));
    let changed = new.functions.iter().filter(|(name, f)| !is_same(name, f));
    let outside = (old.outside != new.outside).then(|| "outside".to_owned());
    outside
        .into_iter()
        .chain(changed.map(|(name, _)| name.clone()))
        .collect()
}

#[test]
fn functions_are_known_by_qualified_name_in_every_language() {
    for (path, text, names) in [
        (
            "a.py",
            "class A:\n  @x\n  def f(s):\n    def g(): h()\n",
            "A.f A.f.g",
        ),
        (
            "a.c",
            "int p(void);\nstatic char **f(int x) { g(); }\nint (*h(void))(int) { g(); }",
            "f h",
        ),
        (
            "a.cpp",
            "namespace n { struct S { int &f() { g(); } }; void T::h() { g(); } }",
            "n.S.f n.T.h",
        ),
        (
            "a.go",
            "package a\nfunc F() { g() }\nfunc (c *Cart[T]) G() { g() }\n",
            "Cart.G F",
        ),
        (
            "a.rs",
            "mod m { impl<T> Tr for S<T> { fn f() { g() } } }",
            "m.S.f",
        ),
        (
            "A.java",
            "class A { A() { g(); } class B { void f() { g(); } } }",
            "A.A A.B.f",
        ),
        (
            "a.cs",
            "class A { int P { get { return 1; } } void F() => G(); }",
            "A.F A.P.get",
        ),
        (
            "a.js",
            "export const f = () => { g() }; class A { m() { g() } } x(() => 1)",
            "A.m f",
        ),
        ("a.ts", "export function f(x: number) { g() }", "f"),
        ("a.tsx", "const F = () => <p>hi</p>;", "F"),
        (
            "a.rb",
            "module M\n class A\n  def self.f\n   g\n  end\n end\nend\n",
            "M.A.f",
        ),
        ("a.php", "<?php class A { function f() { g(); } }", "A.f"),
    ] {
        let found = Vec::from_iter(outline(path, text).functions.into_keys());
        assert_eq!(found.join(" "), names, "{path}");
    }
    assert!(Outline::of("a.kt", "fun f() {}").is_none());
}

#[test]
fn comments_layout_order_and_line_ends_are_no_change() {
    let old = "def f(a):\n    return a+1\ndef g():\n    return '''x\ny'''\n";
    let new = "# hi\r\ndef g():\r\n  return '''x\r\ny'''\r\n\r\ndef f( a ):\r\n  # why\r\n  return a + 1\r\n";
    assert_eq!(differences("a.py", old, new), [""; 0]);
    let old = "#[inline]\nfn f() { g() }";
    assert_eq!(
        differences(
            "a.rs",
            old,
            "/// Doc.\n#[inline]\n// x\nfn f() { /* y */ g() }"
        ),
        [""; 0]
    );
}

#[test]
fn indentation_strings_and_directives_are_changes() {
    let old = "def f():\n  if a:\n    b()\n    c('x\\n y')\n";
    assert_eq!(
        differences("a.py", old, &old.replace("    c", "  c")),
        ["f"]
    );
    assert_eq!(differences("a.py", old, &old.replace(" y", "  y")), ["f"]);
    let old = "int f() { return '\t'; }";
    assert_eq!(differences("a.c", old, &old.replace('\t', " ")), ["f"]);
    let old = "//go:build linux\npackage a\n";
    assert_eq!(
        differences("a.go", old, &old.replace("linux", "js")),
        ["outside"]
    );
}

#[test]
fn what_acts_without_a_call_is_outside() {
    let old = "N = 1\n@route('/a')\ndef f():\n  'Help.'\n  g()\nclass A:\n  x = 2\n";
    assert_eq!(differences("a.py", old, &old.replace("g()", "h()")), ["f"]);
    for (from, to) in [("1", "3"), ("/a", "/b"), ("Help", "Aid"), ("2", "4")] {
        assert_eq!(
            differences("a.py", old, &old.replace(from, to))[0],
            "outside",
            "{from}"
        );
    }
    let with = |more: &str| differences("a.py", old, &format!("{old}{more}"));
    assert_eq!(
        with("  def __eq__(a, b):\n    g()\n"),
        ["outside", "A.__eq__"]
    );
    assert_eq!(with("  @property\n  def p(a):\n    g()\n"), ["A.p"]);
}

#[test]
fn what_is_inert_or_implicit_depends_on_the_language() {
    // Rust's `#[expect]` does nothing, and this registers a validator on loading.
    let old = "@api.expect(cart)\ndef f():\n  g()\n";
    let new = old.replace("cart", "order");
    assert_eq!(differences("a.py", old, &new), ["outside", "f"]);
    let new = "<?php class A { function __toString() { g(); } }";
    let found = differences("a.php", "<?php class A { }", new);
    assert_eq!(found, ["outside", "A.__toString"]);
}

#[test]
fn a_new_plain_function_leaves_the_outside_alone() {
    for (path, old, more) in [
        ("a.rs", "fn f() { g() }\n", "#[test]\nfn h() { g() }\n"),
        (
            "a.go",
            "package a\nfunc f() { g() }\n",
            "\nfunc h() { g() }\n",
        ),
        (
            "a.js",
            "export function f() { g() }\n",
            "export function h() { g() }\n",
        ),
    ] {
        assert_eq!(differences(path, old, &format!("{old}{more}")), ["h"]);
    }
}

#[test]
fn a_def_line_is_no_sign_of_a_call() {
    let text = "@overload\ndef f(): ...\ndef f(\n  a=1,\n):\n  'Doc.'\n  return a\n";
    assert_eq!(outline("a.py", text).functions["f"].lines, [7..=7]);
    assert_eq!(
        outline("a.c", "int f()\n{\n  g();\n}\n").functions["f"].lines,
        [1..=4]
    );
}

#[test]
fn empty_and_compile_time_functions_are_not_traceable() {
    for (path, text) in [
        ("a.py", "def f():\n  'Doc.'\n"),
        ("a.rs", "pub const fn f() -> u8 { 1 }"),
        ("a.cpp", "constexpr int f() { return 1; }"),
    ] {
        assert!(!outline(path, text).functions["f"].is_traceable(), "{path}");
    }
}

#[test]
fn deep_nesting_is_compared_as_text() {
    let nested = |value| {
        format!(
            "def f():\n  {}{value}{}\n",
            "(".repeat(20_000),
            ")".repeat(20_000)
        )
    };
    assert_eq!(differences("a.py", &nested(1), &nested(2)), ["f"]);
}
