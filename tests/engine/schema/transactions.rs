//! Schema changes are part of their transaction.

use rowlock::{Alteration, ColumnDef, Error, IndexDef, TxnOptions, Type, limits};

use super::fixture::*;
use crate::crashes::model::{in_case, open};
use crate::harness::{assert_fails, impatient, would_wait};

#[test]
fn a_change_is_unseen_until_its_commit_and_by_older_snapshots() {
    let (disk, mut db) = fresh();
    shop(&db);
    for (name, change) in every_change() {
        in_case(name, || {
            let (before, old, tx) = (Contents::of(&db), db.snapshot(), db.begin().unwrap());
            change(&tx).unwrap();
            assert_eq!(Contents::of(&db), before);
            db.check().unwrap();
            tx.commit().and_then(|()| db.purge()).unwrap();
            assert_ne!(Contents::of(&db), before);
            assert_eq!(Contents::in_snapshot(&old), before);
        });
        assert_tidy(&disk, &db);
        let after = Contents::of(&db);
        db = reopen(&disk, db);
        assert_eq!(Contents::of(&db), after, "{name}");
    }
}

#[test]
fn a_rollback_undoes_a_change_and_deletes_its_files() {
    let (disk, db) = fresh();
    shop(&db);
    let before = (Contents::of(&db), files(&disk, "table-"));
    for (name, change) in every_change() {
        let tx = db.begin().unwrap();
        change(&tx).and_then(|()| tx.rollback()).unwrap();
        assert_tidy(&disk, &db);
        assert_eq!((Contents::of(&db), files(&disk, "table-")), before, "{name}");
    }
    assert_eq!(Contents::of(&reopen(&disk, db)), before.0);
}

#[test]
fn a_savepoint_undoes_just_the_changes_after_it() {
    let changes = every_change();
    let outcome = |kept: usize, undone: &[(&str, Change)]| {
        let (disk, db) = fresh();
        shop(&db);
        let tx = db.begin().unwrap();
        changes[..kept].iter().for_each(|(_, change)| change(&tx).unwrap());
        tx.savepoint("here").unwrap();
        undone.iter().for_each(|(_, change)| change(&tx).unwrap());
        tx.rollback_to("here").and_then(|()| tx.table("orders")?.set(&tx, 0, "n", 9)).unwrap();
        tx.commit().unwrap();
        assert_tidy(&disk, &db);
        Contents::of(&reopen(&disk, db))
    };
    for kept in (0..changes.len()).step_by(3) {
        assert_eq!(outcome(kept, &changes[kept..]), outcome(kept, &[]));
    }
}

#[test]
fn a_refused_change_leaves_its_transaction_going() {
    let (disk, db, table) = notes(3);
    let tx = db.begin().unwrap();
    table.insert(&tx, note(3)).unwrap();
    assert_fails!(tx.create_tables([notes_def("a"), notes_def("notes")]), Error::TableExists { .. }, "notes");
    assert_fails!(tx.create_tables([notes_def("a"), notes_def("a")]), Error::TableExists { .. });
    assert_fails!(tx.drop_tables(["notes", "nothing"]), Error::NoSuchTable { .. }, "nothing");
    assert_fails!(tx.rename_table("notes", "notes"), Error::TableExists { .. });
    assert_fails!(tx.rename_table("notes", ""), Error::InvalidDefinition { .. });
    assert_fails!(tx.truncate_table("nothing"), Error::NoSuchTable { .. });
    assert_fails!(tx.alter_table("notes", Alteration::drop_column("n")), Error::InvalidDefinition { .. }, "by_n");
    assert_fails!(tx.alter_table("notes", Alteration::drop_column("x")), Error::NoSuchColumn { .. });
    assert_fails!(tx.alter_table("notes", Alteration::drop_index("x")), Error::NoSuchIndex { .. });
    assert_eq!(tx.table_names().unwrap(), ["notes"]);
    tx.commit().unwrap();
    assert_eq!(table.scan(&db.snapshot()).count().unwrap(), 4);
    assert_tidy(&disk, &db);
}

#[test]
fn a_read_only_transaction_changes_no_schema() {
    let (disk, db) = fresh();
    shop(&db);
    let tx = db.begin_with(TxnOptions::new().read_only()).unwrap();
    for (name, change) in every_change() {
        in_case(name, || assert_fails!(change(&tx), Error::Misuse { .. }, "read-only"));
    }
    drop(tx);
    assert_tidy(&disk, &db);
}

#[test]
fn a_change_and_the_tables_writers_wait_for_each_other() {
    let (disk, db, table) = notes(3);
    let (other, writer) = (notes_in(&db, "other", 0), db.begin().unwrap());
    table.insert(&writer, note(3)).unwrap();
    assert!(would_wait(&db, |tx| tx.alter_table("notes", add_stars())));
    assert!(would_wait(&db, |tx| tx.alter_table("notes", add_by_text())));
    assert!(would_wait(&db, |tx| tx.truncate_table("notes")));
    writer.commit().unwrap();

    let changer = impatient(&db);
    changer.alter_table("notes", add_stars()).and_then(|()| changer.create_table(notes_def("new"))).unwrap();
    assert!(would_wait(&db, |tx| table.delete(tx, 0)));
    assert!(would_wait(&db, |tx| tx.create_table(notes_def("new"))));
    assert!(!would_wait(&db, |tx| table.get(tx, 0)));
    assert!(!would_wait(&db, |tx| other.insert(tx, note(0)).and_then(|()| tx.alter_table("other", add_stars()))));
    changer.commit().unwrap();
    assert_tidy(&disk, &db);
}

#[test]
fn two_tables_swap_names_at_once_and_handles_stay_with_the_names() {
    let (disk, db) = fresh();
    let (a, b, old) = (notes_in(&db, "a", 1), notes_in(&db, "b", 2), db.snapshot());
    db.write(|tx| {
        [("a", "c"), ("b", "a"), ("c", "b")].iter().try_for_each(|(from, to)| tx.rename_table(from, to))?;
        a.insert(tx, note(2))
    })
    .unwrap();
    db.purge().unwrap();
    let counts = |snapshot| [&a, &b].map(|table| table.scan(&snapshot).count().unwrap());
    assert_eq!((counts(old), counts(db.snapshot())), ([1, 2], [3, 1]));
    assert_eq!(db.table_names(), ["a", "b"]);
    assert_tidy(&disk, &db);
}

#[test]
fn a_handle_follows_its_name_through_a_drop_and_a_new_table() {
    let (_disk, db, table) = notes(3);
    let (by_n, mut row) = (table.index("by_n").unwrap(), table.new_row());
    db.drop_table("notes").and_then(|()| db.purge()).unwrap();
    assert_fails!(table.get(&db.snapshot(), 0), Error::NoSuchTable { .. });
    assert_fails!(db.write(|tx| table.insert(tx, note(0))), Error::NoSuchTable { .. });
    assert_fails!(table.definition(), Error::NoSuchTable { .. });
    insert_all(&db, &db.create_table(notes_def("notes")).unwrap(), [note(17)]);
    assert!(by_n.get_into(&db.snapshot(), 7, &mut row).unwrap());
    assert_eq!(row.values().unwrap(), row![17, 7, "note 17"]);
}

#[test]
fn a_reused_row_follows_each_version_that_it_is_read_from() {
    let (_disk, db, table) = notes(3);
    let (mut whole, mut part) = (table.new_row(), table.new_row_of(["text"]).unwrap());
    let (old, kept) = (db.snapshot(), table.get(&db.snapshot(), 2).unwrap().unwrap());
    for alteration in [Alteration::drop_index("by_n"), Alteration::drop_column("n"), add_stars()] {
        db.alter_table("notes", alteration).unwrap();
    }
    let (then, now) = ((old, row![1, 1, "note 1"]), (db.snapshot(), row![1, "note 1", 3]));
    for (snapshot, expected) in [&then, &now, &then] {
        assert!(table.get_into(snapshot, 1, &mut whole).unwrap() && table.get_into(snapshot, 1, &mut part).unwrap());
        assert_eq!((&whole.values().unwrap(), part.values().unwrap()), (expected, row!["note 1"]));
    }
    assert_eq!(kept.values().unwrap(), row![2, 2, "note 2"]);
    db.alter_table("notes", Alteration::drop_column("text")).unwrap();
    assert_fails!(table.get_into(&db.snapshot(), 1, &mut part), Error::NoSuchColumn { .. }, "text");
}

#[test]
fn a_change_raises_the_tables_version() {
    let (_disk, db, table) = notes(3);
    let changes: [Change; 4] = [
        |tx| tx.alter_table("notes", add_by_text()),
        |tx| tx.truncate_table("notes"),
        |tx| tx.table("notes")?.load(tx, [note(0)]).map(drop),
        |tx| tx.drop_table("notes"),
    ];
    for change in changes {
        let seen = table.version();
        db.write(change).unwrap();
        assert!(table.version() > seen);
    }
}

#[test]
fn the_databases_metadata_is_transactional_and_durable() {
    let (disk, db) = fresh();
    let (long, tx) = (vec![5; 100_000], db.begin().unwrap());
    tx.set_metadata("a", Some(&long)).and_then(|()| tx.set_metadata("empty", Some(&[]))).unwrap();
    tx.savepoint("here").and_then(|()| tx.set_metadata("a", None)).unwrap();
    assert_eq!(tx.metadata("a").unwrap(), None);
    assert_fails!(tx.set_metadata(&"k".repeat(limits::MAX_NAME_BYTES + 1), None), Error::Limit { .. });
    tx.rollback_to("here").unwrap();
    assert!(would_wait(&db, |tx| tx.metadata("a")));
    tx.commit().unwrap();
    db.begin().unwrap().set_metadata("b", Some(&[1])).unwrap();

    let db = open(&disk.reboot()).unwrap();
    let found = ["a", "empty", "b"].map(|key| db.write(|tx| tx.metadata(key)).unwrap());
    assert!(found == [Some(long), Some(Vec::new()), None]);
    assert_eq!((db.table_names().len(), db.check().unwrap().tables), (0, 0));
}

#[test]
fn the_metadata_of_a_table_and_its_parts_outlasts_changes() {
    let (disk, db, _) = notes(3);
    let alterations = [
        Alteration::set_metadata(*b"table"),
        Alteration::add_column(ColumnDef::new("x", Type::U8).nullable().metadata(*b"column")),
        Alteration::add_index(IndexDef::new("by_x", ["x"]).metadata(*b"index")),
        Alteration::rename_column("x", "y"),
        Alteration::widen_column("y", Type::U16),
        Alteration::rename_index("by_x", "by_y"),
    ];
    alterations.into_iter().for_each(|alteration| db.alter_table("notes", alteration).unwrap());
    db.truncate_table("notes").and_then(|()| db.rename_table("notes", "memos")).unwrap();
    let def = reopen(&disk, db).snapshot().definition("memos").unwrap();
    let found = [def.metadata_bytes(), def.columns()[3].metadata_bytes(), def.indexes()[1].metadata_bytes()];
    assert_eq!(found, ["table", "column", "index"].map(str::as_bytes));
}
