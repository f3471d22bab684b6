//! Changes that wait, and cannot be merged.

use fastrand::Rng;
use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Db, Error, Txn};

use super::{Indexed, Model, buffering, in_order_of_k};
use crate::crashes::files::{Files, PAGE, disk_with, files_of};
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

fn open(disk: &SimulatedDisk) -> Db {
    buffering().vfs(disk.clone()).open_or_create(DIR).unwrap()
}

/// The first leaf of the index, which is the last file of a table.
fn first_leaf(files: &mut Files) -> &mut [u8] {
    let (_, file) = files.iter_mut().rfind(|(name, _)| name.starts_with("table-")).unwrap();
    &mut file[3 * PAGE..4 * PAGE]
}

#[test]
fn a_leaf_that_lacks_the_keys_of_its_changes_fails_the_merge() {
    let disk = SimulatedDisk::new(0);
    let (t, _) = Indexed::fill(open(&disk), ROWS);
    let mut before = files_of(&disk);
    t.db.write(|tx| (10..ROWS / 2).try_for_each(|id| t.table.delete(tx, id).map(drop))).unwrap();
    t.db.purge().and_then(|()| t.db.merge_changes()).and_then(|()| t.db.evict_pages()).unwrap();
    t.db.write(|tx| t.table.insert(tx, (ROWS, 1000 * ROWS / 4))).and_then(|()| t.db.close()).unwrap();
    // The disk has lost the write by which the leaf took over from its neighbours.
    let mut files = files_of(&disk);
    first_leaf(&mut files).copy_from_slice(first_leaf(&mut before));
    let db = open(&disk_with(&files));
    assert_fails!((0..100).try_for_each(|_| db.step().map(drop)), Error::Corrupt { page: 3, .. });
}

#[test]
fn a_damaged_leaf_keeps_no_other_from_being_merged() {
    let disk = SimulatedDisk::new(0);
    let (t, _) = Indexed::fill(open(&disk), ROWS);
    t.db.write(|tx| (0..1000).try_for_each(|n| t.table.insert(tx, (ROWS + n, ROWS * n)))).unwrap();
    assert_eq!(t.waiting(), 1000);
    let mut files = t.db.close().map(|()| files_of(&disk)).unwrap();
    first_leaf(&mut files).fill(0);
    let db = open(&disk_with(&files));
    assert_fails!(db.merge_changes(), Error::Corrupt { page: 3, .. });
    assert!(db.stats().change_buffer.merged > 750, "{:?}", db.stats().change_buffer);
}
