//! The adapters, and the list of them.

mod canopydb;
mod kv;
mod lmdb;
pub mod redb;
#[cfg(feature = "rocksdb")]
mod rocksdb;
mod rowlock;
mod sqlite;
#[cfg(test)]
mod tests;

use anyhow::Result;

use crate::options::Options;
use crate::workloads::run_all;

/// The engine whose ratio to the others is reported.
pub const OURS: &str = "rowlock";

pub struct Entrant {
    pub name: &'static str,
    /// Runs the chosen workloads in this process, and prints a measurement of each.
    pub run: fn(&str, &Options) -> Result<()>,
}

pub const ENGINES: &[Entrant] = &[
    Entrant { name: OURS, run: run_all::<rowlock::Rowlock> },
    Entrant { name: "lmdb", run: run_all::<lmdb::Lmdb<false>> },
    Entrant { name: "lmdb_writemap", run: run_all::<lmdb::Lmdb<true>> },
    Entrant { name: "sqlite", run: run_all::<sqlite::Sqlite> },
    Entrant { name: "redb", run: run_all::<redb::Redb> },
    Entrant { name: "canopydb", run: run_all::<canopydb::Canopy> },
    #[cfg(feature = "rocksdb")]
    Entrant { name: "rocksdb", run: run_all::<rocksdb::Rocks> },
];
