//! How far the heap grows while one transaction locks or writes every row of a table, in random order.
//!
//! `cargo bench --bench lock_memory` uses 10 million rows, and `cargo test` a few times the lock budget. `ROWLOCK_ROWS`
//! sets another number. The pool's pages are mapped and the files are on disk, so neither counts.

use std::env;
use std::error::Error;
use std::time::Instant;

use peak_alloc::PeakAlloc;
use rowlock::limits::LOCK_BUDGET;
use rowlock::{Db, TableDef, TableHandle, Txn, Type};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const LIMIT_MIB: f64 = 64.0;
const ROWS_PER_LOAD_COMMIT: usize = 10_000;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Call = fn(&TableHandle, &Txn, u32) -> rowlock::Result<()>;

const CALLS: [(&str, Call); 3] = [
    ("get_for_share", |table, tx, id| table.get_for_share(tx, id).map(|row| assert!(row.is_some()))),
    ("update", |table, tx, id| table.update(tx, (id, 1))),
    ("set", |table, tx, id| table.set(tx, id, "value", 2)),
];

fn main() -> Result<()> {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let db = Db::open_or_create(dir.path())?;
    let mut ids: Vec<_> = (0..rows()?).collect();
    let table = load(&db, &ids)?;
    fastrand::Rng::with_seed(1).shuffle(&mut ids);
    for (name, call) in CALLS {
        let start = Instant::now();
        let mib = peak_growth(&db, &table, &ids, call)? as f64 / f64::from(1 << 20);
        println!("{name:<13} {} rows: the heap grew by {mib:.1} MiB, in {:.1?}", ids.len(), start.elapsed());
        assert!(mib <= LIMIT_MIB, "the limit is {LIMIT_MIB} MiB");
        db.purge()?;
    }
    Ok(db.close()?)
}

fn rows() -> Result<u32> {
    match env::var("ROWLOCK_ROWS") {
        Ok(rows) => Ok(rows.parse()?),
        Err(_) if env::args().any(|arg| arg == "--bench") => Ok(10_000_000),
        Err(_) => Ok(3 * LOCK_BUDGET as u32),
    }
}

fn load(db: &Db, ids: &[u32]) -> Result<TableHandle> {
    let table =
        db.create_table(TableDef::new("t").column("id", Type::U32).column("value", Type::U32).primary_key(["id"]))?;
    for ids in ids.chunks(ROWS_PER_LOAD_COMMIT) {
        db.write(|tx| ids.iter().try_for_each(|&id| table.insert(tx, (id, 0))))?;
    }
    Ok(table)
}

/// In bytes, from the transaction's start to the return of its commit, and over all threads.
fn peak_growth(db: &Db, table: &TableHandle, ids: &[u32], call: Call) -> Result<usize> {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    let tx = db.begin()?;
    ids.iter().try_for_each(|&id| call(table, &tx, id))?;
    let other = db.begin()?;
    for &id in ids.iter().step_by(ids.len() / 1000 + 1) {
        let attempt = table.scan(&other).prefix(id).for_update().nowait();
        assert!(matches!(attempt.first(), Err(rowlock::Error::LockUnavailable { .. })), "row {id} is not locked");
    }
    tx.commit()?;
    Ok(HEAP.peak_usage().saturating_sub(before))
}
