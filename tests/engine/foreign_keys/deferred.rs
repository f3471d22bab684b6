//! Keys that are checked at commit.

use std::thread;

use rowlock::{Error, Result, Txn};

use super::*;
use crate::harness::*;

#[test]
fn only_the_state_at_commit_counts() {
    type Work = fn(&TableHandle, &TableHandle, &Txn) -> Result<()>;
    let cases: [(Work, bool); 11] = [
        (|_, children, tx| children.insert(tx, (12, 3)), false),
        (|_, children, tx| children.set(tx, 10, "parent", 3), false),
        (|parents, _, tx| parents.delete(tx, 1).map(drop), false),
        (|parents, _, tx| parents.set(tx, 1, "id", 3), false),
        (|parents, children, tx| children.insert(tx, (12, 3)).and(parents.insert(tx, (3,))), true),
        (|_, children, tx| children.insert(tx, (12, 3)).and(children.delete(tx, 12).map(drop)), true),
        (|parents, _, tx| parents.delete(tx, 1).and(parents.insert(tx, (1,))), true),
        (|parents, children, tx| parents.delete(tx, 1).and(children.scan(tx).delete_all().map(drop)), true),
        (|_, children, tx| tx.savepoint("a").and(children.insert(tx, (12, 3))).and(tx.rollback_to("a")), true),
        (
            |parents, children, tx| {
                children.insert(tx, (12, 3)).and(tx.savepoint("a"))?;
                parents.insert(tx, (3,)).and(tx.rollback_to("a"))
            },
            false,
        ),
        (
            |_, children, tx| {
                children.insert(tx, (12, 3))?;
                (100..3000).try_for_each(|id| children.insert(tx, (id, 2)))
            },
            false,
        ),
    ];
    for (case, (work, commits)) in cases.into_iter().enumerate() {
        let (db, parents, children) = family(key_to("parents", Action::Restrict).deferred());
        let tx = db.begin().unwrap();
        work(&parents, &children, &tx).unwrap();
        match tx.commit() {
            Err(Error::ForeignKey { .. }) if !commits => {
                assert_eq!(parents_of(&children, &db.snapshot()), [Some(1); 2])
            }
            result => assert!(commits && result.is_ok(), "case {case}: {result:?}"),
        }
        check_clean(&db);
    }
}

#[test]
fn the_check_waits_for_a_parent_in_flight_and_ignores_the_view() {
    for commits in [true, false] {
        let (db, parents, children) = family(key_to("parents", Action::Restrict).deferred());
        let (tx, deleter) = (db.begin().unwrap(), db.begin().unwrap());
        assert!(parents.get(&tx, 2).unwrap().is_some());
        parents.delete(&deleter, 2).and(children.insert(&tx, (12, 2))).unwrap();
        thread::scope(|scope| {
            let committer = blocked(scope, &db, || tx.commit());
            // The deleter's own check closes a cycle, and it has less to undo.
            if commits {
                assert_fails!(deleter.commit(), Error::Deadlock { .. });
            } else {
                deleter.rollback().unwrap();
            }
            committer.join().unwrap().unwrap();
        });
        let tx = db.begin().unwrap();
        assert!(parents.get(&tx, 2).unwrap().is_some());
        db.write(|rival| children.delete(rival, 12).and(parents.delete(rival, 2))).unwrap();
        assert_fails!(children.insert(&tx, (13, 2)).and(tx.commit()), Error::ForeignKey { .. });
        check_clean(&db);
    }
}

#[test]
fn tables_that_refer_to_each_other_are_created_filled_and_dropped_together() {
    let db = stepped().in_memory().unwrap();
    let defs = [
        children_def("store", key_to("staff", Action::Restrict).deferred()),
        children_def("staff", key_to("store", Action::Cascade)),
    ];
    assert_fails!(db.create_table(defs[0].clone()), Error::InvalidDefinition { .. }, "staff");
    let [store, staff] = db.create_tables(defs).unwrap().try_into().unwrap();
    db.write(|tx| store.insert(tx, (1, 7)).and(staff.insert(tx, (7, 1)))).unwrap();
    assert_fails!(db.write(|tx| staff.delete(tx, 7)), Error::ForeignKey { .. }, "store");
    db.write(|tx| store.delete(tx, 1)).unwrap();
    assert_eq!(db.check().unwrap().rows, 0);
    assert_fails!(db.drop_table("store"), Error::ForeignKey { .. });
    db.drop_tables(["store", "staff"]).unwrap();
    assert!(db.table_names().is_empty());
}
