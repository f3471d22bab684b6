//! What most programs need: `use rowlock::prelude::*`.

pub use super::typed::{Field, Projection, Reader, RowId, Table, auto};
pub use crate::base::error::{Error, Result};
pub use crate::db::database::Db;
pub use crate::db::options::TxnOptions;
pub use crate::db::reader::Snapshot;
pub use crate::db::transaction::Txn;
pub use crate::schema::value::{Date, Decimal, Timestamp, Uuid};
pub use crate::txn::options::{Durability, Isolation};
