//! The typed layer, as a program uses it.

mod allocations;
mod attributes;
mod evolution;
mod example;
#[cfg(all(feature = "chrono", feature = "jiff", feature = "rust_decimal", feature = "serde", feature = "uuid"))]
mod features;
mod fields;
mod harness;
mod keyless;
mod migrations;
mod reads;
mod references;
mod scans;
mod writes;
