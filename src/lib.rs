//! testcast predicts which tests will behave differently after a code change.
//!
//! Data moves through the modules in one direction, which `docs/architecture.md` draws.

pub mod change;
pub mod cli;
pub mod config;
pub mod evidence;
pub mod history;
pub mod id;
pub mod impact;
pub mod matrix;
pub mod model;
pub mod progress;
pub mod project;
pub mod results;
pub mod runner;
pub mod select;
pub mod store;
mod web;
mod wording;
