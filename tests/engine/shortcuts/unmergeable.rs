//! Changes that wait, and cannot be merged.

use fastrand::Rng;
use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Error, Txn};

use super::{Indexed, Model, buffering, in_order_of_k};
use crate::crashes::model::DIR;
use crate::harness::{assert_fails, check_clean, ids};

const ROWS: u64 = 6000;

/// Hundreds of changes wait for each leaf, all of which are full. So do those of an open transaction.
fn crowded() -> (SimulatedDisk, Indexed, Model, Txn) {
    let disk = SimulatedDisk::new(0);
    let (t, mut model) = Indexed::fill(buffering().vfs(disk.clone()).open_or_create(DIR).unwrap(), ROWS);
    let (tx, mut rng) = (t.db.begin().unwrap(), Rng::with_seed(0));
    for id in ROWS..ROWS + 2500 {
        t.table.insert(&tx, (id, *model.entry(id).or_insert(rng.u64(..1000 * ROWS)))).unwrap();
    }
    (0..ROWS).step_by(50).for_each(|id| assert_eq!(t.table.delete(&tx, id).unwrap(), model.remove(&id).is_some()));
    tx.commit().unwrap();
    let open = t.db.begin().unwrap();
    (1..ROWS).step_by(100).for_each(|id| t.table.update(&open, (id, rng.u64(..1000 * ROWS))).unwrap());
    assert!(t.waiting() > 2000);
    (disk, t, model, open)
}

#[test]
fn on_a_full_disk_reads_deletes_rollback_and_purge_go_on() {
    let (disk, t, mut model, open) = crowded();
    t.db.checkpoint().unwrap();
    disk.set_capacity(Some(disk.used()));
    assert_fails!(t.db.merge_changes(), Error::DiskFull { .. });
    t.assert_lists(&t.db.snapshot(), &model);
    open.rollback().unwrap();
    assert!(ids(t.by_k(&t.db.begin().unwrap()).for_share()) == in_order_of_k(&model));
    for id in (2..ROWS + 2500).step_by(75) {
        assert_eq!(t.db.write(|tx| t.table.delete(tx, id)).unwrap(), model.remove(&id).is_some());
    }
    t.db.purge().unwrap();
    assert_fails!(t.db.merge_changes(), Error::DiskFull { .. });
    t.assert_lists(&t.db.snapshot(), &model);
    assert_eq!(t.db.check().unwrap().index_entries, model.len() as u64);

    disk.set_capacity(None);
    check_clean(&t.db);
    t.assert_lists(&t.db.snapshot(), &model);
}

#[test]
fn after_a_failed_sync_reads_still_see_the_changes_that_wait() {
    let (disk, t, model, _open) = crowded();
    disk.fail_next(CallKind::Sync, |_| true);
    assert_fails!(t.db.write(|tx| t.table.delete(tx, 7)), Error::SyncFailed { .. });
    let (waiting, snapshot) = (t.waiting(), t.db.snapshot());
    t.assert_lists(&snapshot, &model);
    for from in (0..1000 * ROWS).step_by(137_000) {
        let mut expected = in_order_of_k(&model);
        expected.retain(|id| (from..from + 20_000).contains(&model[id]));
        assert_eq!(ids(t.by_k(&snapshot).range(from..from + 20_000)), expected);
        expected.reverse();
        assert_eq!(ids(t.by_k(&snapshot).range(from..from + 20_000).rev()), expected);
    }
    assert_eq!(t.waiting(), waiting);
}
