//! Reading past the deleted rows that an old snapshot keeps.

use fastrand::Rng;
use rowlock::{Error, Isolation, Reader, Scan, Snapshot};

use super::{Indexed, Model, buffering, in_order_of_k};
use crate::crashes::model::{in_case, seeds};
use crate::harness::{assert_fails, check_clean, id_of, ids, on_threads, would_wait};

const ROWS: u64 = 30_000;

/// Only the first and last ten rows are left, and the snapshot has them all.
fn hollow() -> (Indexed, Snapshot) {
    let (t, _) = Indexed::fill(buffering().in_memory().unwrap(), ROWS);
    let old = t.db.snapshot();
    t.db.write(|tx| (10..ROWS - 10).try_for_each(|id| t.table.delete(tx, id).map(drop))).unwrap();
    t.db.merge_changes().unwrap();
    (t, old)
}

impl Indexed {
    fn scans(&self, reader: &impl Reader) -> [Scan; 2] {
        [self.table.scan(reader), self.by_k(reader)]
    }
}

#[test]
fn a_current_scan_does_not_read_the_same_dead_leaves_twice() {
    for (locks, reversed) in [(false, false), (false, true), (true, false), (true, true)] {
        let (t, old) = hollow();
        let pages_read = || {
            t.db.evict_pages().unwrap();
            let (before, tx) = (t.db.stats().pool.pages_read, t.db.begin().unwrap());
            for scan in t.scans(&tx) {
                let scan = if reversed { scan.rev() } else { scan };
                assert_eq!(ids(if locks { scan.for_update() } else { scan }).len(), 20);
            }
            t.db.stats().pool.pages_read - before
        };
        let (first, second) = (pages_read(), pages_read());
        assert!(first > 80 && second < 20, "{first} and then {second}");
        t.scans(&old).into_iter().for_each(|scan| assert_eq!(scan.count().unwrap(), ROWS));
    }
}

#[test]
fn a_scan_locks_the_gap_that_it_jumps() {
    let (t, _old) = hollow();
    for index in [0, 1, 0, 1] {
        let tx = t.db.begin().unwrap();
        assert_eq!(ids(t.scans(&tx).into_iter().nth(index).unwrap().for_share()).len(), 20);
        assert!(would_wait(&t.db, |tx| t.table.insert(tx, (ROWS / 2, 500 * ROWS))));
    }
}

#[test]
fn a_row_deleted_since_the_view_is_a_conflict_even_within_a_known_run() {
    let (t, _old) = hollow();
    t.db.write(|tx| t.table.insert(tx, (ROWS / 2, 0))).unwrap();
    let tx = t.db.begin().unwrap();
    assert!(t.table.get(&tx, ROWS / 2).unwrap().is_some());
    t.db.write(|tx| t.table.delete(tx, ROWS / 2)).unwrap();
    assert_eq!(t.table.scan(&t.db.snapshot()).count().unwrap(), 20);
    assert_eq!(t.table.scan(&tx).count().unwrap(), 21);
    assert_fails!(t.table.scan(&tx).for_update().count(), Error::WriteConflict { .. });
}

#[test]
fn rows_that_come_and_go_among_the_dead_match_a_model() {
    for seed in seeds(0..1) {
        let ((t, _old), mut rng) = (hollow(), Rng::with_seed(seed));
        let mut model: Model = (0..10).chain(ROWS - 10..ROWS).map(|id| (id, 1000 * id)).collect();
        let mut earlier = (t.db.snapshot(), model.clone());
        for round in 0..150 {
            in_case(format_args!("seed {seed} and round {round}"), || {
                let (tx, mut mine) = (t.db.begin().unwrap(), model.clone());
                rng.bool().then(|| t.db.evict_pages().unwrap());
                t.scramble(&tx, &mut mine, &mut rng, ROWS, 2);
                for id in rng.choose_multiple(mine.clone().into_keys(), 2) {
                    assert_eq!(t.table.delete(&tx, id).unwrap(), mine.remove(&id).is_some());
                }
                assert_eq!(ids(t.by_k(&tx).for_update()), in_order_of_k(&mine));
                assert!(t.table.scan(&tx).rev().map(id_of).eq(mine.keys().rev().copied()));
                t.assert_lists(&t.db.snapshot(), &model);
                if rng.u8(..4) > 0 {
                    model = tx.commit().map(|()| mine).unwrap();
                }
                if rng.u8(..10) == 0 {
                    let (snapshot, its) = std::mem::replace(&mut earlier, (t.db.snapshot(), model.clone()));
                    t.assert_lists(&snapshot, &its);
                }
            });
        }
    }
}

#[test]
fn a_queue_under_an_old_snapshot_loses_no_job() {
    let (t, old) = hollow();
    // Each thread moves jobs to places among the dead, where the others must find them.
    on_threads(4, |thread| {
        let mut rng = Rng::with_seed(thread);
        for _ in 0..200 {
            let tx = t.db.begin_with(Isolation::ReadCommitted).unwrap();
            let job = t.by_k(&tx).for_update().skip_locked().first().unwrap().unwrap();
            t.table.update(&tx, (job.get::<u64>("id").unwrap(), rng.u64(..1000 * ROWS))).unwrap();
            tx.commit().unwrap();
            assert_eq!(t.by_k(&t.db.snapshot()).count().unwrap(), 20);
        }
    });
    drop(old);
    check_clean(&t.db);
}
