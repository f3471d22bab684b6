//! What a foreign key refuses, and what it changes.

use std::thread;

use rowlock::{Error, desc};

use super::*;
use crate::harness::*;

#[test]
fn no_write_gives_a_child_a_missing_parent() {
    let (db, _, children) = family(key_to("parents", Action::Restrict));
    let tx = db.begin().unwrap();
    for refused in [
        children.insert(&tx, (12, 3)),
        children.update(&tx, (10, 3)),
        children.upsert(&tx, (10, 3)),
        children.upsert(&tx, (12, 3)),
        children.set(&tx, 10, "parent", 3),
    ] {
        assert_fails!(refused, Error::ForeignKey { .. }, "of_parent", "children", "(3)", "parents");
    }
    assert_fails!(children.update(&tx, (12, 3)), Error::NoSuchRow { .. });
    children.insert(&tx, (12, None::<u64>)).and(children.update(&tx, (11, 2))).unwrap();
    assert_eq!(parents_of(&children, &tx), [Some(1), Some(2), None]);
}

#[test]
fn each_action_follows_a_delete_and_a_key_change() {
    for (action, after_change, after_delete) in [
        (Action::Restrict, vec![Some(1); 2], vec![Some(1); 2]),
        (Action::Cascade, vec![Some(5); 2], vec![]),
        (Action::SetNull, vec![None; 2], vec![None; 2]),
    ] {
        let (db, parents, children) = family(key_to("parents", action));
        for (deletes, expected) in [(false, after_change), (true, after_delete)] {
            let tx = db.begin().unwrap();
            parents.update(&tx, (1,)).and(parents.delete(&tx, 2)).unwrap();
            let result = if deletes { parents.delete(&tx, 1).map(drop) } else { parents.set(&tx, 1, "id", 5) };
            assert_eq!(matches!(result, Err(Error::ForeignKey { .. })), action == Action::Restrict);
            assert_eq!(parents_of(&children, &tx), expected);
        }
        check_clean(&db);
    }
}

#[test]
fn a_composite_key_to_a_unique_index_joins_other_widths_and_directions() {
    let db = stepped().in_memory().unwrap();
    let def = parents_def().nullable("a", Type::U16).column("b", Type::TEXT).unique_index("ab", [desc("a"), desc("b")]);
    let key = ForeignKey::new("of_ab", ["x", "y"], "parents").references(["a", "b"]).on_update(Action::Cascade);
    let child = TableDef::new("children").column("id", Type::U64).nullable("x", Type::I8).nullable("y", Type::TEXT);
    let (parents, children) =
        (db.create_table(def).unwrap(), db.create_table(child.primary_key(["id"]).foreign_key(key)));
    let (tx, children) = (db.begin().unwrap(), children.unwrap());
    parents.insert(&tx, (1, 1, "ab")).and(parents.insert(&tx, (2, 0, "a"))).unwrap();
    children.insert(&tx, (1, 1, "ab")).and(children.insert(&tx, (2, 9, None::<&str>))).unwrap();
    for (x, y) in [(1, "a"), (-1, "a"), (0, "ab")] {
        assert_fails!(children.insert(&tx, (3, x, y)), Error::ForeignKey { .. });
    }
    parents.set(&tx, 1, "id", 7).and(parents.update(&tx, (7, 2, "c"))).unwrap();
    assert_fails!(parents.set(&tx, 7, "a", 300), Error::InvalidValue { .. }, "children");
    assert_fails!(parents.delete(&tx, 7), Error::ForeignKey { .. }, "still referred to");
    assert_eq!(ids(children.index("of_ab").unwrap().scan(&tx).prefix((2, "c"))), [1]);
    parents.set(&tx, 2, "a", 256).and(parents.delete(&tx, 2)).and(tx.commit()).unwrap();
    check_clean(&db);
}

#[test]
fn a_cascade_goes_on_through_primary_keys_and_is_undone_whole_if_it_is_refused() {
    let db = stepped().in_memory().unwrap();
    let parents = db.create_table(parents_def()).unwrap();
    let middle =
        TableDef::new("middle").column("parent", Type::U64).column("photo", Type::BYTES).primary_key(["parent"]);
    let middle = db.create_table(middle.foreign_key(key_to("parents", Action::Cascade))).unwrap();
    let last = db.create_table(children_def("last", key_to("middle", Action::Cascade).on_delete(Action::Restrict)));
    let (tx, last) = (db.begin().unwrap(), last.unwrap());
    parents.insert(&tx, (1,)).and(middle.insert(&tx, (1, noise(0, 50_000)))).and(last.insert(&tx, (0, 1))).unwrap();
    parents.set(&tx, 1, "id", 2).unwrap();
    assert_fails!(parents.delete(&tx, 2), Error::ForeignKey { .. }, "last");
    tx.commit().unwrap();
    check_clean(&db);
    assert!(parents_of(&last, &db.snapshot()) == [Some(2)] && photo(&middle, &db.snapshot(), 2) == noise(0, 50_000));
}

#[test]
fn a_row_may_be_its_own_parent_or_in_a_ring() {
    for (action, moved) in [(Action::Cascade, Some(5)), (Action::SetNull, None)] {
        let db = stepped().in_memory().unwrap();
        let (nodes, tx) =
            (db.create_table(children_def("nodes", key_to("nodes", action))).unwrap(), db.begin().unwrap());
        nodes.insert(&tx, (0, 0)).and(nodes.insert(&tx, (1, 0))).and(nodes.set(&tx, 0, "id", 5)).unwrap();
        assert_eq!(parents_of(&nodes, &tx), [moved; 2]);
        nodes.update(&tx, (5, 1)).and(nodes.update(&tx, (1, 5))).and(nodes.delete(&tx, 1)).unwrap();
        assert_eq!(parents_of(&nodes, &tx), if moved.is_some() { vec![] } else { vec![None] });
        tx.commit().unwrap();
        check_clean(&db);
    }
}

#[test]
fn a_cascade_a_hundred_thousand_deep_fits_a_small_stack() {
    let db = stepped().in_memory().unwrap();
    let nodes = db.create_table(children_def("nodes", key_to("nodes", Action::Cascade))).unwrap();
    db.write(|tx| (0..100_000u64).try_for_each(|id| nodes.insert(tx, (id, id.checked_sub(1))))).unwrap();
    thread::scope(|scope| {
        let delete = || db.write(|tx| nodes.delete(tx, 1)).unwrap();
        thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, delete).unwrap();
    });
    assert_eq!(ids(nodes.scan(&db.snapshot())), [0]);
}

#[test]
fn a_child_that_causes_a_refusal_stays_locked() {
    let (db, parents, children) = family(key_to("parents", Action::Restrict));
    let tx = db.begin().unwrap();
    assert!(matches!(parents.delete(&tx, 1), Err(rowlock::Error::ForeignKey { .. })));
    assert!(crate::harness::would_wait(&db, |tx| children.delete(tx, 10)));
}
