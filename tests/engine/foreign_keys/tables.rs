//! Creating, dropping and reopening tables that have foreign keys.

use std::sync::{Arc, Mutex};

use rowlock::Error;
use rowlock::vfs::SimulatedDisk;

use super::*;
use crate::harness::*;

#[test]
fn an_index_is_added_only_where_none_starts_with_the_key() {
    let (db, _, children) = family(key_to("parents", Action::Restrict));
    assert_eq!(ids(children.index("of_parent").unwrap().scan(&db.snapshot()).prefix(1)), [10, 11]);
    let def = children_def("indexed", key_to("parents", Action::Restrict)).index("own", ["parent", "id"]);
    assert_fails!(db.create_table(def).unwrap().index("of_parent"), Error::NoSuchIndex { .. });
}

#[test]
fn one_bad_key_creates_none_of_the_tables() {
    let db = stepped().in_memory().unwrap();
    let bad = children_def("children", key_to("parents", Action::Restrict).references(["nothing"]));
    assert_fails!(db.create_tables([parents_def(), bad]), Error::InvalidDefinition { .. }, "of_parent");
    assert!(db.table_names().is_empty());
    check_clean(&db);
}

#[test]
fn keys_hold_after_reopening_until_the_child_is_dropped() {
    let open = reopener(stepped());
    family_in(&open(), key_to("parents", Action::Restrict).on_update(Action::Cascade));
    let db = open();
    let [parents, children] = ["parents", "children"].map(|name| db.table(name).unwrap());
    assert_fails!(db.drop_table("parents"), Error::ForeignKey { .. }, "children", "of_parent");
    assert_fails!(db.write(|tx| children.insert(tx, (12, 3))), Error::ForeignKey { .. });
    assert_fails!(db.write(|tx| parents.delete(tx, 1)), Error::ForeignKey { .. });
    db.write(|tx| parents.set(tx, 1, "id", 5)).unwrap();
    assert_eq!(parents_of(&children, &db.snapshot()), [Some(5); 2]);
    db.drop_table("children").and(db.write(|tx| parents.delete(tx, 5))).and(db.drop_table("parents")).unwrap();
    check_clean(&db);
}

#[test]
fn a_power_cut_at_any_call_keeps_all_of_a_cascade_or_none() {
    let (disk, cuts) = (SimulatedDisk::new(0), Arc::new(Mutex::new(Vec::new())));
    let open = |disk: &SimulatedDisk| stepped().vfs(disk.clone()).log_size(1 << 20).open_or_create("/db").unwrap();
    let db = open(&disk);
    let (parents, children) = family_in(&db, key_to("parents", Action::Cascade));
    db.write(|tx| (12..1010).try_for_each(|id| children.insert(tx, (id, 1)))).unwrap();
    let noted = cuts.clone();
    disk.on_call(move |disk, _| noted.lock().unwrap().push(disk.reboot()));
    db.write(|tx| parents.set(tx, 1, "id", 5).and(db.checkpoint())).unwrap();
    db.write(|tx| parents.delete(tx, 5).and(db.checkpoint())).and(db.close()).unwrap();

    let recover = |cut| {
        let db = open(&cut);
        check_clean(&db);
        let left = parents_of(&db.table("children").unwrap(), &db.snapshot());
        assert!(left.is_empty() || left == [left[0]; 1000]);
        left.first().copied().flatten()
    };
    let mut states = Vec::from_iter(std::mem::take(&mut *cuts.lock().unwrap()).into_iter().map(recover));
    states.dedup();
    assert_eq!(states, [Some(1), Some(5), None]);
}
