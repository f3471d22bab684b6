//! Table definitions, and the immutable schemas that turn values into a table's keys and rows.

mod admit;
mod column_key;
mod definition;
mod foreign_key;
mod keys;
mod link;
mod record;
mod table;
mod tagged;
#[cfg(test)]
mod tests;
mod validate;

pub use column_key::ColumnKey;
pub use definition::{ColumnDef, IndexDef, KeyPart, TableDef, asc, desc};
pub use foreign_key::{Action, ForeignKey};
pub(crate) use link::LinkShape;
pub(crate) use table::{IndexSchema, PartInfo, TableSchema};

use crate::base::error::Error;

#[cold]
fn past_limit(what: String, size: usize, limit: usize) -> Error {
    Error::Limit { what, size: size as u64, limit: limit as u64 }
}
