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

use self::{canopydb::Canopy, lmdb::Lmdb, redb::Redb, redb::WideRedb, rowlock::Rowlock, sqlite::Sqlite};
use crate::engine::{Engine, Variant};
use crate::options::Options;
use crate::workloads::run_all;

/// The engine whose ratio to the others is reported.
pub const OURS: &str = "rowlock";
/// The one peer that is not a B-tree.
pub const ROCKSDB: &str = "rocksdb";

pub struct Entrant {
    pub name: &'static str,
    pub variant: Option<Variant>,
    /// Runs the chosen workloads in this process, and prints a measurement of each.
    pub run: fn(&Options) -> Result<()>,
}

impl Entrant {
    /// Engines of one family can open each other's files.
    pub fn family(&self) -> &'static str {
        self.name.split_once('_').map_or(self.name, |(family, _)| family)
    }
}

pub fn is_peer(name: &str) -> bool {
    !name.starts_with(OURS)
}

const fn entrant<E: Engine>(name: &'static str) -> Entrant {
    Entrant { name, variant: None, run: run_all::<E, E> }
}

const fn variant(name: &'static str, variant: Variant) -> Entrant {
    Entrant { variant: Some(variant), ..entrant::<Rowlock>(name) }
}

pub const ENGINES: &[Entrant] = &[
    entrant::<Rowlock>(OURS),
    variant("rowlock_no_buffer", Variant::NoChangeBuffer),
    variant("rowlock_no_hash", Variant::NoAdaptiveHash),
    variant("rowlock_direct", Variant::DirectIo),
    entrant::<Lmdb<false>>("lmdb"),
    entrant::<Lmdb<true>>("lmdb_writemap"),
    entrant::<Sqlite>("sqlite"),
    Entrant { name: "redb", variant: None, run: run_all::<Redb, WideRedb> },
    entrant::<Canopy>("canopydb"),
    #[cfg(feature = "rocksdb")]
    entrant::<rocksdb::Rocks>(ROCKSDB),
];
