//! Data that is larger than the pool. The counters say what was read.

mod direct_io;
mod read_ahead;
mod resizing;
mod scan_resistance;
mod warming;

use std::ops::Range;

use rowlock::{BuildOptions, Builder, Db, Reader, Result, Scan, TableDef, TableHandle, Type};

use crate::harness::{noise, stepped};

const POOL_BYTES: usize = 4 << 20;
const POOL_PAGES: u64 = 255;
const ROWS_PER_LEAF: u64 = 15;
const BODY_BYTES: usize = 1000;

/// A small pool that starts cold.
fn small() -> Builder {
    stepped().pool_size(POOL_BYTES).warm_pool(false)
}

fn row(id: u64) -> (u64, u32, u64, Vec<u8>) {
    (id, fastrand::Rng::with_seed(id).u32(..), id, noise(id, BODY_BYTES))
}

/// Loads a table of about so many leaves. One index is in the rows' order, and the other in none.
fn load(db: &Db, name: &str, leaves: u64) -> TableHandle {
    let def = TableDef::new(name).column("id", Type::U64).column("hash", Type::U32).column("rank", Type::U64);
    let def = def.column("body", Type::BYTES).primary_key(["id"]);
    let table = db.create_table(def.index("by_hash", ["hash"]).index("by_rank", ["rank"])).unwrap();
    db.write(|tx| {
        let mut loader = table.loader(tx, &BuildOptions::new())?;
        (0..leaves * ROWS_PER_LEAF).try_for_each(|id| loader.push(row(id)))?;
        loader.finish()
    })
    .unwrap();
    table
}

/// Reads a scan to its end, checks each row's body, and returns how many there were.
fn drain(mut scan: Scan) -> u64 {
    let mut rows = 0;
    while let Some(row) = scan.next_ref().unwrap() {
        assert!(row.get::<&[u8]>("body").unwrap() == noise(row.get("id").unwrap(), BODY_BYTES));
        rows += 1;
    }
    rows
}

/// Looks up one row in each of these leaves.
fn visit(table: &TableHandle, reader: &impl Reader, leaves: Range<u64>) {
    leaves.for_each(|leaf| assert!(table.get(reader, leaf * ROWS_PER_LEAF).unwrap().is_some()));
}

#[derive(Debug, PartialEq)]
struct Reads {
    pages: u64,
    ahead: u64,
}

fn reads_of<T>(db: &Db, work: impl FnOnce() -> T) -> Reads {
    let before = db.stats().pool;
    work();
    let after = db.stats().pool;
    Reads { pages: after.pages_read - before.pages_read, ahead: after.pages_read_ahead - before.pages_read_ahead }
}

fn step_until_idle(db: &Db) -> Result<()> {
    while db.step()? {}
    Ok(())
}

#[test]
fn hits_misses_and_pages_in_use_are_counted() {
    let db = small().adaptive_hash(rowlock::Switch::Off).in_memory().unwrap();
    let table = load(&db, "t", 100);
    db.evict_pages().unwrap();
    let before = db.stats().pool;
    (0..100).for_each(|_| visit(&table, &db.snapshot(), 0..100));
    let after = db.stats().pool;
    assert!(before.pages < 10, "{before:?}"); // The statistics read a few bitmaps.
    assert_eq!((after.pages - before.pages, after.pages_read - before.pages_read), (101, 101));
    assert!((after.hits - before.hits).abs_diff(2 * 100 * 100) < 500, "{after:?}");
}
