//! The time of each public call, from one thread, on a table of a thousand rows and on one of a million.
//!
//! `cargo bench --bench calls -- small/get` runs those that match, and loads only the tables that they need.
//! No benchmark changes how many rows its table has.

mod schema;
mod suite;

use std::cell::LazyCell;
use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use rowlock::{Action, Db, Durability, ForeignKey, Isolation, LockMode, Result, Scan, Snapshot, TableDef, Type, Value};

use suite::*;

const LONG_VALUE: usize = 256 << 10;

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
        schema::changes(&mut suite);
        schema::loads(&mut suite);
        schema::other_tables(&mut suite);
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
    suite.call("commit_async_64", |f| {
        let start = |_| f.db.begin().and_then(|tx| f.change_a_row(&tx).map(|()| tx.commit_async()));
        (0..64).map(start).collect::<Result<Vec<_>>>()?.into_iter().try_for_each(|commit| commit.wait())
    });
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
