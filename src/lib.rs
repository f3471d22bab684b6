//! An embeddable storage engine.

mod base;
mod schema;
mod storage;

pub use base::error::{Error, Result};
pub use base::limits;
pub use schema::catalog::{ColumnDef, ColumnKey, IndexDef, KeyPart, TableDef, asc, desc};
pub use schema::value::{Date, Decimal, FromValue, Timestamp, ToValue, Type, Uuid, Value, ValueRef, Values};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use storage::fuzz;
pub use storage::vfs;
