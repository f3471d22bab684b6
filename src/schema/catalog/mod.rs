//! Table definitions, and the immutable schemas that turn values into a table's keys and rows.

mod admit;
mod alter;
mod alteration;
mod changes;
mod column;
mod column_key;
mod definition;
mod details;
mod foreign_key;
mod index;
mod keys;
mod link;
mod record;
mod table;
mod tagged;
#[cfg(test)]
mod tests;
mod validate;

pub(crate) use alter::Rename;
pub use alteration::Alteration;
pub use column::ColumnDef;
pub use column_key::ColumnKey;
pub use definition::TableDef;
pub use foreign_key::{Action, ForeignKey};
pub use index::{IndexDef, KeyPart, asc, desc, ignore_case};
pub(crate) use link::LinkEnd;
pub(crate) use table::{AutoColumn, PartInfo, Place, TableSchema};

use crate::base::error::Error;

#[cold]
fn past_limit(what: String, size: usize, limit: usize) -> Error {
    Error::Limit { what, size: size as u64, limit: limit as u64 }
}

fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}
