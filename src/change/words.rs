//! The words of a text: what a diff and a test can have in common in any language.

const SHORTEST: usize = 3;
const LONGEST: usize = 60;

/// Visits each identifier of 3 to 60 characters in lower case, then its parts if it has several.
///
/// ```
/// let mut found = Vec::new();
/// testcast::change::words::each("if parseURL(x)", |word| found.push(word.to_owned()));
/// assert_eq!(found, ["parseurl", "parse", "url"]);
/// ```
pub fn each(text: &str, mut visit: impl FnMut(&str)) {
    let mut lowered = String::new();
    let mut rest = text;
    let starts = |byte: u8| byte.is_ascii_alphabetic() || byte == b'_';
    while let Some(start) = rest.bytes().position(starts) {
        let characters = rest[start..].chars().take(LONGEST);
        let characters = characters.take_while(|&c| c == '_' || c.is_alphanumeric());
        let (count, bytes) = characters.fold((0, 0), |(n, len), c| (n + 1, len + c.len_utf8()));
        let identifier = &rest[start..start + bytes];
        rest = &rest[start + bytes..];
        if count < SHORTEST {
            continue;
        }
        if identifier.bytes().all(|byte| byte.is_ascii_lowercase()) {
            visit(identifier);
            continue;
        }
        lowered.clear();
        lowered.push_str(identifier);
        lowered.make_ascii_lowercase();
        visit(&lowered);
        let mut parts = parts(identifier.as_bytes());
        if let (Some(first), Some(second)) = (parts.next(), parts.next()) {
            for part in [first, second].into_iter().chain(parts) {
                visit(&lowered[part]);
            }
        }
    }
}

/// Runs of capitals, and runs of small letters with the capital before them.
fn parts(identifier: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let run =
        |from: usize, is: fn(&u8) -> bool| identifier[from..].iter().take_while(|b| is(b)).count();
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < identifier.len() {
            let start = at;
            let capitals = run(at, u8::is_ascii_uppercase);
            let small = run(at + capitals, u8::is_ascii_lowercase);
            at += match (capitals, small) {
                (0, 0 | 1) => {
                    at += 1;
                    continue;
                }
                (2.., 1..) => capitals - 1,
                _ => capitals + small,
            };
            return Some(start..at);
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    fn words(text: &str) -> String {
        let mut found = Vec::new();
        super::each(text, |word| found.push(word.to_owned()));
        found.join(" ")
    }

    #[test]
    fn identifiers_are_split_at_underscores_and_capitals() {
        assert_eq!(words("round_tax"), "round_tax round tax");
        assert_eq!(words("HTTPServer2"), "httpserver2 http server");
        assert_eq!(words("Cart __init__ x_axis"), "cart __init__ x_axis");
    }

    #[test]
    fn numbers_and_short_names_are_no_words() {
        assert_eq!(words("if a1 == 1000: 12abc"), "abc");
    }

    proptest! {
        #[test]
        fn any_text_gives_words_of_bounded_length(text in "[a-cA-C_1 éЖ€]{0,200}") {
            prop_assert!(words(&text).split(' ').all(|word| word.chars().count() <= 60));
        }
    }
}
