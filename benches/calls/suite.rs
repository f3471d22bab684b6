//! The table that the benchmarks work on, and the ways to time a call on it.

use std::cell::Cell;
use std::hint::black_box;
use std::time::Instant;

use criterion::measurement::WallTime;
use criterion::{Bencher, BenchmarkGroup};
use rowlock::{Db, IndexHandle, Result, Snapshot, TableDef, TableHandle, Txn, Type};
use tempfile::TempDir;

pub const PAYLOAD: &[u8] = &[7; 100];
/// The keys of one `get_many`, the rows of one scan, and the most writes of one transaction.
pub const BATCH: usize = 100;

/// The benchmarks of one table.
pub struct Suite<'a> {
    pub group: BenchmarkGroup<'a, WallTime>,
    /// Loads the table at its first call.
    pub fixture: &'a dyn Fn() -> &'a Fixture,
}

impl Suite<'_> {
    pub fn bench(&mut self, name: &str, mut routine: impl FnMut(&mut Bencher, &Fixture)) {
        self.group.bench_function(name, |b| routine(b, (self.fixture)()));
    }

    pub fn call<T>(&mut self, name: &str, call: impl Fn(&Fixture) -> Result<T>) {
        self.bench(name, |b, f| {
            b.iter(|| call(f).unwrap());
            f.db.purge().unwrap(); // Otherwise it would run during the next measurement.
        });
    }

    pub fn read<T>(&mut self, name: &str, read: impl Fn(&Fixture, &Snapshot) -> Result<T>) {
        self.bench(name, |b, f| {
            let snapshot = f.db.snapshot();
            b.iter(|| read(f, &snapshot).unwrap());
        });
    }

    /// Times `write` alone, on a different stored id each time, in transactions that are then rolled back.
    pub fn write<T>(&mut self, name: &str, write: impl Fn(&Fixture, &Txn, u64) -> Result<T>) {
        let time_batch = |f: &Fixture, calls: u64| {
            let tx = f.db.begin().unwrap();
            let start = Instant::now();
            (0..calls).for_each(|_| drop(black_box(write(f, &tx, f.next_id()).unwrap())));
            let elapsed = start.elapsed();
            tx.rollback().unwrap();
            elapsed
        };
        self.bench(name, |b, f| {
            b.iter_custom(|n| (0..n).step_by(BATCH).map(|done| time_batch(f, (n - done).min(BATCH as u64))).sum());
        });
    }
}

/// A table on disk. Its ids are even, so that an insert can go beside any row.
pub struct Fixture {
    pub db: Db,
    pub table: TableHandle,
    pub by_k: IndexHandle,
    pub rows: u64,
    turn: Cell<u64>,
    pub dir: TempDir,
}

impl Fixture {
    pub fn load(rows: u64) -> Result<Fixture> {
        // Not the system's temporary directory, which may be in memory, where a sync costs nothing.
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let db = Db::open_or_create(dir.path())?;
        let table = db.create_table(definition("t"))?;
        db.write(|tx| (0..2 * rows).step_by(2).try_for_each(|id| table.insert(tx, (id, k_of(id), PAYLOAD))))?;
        db.purge()?;
        db.checkpoint()?;
        Ok(Fixture { by_k: table.index("by_k")?, db, table, rows, turn: Cell::new(0), dir })
    }

    /// Visits every stored id, in a scattered order, before it repeats one.
    pub fn next_id(&self) -> u64 {
        const STRIDE: u64 = 618_033; // Shares no factor with either table's size.
        self.turn.set(self.turn.get() + 1);
        self.turn.get() * STRIDE % self.rows * 2
    }

    pub fn next_ids(&self) -> [u64; BATCH] {
        std::array::from_fn(|_| self.next_id())
    }

    /// Writes a payload that the row has never had.
    pub fn change_a_row(&self, tx: &Txn) -> Result<()> {
        let mut payload = [0; PAYLOAD.len()];
        payload[..8].copy_from_slice(&self.turn.get().to_le_bytes());
        self.table.set(tx, self.next_id(), "payload", payload)
    }
}

pub fn definition(name: &str) -> TableDef {
    TableDef::new(name)
        .column("id", Type::U64)
        .column("k", Type::U64)
        .column("payload", Type::BYTES)
        .primary_key(["id"])
        .index("by_k", ["k"])
}

/// Scrambles an id, so that the index's order is unlike the table's.
pub fn k_of(id: u64) -> u64 {
    id.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
