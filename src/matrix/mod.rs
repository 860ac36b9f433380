//! Configuration matrices: few configurations that between them hold every reachable combination
//! of values. `docs/matrices.md` describes the language, which is PICT's.
//!
//! ```
//! use testcast::matrix::{Model, Options, Source, Syntax};
//!
//! let text = "os: linux, macos, windows\ndb: postgres, mysql, sqlite\ncache: on, off";
//! let model = Model::parse(&Source::new("example", text), Syntax::default())?;
//! assert_eq!(model.generate(&Options::default())?.rows.len(), 9);
//! # Ok::<(), miette::Report>(())
//! ```
//!
//! `language` reads a [`Model`], and `goal` says which tuples it asks for. From there on all is
//! numbers: `array` finds rows that obey the `rules`, with the help of the `solver`, and `order`
//! sorts them. `sheet` turns rows into text, and `table` turns text into rows.

mod array;
mod blame;
mod check;
mod generate;
mod goal;
mod inputs;
mod language;
mod model;
mod order;
mod random;
mod rules;
mod sheet;
mod solver;
mod source;
mod space;
mod submodels;
mod table;
mod tune;
mod tuples;

pub use self::{
    array::Effort,
    blame::{Blame, Cause, Trial},
    check::{Update, Verdict},
    generate::{Array, Options},
    goal::Strength,
    model::{Model, Syntax},
    order::Gain,
    sheet::{Format, Sheet},
    source::Source,
    space::{Combination, Row, Value},
    tune::{Best, Estimate, Measurements, Tuning},
};
