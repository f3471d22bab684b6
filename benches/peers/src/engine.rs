//! What a workload may ask of an engine. Every call is dispatched statically.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::{OwnedRow, Payload, Row};

pub const PIPELINE_DEPTH: usize = 64;

/// What an engine is opened for.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    pub mode: Mode,
    pub variant: Option<Variant>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    /// The table fits in the cache.
    #[default]
    Warm,
    /// The wide table is loaded or verified, with no cap on memory.
    ColdLoad,
    /// It is read or written at random, under the cap.
    ColdRandom,
    /// It is scanned, under the cap.
    ColdScan,
}

/// One option of rowlock's that is not at its default.
#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    NoChangeBuffer,
    NoAdaptiveHash,
    DirectIo,
}

impl Setup {
    pub fn is_wide(self) -> bool {
        self.mode != Mode::Warm
    }

    pub fn is_capped(self) -> bool {
        matches!(self.mode, Mode::ColdRandom | Mode::ColdScan)
    }

    /// The cache of every engine that has one.
    pub fn cache_bytes(self) -> usize {
        if self.is_capped() { 128 << 20 } else { 1 << 30 }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    /// Written at commit, but not synced.
    Unsynced,
}

/// An open database that holds the table `t` and its index on `k`.
pub trait Engine: Sized {
    type Connection<'e>: Connection + Send
    where
        Self: 'e;

    /// Opens the table in a directory, or creates it in an empty one, with synced commits.
    fn open(dir: &Path, setup: Setup) -> Result<Self>;

    /// Fills the empty table with [`crate::data::loaded_rows`], durably, by the engine's fastest way.
    fn load(&mut self, rows: u64) -> Result<()>;

    /// Deletes the index, and leaves the rows. Never timed.
    fn drop_index(&mut self) -> Result<()>;

    /// Makes the index again from the stored rows, durably, by the engine's fastest way.
    fn build_index(&mut self) -> Result<()>;

    /// Whether the file or directory with this name holds log, and not data.
    fn is_log(_name: &str) -> bool {
        false
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()>;

    /// Gives what one thread works through.
    fn connect(&self) -> Result<Self::Connection<'_>>;

    /// Writes and syncs everything, and leaves no background work for the next workload to pay for. Never timed.
    fn settle(&mut self) -> Result<()>;

    /// Finishes the work that counts as part of the commits so far: rowlock's purge, and its buffered changes.
    fn catch_up(&self) -> Result<()> {
        Ok(())
    }

    /// The running totals of an engine that has to show a steady state: rowlock.
    fn turnover(&self) -> Option<Turnover> {
        None
    }
}

pub trait Connection {
    type Reader<'t>: Reader;
    type Writer<'t>: Writer;

    /// Runs `body` in a snapshot of its own.
    fn read(&mut self, body: impl FnOnce(&mut Self::Reader<'_>) -> Result<()>) -> Result<()>;

    /// Runs `body` in a transaction and commits it, rerunning both after a conflict.
    fn write(&mut self, body: impl FnMut(&mut Self::Writer<'_>) -> Result<()>) -> Result<()>;

    /// Like `write`, but an engine that can may return with up to [`PIPELINE_DEPTH`] commits not yet durable.
    fn write_pipelined(&mut self, body: impl FnMut(&mut Self::Writer<'_>) -> Result<()>) -> Result<()> {
        self.write(body)
    }

    /// Waits for the commits in flight.
    fn finish_writes(&mut self) -> Result<()> {
        Ok(())
    }

    /// Deletes the first row that no other transaction is taking, commits, and gives the row.
    ///
    /// No row is left below `done_below`, so an engine may start there, and not step over what it has deleted.
    fn take_oldest(&mut self, done_below: u64) -> Result<Option<OwnedRow>> {
        let mut taken: Option<OwnedRow> = None;
        self.write(|writer| {
            taken = None;
            writer.range(done_below, 1, |row| taken = Some(row.to_owned()))?;
            taken.as_ref().map_or(Ok(()), |job| writer.delete(job.as_row()))
        })?;
        Ok(taken)
    }
}

/// Each call lends the rows that it finds to `visit`, and passes over missing ones.
pub trait Reader {
    fn get(&mut self, id: u64, visit: impl FnOnce(Row<'_>)) -> Result<()>;

    /// Lends each row with its position in `ids`.
    fn get_many(&mut self, ids: &[u64], mut visit: impl FnMut(usize, Row<'_>)) -> Result<()> {
        ids.iter().enumerate().try_for_each(|(position, &id)| self.get(id, |row| visit(position, row)))
    }

    /// The first row with this `k`, through the index.
    fn get_by_k(&mut self, k: u64, visit: impl FnOnce(Row<'_>)) -> Result<()>;

    /// The first `limit` rows from `first` on, in key order.
    fn range(&mut self, first: u64, limit: usize, visit: impl FnMut(Row<'_>)) -> Result<()>;

    /// Every row, in key order.
    fn scan(&mut self, visit: impl FnMut(Row<'_>)) -> Result<()>;

    /// Every `(k, id)` of the index, in order, without the rows. The wide table's other indexes follow, tagged.
    fn scan_index(&mut self, visit: impl FnMut(u64, u64)) -> Result<()>;
}

/// `old` is always the row as `get_for_update` gave it, so that no engine has to read it again.
pub trait Writer: Reader {
    fn get_for_update(&mut self, id: u64) -> Result<Option<OwnedRow>>;

    /// Fails if the id is taken.
    fn insert(&mut self, row: Row<'_>) -> Result<()>;

    /// The same for the wide table.
    fn insert_wide(&mut self, row: Row<'_>) -> Result<()>;

    fn set_k(&mut self, old: Row<'_>, k: u64) -> Result<()>;

    fn set_payload(&mut self, old: Row<'_>, payload: &Payload) -> Result<()>;

    fn delete(&mut self, old: Row<'_>) -> Result<()>;
}

/// How much an engine has logged, written back and recycled.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Turnover {
    pub log_bytes: u64,
    pub pages_written: u64,
    pub log_segments_recycled: u64,
}

impl Turnover {
    /// What `engine` has done since its totals were `start`.
    pub fn since(start: Option<Self>, engine: &impl Engine) -> Option<Self> {
        start.zip(engine.turnover()).map(|(start, now)| Self {
            log_bytes: now.log_bytes - start.log_bytes,
            pages_written: now.pages_written - start.pages_written,
            log_segments_recycled: now.log_segments_recycled - start.log_segments_recycled,
        })
    }

    pub fn has_recycled(self) -> bool {
        self.pages_written > 0 && self.log_segments_recycled > 0
    }
}
