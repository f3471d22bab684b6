//! An embeddable storage engine in the manner of InnoDB: durable transactions from many threads at once, with row
//! locks, snapshots, secondary indexes and foreign keys.
//!
//! ```
//! use rowlock::{Db, TableDef, Type};
//!
//! let db = Db::in_memory()?; // Or `Db::open_or_create(dir)`.
//! let definition = TableDef::new("user").column("id", Type::U64).column("email", Type::TEXT);
//! let users = db.create_table(definition.primary_key(["id"]).unique_index("by_email", ["email"]))?;
//!
//! db.write(|tx| users.insert(tx, (1, "ann@example.com")))?;
//!
//! let by_email = users.index("by_email")?;
//! let ann = by_email.get(&db.snapshot(), "ann@example.com")?.expect("it was committed");
//! assert_eq!(ann.get::<u64>("id")?, 1);
//!
//! let again = db.write(|tx| users.insert(tx, (2, "ann@example.com")));
//! assert!(again.unwrap_err().is_duplicate(&by_email));
//! # Ok::<(), rowlock::Error>(())
//! ```
//!
//! | to | start at |
//! |---|---|
//! | open a database | [`Db`], [`Builder`] |
//! | define a table | [`TableDef`], [`Type`], [`ForeignKey`] |
//! | read and write rows | [`TableHandle`], [`IndexHandle`], [`Scan`], [`Row`] |
//! | run a transaction | [`Db::write`], [`Txn`], [`Snapshot`], [`Isolation`], [`Durability`] |
//! | see what is going on | [`Db::activity`], [`Db::stats`], [`Db::check`] |
//! | test against power cuts | [`vfs::SimulatedDisk`] |

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/transactions.md")]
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
pub use db::activity::{Activity, SnapshotInfo, TxnActivity};
pub use db::commit::Commit;
pub use db::database::Db;
pub use db::index::{AnyIndex, IndexHandle};
pub use db::loader::Loader;
pub use db::options::{Builder, TxnOptions};
pub use db::reader::Snapshot;
pub use db::scan::{Position, Scan};
pub use db::stats::Stats;
pub use db::table::TableHandle;
pub use db::transaction::{Canceller, Txn};
pub use engine::build::BuildOptions;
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
