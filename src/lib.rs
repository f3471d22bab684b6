//! An embeddable storage engine.

mod admin;
mod base;
mod db;
mod engine;
mod schema;
mod storage;
mod table;
mod txn;

pub use admin::inspect::CheckReport;
pub use base::error::{Error, Result};
pub use base::limits;
pub use db::activity::{Activity, SnapshotInfo, TxnActivity};
pub use db::database::Db;
pub use db::index::IndexHandle;
pub use db::options::{Builder, TxnOptions};
pub use db::reader::{Reader, Snapshot};
pub use db::scan::{Position, Scan};
pub use db::stats::Stats;
pub use db::table::TableHandle;
pub use db::transaction::{Canceller, Txn};
pub use schema::catalog::{Action, ColumnDef, ColumnKey, ForeignKey, IndexDef, KeyPart, TableDef, asc, desc};
pub use schema::value::{Date, Decimal, FromValue, Timestamp, ToValue, Type, Uuid, Value, ValueRef, Values};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use storage::fuzz;
pub use storage::vfs;
pub use table::row::{Row, RowRef};
pub use table::version::RowVersion;
pub use txn::lock::{LockInfo, LockKind, LockMode, WaitInfo};
pub use txn::options::{Durability, Isolation};

#[cfg(doctest)]
#[doc = include_str!("../docs/transactions.md")]
struct TransactionsManual;
