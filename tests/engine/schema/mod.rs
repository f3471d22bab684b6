//! Schema changes, generated keys, bulk loads and temporary tables.

mod auto_increment;
mod columns;
pub mod fixture;
mod foreign_keys;
mod indexes;
mod loads;
mod model;
mod old_views;
mod progress;
mod shrinks;
mod tablespaces;
mod temporary;
mod transactions;
