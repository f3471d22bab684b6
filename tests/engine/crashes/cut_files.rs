//! A crash at every I/O call while a file is swept, cut, and grown again.

use std::sync::Arc;

use rowlock::vfs::CallKind::{List, Open, Read, Size, Truncate};
use rowlock::vfs::SimulatedDisk;
use rowlock::{Db, TableHandle};

use super::model::*;
use super::workload::{Possible, crashes_during};
use crate::schema::fixture::{Contents, assert_tidy, files, notes_def, notes_in, size_of_file};
use crate::space::burst;

/// Crashes during `work`, which cuts `file` and commits at most once. The file must then get back to `most` bytes.
fn assert_survives(disk: &SimulatedDisk, db: &Db, (file, most): (&str, usize), work: impl FnOnce()) {
    let before = Contents::of(db);
    let cuts = crashes_during(disk, &Possible::only(Arc::default()), SimulatedDisk::reboot, work);
    assert!(cuts.iter().any(|cut| cut.call.kind == Truncate && cut.call.path.ends_with(file)));
    let after = Contents::of(db);
    for cut in cuts.iter().filter(|cut| !matches!(cut.call.kind, Read | Open | Size | List)) {
        in_case(cut, || {
            let db = open(&cut.disk).unwrap();
            assert!([&before, &after].contains(&&Contents::of(&db)));
            assert_tidy(&cut.disk, &db);
            assert!(size_of_file(&cut.disk, file) <= most, "{}", size_of_file(&cut.disk, file));
        });
    }
}

#[test]
fn a_power_cut_at_any_call_of_cutting_undo_loses_nothing() {
    for seed in seeds(0..1) {
        let disk = SimulatedDisk::new(seed);
        let db = builder(&disk).log_size(16 * MIB as u64).open_or_create(DIR).unwrap();
        let (table, tx) = (notes_in(&db, "notes", 1), db.begin().unwrap());
        burst(&table, &tx, 3).and_then(|()| tx.commit()).unwrap();
        assert_survives(&disk, &db, ("undo.data", 3 * MIB), || {
            let tx = db.purge().and_then(|()| db.begin()).unwrap();
            (1..12).for_each(|id| table.insert(&tx, (id, 0, "text")).unwrap());
            (0..20).for_each(|i| table.set(&tx, 0, "text", i.to_string().repeat(1500)).unwrap());
            tx.commit().and_then(|()| db.checkpoint()).unwrap();
        });
    }
}

/// The table `notes` at the start of a shared file, and then the pages of a dropped one, into a second group.
fn with_dropped_table(disk: &SimulatedDisk) -> (Db, TableHandle) {
    let db = open(disk).unwrap();
    db.create_tablespace("shared").unwrap();
    let [notes, large] = ["notes", "large"].map(|name| db.create_table(notes_def(name).tablespace("shared")).unwrap());
    db.write(|tx| (0..16).try_for_each(|id| large.insert(tx, (id, 0, "x".repeat(MIB))))).unwrap();
    db.checkpoint().and_then(|()| db.drop_table("large")).unwrap();
    (db, notes)
}

#[test]
fn a_power_cut_at_any_call_of_sweeping_and_cutting_a_shared_file_leaks_nothing() {
    for seed in seeds(0..1) {
        let disk = SimulatedDisk::new(seed);
        let (db, notes) = with_dropped_table(&disk);
        assert_survives(&disk, &db, (&files(&disk, "table-")[0], 2 * MIB), || {
            while db.step().unwrap() {}
            db.write(|tx| notes.insert(tx, (0, 0, "x".repeat(100 * KIB)))).and_then(|()| db.checkpoint()).unwrap();
        });
    }
}

#[test]
fn a_cut_spares_the_pages_that_are_taken_at_any_step_before_it() {
    for steps in 0.. {
        let disk = SimulatedDisk::new(steps);
        let (db, notes) = with_dropped_table(&disk);
        let is_done = !(0..steps).all(|_| db.step().unwrap());
        db.write(|tx| notes.insert(tx, (0, 0, "x".repeat(2 * MIB)))).and_then(|()| db.purge()).unwrap();
        let (expected, disk) = (Contents::of(&db), disk.reboot());
        let db = open(&disk).unwrap();
        assert!(Contents::of(&db) == expected, "after {steps} steps");
        assert_tidy(&disk, &db);
        if is_done {
            return;
        }
    }
}
