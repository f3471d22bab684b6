//! The typed layer, as a program uses it.

mod allocations;
pub mod attributes;
mod evolution;
mod example;
mod features;
mod fields;
mod harness;
mod keyless;
mod migrations;
mod reads;
mod references;
mod scans;
mod writes;

/// `TRYBUILD=overwrite` writes the expected messages anew.
#[test]
fn misuse_does_not_compile_and_the_error_points_at_it() {
    trybuild::TestCases::new().compile_fail("tests/typed/misuse/*.rs");
}
