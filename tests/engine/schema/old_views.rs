//! Snapshots, transactions and scans that began before a schema change.

use rowlock::{Alteration, ColumnDef, Db, Error, Isolation, Result, TableHandle, Txn, Type, Value};

use super::fixture::*;
use crate::harness::{assert_fails, ids};

/// A transaction that has read the table, and so has a view at repeatable read, but no lock.
fn having_read(db: &Db, table: &TableHandle, isolation: Isolation) -> Txn {
    let tx = db.begin_with(isolation).unwrap();
    table.get(&tx, 0).unwrap();
    tx
}

#[test]
fn a_snapshot_keeps_its_columns_rows_and_indexes() {
    let (disk, db, table) = notes(30);
    let (by_n, old, before) = (table.index("by_n").unwrap(), db.snapshot(), Contents::of(&db));
    for alteration in [Alteration::drop_index("by_n"), Alteration::drop_column("n"), add_stars(), add_by_text()] {
        db.alter_table("notes", alteration).unwrap();
    }
    db.write(|tx| table.update(tx, (3, "new", 5)).and_then(|()| table.delete(tx, 13))).unwrap();
    assert_fails!(table.index("by_text").unwrap().get(&old, "note 3"), Error::NoSuchIndex { .. });
    assert_fails!(by_n.get(&db.snapshot(), 3), Error::NoSuchIndex { .. });
    db.truncate_table("notes").and_then(|()| db.drop_table("notes")).and_then(|()| db.purge()).unwrap();
    assert_eq!(Contents::in_snapshot(&old), before);
    assert_eq!(ids(by_n.scan(&old).prefix(3)), [3, 13, 23]);
    drop(old);
    assert_tidy(&disk, &db);
}

#[test]
fn a_snapshot_finds_by_name_an_index_that_has_since_been_dropped() {
    let (_disk, db, _) = notes(30);
    let old = db.snapshot();
    let through_index = || old.table("notes")?.index("by_n")?.scan(&old).prefix(3).count();
    db.alter_table("notes", Alteration::drop_index("by_n")).unwrap();
    assert_eq!(through_index().unwrap(), 3);
    db.drop_table("notes").unwrap();
    assert_eq!(through_index().unwrap(), 3);
}

#[test]
fn an_older_transaction_writes_after_an_added_column_and_keeps_its_view() {
    let (disk, db, table) = notes(3);
    let tx = having_read(&db, &table, Isolation::RepeatableRead);
    db.alter_table("notes", add_stars()).and_then(|()| db.write(|tx| table.set(tx, 2, "stars", 5))).unwrap();
    assert_eq!(table.get(&tx, 2).unwrap().unwrap().values().unwrap(), row![2, 2, "note 2"]);
    table.set(&tx, 0, "n", 9).unwrap();
    assert_fails!(table.insert(&tx, note(3)), Error::ColumnCount { .. });
    assert_eq!(values(table.scan(&tx)), [row![0, 9, "note 0", 3], row![1, 1, "note 1", 3], row![2, 2, "note 2", 3]]);
    tx.commit().unwrap();
    assert_eq!(column::<u8>(table.scan(&db.snapshot()), "stars"), [3, 3, 5]);
    assert_tidy(&disk, &db);
}

#[test]
fn an_older_transaction_keeps_a_new_index_up_and_obeys_it() {
    let (disk, db, table) = notes(3);
    let tx = having_read(&db, &table, Isolation::RepeatableRead);
    insert_all(&db, &table, [note(3)]);
    db.alter_table("notes", add_by_text()).unwrap();
    assert_fails!(table.insert(&tx, (4, 4, "note 3")), Error::Duplicate { .. }, "by_text");
    table.set(&tx, 0, "text", "z").and_then(|()| table.delete(&tx, 1)).and_then(|_| tx.commit()).unwrap();
    assert_eq!(ids(table.index("by_text").unwrap().scan(&db.snapshot())), [2, 3, 0]);
    assert_tidy(&disk, &db);
}

#[test]
fn an_older_transaction_that_has_written_must_run_again_to_read_a_new_index() {
    let reads: [Change; 3] = [
        |tx| tx.table("notes")?.index("by_text")?.get(tx, "note 1").map(drop),
        |tx| tx.table("notes")?.index("by_text")?.scan(tx).first().map(drop),
        |tx| tx.table("notes")?.index("by_text")?.scan(tx).columns(["text"]).count().map(drop),
    ];
    for read in reads {
        let (_disk, db, table) = notes(3);
        let tx = having_read(&db, &table, Isolation::RepeatableRead);
        db.write(|tx| table.delete(tx, 1)).and_then(|_| db.alter_table("notes", add_by_text())).unwrap();
        table.insert(&tx, note(3)).unwrap();
        assert!(matches!(read(&tx), Err(error @ Error::SchemaChanged { .. }) if error.is_retryable()));
        assert_fails!(tx.commit(), Error::SchemaChanged { .. }, "notes");
        assert_eq!(ids(table.scan(&db.snapshot())), [0, 2]);
    }
}

#[test]
fn an_older_transaction_reads_but_cannot_write_rows_that_were_replaced() {
    let replacements: [Change; 3] = [
        |tx| tx.truncate_table("notes"),
        |tx| tx.drop_table("notes").and_then(|()| tx.create_table(notes_def("notes")).map(drop)),
        |tx| tx.drop_table("notes").and_then(|()| tx.rename_table("other", "notes")),
    ];
    for replace in replacements {
        let (disk, db, table) = notes(3);
        notes_in(&db, "other", 1);
        let tx = having_read(&db, &table, Isolation::RepeatableRead);
        db.write(replace).and_then(|()| db.purge()).unwrap();
        assert_eq!(ids(table.scan(&tx)), [0, 1, 2]);
        assert_fails!(table.insert(&tx, note(7)), Error::SchemaChanged { .. });
        assert_fails!(tx.commit(), Error::SchemaChanged { .. });
        assert_tidy(&disk, &db);
    }
}

#[test]
fn at_read_committed_each_call_meets_the_table_as_it_is() {
    let (_disk, db, table) = notes(3);
    let tx = having_read(&db, &table, Isolation::ReadCommitted);
    db.truncate_table("notes").and_then(|()| db.alter_table("notes", add_by_text())).unwrap();
    table.insert(&tx, note(7)).unwrap();
    assert_eq!(ids(table.index("by_text").unwrap().scan(&tx)), [7]);
    tx.commit().unwrap();
}

#[test]
fn write_runs_again_after_a_schema_change() {
    let (_disk, db, table) = notes(3);
    let mut counts = Vec::new();
    db.write(|tx| {
        counts.push(table.scan(tx).count()?);
        if counts.len() == 1 {
            db.truncate_table("notes")?;
        }
        table.insert(tx, note(7))
    })
    .unwrap();
    assert_eq!((counts, ids(table.scan(&db.snapshot()))), (vec![3, 0], vec![7]));
}

#[test]
fn an_older_transaction_uses_a_table_that_was_created_since() {
    let (_disk, db, table) = notes(1);
    let tx = having_read(&db, &table, Isolation::RepeatableRead);
    let new = notes_in(&db, "new", 2);
    new.insert(&tx, note(7)).unwrap();
    assert_eq!(ids(new.scan(&tx)), [7]);
    tx.commit().unwrap();
    assert_eq!(ids(new.scan(&db.snapshot())), [0, 1, 7]);
}

#[test]
fn an_index_that_an_older_transaction_builds_has_the_later_commits() {
    let (disk, db, table) = notes(3);
    let tx = having_read(&db, &table, Isolation::RepeatableRead);
    db.write(|tx| table.set(tx, 0, "text", "z").and_then(|()| table.insert(tx, (3, 3, "a")))).unwrap();
    table.delete(&tx, 1).and_then(|_| tx.alter_table("notes", add_by_text())).and_then(|()| tx.commit()).unwrap();
    assert_eq!(ids(table.index("by_text").unwrap().scan(&db.snapshot())), [3, 2, 0]);
    assert_tidy(&disk, &db);
}

#[test]
fn an_older_transaction_must_run_again_to_change_a_table_that_was_changed_since() {
    let (disk, db, table) = notes(3);
    let [altering, creating] = [(); 2].map(|()| having_read(&db, &table, Isolation::RepeatableRead));
    db.alter_table("notes", add_stars()).unwrap();
    assert_fails!(altering.alter_table("notes", add_by_text()), Error::SchemaChanged { .. }, "notes");
    db.drop_table("notes").unwrap();
    assert_fails!(creating.create_table(notes_def("notes")), Error::SchemaChanged { .. }, "notes");
    assert_tidy(&disk, &db);
}

#[test]
fn an_open_scan_goes_on_as_it_began_whatever_others_change() {
    let (disk, db, table) = notes(2000);
    let (by_n, snapshot) = (table.index("by_n").unwrap(), db.snapshot());
    let readers = [Isolation::ReadCommitted, Isolation::RepeatableRead].map(|level| db.begin_with(level).unwrap());
    let expected = values(by_n.scan(&snapshot).limit(2000));
    let mut scans = [by_n.scan(&snapshot), by_n.scan(&readers[0]), by_n.scan(&readers[1])];
    scans.iter_mut().for_each(|scan| drop(scan.next()));
    drop(snapshot);
    for alteration in [Alteration::drop_index("by_n"), Alteration::drop_column("n"), add_stars()] {
        db.alter_table("notes", alteration).unwrap();
    }
    db.write(|tx| table.scan(tx).update_all(|row| row[2] = 1.into())).unwrap();
    db.drop_table("notes").and_then(|()| db.purge()).unwrap();
    scans.into_iter().for_each(|scan| assert!(values(scan) == expected[1..]));
    drop(readers);
    assert_tidy(&disk, &db);
}

#[test]
fn an_open_scan_ends_once_its_transaction_writes_through_other_columns() {
    let (_disk, db, table) = notes(3);
    let tx = db.begin().unwrap();
    let mut scan = table.scan(&tx);
    scan.next().unwrap().unwrap();
    db.alter_table("notes", add_stars()).and_then(|()| table.set(&tx, 2, "stars", 1)).unwrap();
    assert_fails!(scan.next().unwrap(), Error::SchemaChanged { .. });
}

#[test]
fn an_open_scan_outlives_its_transactions_new_index_but_not_its_new_column() {
    for lock in [|scan| scan, rowlock::Scan::for_update] {
        let (_disk, db, table) = notes(3);
        let tx = db.begin().unwrap();
        let mut scan = lock(table.scan(&tx));
        scan.next().unwrap().unwrap();
        tx.alter_table("notes", add_by_text()).unwrap();
        assert_eq!(scan.next().unwrap().unwrap().values().unwrap(), row![1, 1, "note 1"]);
        tx.alter_table("notes", add_stars()).unwrap();
        assert_fails!(scan.next().unwrap(), Error::Misuse { .. }, "altered");
        tx.commit().unwrap();
    }
}

#[test]
fn a_scan_of_a_table_or_index_that_is_rolled_back_ends_with_an_error() {
    let (disk, db, table) = notes(2000);
    let tx = db.begin().unwrap();
    tx.savepoint("here").and_then(|()| tx.alter_table("notes", add_by_text())).unwrap();
    let new = tx.create_table(notes_def("new")).unwrap();
    new.load(&tx, (0..2000).map(note)).unwrap();
    let mut scans = [table.index("by_text").unwrap().scan(&tx), new.scan(&tx)];
    scans.iter_mut().for_each(|scan| drop(scan.next()));
    tx.rollback_to("here").and_then(|()| db.purge()).unwrap();
    scans.iter_mut().for_each(|scan| assert_fails!(scan.next().unwrap(), Error::Misuse { .. }, "altered"));
    tx.commit().unwrap();
    drop(scans);
    assert_tidy(&disk, &db);
}

#[test]
fn a_dirty_read_of_a_row_with_uncommitted_columns_is_no_damage() {
    let (_disk, db, table) = notes(3);
    let (changer, added) = (db.begin().unwrap(), ColumnDef::new("x", Type::TEXT).nullable());
    changer.alter_table("notes", Alteration::add_column(added)).unwrap();
    table.set(&changer, 1, "x", "x").unwrap();
    let reader = db.begin_with(Isolation::ReadUncommitted).unwrap();
    let rows: Result<Vec<Vec<Value>>> = table.scan(&reader).map(|row| row?.values()).collect();
    assert_fails!(rows, Error::SchemaChanged { .. });
}

#[test]
fn a_read_only_transaction_knows_no_table_that_is_newer_than_its_view() {
    let (_, db, table) = notes(1);
    let tx = db.begin_with(rowlock::TxnOptions::new().read_only()).unwrap();
    assert!(table.get(&tx, 0).unwrap().is_some());
    assert_fails!(notes_in(&db, "later", 1).get(&tx, 0), Error::NoSuchTable { .. });
}
