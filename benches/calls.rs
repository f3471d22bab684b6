//! The time of each public call, from one thread, on a table of a thousand rows and on one of a million.
//!
//! `cargo bench --bench calls -- small/get` runs those that match, and loads only the tables that they need.
//! No benchmark changes how many rows its table has.

use std::cell::{Cell, LazyCell};
use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{Bencher, BenchmarkGroup, Criterion, SamplingMode, criterion_group, criterion_main};
use rowlock::{
    Action, Db, Durability, ForeignKey, IndexHandle, Isolation, LockMode, Result, Scan, Snapshot, TableDef,
    TableHandle, Txn, Type, Value,
};
use tempfile::TempDir;

const PAYLOAD: &[u8] = &[7; 100];
const LONG_VALUE: usize = 256 << 10;
/// The keys of one `get_many`, the rows of one scan, and the most writes of one transaction.
const BATCH: usize = 100;

criterion_main!(benches);
criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .sample_size(10)
        .nresamples(10_000);
    targets = calls
}

fn calls(criterion: &mut Criterion) {
    for (size, rows) in [("small", 1_000), ("large", 1_000_000)] {
        let fixture = LazyCell::new(|| Fixture::load(rows).unwrap());
        let mut suite = Suite { group: criterion.benchmark_group(size), fixture: &|| &fixture };
        suite.group.sampling_mode(SamplingMode::Flat);
        gets(&mut suite);
        scans(&mut suite);
        writes(&mut suite);
        locks(&mut suite);
        foreign_keys(&mut suite);
        transactions(&mut suite);
        long_values(&mut suite);
        administration(&mut suite);
        suite.group.finish();
    }
}

fn gets(suite: &mut Suite) {
    suite.read("get", |f, snapshot| Ok(f.table.get(snapshot, f.next_id())?.unwrap()));
    suite.read("index_get", |f, snapshot| Ok(f.by_k.get(snapshot, k_of(f.next_id()))?.unwrap()));
    suite.read("get_many_100", |f, snapshot| f.table.get_many(snapshot, &f.next_ids()));
    suite.read("get_each_100", |f, snapshot| {
        f.table.get_each(snapshot, &f.next_ids(), |_, row| row.unwrap().get::<u64>(1).map(|k| _ = black_box(k)))
    });
    suite.bench("get_into", |b, f| {
        let (snapshot, mut row) = (f.db.snapshot(), f.table.new_row());
        b.iter(|| assert!(f.table.get_into(&snapshot, f.next_id(), &mut row).unwrap()));
    });
    suite.bench("index_get_into", |b, f| {
        let (snapshot, mut row) = (f.db.snapshot(), f.table.new_row());
        b.iter(|| assert!(f.by_k.get_into(&snapshot, k_of(f.next_id()), &mut row).unwrap()));
    });
}

/// Each scan starts at a scattered key. The few that start near an end of the table yield fewer rows.
fn scans(suite: &mut Suite) {
    let forward = |f: &Fixture, snapshot: &Snapshot| f.table.scan(snapshot).range(f.next_id()..);
    let by_k = |f: &Fixture, snapshot: &Snapshot| f.by_k.scan(snapshot).range(k_of(f.next_id())..);
    suite.read("scan_100", |f, snapshot| sum_ids(forward(f, snapshot)));
    suite.read("scan_100_owned", |f, snapshot| forward(f, snapshot).take(BATCH).collect::<Result<Vec<_>>>());
    suite.read("scan_100_backward", |f, snapshot| sum_ids(f.table.scan(snapshot).range(..=f.next_id()).rev()));
    suite.read("index_scan_100", |f, snapshot| sum_ids(by_k(f, snapshot)));
    suite.read("covering_scan_100", |f, snapshot| sum_ids(by_k(f, snapshot).columns(["id", "k"])));
    suite.read("first", |f, snapshot| Ok(forward(f, snapshot).first()?.unwrap()));
    suite.read("estimate", |f, snapshot| forward(f, snapshot).estimate());
    suite.read("count_all", |f, snapshot| f.table.scan(snapshot).count().map(|rows| assert_eq!(rows, f.rows)));
}

fn sum_ids(scan: Scan) -> Result<u64> {
    let (mut scan, mut sum) = (scan.limit(BATCH), 0);
    while let Some(row) = scan.next_ref()? {
        sum += row.get::<u64>(0)?;
    }
    Ok(sum)
}

fn writes(suite: &mut Suite) {
    const CHANGED: &[u8] = &[8; 100];
    suite.write("insert", |f, tx, id| f.table.insert(tx, (id + 1, k_of(id + 1), PAYLOAD)));
    suite.write("update", |f, tx, id| f.table.update(tx, (id, k_of(id), CHANGED)));
    suite.write("upsert_new", |f, tx, id| f.table.upsert(tx, (id + 1, k_of(id + 1), PAYLOAD)));
    suite.write("upsert_existing", |f, tx, id| f.table.upsert(tx, (id, k_of(id), CHANGED)));
    suite.write("set", |f, tx, id| f.table.set(tx, id, "payload", CHANGED));
    suite.write("set_indexed", |f, tx, id| f.table.set(tx, id, "k", k_of(id + 1)));
    suite.write("modify", |f, tx, id| f.table.modify(tx, id, |row: &mut Vec<Value>| row[2] = CHANGED.into()));
    suite.write("delete", |f, tx, id| f.table.delete(tx, id).map(|found| assert!(found)));
    suite.write("get_for_update", |f, tx, id| Ok(f.table.get_for_update(tx, id)?.unwrap()));
}

fn locks(suite: &mut Suite) {
    suite.write("get_for_share", |f, tx, id| Ok(f.table.get_for_share(tx, id)?.unwrap()));
    suite.write("get_for_update_missing", |f, tx, id| f.table.get_for_update(tx, id + 1));
    suite.write("scan_100_for_update", |f, tx, id| sum_ids(f.table.scan(tx).range(id..).for_update()));
    suite.write("index_scan_100_for_share", |f, tx, id| sum_ids(f.by_k.scan(tx).range(k_of(id)..).for_share()));
    suite.write("first_skip_locked", |f, tx, id| f.table.scan(tx).range(id..).for_update().skip_locked().first());
    suite.write("lock_table", |f, tx, _| f.table.lock(tx, LockMode::Shared));
    suite.write("set_primary_key", |f, tx, id| f.table.set(tx, id, "id", id + 1));
    suite.write("update_all_5", |f, tx, id| f.table.scan(tx).range(id..).limit(5).update_all(|row| row[1] = 0.into()));
    suite.write("delete_all_5", |f, tx, id| f.table.scan(tx).range(id..).limit(5).delete_all());
    suite.write("get_and_delete_if", |f, tx, id| f.table.delete_if(tx, id, f.table.get(tx, id)?.unwrap().version()?));
    suite.write("set_in_statement", |f, tx, _| tx.statement(|tx| f.change_a_row(tx)));
    suite.write("savepoint_set_and_rollback_to", |f, tx, _| {
        tx.savepoint("before")?;
        f.change_a_row(tx)?;
        tx.rollback_to("before")
    });
    suite.call("serializable_get", |f| f.table.get(&f.db.begin_with(Isolation::Serializable)?, f.next_id()));
    suite.call("activity", |f| Ok(f.db.activity()));
}

/// Each runs in a transaction of its own that is rolled back, with a child table that exists only meanwhile.
fn foreign_keys(suite: &mut Suite) {
    for (name, children, cascades) in [("insert_child", 1, false), ("insert_10_children_and_cascade", 10, true)] {
        suite.bench(name, |b, f| {
            let key = ForeignKey::new("of_parent", ["parent"], "t").on_delete(Action::Cascade);
            let definition = TableDef::new("child").column("id", Type::U64).column("parent", Type::U64);
            let child = f.db.create_table(definition.primary_key(["id"]).foreign_key(key)).unwrap();
            b.iter(|| {
                let (tx, parent) = (f.db.begin().unwrap(), f.next_id());
                (0..children).for_each(|id| child.insert(&tx, (id, parent)).unwrap());
                cascades.then(|| f.table.delete(&tx, parent).unwrap())
            });
            f.db.drop_table("child").unwrap();
            f.db.purge().unwrap();
        });
    }
}

/// A commit or rollback is timed with its `begin`, and the one `set` that gives it work.
fn transactions(suite: &mut Suite) {
    suite.call("snapshot", |f| Ok(f.db.snapshot()));
    suite.call("commit_empty", |f| f.db.begin()?.commit());
    for (name, durability) in [("sync", Durability::Sync), ("write", Durability::Write), ("lazy", Durability::Lazy)] {
        suite.call(&format!("commit_{name}"), |f| {
            let tx = f.db.begin_with(durability)?;
            f.change_a_row(&tx)?;
            tx.commit()
        });
    }
    suite.call("rollback", |f| {
        let tx = f.db.begin()?;
        f.change_a_row(&tx)?;
        tx.rollback()
    });
}

fn long_values(suite: &mut Suite) {
    let long = vec![9u8; LONG_VALUE];
    suite.write("insert_256_kib", |f, tx, id| f.table.insert(tx, (id + 1, k_of(id + 1), &long)));
    suite.bench("get_256_kib", |b, f| {
        f.db.write(|tx| f.table.set(tx, 0, "payload", &long)).unwrap();
        let snapshot = f.db.snapshot();
        b.iter(|| {
            let row = f.table.get(&snapshot, 0).unwrap().unwrap();
            assert_eq!(row.get::<&[u8]>("payload").unwrap().len(), LONG_VALUE);
        });
        f.db.write(|tx| f.table.set(tx, 0, "payload", PAYLOAD)).unwrap();
    });
}

fn administration(suite: &mut Suite) {
    suite.call("create_and_drop_table", |f| {
        f.db.create_table(definition("scratch"))?;
        f.db.drop_table("scratch")
    });
    suite.call("check", |f| f.db.check());

    // This one comes last, because it closes the fixture's own handle.
    suite.bench("open_and_close", |b, f| {
        f.db.close().unwrap();
        b.iter(|| Db::open(f.dir.path()).unwrap().close().unwrap());
    });
}

/// The benchmarks of one table.
struct Suite<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    /// Loads the table at its first call.
    fixture: &'a dyn Fn() -> &'a Fixture,
}

impl Suite<'_> {
    fn bench(&mut self, name: &str, mut routine: impl FnMut(&mut Bencher, &Fixture)) {
        self.group.bench_function(name, |b| routine(b, (self.fixture)()));
    }

    fn call<T>(&mut self, name: &str, call: impl Fn(&Fixture) -> Result<T>) {
        self.bench(name, |b, f| {
            b.iter(|| call(f).unwrap());
            f.db.purge().unwrap(); // Otherwise it would run during the next measurement.
        });
    }

    fn read<T>(&mut self, name: &str, read: impl Fn(&Fixture, &Snapshot) -> Result<T>) {
        self.bench(name, |b, f| {
            let snapshot = f.db.snapshot();
            b.iter(|| read(f, &snapshot).unwrap());
        });
    }

    /// Times `write` alone, on a different stored id each time, in transactions that are then rolled back.
    fn write<T>(&mut self, name: &str, write: impl Fn(&Fixture, &Txn, u64) -> Result<T>) {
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
struct Fixture {
    db: Db,
    table: TableHandle,
    by_k: IndexHandle,
    rows: u64,
    turn: Cell<u64>,
    dir: TempDir,
}

impl Fixture {
    fn load(rows: u64) -> Result<Fixture> {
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
    fn next_id(&self) -> u64 {
        const STRIDE: u64 = 618_033; // Shares no factor with either table's size.
        self.turn.set(self.turn.get() + 1);
        self.turn.get() * STRIDE % self.rows * 2
    }

    fn next_ids(&self) -> [u64; BATCH] {
        std::array::from_fn(|_| self.next_id())
    }

    /// Writes a payload that the row has never had.
    fn change_a_row(&self, tx: &Txn) -> Result<()> {
        let mut payload = [0; PAYLOAD.len()];
        payload[..8].copy_from_slice(&self.turn.get().to_le_bytes());
        self.table.set(tx, self.next_id(), "payload", payload)
    }
}

fn definition(name: &str) -> TableDef {
    TableDef::new(name)
        .column("id", Type::U64)
        .column("k", Type::U64)
        .column("payload", Type::BYTES)
        .primary_key(["id"])
        .index("by_k", ["k"])
}

/// Scrambles an id, so that the index's order is unlike the table's.
fn k_of(id: u64) -> u64 {
    id.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
