//! Parents and children in different transactions.

use std::thread;

use rowlock::{Error, Isolation, Txn};

use super::*;
use crate::harness::*;

const LEVELS: [Isolation; 4] =
    [Isolation::ReadUncommitted, Isolation::ReadCommitted, Isolation::RepeatableRead, Isolation::Serializable];

#[test]
fn a_parent_delete_and_a_child_insert_wait_for_each_other_at_every_level() {
    for isolation in LEVELS {
        for (child_first, commits) in [(true, true), (true, false), (false, true), (false, false)] {
            let (db, parents, children) = family(key_to("parents", Action::Restrict));
            let act = |tx: &Txn, inserts| {
                if inserts { children.insert(tx, (12, 2)) } else { parents.delete(tx, 2).map(drop) }
            };
            let result = thread::scope(|scope| {
                let first = db.begin_with(isolation).unwrap();
                act(&first, child_first).unwrap();
                let second = blocked(scope, &db, || db.write_with(isolation, |tx| act(tx, !child_first)));
                if commits { first.commit() } else { first.rollback() }.unwrap();
                second.join().unwrap()
            });
            assert_eq!(
                result.map_err(|error| matches!(error, Error::ForeignKey { .. })),
                if commits { Err(true) } else { Ok(()) }
            );
            check_clean(&db);
        }
    }
}

#[test]
fn checks_read_the_newest_state_and_only_a_live_child_is_a_write_conflict() {
    let (db, parents, children) = family(key_to("parents", Action::Cascade));
    let tx = db.begin().unwrap();
    assert_eq!(parents_of(&children, &tx).len(), 2);
    db.write(|rival| parents.insert(rival, (3,)).and(children.delete(rival, 10)).and(children.insert(rival, (12, 2))))
        .unwrap();
    children.insert(&tx, (13, 3)).and(parents.delete(&tx, 1)).unwrap();
    assert_fails!(parents.delete(&tx, 2), Error::WriteConflict { .. }, "children", "(12)");
}

#[test]
fn a_child_cannot_move_to_where_its_parents_delete_has_already_looked() {
    let (db, parents, children) = family(key_to("parents", Action::Restrict));
    db.write(|tx| (1000..=4000).try_for_each(|id| children.insert(tx, (id, 2)))).unwrap();
    let _keeps_from_purge = db.snapshot();
    db.write(|tx| children.scan(tx).range(1000..4000).delete_all()).unwrap();
    thread::scope(|scope| {
        let mover = db.begin().unwrap();
        children.set(&mover, 4000, "id", 4001).unwrap();
        let deleter = blocked(scope, &db, || db.write(|tx| parents.delete(tx, 2)));
        children.set(&mover, 4001, "id", 0).and(mover.commit()).unwrap();
        assert_fails!(deleter.join().unwrap(), Error::ForeignKey { .. });
    });
}

#[test]
fn racing_threads_never_leave_an_orphan() {
    for action in [Action::Restrict, Action::Cascade, Action::SetNull] {
        for key in [key_to("parents", action), key_to("parents", action).deferred()] {
            let (db, parents, children) = family(key);
            let step = |tx: &Txn, rng: &mut fastrand::Rng| match (rng.u8(..8), rng.u64(..4), rng.u64(..12)) {
                (0 | 1, parent, _) => parents.upsert(tx, (parent,)),
                (2, parent, _) => parents.delete(tx, parent).map(drop),
                (3, parent, _) => parents.set(tx, parent, "id", rng.u64(..4)),
                (4, _, child) => children.set(tx, child, "id", rng.u64(..12)),
                (5, _, child) => children.delete(tx, child).map(drop),
                (_, parent, child) => children.upsert(tx, (child, parent)),
            };
            on_threads(4, |thread| {
                let mut rng = fastrand::Rng::with_seed(thread);
                for _ in 0..400 {
                    let tx = db.begin_with(LEVELS[thread as usize]).unwrap();
                    let mut results = vec![step(&tx, &mut rng), step(&tx, &mut rng)];
                    thread::yield_now();
                    results.push(if rng.u8(..5) > 0 { tx.commit() } else { tx.rollback() });
                    for error in results.into_iter().filter_map(|result| result.err()) {
                        let is_refusal = matches!(
                            error,
                            Error::ForeignKey { .. } | Error::Duplicate { .. } | Error::NoSuchRow { .. }
                        );
                        assert!(is_refusal || error.is_retryable(), "{error}");
                    }
                    let now = db.snapshot();
                    let mut referred_to = parents_of(&children, &now).into_iter().flatten();
                    assert!(referred_to.all(|id| parents.get(&now, id).unwrap().is_some()));
                }
            });
            check_clean(&db);
        }
    }
}
