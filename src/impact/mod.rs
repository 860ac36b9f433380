//! Test impact analysis: which tests executed which functions, and so what a change can affect.
//!
//! ```text
//! report ─▶ paths ─▶ sources ─▶ import, build ─▶ map ─▶ analysis, focus, queries
//!                    (outline)                  (text)
//! ```
//!
//! Where coverage can't show that a test is unaffected, the test is affected.

mod analysis;
mod build;
mod focus;
mod import;
mod map;
mod names;
mod outline;
mod paths;
mod queries;
mod report;
mod sharing;
mod sources;
mod text;

pub use analysis::Impact;
pub use build::{Build, Built, Recipe};
pub use focus::Focus;
pub use import::import;
pub use map::{Map, Reach, Tests, Unit};
pub use paths::is_leftover;
pub use sources::Sources;
