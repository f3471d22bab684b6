//! Foreign keys that come and go, and whose tables change.

use rowlock::vfs::SimulatedDisk;
use rowlock::{Action, Alteration, Db, Error, ForeignKey, IndexDef, TableHandle, Type};

use super::fixture::*;
use crate::crashes::model::in_case;
use crate::harness::{assert_fails, ids, would_wait};

fn key() -> ForeignKey {
    ForeignKey::new("of_parent", ["n"], "parents").references(["id"])
}

/// Child `i` of 20 refers to parent `i % 10` of 10.
fn family(key: ForeignKey) -> (SimulatedDisk, Db, TableHandle, TableHandle) {
    let (disk, db) = fresh();
    let (parents, children) = (notes_in(&db, "parents", 10), notes_in(&db, "children", 20));
    db.alter_table("children", Alteration::add_foreign_key(key)).unwrap();
    (disk, db, parents, children)
}

#[test]
fn a_new_key_names_a_missing_parent_and_holds_once_it_is_added() {
    let (disk, db) = fresh();
    let (parents, children) = (notes_in(&db, "parents", 9), notes_in(&db, "children", 20));
    db.alter_table("children", Alteration::drop_index("by_n")).unwrap();
    let add = || db.alter_table("children", Alteration::add_foreign_key(key()));
    assert_fails!(add(), Error::ForeignKey { .. }, "of_parent", "children", "parents", "(9)");
    assert_tidy(&disk, &db);
    assert!(db.write(|tx| parents.delete(tx, 0)).unwrap());
    insert_all(&db, &parents, [note(0), note(9)]);
    add().unwrap();
    assert_fails!(db.write(|tx| children.insert(tx, (20, 10, ""))), Error::ForeignKey { .. });
    assert_fails!(db.write(|tx| parents.delete(tx, 0)), Error::ForeignKey { .. });
    assert_eq!(ids(children.index("of_parent").unwrap().scan(&db.snapshot()).prefix(9)), [9, 19]);
    assert_tidy(&disk, &db);
}

#[test]
fn a_key_that_fits_no_parent_is_refused() {
    let (disk, db, ..) = family(key());
    let keys = [
        ForeignKey::new("k", ["n"], "nothing"),
        ForeignKey::new("k", ["text"], "parents"),
        ForeignKey::new("k", ["n"], "parents").references(["n"]),
        key(),
    ];
    for key in keys {
        assert_fails!(db.alter_table("children", Alteration::add_foreign_key(key)), Error::InvalidDefinition { .. });
    }
    assert_tidy(&disk, &db);
}

#[test]
fn a_new_key_waits_for_the_writers_of_its_parent() {
    let (_disk, db) = fresh();
    let (parents, _, tx) = (notes_in(&db, "parents", 10), notes_in(&db, "children", 20), db.begin().unwrap());
    parents.delete(&tx, 3).unwrap();
    assert!(would_wait(&db, |tx| tx.alter_table("children", Alteration::add_foreign_key(key()))));
}

#[test]
fn a_dropped_key_binds_neither_table() {
    let (disk, db, parents, children) = family(key());
    assert_fails!(db.drop_table("parents"), Error::ForeignKey { .. }, "of_parent");
    db.alter_table("children", Alteration::drop_foreign_key("of_parent")).unwrap();
    db.write(|tx| parents.delete(tx, 0).and_then(|_| children.insert(tx, (20, 10, "")))).unwrap();
    db.drop_table("parents").unwrap();
    assert_tidy(&disk, &db);
}

#[test]
fn a_key_keeps_the_indexes_that_it_needs() {
    let (disk, db, parents, children) = family(key());
    let drop_index = |table, name| db.alter_table(table, Alteration::drop_index(name));
    assert_fails!(drop_index("children", "by_n"), Error::InvalidDefinition { .. }, "of_parent");
    db.alter_table("children", Alteration::add_index(IndexDef::new("wider", ["n", "text"]))).unwrap();
    drop_index("children", "by_n").unwrap();
    assert_fails!(db.write(|tx| parents.delete(tx, 0)), Error::ForeignKey { .. });

    db.write(|tx| children.scan(tx).range(10..).delete_all()).unwrap();
    db.alter_table("parents", add_by_text()).unwrap();
    let by_text = ForeignKey::new("of_text", ["text"], "parents").references(["text"]);
    db.alter_table("children", Alteration::add_foreign_key(by_text)).unwrap();
    assert_fails!(drop_index("parents", "by_text"), Error::ForeignKey { .. }, "of_text");
    assert_tidy(&disk, &db);
}

#[test]
fn a_key_follows_the_renaming_of_its_tables_and_columns() {
    let (disk, mut db, ..) = family(key());
    db.alter_table("parents", Alteration::rename_column("id", "key")).unwrap();
    db.rename_table("parents", "elders").and_then(|()| db.rename_table("children", "young")).unwrap();
    db.alter_table("young", Alteration::rename_column("n", "elder")).unwrap();
    db.alter_table("young", Alteration::rename_foreign_key("of_parent", "of_elder")).unwrap();
    notes_in(&db, "parents", 20);
    for _ in 0..2 {
        let (elders, young) = (db.table("elders").unwrap(), db.table("young").unwrap());
        let expected = ForeignKey::new("of_elder", ["elder"], "elders").references(["key"]);
        assert_eq!(young.definition().unwrap().foreign_keys(), [expected]);
        assert_fails!(db.write(|tx| young.insert(tx, (20, 10, ""))), Error::ForeignKey { .. }, "elders");
        assert_fails!(db.write(|tx| elders.delete(tx, 0)), Error::ForeignKey { .. }, "young", "of_elder");
        assert_tidy(&disk, &db);
        db = reopen(&disk, db);
    }
}

#[test]
fn a_key_to_its_own_table_follows_it() {
    let (disk, db, _) = notes(20);
    let key = ForeignKey::new("up", ["n"], "notes").references(["id"]).on_delete(Action::Cascade);
    db.alter_table("notes", Alteration::add_foreign_key(key)).unwrap();
    db.alter_table("notes", Alteration::rename_column("id", "key")).unwrap();
    db.rename_table("notes", "tree").unwrap();
    let tree = db.table("tree").unwrap();
    db.write(|tx| tree.delete(tx, 3)).unwrap();
    assert_eq!(tree.scan(&db.snapshot()).count().unwrap(), 18);
    db.truncate_table("tree").and_then(|()| db.drop_table("tree")).unwrap();
    assert_tidy(&disk, &db);
}

#[test]
fn cascades_go_on_after_both_tables_are_altered() {
    let (disk, db, parents, children) = family(key().on_delete(Action::Cascade).on_update(Action::Cascade));
    let tx = db.begin().unwrap();
    for table in ["parents", "children"] {
        for alteration in [Alteration::drop_column("text"), add_stars(), Alteration::widen_column("id", Type::U64)] {
            tx.alter_table(table, alteration).unwrap();
        }
    }
    parents.delete(&tx, 0).and_then(|_| tx.commit()).unwrap();
    assert_fails!(db.write(|tx| parents.set(tx, 1, "id", 70_000)), Error::InvalidValue { .. });
    db.alter_table("children", Alteration::widen_column("n", Type::U64)).unwrap();
    db.write(|tx| parents.set(tx, 1, "id", 70_000)).unwrap();
    assert_eq!(values(children.scan(&db.snapshot()).limit(2)), [row![1, 70_000, 3], row![2, 2, 3]]);
    assert_eq!(children.scan(&db.snapshot()).count().unwrap(), 18);
    assert_tidy(&disk, &db);
}

#[test]
fn a_parent_is_truncated_only_once_no_row_refers_to_it() {
    let (disk, db, parents, children) = family(key().on_delete(Action::Cascade));
    assert_fails!(db.truncate_table("parents"), Error::ForeignKey { .. }, "of_parent", "emptied");
    assert_eq!(parents.scan(&db.snapshot()).count().unwrap(), 10);
    db.write(|tx| tx.truncate_table("children").and_then(|()| tx.truncate_table("parents"))).unwrap();
    assert_fails!(db.write(|tx| children.insert(tx, note(0))), Error::ForeignKey { .. });
    db.write(|tx| [&parents, &children].iter().try_for_each(|table| table.insert(tx, note(0)))).unwrap();
    db.write(|tx| parents.delete(tx, 0)).unwrap();
    assert_eq!(children.scan(&db.snapshot()).count().unwrap(), 0);
    assert_tidy(&disk, &db);
}

#[test]
fn no_change_lets_an_orphan_past_a_deferred_key() {
    let orphanings: [(_, Change); 3] = [
        ("a new child", |tx| tx.table("children")?.insert(tx, (20, 10, ""))),
        ("deleted parents", |tx| tx.table("parents")?.scan(tx).delete_all().map(drop)),
        ("a loaded child", |tx| {
            tx.truncate_table("children").and_then(|()| tx.table("children")?.load(tx, [(20, 10, "")]).map(drop))
        }),
    ];
    let changes: [(_, Change); 8] = [
        ("nothing", |_| Ok(())),
        ("a renamed child", |tx| tx.rename_table("children", "young")),
        ("a renamed parent", |tx| tx.rename_table("parents", "elders")),
        ("a renamed key", |tx| tx.alter_table("children", Alteration::rename_foreign_key("of_parent", "k"))),
        ("a new column", |tx| tx.alter_table("children", add_stars())),
        ("loaded parents", |tx| tx.table("parents")?.load(tx, [note(50)]).map(drop)),
        ("truncated parents", |tx| tx.truncate_table("parents")),
        ("another index", |tx| {
            tx.alter_table("children", Alteration::add_index(IndexDef::new("wider", ["n", "text"])))?;
            tx.alter_table("children", Alteration::drop_index("by_n"))
        }),
    ];
    let (disk, db, ..) = family(key().deferred());
    for (orphan, orphaning) in orphanings {
        for (name, change) in changes {
            let tx = db.begin().unwrap();
            orphaning(&tx).unwrap();
            let outcome = change(&tx).and_then(|()| tx.commit());
            in_case(format_args!("{orphan} and {name}"), || assert_fails!(outcome, Error::ForeignKey { .. }));
        }
    }
    assert_tidy(&disk, &db);
}

#[test]
fn a_deferred_key_lets_its_parents_be_deleted_and_loaded_again() {
    let (disk, db, parents, _) = family(key().deferred());
    db.write(|tx| parents.scan(tx).delete_all().and_then(|_| parents.load(tx, (0..11).map(note)))).unwrap();
    assert_eq!(parents.scan(&db.snapshot()).count().unwrap(), 11);
    assert_tidy(&disk, &db);
}

#[test]
fn a_load_checks_its_keys_when_it_ends_or_else_at_commit() {
    let (disk, db, _, children) = family(key());
    db.truncate_table("children").unwrap();
    let (tx, rows) = (db.begin().unwrap(), [(1, 1, ""), (2, 10, "")]);
    assert_fails!(children.load(&tx, rows), Error::ForeignKey { .. }, "(10)");
    assert_eq!(children.load(&tx, &rows[..1]).unwrap(), 1);
    assert!(would_wait(&db, |tx| tx.table("parents")?.delete(tx, 1)));
    tx.commit().unwrap();
    assert_fails!(db.write(|tx| tx.table("parents")?.delete(tx, 1)), Error::ForeignKey { .. });
    assert_tidy(&disk, &db);

    let (disk, db, parents, children) = family(key().deferred());
    db.truncate_table("children").unwrap();
    db.write(|tx| children.load(tx, rows).and_then(|_| parents.insert(tx, note(10)))).unwrap();
    assert_tidy(&disk, &db);
}

#[test]
fn renaming_a_key_checks_no_row() {
    let (_, db) = fresh();
    shop(&db);
    let no_work = rowlock::BuildOptions::new().progress(rowlock::OnProgress::new(|progress| panic!("{progress:?}")));
    db.alter_table_with("orders", Alteration::rename_foreign_key("old", "older"), &no_work).unwrap();
    assert!(db.snapshot().definition("orders").unwrap().foreign_keys().iter().any(|key| key.name() == "older"));
}
