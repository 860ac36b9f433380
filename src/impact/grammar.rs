//! What a function looks like in each language that has a tree-sitter grammar.

use tree_sitter::Language;

pub(super) struct Grammar {
    extensions: &'static [&'static str],
    pub language: fn() -> Language,
    /// Kinds of node that are functions, where they have a name and a body.
    pub functions: &'static [&'static str],
    /// Kinds of node whose name qualifies the functions inside.
    pub scopes: &'static [&'static str],
    /// Text that makes a comment an instruction to some tool.
    pub directives: &'static [&'static str],
    /// Definitions are statements, run when the file is loaded, and names are bound only then.
    pub is_dynamic: bool,
    /// The files of a folder see each other's names without importing them.
    pub shares_folder: bool,
}

impl Grammar {
    pub fn for_path(path: &str) -> Option<&'static Self> {
        let extension = path.rsplit_once('.')?.1;
        let has_it = |grammar: &&Self| grammar.extensions.contains(&extension);
        GRAMMARS.iter().find(has_it)
    }
}

const C: Grammar = Grammar {
    extensions: &["c"],
    language: || tree_sitter_c::LANGUAGE.into(),
    functions: &["function_definition"],
    scopes: &[],
    directives: &[],
    is_dynamic: false,
    shares_folder: false,
};

const JAVASCRIPT: Grammar = Grammar {
    extensions: &["js", "jsx", "mjs", "cjs"],
    language: || tree_sitter_javascript::LANGUAGE.into(),
    functions: &[
        "function_declaration",
        "generator_function_declaration",
        "method_definition",
        "function_expression",
        "arrow_function",
    ],
    scopes: &["class_declaration", "abstract_class_declaration", "class"],
    directives: &["@jest-", "@vitest-", "@ts-", "@jsx", "<reference"],
    is_dynamic: true,
    ..C
};

static GRAMMARS: [Grammar; 12] = [
    C,
    JAVASCRIPT,
    Grammar {
        extensions: &["ts", "mts", "cts"],
        language: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        ..JAVASCRIPT
    },
    Grammar {
        extensions: &["tsx"],
        language: || tree_sitter_typescript::LANGUAGE_TSX.into(),
        ..JAVASCRIPT
    },
    Grammar {
        extensions: &["h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"],
        language: || tree_sitter_cpp::LANGUAGE.into(),
        scopes: &[
            "namespace_definition",
            "class_specifier",
            "struct_specifier",
        ],
        ..C
    },
    Grammar {
        extensions: &["cs"],
        language: || tree_sitter_c_sharp::LANGUAGE.into(),
        functions: &[
            "method_declaration",
            "constructor_declaration",
            "accessor_declaration",
        ],
        scopes: &[
            "class_declaration",
            "struct_declaration",
            "record_declaration",
            "interface_declaration",
            "property_declaration",
        ],
        ..C
    },
    Grammar {
        extensions: &["go"],
        language: || tree_sitter_go::LANGUAGE.into(),
        functions: &["function_declaration", "method_declaration"],
        directives: &[
            "//go:",
            "+build",
            "//export ",
            "#cgo",
            "#include",
            "Output:",
            "output:",
        ],
        shares_folder: true,
        ..C
    },
    Grammar {
        extensions: &["java"],
        language: || tree_sitter_java::LANGUAGE.into(),
        functions: &["method_declaration", "constructor_declaration"],
        scopes: &[
            "class_declaration",
            "enum_declaration",
            "record_declaration",
            "interface_declaration",
        ],
        ..C
    },
    Grammar {
        extensions: &["php"],
        language: || tree_sitter_php::LANGUAGE_PHP.into(),
        functions: &["function_definition", "method_declaration"],
        scopes: &["class_declaration", "trait_declaration", "enum_declaration"],
        directives: &[
            "@dataProvider",
            "@depends",
            "@test",
            "@ORM",
            "@Route",
            "@Assert",
        ],
        ..C
    },
    Grammar {
        extensions: &["py"],
        language: || tree_sitter_python::LANGUAGE.into(),
        scopes: &["class_definition"],
        directives: &["#!", "coding:", "coding="],
        is_dynamic: true,
        ..C
    },
    Grammar {
        extensions: &["rb"],
        language: || tree_sitter_ruby::LANGUAGE.into(),
        functions: &["method", "singleton_method"],
        scopes: &["class", "module"],
        directives: &["#!", "coding:", "frozen_string_literal:"],
        is_dynamic: true,
        ..C
    },
    Grammar {
        extensions: &["rs"],
        language: || tree_sitter_rust::LANGUAGE.into(),
        functions: &["function_item"],
        scopes: &["mod_item", "impl_item", "trait_item"],
        ..C
    },
];
