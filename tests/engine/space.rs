//! The space that tables take, and what goes back to the file system by itself.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use rowlock::vfs::SimulatedDisk;
use rowlock::{Durability, Result, Switch, TableHandle, Task, Txn};

use crate::crashes::model::{DIR, KIB, MIB, builder, create_with, definition, items, put};
use crate::harness::{check_clean, wait_until};
use crate::schema::fixture::{files, fresh, insert_all, notes_def, notes_in, share_all, size_of_file, when};

/// Writes so many mebibytes of undo, and no more rows.
pub fn burst(table: &TableHandle, tx: &Txn, mebibytes: usize) -> Result<()> {
    (0..mebibytes * MIB / 3000).try_for_each(|i| table.set(tx, 0, "text", (i % 10).to_string().repeat(3000)))
}

fn undo_bytes(disk: &SimulatedDisk) -> usize {
    size_of_file(disk, "undo.data")
}

#[test]
fn each_table_and_index_has_its_size() {
    let (disk, db) = fresh();
    let table = create_with(&db, "large", &items(0..100, 1, 20 * KIB));
    notes_in(&db, "small", 1);
    let sizes = db.space_by_table().unwrap();
    assert_eq!(sizes.iter().map(|table| &table.name).collect::<Vec<_>>(), ["large", "small"]);
    assert_eq!(
        sizes[1].indexes.iter().map(|its| (&*its.name, its.used_bytes)).collect::<Vec<_>>(),
        [("primary", 16_384), ("by_n", 16_384)]
    );
    assert!((200..220).contains(&(sizes[0].indexes[0].used_bytes / 16_384)));
    let on_disk: usize = files(&disk, "table-").iter().map(|name| size_of_file(&disk, name)).sum();
    assert_eq!(sizes[0].held_bytes() + sizes[1].held_bytes(), on_disk as u64);

    db.evict_pages().unwrap();
    let calls = disk.calls();
    assert_eq!((db.space_by_table().unwrap(), disk.calls()), (sizes.clone(), calls));
    db.write(|tx| table.delete(tx, 0)).and_then(|_| db.purge()).unwrap();
    assert_eq!(db.space_by_table().unwrap()[0].used_bytes(), sizes[0].used_bytes() - 2 * 16_384);
    share_all(&db);
    let small = db.space_by_table().unwrap().remove(1);
    assert_eq!((small.held_bytes(), small.tablespace.as_deref()), (2 * 16_384, Some("shared")));
}

#[test]
fn undo_shrinks_after_a_large_transaction_however_it_ends() {
    let (disk, db) = fresh();
    let table = notes_in(&db, "notes", 3);
    for end in [Txn::commit, Txn::rollback] {
        let tx = db.begin().unwrap();
        burst(&table, &tx, 8).unwrap();
        assert!(undo_bytes(&disk) > 8 * MIB);
        end(tx).unwrap();
        while db.step().unwrap() {}
        assert!(undo_bytes(&disk) < 3 * MIB, "{}", undo_bytes(&disk));
        check_clean(&db);
    }
}

#[test]
fn undo_shrinks_after_an_old_snapshot_though_slots_end_far_out() {
    let (disk, db) = fresh();
    let (table, old) = (notes_in(&db, "notes", 30), db.snapshot());
    db.write(|tx| burst(&table, tx, 8)).unwrap();
    let writers: Vec<_> = (1..30).map(|id| db.begin().inspect(|tx| table.set(tx, id, "n", 0).unwrap())).collect();
    let mut writers = writers.into_iter().map(Result::unwrap);
    let last = writers.next_back().unwrap();
    writers.try_for_each(Txn::commit).and_then(|()| db.purge()).unwrap();
    assert_eq!(table.get(&old, 0).unwrap().unwrap().get::<&str>("text").unwrap(), "note 0");
    drop(old);
    db.purge().unwrap();
    assert!(undo_bytes(&disk) > 8 * MIB, "an open transaction has lost its page");
    last.rollback().unwrap();
    check_clean(&db);
    assert!(undo_bytes(&disk) < 3 * MIB, "{}", undo_bytes(&disk));
}

#[test]
fn a_slot_that_moves_twice_hides_no_change_from_a_build() {
    let (_, db) = fresh();
    let (table, filler, other) = (notes_in(&db, "notes", 3), notes_in(&db, "filler", 1), db.clone());
    let meanwhile = move || {
        let tx = other.begin()?;
        burst(&filler, &tx, 3).and_then(|()| tx.savepoint("half")).and_then(|()| burst(&filler, &tx, 8))?;
        other.write(|tx| table.delete(tx, 0))?;
        tx.rollback_to("half").and_then(|()| other.purge())?;
        tx.rollback().and_then(|()| other.purge())?;
        other.write(|tx| table.delete(tx, 1)).map(drop)
    };
    db.shrink_table_with("notes", &when(Task::Copy, move || meanwhile().unwrap())).unwrap();
    assert_eq!(db.check().unwrap().rows, 2);
}

#[test]
fn the_system_file_shrinks_after_the_change_buffer_has_been_merged() {
    let disk = SimulatedDisk::new(0);
    let db = builder(&disk).pool_size(64 * MIB).change_buffer(Switch::On).open_or_create(DIR).unwrap();
    let table = db.create_table(notes_def("notes").index("by_text", ["text"])).unwrap();
    let rows = |ids: Range<u32>| ids.map(|id| (id, 0, format!("{:03}{}", id % 997, "x".repeat(200))));
    insert_all(&db, &table, rows(0..20_000));
    db.merge_changes().and_then(|()| db.evict_pages()).unwrap();
    insert_all(&db, &table, rows(20_000..30_000));
    assert!(size_of_file(&disk, "system.data") > 2 * MIB);
    db.merge_changes().unwrap();
    check_clean(&db);
    assert!(size_of_file(&disk, "system.data") < MIB);
}

fn wait_for_rest(disk: &SimulatedDisk) {
    wait_until("the disk is left alone", || {
        let calls = disk.calls();
        thread::sleep(Duration::from_millis(1200));
        disk.calls() == calls
    });
}

#[test]
fn the_threads_give_space_back_unasked() {
    let disk = SimulatedDisk::new(0);
    let db = builder(&disk).background_threads(true).durability(Durability::Lazy).open_or_create(DIR).unwrap();
    db.create_tablespace("shared").unwrap();
    let (notes, shared) = (notes_in(&db, "notes", 1), files(&disk, "table-").remove(0));
    for def in [definition("own"), definition("sharing").tablespace("shared")] {
        let table = db.create_table(def).unwrap();
        db.write(|tx| put(&table, tx, &items(0..100, 1, 30 * KIB))).unwrap();
    }
    db.write(|tx| burst(&notes, tx, 6)).unwrap();
    db.drop_tables(["own", "sharing"]).unwrap();
    wait_until("the space is back", || {
        files(&disk, "table-").len() == 3 && size_of_file(&disk, &shared) < MIB && undo_bytes(&disk) < 3 * MIB
    });
    let tx = db.begin().unwrap();
    burst(&notes, &tx, 6).unwrap();
    wait_for_rest(&disk);
    tx.rollback().unwrap();
    wait_until("the space of a rollback is back", || undo_bytes(&disk) < 3 * MIB);
}
