//! A disk with no space left.

use rowlock::vfs::SimulatedDisk;
use rowlock::{Db, Error, TableHandle};

use super::model::*;

struct Full {
    disk: SimulatedDisk,
    db: Db,
    table: TableHandle,
    rows: Rows,
}

impl Full {
    /// Commits rows until one does not fit. The seed decides which file meets the limit.
    fn new(seed: u64) -> Full {
        let (disk, mut rng, mut rows) =
            (SimulatedDisk::new(seed), fastrand::Rng::with_seed(seed), items(0..40, 1, 100));
        let db = open(&disk).unwrap();
        let table = create_with(&db, "t", &rows);
        disk.set_capacity(Some(disk.used() + rng.usize(..3 * MIB) as u64));
        let len = [KIB, 3 * KIB, 30 * KIB][seed as usize % 3];
        for id in 40.. {
            let row = items(id..id + 1, 1, len);
            match db.write(|tx| put(&table, tx, &row)) {
                Ok(()) => rows.extend(row),
                Err(Error::DiskFull { .. }) => break,
                Err(error) => panic!("{error}"),
            }
        }
        disk.set_capacity(Some(disk.used()));
        Full { disk, db, table, rows }
    }
}

fn with_full_disks(test: impl Fn(Full)) {
    seeds(0..6).for_each(|seed| in_case(format_args!("seed {seed}"), || test(Full::new(seed))));
}

#[test]
fn on_a_full_disk_reads_deletes_and_purge_go_on_and_make_room() {
    with_full_disks(|Full { disk, db, table, rows }| {
        assert_eq!(read_rows(&table, &db.snapshot()).unwrap(), rows);
        for first in (0..rows.len() as i64).step_by(10) {
            db.write(|tx| delete(&table, tx, first..first + 10)).unwrap();
        }
        db.purge().unwrap();
        let rows = items(0..10, 2, 100);
        db.write(|tx| put(&table, tx, &rows)).unwrap();
        recover(&disk.reboot(), &[only("t", &rows)]).unwrap();
    });
}

#[test]
fn on_a_full_disk_rollback_and_recovery_go_on() {
    with_full_disks(|Full { disk, db, table, rows }| {
        // Shrinks rows and adds others, so that undoing it needs room.
        let tx = db.begin().unwrap();
        let error = put(&table, &tx, &items(0..100_000, 2, 50)).unwrap_err();
        assert!(matches!(error, Error::DiskFull { .. }), "{error}");
        let crashes = [disk.reboot(), disk.restart()];
        tx.rollback().unwrap();
        db.close().unwrap();
        for disk in crashes.into_iter().chain([disk.reboot()]) {
            let db = open(&disk).unwrap();
            db.purge().unwrap();
            read_one_of(&db, &[only("t", &rows)]).unwrap();
            assert!(db.write(|tx| db.table("t")?.delete(tx, 0)).unwrap());
            db.check().unwrap();
        }
    });
}

#[test]
fn writes_resume_once_the_disk_has_space() {
    with_full_disks(|Full { disk, db, table, mut rows }| {
        let more = items(-20..0, 2, 50 * KIB);
        for refusal in [db.write(|tx| put(&table, tx, &more)), db.create_table(definition("u")).map(drop)] {
            assert!(matches!(refusal, Err(Error::DiskFull { .. })), "{refusal:?}");
        }
        disk.set_capacity(None);
        db.write(|tx| put(&table, tx, &more)).unwrap();
        rows.extend(more);
        recover(&disk.reboot(), &[only("t", &rows)]).unwrap();
    });
}

#[test]
fn dropping_a_table_frees_a_full_disk() {
    with_full_disks(|Full { disk, db, .. }| {
        db.drop_table("t").and_then(|()| db.purge()).unwrap();
        db.create_table(definition("u")).unwrap();
        read_one_of(&open(&disk.reboot()).unwrap(), &[only("u", &Rows::new())]).unwrap();
    });
}

#[test]
fn on_a_full_disk_small_deletes_go_on_for_longer_than_the_spare_undo_lasts() {
    let (disk, rows) = (SimulatedDisk::new(0), items(0..2000, 1, 10));
    let db = open(&disk).unwrap();
    let table = db.create_table(definition("t")).unwrap();
    for first in (0..rows.len() as i64).step_by(10) {
        db.write(|tx| put(&table, tx, &items(first..first + 10, 1, 10))).and_then(|()| db.purge()).unwrap();
    }
    // These need undo pages too, and must leave the spare ones alone while the disk has room.
    db.write(|tx| delete(&table, tx, 0..600)).and_then(|()| db.checkpoint()).unwrap();
    disk.set_capacity(Some(disk.used()));
    // Nobody else purges, as when the background has not got round to it.
    rows.keys().skip(600).for_each(|id| assert!(db.write(|tx| table.delete(tx, id)).unwrap()));
    recover(&disk.reboot(), &[only("t", &Rows::new())]).unwrap();
}
