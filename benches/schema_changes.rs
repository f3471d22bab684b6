//! What schema changes cost on a large table, and what they cost its writers.
//!
//! `cargo bench --bench schema_changes` uses 10 million rows. `ROWLOCK_ROWS` sets another number. The pool's pages are
//! mapped and the files are on disk, so neither counts as heap.

use std::env;
use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use peak_alloc::PeakAlloc;
use rowlock::{Alteration, ColumnDef, Db, Durability, IndexDef, TableDef, TableHandle, Type};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const WRITERS: u64 = 16;
const LONGEST_STOP: Duration = Duration::from_millis(50);
/// How long the writers run before a build, and after it.
const MARGIN: Duration = Duration::from_secs(3);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let rows = env::var("ROWLOCK_ROWS").map_or(Ok(10_000_000), |rows| rows.parse())?;
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let db = Db::open_or_create(dir.path())?;
    let (small, large) = (load(&db, "small", 10)?, load(&db, "large", rows)?);
    let stop = build_under_writers(&db, &large, rows, Durability::Sync)?;
    build_under_writers(&db, &large, rows, Durability::Lazy)?;
    println!("add a column: {:.1?} to 10 rows, {:.1?} to {rows}", add_column(&db, &small)?, add_column(&db, &large)?);
    assert!(stop <= LONGEST_STOP, "the limit for durable writers is {LONGEST_STOP:?}");
    Ok(db.close()?)
}

fn load(db: &Db, name: &str, rows: u64) -> Result<TableHandle> {
    let def = TableDef::new(name).column("id", Type::U64).column("k", Type::U64).column("payload", Type::BYTES);
    let (table, mut rng) = (db.create_table(def.primary_key(["id"]))?, fastrand::Rng::with_seed(0));
    db.write(|tx| table.load(tx, (0..rows).map(|id| (id, rng.u64(..), [7; 32]))))?;
    Ok(table)
}

/// The median of several.
fn add_column(db: &Db, table: &TableHandle) -> Result<Duration> {
    let add = |number| {
        let (column, start) = (ColumnDef::new(format!("added_{number}"), Type::U32).default(7), Instant::now());
        db.alter_table(table.name(), Alteration::add_column(column)).map(|()| start.elapsed())
    };
    let mut times = (0..21).map(add).collect::<rowlock::Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2])
}

/// Returns the longest transaction that overlapped the build.
fn build_under_writers(db: &Db, table: &TableHandle, rows: u64, durability: Durability) -> Result<Duration> {
    let (origin, is_done) = (Instant::now(), &AtomicBool::new(false));
    let (built, span, heap, slow) = thread::scope(|scope| {
        let start = |seed| scope.spawn(move || write(db, table, rows, durability, seed, is_done));
        let writers: Vec<_> = (0..WRITERS).map(start).collect();
        thread::sleep(MARGIN);
        HEAP.reset_peak_usage();
        let (start, before) = (Instant::now(), HEAP.current_usage());
        let built = db.alter_table(table.name(), Alteration::add_index(IndexDef::new("by_k", ["k"]).unique()));
        let (span, heap) = (start..Instant::now(), HEAP.peak_usage().saturating_sub(before));
        thread::sleep(MARGIN);
        is_done.store(true, Relaxed);
        let slow: Vec<_> = writers.into_iter().flat_map(|writer| writer.join().expect("writes succeed")).collect();
        (built, span, heap, slow)
    });
    built?;
    let longest = |from: Instant, to: Instant| {
        let overlapping = slow.iter().filter(|&&(start, end)| start < to && end > from);
        overlapping.map(|&(start, end)| end - start).max().unwrap_or_default()
    };
    let [before, during, after] =
        [longest(origin, span.start), longest(span.start, span.end), longest(span.end, Instant::now())];
    println!(
        "index on {rows} rows under {WRITERS} {durability:?} writers: {:.1?}, the heap grew by {} MiB; \
         the longest transaction took {before:.1?} before, {during:.1?} during, {after:.1?} after",
        span.end - span.start,
        heap >> 20,
    );
    let report = db.check()?;
    assert_eq!(report.index_entries, table.scan(&db.snapshot()).count()?);
    db.alter_table(table.name(), Alteration::drop_index("by_k"))?;
    db.purge()?;
    Ok(during)
}

/// Changes, deletes and inserts random rows. Returns the start and end of each transaction that took over 1 ms.
fn write(
    db: &Db,
    table: &TableHandle,
    rows: u64,
    durability: Durability,
    seed: u64,
    is_done: &AtomicBool,
) -> Vec<(Instant, Instant)> {
    let (mut rng, mut slow) =
        (fastrand::Rng::with_seed(seed + 1 + WRITERS * durability as u64), Vec::with_capacity(1 << 18));
    while !is_done.load(Relaxed) {
        let (id, k, deletes, start) = (rng.u64(..rows), rng.u64(..), rng.u8(..8) == 0, Instant::now());
        let change = |tx: &_| if deletes { table.delete(tx, id).map(drop) } else { table.upsert(tx, (id, k, [8; 32])) };
        db.write_with(durability, change).expect("a write succeeds");
        slow.extend(Some((start, Instant::now())).filter(|(start, end)| *end - *start > Duration::from_millis(1)));
    }
    slow
}
