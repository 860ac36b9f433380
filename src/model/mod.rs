//! Models that score how likely a change is to move a test.

pub mod per_test;
