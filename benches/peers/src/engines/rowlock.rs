//! rowlock, through its public API, with default options and the same cache as the peers.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Result, ensure};
use rowlock::{
    Alteration, BuildOptions, Commit, Db, IndexDef, IndexHandle, Isolation, Scan, Snapshot, Switch, TableDef,
    TableHandle, Txn, TxnOptions, Type,
};

use crate::data::{self, OwnedRow, Payload, Row};
use crate::engine::{Connection, Durability, Engine, PIPELINE_DEPTH, Reader, Setup, Turnover, Variant, Writer};

// The columns, by position.
const ID: usize = 0;
const K: usize = 1;
const PAYLOAD: usize = 2;

/// Borrows a [`Row`] from a `rowlock::Row` or a `RowRef`. As with the peers, a read by key does not decode the key.
macro_rules! row {
    ($found:expr) => {
        row!($found, $found.get::<u64>(ID)?)
    };
    ($found:expr, $id:expr) => {
        Row { id: $id, k: $found.get::<u64>(K)?, payload: payload($found.get::<&[u8]>(PAYLOAD)?) }
    };
}

#[inline]
fn payload(bytes: &[u8]) -> &Payload {
    bytes.try_into().expect("a payload has its full length")
}

pub struct Rowlock {
    db: Db,
    table: TableHandle,
    by_k: IndexHandle,
    durability: Durability,
    wide: bool,
}

fn definition(wide: bool) -> TableDef {
    let table = TableDef::new("t").column("id", Type::U64).column("k", Type::U64).column("payload", Type::BYTES);
    let table = if wide { table.column("k2", Type::U64).column("k3", Type::U64) } else { table };
    data::indexed_columns(wide).fold(table.primary_key(["id"]), |table, (k, _)| table.index(format!("by_{k}"), [k]))
}

fn wide_values(row: Row<'_>) -> (u64, u64, &[u8], u64, u64) {
    let [k2, k3] = data::extra_keys(row.id);
    (row.id, row.k, row.payload, k2, k3)
}

impl Engine for Rowlock {
    type Connection<'e> = Client<'e>;

    fn open(dir: &Path, setup: Setup) -> Result<Self> {
        let builder = Db::builder().pool_size(setup.cache_bytes()).declare(definition(setup.is_wide()));
        let builder = match setup.variant {
            None => builder,
            Some(Variant::NoChangeBuffer) => builder.change_buffer(Switch::Off),
            Some(Variant::NoAdaptiveHash) => builder.adaptive_hash(Switch::Off),
            Some(Variant::DirectIo) => builder.direct_io(true),
        };
        // A cold run takes nothing over from an earlier one.
        let db = builder.warm_pool(!setup.is_wide()).open_or_create(dir)?;
        let table = db.table("t")?;
        let by_k = table.index("by_k")?;
        Ok(Self { db, table, by_k, durability: Durability::Synced, wide: setup.is_wide() })
    }

    fn load(&mut self, rows: u64) -> Result<()> {
        self.db.write(|txn| {
            let mut loader = self.table.loader(txn, &BuildOptions::new())?;
            data::loaded_rows(rows).try_for_each(|row| match self.wide {
                true => loader.push(wide_values(row.as_row())),
                false => loader.push((row.id, row.k, &row.payload[..])),
            })?;
            loader.finish()
        })?;
        Ok(())
    }

    fn drop_index(&mut self) -> Result<()> {
        self.db.alter_table("t", Alteration::drop_index("by_k"))?;
        Ok(())
    }

    fn build_index(&mut self) -> Result<()> {
        self.db.alter_table("t", Alteration::add_index(IndexDef::new("by_k", ["k"])))?;
        self.by_k = self.table.index("by_k")?;
        Ok(())
    }

    fn is_log(name: &str) -> bool {
        name.starts_with("redo-")
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        self.durability = durability;
        Ok(())
    }

    fn connect(&self) -> Result<Client<'_>> {
        Ok(Client { engine: self, buffer: self.table.new_row(), in_flight: VecDeque::new() })
    }

    fn settle(&mut self) -> Result<()> {
        self.catch_up()?;
        self.db.checkpoint()?;
        Ok(())
    }

    fn catch_up(&self) -> Result<()> {
        self.db.purge()?;
        self.db.merge_changes()?;
        Ok(())
    }

    fn turnover(&self) -> Option<Turnover> {
        let stats = self.db.stats();
        Some(Turnover {
            log_bytes: stats.log.bytes,
            pages_written: stats.pool.pages_written,
            log_segments_recycled: stats.log.segments_recycled,
        })
    }
}

pub struct Client<'e> {
    engine: &'e Rowlock,
    buffer: rowlock::Row,
    in_flight: VecDeque<Commit>,
}

impl Client<'_> {
    fn options(&self) -> TxnOptions {
        match self.engine.durability {
            Durability::Synced => TxnOptions::new(),
            Durability::Unsynced => TxnOptions::new().durability(rowlock::Durability::Write),
        }
    }

    /// Waits for the oldest commits, until at most `left` are in flight.
    fn wait_down_to(&mut self, left: usize) -> Result<()> {
        let oldest = ..self.in_flight.len().saturating_sub(left);
        Ok(self.in_flight.drain(oldest).try_for_each(pollster::block_on)?)
    }
}

impl Connection for Client<'_> {
    type Reader<'t> = View<'t, Snapshot>;
    type Writer<'t> = View<'t, Txn>;

    fn read(&mut self, body: impl FnOnce(&mut Self::Reader<'_>) -> Result<()>) -> Result<()> {
        body(&mut View { engine: self.engine, source: &self.engine.db.snapshot(), buffer: &mut self.buffer })
    }

    fn write(&mut self, mut body: impl FnMut(&mut Self::Writer<'_>) -> Result<()>) -> Result<()> {
        let engine = self.engine;
        engine.db.write_with(self.options(), |txn| body(&mut View { engine, source: txn, buffer: &mut self.buffer }))
    }

    /// For one thread, which meets no conflict.
    fn write_pipelined(&mut self, mut body: impl FnMut(&mut Self::Writer<'_>) -> Result<()>) -> Result<()> {
        self.wait_down_to(PIPELINE_DEPTH - 1)?;
        let txn = self.engine.db.begin_with(self.options())?;
        body(&mut View { engine: self.engine, source: &txn, buffer: &mut self.buffer })?;
        self.in_flight.push_back(txn.commit_async());
        Ok(())
    }

    fn finish_writes(&mut self) -> Result<()> {
        self.wait_down_to(0)
    }

    fn take_oldest(&mut self, _done_below: u64) -> Result<Option<OwnedRow>> {
        let engine = self.engine;
        engine.db.write_with(Isolation::ReadCommitted, |txn| {
            let Some(found) = engine.table.scan(txn).for_update().skip_locked().first()? else { return Ok(None) };
            let job = row!(found).to_owned();
            View { engine, source: txn, buffer: &mut self.buffer }.delete(job.as_row())?;
            Ok(Some(job))
        })
    }
}

pub struct View<'t, R> {
    engine: &'t Rowlock,
    source: &'t R,
    buffer: &'t mut rowlock::Row,
}

fn visit_all(mut scan: Scan, mut visit: impl FnMut(Row<'_>)) -> Result<()> {
    while let Some(found) = scan.next_ref()? {
        visit(row!(found));
    }
    Ok(())
}

impl<R: rowlock::Reader> Reader for View<'_, R> {
    fn get(&mut self, id: u64, visit: impl FnOnce(Row<'_>)) -> Result<()> {
        if self.engine.table.get_into(self.source, id, self.buffer)? {
            visit(row!(self.buffer, id));
        }
        Ok(())
    }

    fn get_many(&mut self, ids: &[u64], mut visit: impl FnMut(usize, Row<'_>)) -> Result<()> {
        self.engine.table.get_each(self.source, ids, |position, found| {
            if let Some(found) = found {
                visit(position, row!(found, ids[position]));
            }
            Ok(())
        })?;
        Ok(())
    }

    fn get_by_k(&mut self, k: u64, visit: impl FnOnce(Row<'_>)) -> Result<()> {
        if self.engine.by_k.get_into(self.source, k, self.buffer)? {
            visit(row!(self.buffer));
        }
        Ok(())
    }

    fn range(&mut self, first: u64, limit: usize, visit: impl FnMut(Row<'_>)) -> Result<()> {
        visit_all(self.engine.table.scan(self.source).range(first..).limit(limit), visit)
    }

    fn scan(&mut self, visit: impl FnMut(Row<'_>)) -> Result<()> {
        visit_all(self.engine.table.scan(self.source), visit)
    }

    fn scan_index(&mut self, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        for (k, tag) in data::indexed_columns(self.engine.wide) {
            let mut scan = self.engine.table.index(&format!("by_{k}"))?.scan(self.source).columns(["id", k]);
            while let Some(entry) = scan.next_ref()? {
                visit(entry.get::<u64>(k)? | tag, entry.get::<u64>(ID)?);
            }
        }
        Ok(())
    }
}

impl Writer for View<'_, Txn> {
    fn get_for_update(&mut self, id: u64) -> Result<Option<OwnedRow>> {
        let Some(found) = self.engine.table.get_for_update(self.source, id)? else { return Ok(None) };
        Ok(Some(row!(found, id).to_owned()))
    }

    fn insert(&mut self, row: Row<'_>) -> Result<()> {
        self.engine.table.insert(self.source, (row.id, row.k, &row.payload[..]))?;
        Ok(())
    }

    fn insert_wide(&mut self, row: Row<'_>) -> Result<()> {
        self.engine.table.insert(self.source, wide_values(row))?;
        Ok(())
    }

    fn set_k(&mut self, old: Row<'_>, k: u64) -> Result<()> {
        self.engine.table.set(self.source, old.id, K, k)?;
        Ok(())
    }

    fn set_payload(&mut self, old: Row<'_>, payload: &Payload) -> Result<()> {
        self.engine.table.set(self.source, old.id, PAYLOAD, &payload[..])?;
        Ok(())
    }

    fn delete(&mut self, old: Row<'_>) -> Result<()> {
        ensure!(self.engine.table.delete(self.source, old.id)?, "row {} was not there to delete", old.id);
        Ok(())
    }
}
