//! Work on far more data than the pool holds: the process stays small, and the time grows with the size.
//!
//! One process does everything up to the kill, so each step starts with what the earlier ones have left in memory.
//! The operating system's cache starts empty, since it would keep more of the small database than of the large one.

use std::path::Path;
use std::time::Instant;

use rowlock::{Alteration, Db, IndexDef, TableHandle, Txn, desc};

use crate::child::{self, Child};
use crate::report::Bound::{AtMost, Under};
use crate::report::Report;
use crate::table::{self, ID, PAYLOAD};
use crate::{MIB, Result, Scale, data, files};

const POOL: u64 = 64 * MIB;
const LOAD: u64 = 4096 * MIB;
const ROW_BYTES: usize = 512;
/// Ten times the size may take up to twice its share of time, since a tenth fits some caches that the whole does not.
const GROWTH: f64 = 20.0;

const STEPS: [&str; 7] =
    ["load", "transaction", "rollback", "scan", "index build", "check", "recovery, with its rollback"];

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    resident_mib: f64,
}

pub fn run(report: &mut Report, scale: Scale) -> Result<()> {
    let rows = scale.of(LOAD / ROW_BYTES as u64);
    let (tenth, whole) = (measure(rows / 10)?, measure(rows)?);
    for ((step, tenth), whole) in STEPS.iter().zip(tenth).zip(whole) {
        let resident = whole.resident_mib.max(tenth.resident_mib);
        report.check(&format!("{step}: resident memory"), resident, "MiB", Under(128.0));
        let what = format!("{step}: {:.2} s, over a tenth's {:.2} s", whole.seconds, tenth.seconds);
        report.check(&what, whole.seconds / tenth.seconds, "times", AtMost(GROWTH));
    }
    Ok(())
}

fn measure(rows: u64) -> Result<Vec<Cost>> {
    let (dir, mut costs) = (files::scratch()?, Vec::new());
    let cost = |child: &mut Child| Result::Ok(Cost { seconds: child.figure()?, resident_mib: child.figure()? });
    let mut worker = Child::start("work_in_small_pool", dir.path(), rows)?;
    // The last step is the transaction that the kill leaves unfinished.
    for _ in STEPS {
        costs.push(cost(&mut worker)?);
    }
    drop(worker);
    costs.pop();
    costs.push(cost(&mut Child::start("recover_in_small_pool", dir.path(), rows)?)?);
    Ok(costs)
}

pub fn work(dir: &Path, rows: u64) -> Result<()> {
    let db = open(dir)?;
    let table = table::create(&db)?;
    step(dir, || Ok(db.write(|tx| table.load(tx, (0..rows).map(|id| (id, data::first_k(id), payload(id, 0)))))?))?;
    let tx = step(dir, || rewrite_half(&db, &table, rows))?;
    step(dir, || Ok(tx.rollback()?))?;
    step(dir, || scan(&db, &table, rows))?;
    step(dir, || Ok(db.alter_table("t", Alteration::add_index(IndexDef::new("by_k_descending", [desc("k")])))?))?;
    step(dir, || Ok(db.check()?))?;
    let _unfinished = step(dir, || rewrite_half(&db, &table, rows))?;
    child::wait_to_be_killed()
}

pub fn recover(dir: &Path, rows: u64) -> Result<()> {
    files::uncache(dir)?;
    let (start, db) = (Instant::now(), open(dir)?);
    db.purge()?; // It returns once the rollback is done.
    let seconds = start.elapsed().as_secs_f64();
    scan(&db, &db.table("t")?, rows)?;
    print_cost(seconds)
}

fn open(dir: &Path) -> Result<Db> {
    Ok(Db::builder().pool_size(POOL as usize).open_or_create(dir)?)
}

fn step<T>(dir: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    files::uncache(dir)?;
    let (start, result) = (Instant::now(), work()?);
    print_cost(start.elapsed().as_secs_f64()).map(|()| result)
}

fn print_cost(seconds: f64) -> Result<()> {
    println!("{seconds}\n{}", child::take_peak_resident()?);
    Ok(())
}

/// Two versions have no byte in common, so undo must keep the whole of the old one.
fn payload(id: u64, version: u8) -> [u8; ROW_BYTES - 16] {
    [(id as u8).wrapping_add(version); _]
}

fn rewrite_half(db: &Db, table: &TableHandle, rows: u64) -> Result<Txn> {
    let tx = db.begin()?;
    (0..rows / 2).try_for_each(|id| table.set(&tx, id, PAYLOAD, payload(id, 1)))?;
    Ok(tx)
}

/// Every row is there, as it was loaded.
fn scan(db: &Db, table: &TableHandle, rows: u64) -> Result<()> {
    let (mut scan, mut id) = (table.scan(&db.snapshot()), 0);
    while let Some(row) = scan.next_ref()? {
        assert_eq!((row.get::<u64>(ID)?, row.get::<&[u8]>(PAYLOAD)?), (id, &payload(id, 0)[..]));
        id += 1;
    }
    assert_eq!(id, rows);
    Ok(())
}
