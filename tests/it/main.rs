//! End-to-end tests. They form one program, so that the libraries are linked once.

mod support;

mod cli;

mod record;

mod reports;

mod resultcloud;

mod matrix;
mod matrix_analysis;
mod matrix_arrays;
mod matrix_pict;

mod impact;

mod store;

mod bucket;

mod finder;
mod shared_store;

mod base;
mod store_faults;

mod change;

mod patch;

mod runners;

mod runs;

mod backfill;

mod run;

mod damage;
mod faults;
mod init;
mod labels;
mod layers;
mod learning;
mod manual;
mod nightly;
mod plan;
mod selection;
mod shop;
mod web;
mod week;
