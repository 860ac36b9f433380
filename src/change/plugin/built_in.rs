//! The languages that are compiled in.

use tree_sitter::Language;

pub struct BuiltIn {
    pub name: &'static str,
    pub text: &'static str,
    /// One for each list in the plugin's `grammar.extensions`.
    pub parsers: &'static [fn() -> Language],
}

macro_rules! built_in {
    ($($name:literal $(=> $($parser:path),+)?;)*) => {
        [$(BuiltIn {
            name: $name,
            text: include_str!(concat!("../../../lang-plugins/", $name, ".toml")),
            parsers: &[$($(|| $parser.into()),+)?],
        }),*]
    };
}

/// Each comes after the one that it extends.
pub const BUILT_IN: &[BuiltIn] = &built_in! {
    "plain";
    "c" => tree_sitter_c::LANGUAGE;
    "cpp" => tree_sitter_cpp::LANGUAGE;
    "csharp" => tree_sitter_c_sharp::LANGUAGE;
    "go" => tree_sitter_go::LANGUAGE;
    "java" => tree_sitter_java::LANGUAGE;
    "javascript" => tree_sitter_javascript::LANGUAGE;
    "kotlin";
    "php" => tree_sitter_php::LANGUAGE_PHP;
    "python" => tree_sitter_python::LANGUAGE;
    "ruby" => tree_sitter_ruby::LANGUAGE;
    "rust" => tree_sitter_rust::LANGUAGE;
    "scala";
    "shell";
    "sql";
    "typescript" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT, tree_sitter_typescript::LANGUAGE_TSX;
};
