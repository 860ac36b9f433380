//! Models that score how likely a change is to move a test, and how well they have done.
//!
//! A score is a log odds on a scale that is the same for every project: that of the weighted
//! examples that the trees are fitted on. [`Blend`] turns it into a probability.

mod backtest;
mod blame;
mod blend;
mod calibration;
mod catch;
mod example;
mod panel;
pub mod per_test;
mod prior;
mod replay;
mod training;
mod trees;

pub use backtest::{Backtest, Bin, Figures, Miss};
pub use blend::{Blend, Scores, Weights};
pub use catch::Catch;
pub use example::{Examples, Lesson};
pub use panel::{Panel, Syllabus};
pub use prior::Prior;
pub use training::{Checkpoint, Training, train};
