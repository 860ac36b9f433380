//! Nouns that agree with their numbers.

/// "1 test" or "2 tests", for a noun whose plural only adds an s.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", plural_ending(count))
}

pub fn plural_ending(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
