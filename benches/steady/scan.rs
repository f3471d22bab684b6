//! Whether a scan of ten times the pool leaves a hot set of half the pool in it.

use rowlock::{Db, TableHandle};

use crate::report::Bound::AtLeast;
use crate::report::Report;
use crate::{MIB, Result, Scale, files, table};

const POOL: u64 = 64 * MIB;
/// Fewer than a row takes, so that the table is large enough.
const ROW_BYTES: u64 = 130;
/// About one row of each leaf.
const STRIDE: usize = 100;
const WARMING_ROUNDS: usize = 4;

pub fn run(report: &mut Report, scale: Scale) -> Result<()> {
    let (dir, pool) = (files::scratch()?, scale.of(POOL).max(8 * MIB));
    let db = Db::builder().pool_size(pool as usize).open_or_create(dir.path())?;
    let rows = 10 * pool / ROW_BYTES;
    let table = table::load(&db, rows)?;
    let (capacity, pages_read) = (db.stats().pool.capacity_pages, || db.stats().pool.pages_read);

    // A load leaves nothing in the pool, so the hot set is as many pages as its first reading takes.
    let (mut ids, mut hot, before) = (Vec::from_iter((0..rows).step_by(STRIDE)), Vec::new(), pages_read());
    fastrand::Rng::with_seed(1).shuffle(&mut ids);
    while pages_read() - before < capacity / 2 {
        hot.extend(ids.pop());
        read(&db, &table, &hot[hot.len() - 1..])?;
    }
    let hot_pages = pages_read() - before;
    (0..WARMING_ROUNDS).try_for_each(|_| read(&db, &table, &hot))?;

    let (before, mut scan) = (pages_read(), table.scan(&db.snapshot()));
    while scan.next_ref()?.is_some() {}
    let scanned = pages_read() - before + hot_pages;
    report.check("pages scanned, over the pool's", scanned as f64 / capacity as f64, "times", AtLeast(10.0));

    let before = pages_read();
    read(&db, &table, &hot)?;
    let hits = 1.0 - (pages_read() - before) as f64 / hot_pages as f64;
    report.check("hot pages that hit at their first use after the scan", 100.0 * hits, "%", AtLeast(95.0));
    Ok(())
}

fn read(db: &Db, table: &TableHandle, ids: &[u64]) -> Result<()> {
    let snapshot = db.snapshot();
    ids.iter().try_for_each(|&id| table.get(&snapshot, id)?.map(drop).ok_or("a row is missing".into()))
}
