//! Optimistic locking with row versions.

use rowlock::{Error, Isolation, Reader, RowVersion, TableHandle};

use crate::harness::*;

fn version(table: &TableHandle, reader: &impl Reader, id: u64) -> RowVersion {
    table.get(reader, id).unwrap().unwrap().version().unwrap()
}

#[test]
fn a_version_outlasts_rollbacks_purge_and_a_restart() {
    let open = reopener(stepped());
    let db = open();
    let table = db.create_table(users_def()).unwrap();
    db.write(|tx| table.insert(tx, (0, 0, "a", noise(0, 50_000)))).unwrap();
    let (first, tx) = (version(&table, &db.snapshot(), 0), db.begin().unwrap());
    tx.savepoint("a").and(table.set(&tx, 0, "age", 1)).unwrap();
    assert!(version(&table, &tx, 0) != first && version(&table, &db.snapshot(), 0) == first);
    tx.rollback_to("a").unwrap();
    assert_eq!(table.get_for_share(&tx, 0).unwrap().unwrap().version().unwrap(), first);
    table.delete(&tx, 0).and(tx.rollback()).and(db.purge()).and(db.close()).unwrap();

    let db = open();
    let table = db.table("users").unwrap();
    assert_eq!(table.index("by_age").unwrap().get(&db.snapshot(), 0).unwrap().unwrap().version().unwrap(), first);
    db.write(|tx| table.update_if(tx, user(0, 2, "a"), RowVersion::from_bytes(first.to_bytes()))).unwrap();
}

#[test]
fn any_write_makes_a_version_stale_even_of_the_same_values() {
    let (db, table) = counters(1);
    for (deletes, inserts) in [(false, true), (true, true), (true, false)] {
        let stale = version(&table, &db.snapshot(), 0);
        if deletes {
            db.write(|tx| table.delete_if(tx, 0, stale)).and(db.purge()).unwrap();
        }
        if inserts {
            db.write(|tx| table.upsert(tx, (0, 0))).unwrap();
        }
        let tx = db.begin().unwrap();
        assert_fails!(table.update_if(&tx, (0, 1), stale), Error::RowChanged { .. }, "counters", "(0)");
        assert_fails!(table.delete_if(&tx, 0, stale), Error::RowChanged { .. });
        assert_eq!(counter(&table, &tx, 0), inserts.then_some(0));
    }
}

fn undone_version_is_not_reused(len: usize) {
    let (db, table) = users(1);
    let tx = db.begin().unwrap();
    tx.savepoint("a").and(table.set(&tx, 0, "photo", noise(1, len))).unwrap();
    let undone = version(&table, &tx, 0);
    tx.rollback_to("a").and(table.set(&tx, 0, "photo", noise(2, len))).and(tx.commit()).unwrap();
    assert_ne!(version(&table, &db.snapshot(), 0), undone);
}

#[test]
fn a_version_that_was_rolled_back_is_not_that_of_the_write_in_its_place() {
    undone_version_is_not_reused(10);
}

#[test]
fn a_version_that_was_rolled_back_is_not_that_of_another_long_value_in_its_place() {
    undone_version_is_not_reused(50_000);
}

#[test]
fn racing_conditional_updates_lose_nothing() {
    let (db, table) = counters(1);
    let try_add_one = || {
        let row = table.get(&db.snapshot(), 0)?.unwrap();
        db.write_with(Isolation::ReadCommitted, |tx| table.update_if(tx, (0, row.get::<i64>("n")? + 1), row.version()?))
    };
    on_threads(4, |_| (0..200).for_each(|_| while matches!(try_add_one(), Err(Error::RowChanged { .. })) {}));
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(800));
}

#[test]
fn a_row_from_an_index_alone_has_no_version() {
    let (db, table) = users(1);
    let row = table.index("by_age").unwrap().scan(&db.snapshot()).columns(["age"]).first().unwrap().unwrap();
    assert_fails!(row.version(), Error::Misuse { .. });
}
