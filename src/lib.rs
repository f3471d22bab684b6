//! An embeddable storage engine in the manner of InnoDB: durable transactions from many threads at once, with row
//! locks, snapshots, secondary indexes and foreign keys.
//!
//! ```
//! use rowlock::prelude::*;
//!
//! #[derive(Table)]
//! struct User {
//!     #[key(auto)]
//!     id: u64,
//!     #[unique]
//!     email: String,
//! }
//!
//! let db = Db::builder().table::<User>().in_memory()?; // Or `.open_or_create(dir)`.
//! let sign_up = |email: &str| db.write(|tx| tx.insert(&User { id: auto(), email: email.into() }));
//!
//! let id = sign_up("ann@example.com")?;
//! assert_eq!(db.snapshot().get_by(User::EMAIL, "ann@example.com")?.map(|ann| ann.id), Some(id));
//! assert!(sign_up("ann@example.com").unwrap_err().is_duplicate(User::EMAIL));
//! # Ok::<(), rowlock::Error>(())
//! ```
//!
//! | to | start at |
//! |---|---|
//! | open a database | [`Db`], [`Builder`] |
//! | define a table | [`derive(Table)`](macro@Table), [`Field`](trait@Field), [`Builder::table`] |
//! | read and write rows | [`Txn`], [`Reader`], [`TypedScan`] |
//! | do so without structs | [`TableDef`], [`TableHandle`], [`IndexHandle`], [`Scan`], [`Row`] |
//! | change a schema, or load a table | [`Txn::alter_table`], [`Builder::migration`], [`Txn::load`] |
//! | share files, or give space back | [`Txn::create_tablespace`], [`Db::shrink_table`], [`Db::space_by_table`] |
//! | await | [`Txn::commit_async`], and `AsyncDb` with the feature `tokio` |
//! | run a transaction | [`Db::write`], [`Txn`], [`Snapshot`], [`Isolation`], [`Durability`] |
//! | see what is going on | [`Db::activity`], [`Db::stats`], [`Db::check`] |
//! | test against power cuts | [`vfs::SimulatedDisk`] |

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/schema.md")]
#[doc = include_str!("../docs/transactions.md")]
#[doc = include_str!("../docs/operations.md")]
#[doc = include_str!("../docs/testing.md")]
struct Manual;

mod admin;
mod api;
mod base;
mod db;
mod engine;
mod schema;
mod storage;
mod table;
mod txn;

pub use admin::inspect::CheckReport;
#[cfg(feature = "tokio")]
pub use api::asynchronous::AsyncDb;
pub use api::prelude;
#[cfg(feature = "serde")]
pub use api::typed::Json;
#[doc(hidden)]
pub use api::typed::support as __derive;
pub use api::typed::{
    AsColumn, AsField, AsRow, Auto, Column, Field, Index, Key, KeyRange, Keyed, Lend, Parts, Prefix, Projection,
    Reader, RowId, Storable, Table, TypedLoader, TypedRef, TypedScan, Unfit, auto,
};
pub use base::error::{Error, Result};
pub use base::limits;
pub use base::progress::{OnProgress, Progress, Task};
pub use base::switch::Switch;
pub use db::activity::{Activity, SnapshotInfo, TxnActivity};
pub use db::commit::Commit;
pub use db::database::Db;
pub use db::index::{AnyIndex, IndexHandle};
pub use db::loader::Loader;
pub use db::options::{Builder, TxnOptions};
pub use db::reader::Snapshot;
pub use db::scan::{Position, Scan};
pub use db::stats::{AdaptiveHashStats, ChangeBufferStats, LockStats, LogStats, PoolStats, Stats, TransactionStats};
pub use db::table::TableHandle;
pub use db::transaction::{Canceller, Txn};
pub use engine::build::BuildOptions;
pub use engine::sizes::{FileSizes, IndexSize, TableSize};
pub use schema::catalog::{
    Action, Alteration, ColumnDef, ColumnKey, ForeignKey, IndexDef, KeyPart, TableDef, asc, desc, ignore_case,
};
pub use schema::value::{Date, Decimal, FromValue, Timestamp, ToValue, Type, Uuid, Value, ValueRef, Values};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use storage::fuzz;
pub use storage::vfs;
pub use table::row::{Row, RowRef};
pub use table::version::RowVersion;
pub use txn::lock::{LockInfo, LockKind, LockMode, WaitInfo};
pub use txn::options::{Durability, Isolation};
