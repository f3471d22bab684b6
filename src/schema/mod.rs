//! Column types, table definitions, and the encodings of keys and rows. Nothing here does I/O.
//!
//! Each module imports only from those after it: `catalog`, `row`, `key`, `value`.

pub(crate) mod catalog;
pub(crate) mod key;
pub(crate) mod row;
pub(crate) mod value;

#[cfg(test)]
mod strategies;
