//! Updates that change a primary key.

use rowlock::{Error, Value};

use crate::harness::*;

#[test]
fn a_row_takes_its_entries_and_long_values_to_its_new_key() {
    for commits in [true, false] {
        let (db, table) = users(2);
        db.write(|tx| table.set(tx, 0, "photo", noise(0, 90_000))).unwrap();
        let (old, tx) = (db.snapshot(), db.begin().unwrap());
        table.set(&tx, 0, "id", 5).and(table.set(&tx, 5, "id", 0)).and(table.set(&tx, 0, "id", 6)).unwrap();
        table.modify(&tx, 6, |row| row[0] = Value::Int(7)).and(table.set(&tx, 7, "id", 8)).unwrap();
        assert!([0, 8].iter().all(|id| would_wait(&db, |tx| table.get_for_share(tx, *id))));
        if commits { tx.commit() } else { tx.rollback() }.and(db.purge()).unwrap();
        assert!(photo(&table, &old, 0) == noise(0, 90_000));
        drop(old);
        check_clean(&db);
        let id = if commits { 8 } else { 0 };
        assert!(photo(&table, &db.snapshot(), id) == noise(0, 90_000));
        for index in ["by_age", "by_email"] {
            assert_eq!(ids(table.index(index).unwrap().scan(&db.snapshot())), [id, 1]);
        }
        db.write(|tx| table.delete(tx, id)).unwrap();
        check_clean(&db);
    }
}

#[test]
fn a_key_change_that_fails_leaves_the_row_where_it_was() {
    let (db, table) = users(2);
    let tx = db.begin().unwrap();
    table.set(&tx, 0, "photo", noise(0, 50_000)).unwrap();
    assert_fails!(table.set(&tx, 0, "id", 1), Error::Duplicate { .. }, "primary");
    let clash = |row: &mut Vec<Value>| (row[0], row[2]) = (Value::Int(5), Value::Text("1@x".into()));
    assert_fails!(table.modify(&tx, 0, clash), Error::Duplicate { .. }, "by_email");
    assert_fails!(table.set(&tx, 0, "id", -1), Error::InvalidValue { .. });
    assert_fails!(table.set(&tx, 9, "id", 5), Error::NoSuchRow { .. });
    tx.commit().unwrap();
    check_clean(&db);
    assert!(ids(table.scan(&db.snapshot())) == [0, 1] && photo(&table, &db.snapshot(), 0) == noise(0, 50_000));
}
