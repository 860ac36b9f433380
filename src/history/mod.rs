//! The catalogue of tests, and what changed when.

mod finder;

pub use finder::{Finder, Role};
