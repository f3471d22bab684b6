//! The typed layer: a struct is a table.
//!
//! T1. Derived code knows its fields by their numbers in the struct. Only a `binding` knows where those are stored.
//! T2. A binding belongs to one version of one table, and is looked up after the call has resolved that version.
//! T3. A stored column that the struct lacks is never fetched, and is written as `Unchanged`.
//! T4. A value is stored and read exactly, or the call fails.
//!
//! What is generic over a struct only turns its fields into values and back. The rest of a call is compiled once, here,
//! and not for each struct in the caller's crate.

mod binding;
mod builder;
mod constants;
mod derives;
mod field;
mod key;
mod load;
mod lookup;
mod reader;
mod row;
mod rows;
mod scan;
#[doc(hidden)]
pub mod support;
mod table;
mod write;

pub use constants::{AsColumn, Column, Index};
pub use derives::{Field, Projection, Table};
#[cfg(feature = "serde")]
pub use field::json::Json;
pub use field::{Auto, Field, Lend, Storable, Unfit, auto};
pub use key::{AsField, Key, KeyRange, Parts, Prefix};
pub use load::{AsRow, TypedLoader};
pub use reader::Reader;
pub use row::TypedRef;
pub use scan::TypedScan;
pub use table::{Keyed, Projection, RowId, Table};
