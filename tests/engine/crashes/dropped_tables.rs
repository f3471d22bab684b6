//! When a dropped table's file goes, and what a crash meanwhile leaves.

use std::sync::Arc;

use rowlock::vfs::SimulatedDisk;

use super::files::{is_table, names};
use super::model::*;
use super::workload::{Possible, crashes_during};

/// A table has a file for its rows, and one for each index.
const FILES: usize = 3;

fn table_files(disk: &SimulatedDisk) -> usize {
    names(disk).iter().filter(|name| is_table(name)).count()
}

#[test]
fn a_dropped_tables_file_outlasts_its_views_and_never_comes_back() {
    for seed in seeds(0..2) {
        let (disk, old, new) = (SimulatedDisk::new(seed), items(0..30, 1, 5 * KIB), items(50..53, 2, 10));
        let db = open(&disk).unwrap();
        let (table, snapshot) = (create_with(&db, "t", &old), db.snapshot());
        db.drop_table("t").unwrap();
        create_with(&db, "t", &new);
        db.purge().unwrap();
        assert_eq!((table_files(&disk), read_rows(&table, &snapshot).unwrap()), (2 * FILES, old));
        drop(snapshot);
        let cuts =
            crashes_during(&disk, &Possible::only(only("t", &new)), SimulatedDisk::reboot, || db.purge().unwrap());
        assert_eq!(table_files(&disk), FILES);
        for cut in cuts {
            cut.assert_recovers();
            assert_eq!(table_files(&cut.disk), FILES, "{cut}");
        }
    }
}

#[test]
fn the_file_of_a_table_that_was_never_committed_is_deleted() {
    for seed in seeds(0..4) {
        let disk = SimulatedDisk::new(seed);
        let db = open(&disk).unwrap();
        let creating = || drop(db.create_table(definition("t")).unwrap());
        for cut in crashes_during(&disk, &Possible::only(Arc::default()), SimulatedDisk::reboot, creating) {
            let (db, _) = recover(&cut.disk, &[Arc::default(), only("t", &Rows::new())]).unwrap();
            assert_eq!(table_files(&cut.disk), FILES * db.table_names().len(), "{cut}");
        }
    }
}
