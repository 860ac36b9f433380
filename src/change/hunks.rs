//! Where two texts differ, by line.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};
use memchr::{memchr_iter, memrchr_iter};

/// Equal lines kept around the part that differs, so that a hunk can slide to a natural boundary.
const MARGIN_LINES: usize = 16;

/// Whole lines of the old text, and those of the new text that replace them, as bytes.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn between(old: &str, new: &str) -> Vec<Hunk> {
    if old == new {
        return Vec::new();
    }
    if old.is_empty() || new.is_empty() {
        let (old, new) = (0..old.len(), 0..new.len());
        return vec![Hunk { old, new }];
    }
    // Most edits are small, and comparing bytes is much quicker than hashing lines.
    let (head, tail) = equal_ends(old.as_bytes(), new.as_bytes());
    let [old, new] = [old, new].map(|text| &text[head..text.len() - tail]);
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);

    let [old, new] = [old, new].map(|text| {
        let ends = memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        Vec::from_iter([0].into_iter().chain(ends).chain([text.len()]))
    });
    let bytes = |starts: &[usize], lines: Range<u32>| {
        head + starts[lines.start as usize]..head + starts[lines.end as usize]
    };
    let hunks = diff.hunks().map(|hunk| Hunk {
        old: bytes(&old, hunk.before),
        new: bytes(&new, hunk.after),
    });
    hunks.collect()
}

/// How many bytes of whole, equal lines can be left off the start and off the end.
fn equal_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    const BLOCK: usize = 64;
    let equal_bytes = |blocks: &mut dyn Iterator<Item = (&[u8], &[u8])>| {
        BLOCK * blocks.take_while(|(old, new)| old == new).count()
    };
    let head = equal_bytes(&mut old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK)));
    let (old_rest, new_rest) = (&old[head..], &new[head..]);
    let blocks = old_rest.rchunks_exact(BLOCK);
    let tail = equal_bytes(&mut blocks.zip(new_rest.rchunks_exact(BLOCK)));
    (
        lines_before(old, head, MARGIN_LINES),
        old.len() - lines_after(old, old.len() - tail, MARGIN_LINES),
    )
}

/// The start of the line that is `count` lines above the one at `at`.
pub fn lines_before(text: &[u8], at: usize, count: usize) -> usize {
    let end = memrchr_iter(b'\n', &text[..at]).nth(count);
    end.map_or(0, |end| end + 1)
}

/// The end of the line that is `count` lines below the one at `at`.
pub fn lines_after(text: &[u8], at: usize, count: usize) -> usize {
    let end = memchr_iter(b'\n', &text[at..]).nth(count);
    end.map_or(text.len(), |end| at + end + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn hunks_turn_the_old_text_into_the_new(
            ends in "(é{0,9}\n){0,40}",
            old in "[ab \n]{0,60}",
            new in "[ab \n]{0,60}",
        ) {
            let [old, new] = [old, new].map(|middle| format!("{ends}{middle}{ends}"));
            let mut patched = old.clone();
            for hunk in super::between(&old, &new).into_iter().rev() {
                patched.replace_range(hunk.old, &new[hunk.new]);
            }
            prop_assert_eq!(patched, new);
        }
    }
}
