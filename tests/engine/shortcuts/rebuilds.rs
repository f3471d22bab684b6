//! Buffered changes among shrinks, moves, sweeps and cuts.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use rowlock::vfs::SimulatedDisk;
use rowlock::{Alteration, BuildOptions, Db, Error, IndexDef, Isolation, Result, Switch, Task, Txn, limits};

use super::{Indexed, Model, buffering};
use crate::crashes::model::{DIR, in_case, seeds};
use crate::harness::{check_clean, on_threads};
use crate::schema::fixture::{assert_tidy, when};

const ROWS: u64 = 4000;

fn open(disk: &SimulatedDisk) -> Db {
    buffering().adaptive_hash(Switch::On).vfs(disk.clone()).open_or_create(DIR).unwrap()
}

/// Gives the index a new tree, in one of several ways.
fn rebuild(tx: &Txn, way: u8, options: &BuildOptions) -> Result<()> {
    let alter = |alteration| tx.alter_table_with("t", alteration, options);
    match way % 8 {
        0 | 1 => tx.shrink_table_with("t", options),
        2..5 => alter(Alteration::move_to_tablespace("shared")),
        5 => alter(Alteration::move_to_own_files()),
        _ => tx
            .alter_table("t", Alteration::drop_index("by_k"))
            .and_then(|()| tx.alter_table("t", Alteration::add_index(IndexDef::new("by_k", ["k"])))),
    }
}

/// Rebuilds, and has another transaction commit buffered changes while the rows are copied.
fn rebuild_beside_a_writer(t: &Indexed, tx: &Txn, model: &mut Model, rng: &mut Rng) {
    let (other, shared, mut rng_there) = (Indexed::of(t.db.clone()), Arc::new(Mutex::new(model.clone())), rng.fork());
    let there = shared.clone();
    let meanwhile = when(Task::Copy, move || {
        let tx = other.db.evict_pages().and_then(|()| other.db.begin()).unwrap();
        other.scramble(&tx, &mut there.lock().unwrap(), &mut rng_there, 2 * ROWS, 100);
        tx.commit().and_then(|()| other.db.purge()).unwrap();
    });
    rebuild(tx, rng.u8(..), &meanwhile).unwrap();
    model.clone_from(&shared.lock().unwrap());
}

#[test]
fn random_rebuilds_rollbacks_and_power_cuts_match_a_model() {
    for seed in seeds(0..1) {
        let (mut disk, mut rng) = (SimulatedDisk::new(seed), Rng::with_seed(seed));
        let (mut t, mut committed) = Indexed::fill(open(&disk), ROWS);
        let (mut old, mut buffered) = (None, 0);
        t.db.create_tablespace("shared").unwrap();
        for round in 0..40 {
            in_case(format_args!("seed {seed} and round {round}"), || {
                let tx = t.db.begin_with(Isolation::ReadCommitted).unwrap();
                tx.savepoint("s").unwrap();
                rng.bool().then(|| rebuild_beside_a_writer(&t, &tx, &mut committed, &mut rng));
                let (mut model, mut saved) = (committed.clone(), committed.clone());
                for _ in 0..rng.usize(1..10) {
                    match rng.u8(..12) {
                        0..4 => t.db.evict_pages().unwrap(),
                        4 => saved = tx.savepoint("s").map(|()| model.clone()).unwrap(),
                        5 => model = tx.rollback_to("s").map(|()| saved.clone()).unwrap(),
                        6 => t.db.purge().unwrap(),
                        7 => _ = t.db.step().unwrap(),
                        8 => rebuild(&tx, rng.u8(..), &BuildOptions::new()).unwrap(),
                        9 => t.assert_lists(&tx, &model),
                        10 if rng.u8(..8) == 0 => tx.truncate_table("t").map(|()| model.clear()).unwrap(),
                        _ => {}
                    }
                    // Some are too long to be rolled back as the database opens.
                    let rows = if rng.u8(..25) == 0 { 5000 } else { rng.usize(..150) };
                    t.scramble(&tx, &mut model, &mut rng, 2 * ROWS, rows);
                }
                let ending = rng.u8(..6);
                match ending {
                    0 => t.db.evict_pages().unwrap(),
                    1 => tx.rollback().unwrap(),
                    _ => committed = tx.commit().map(|()| model).unwrap(),
                }
                if ending == 0 || rng.u8(..4) == 0 {
                    disk.cut_power_at(disk.calls() + rng.u64(1..60));
                    while t.db.step().is_ok_and(|has_more| has_more) {}
                    (old, disk) = (None, disk.reboot());
                    buffered += t.db.stats().change_buffer.buffered;
                    t = Indexed::of(open(&disk));
                    rng.bool().then(|| t.db.shrink_table("t").unwrap());
                    t.assert_lists(&t.db.snapshot(), &committed);
                    t.db.purge().unwrap();
                }
                match rng.u8(..8) {
                    0 => old = Some((t.db.snapshot(), committed.clone())),
                    1 | 2 => old.take().into_iter().for_each(|(snapshot, model)| t.assert_lists(&snapshot, &model)),
                    3 => assert_eq!(t.db.check().unwrap().rows, committed.len() as u64),
                    _ => {}
                }
            });
        }
        drop(old);
        t.assert_lists(&t.db.snapshot(), &committed);
        t.db.merge_changes().unwrap();
        assert_tidy(&disk, &t.db);
        assert!(buffered + t.db.stats().change_buffer.buffered > 1000);
    }
}

#[test]
fn merges_and_sweeps_on_other_threads_lose_nothing_while_a_table_is_rebuilt() {
    let builder = buffering().adaptive_hash(Switch::On).background_threads(true).log_size(limits::MIN_LOG_BYTES);
    for seed in seeds(0..1) {
        let ((t, _), rebuilds) = (Indexed::fill(builder.clone().in_memory().unwrap(), ROWS), AtomicU64::new(0));
        let options = BuildOptions::new();
        t.db.create_tablespace("shared").unwrap();
        on_threads(6, |thread| {
            let mut rng = Rng::with_seed(6 * seed + thread);
            for _ in (0..2000).take_while(|_| rebuilds.load(SeqCst) < 15) {
                let tx = || t.db.begin_with(Isolation::ReadCommitted).unwrap();
                match thread {
                    0 => {
                        let tx = tx();
                        rebuild(&tx, rng.u8(..), &options).and_then(|()| t.db.evict_pages()).unwrap();
                        (0..200).for_each(|id| t.table.update(&tx, (id, rng.u64(..1000 * ROWS))).unwrap());
                        if rng.u8(..3) == 0 { tx.rollback() } else { tx.commit() }.unwrap();
                        rebuilds.fetch_add(1, SeqCst);
                    }
                    1 => t.db.step().and_then(|_| t.db.evict_pages()).unwrap(),
                    2 if rng.u8(..20) == 0 => assert_eq!(t.db.check().unwrap().index_entries, ROWS),
                    2 => assert_eq!(t.by_k(&t.db.snapshot()).count().unwrap(), ROWS),
                    _ => {
                        let (tx, mut row) = (tx(), || (rng.u64(..ROWS / 4) * 4 + thread - 2, rng.u64(..1000 * ROWS)));
                        match (0..10).try_for_each(|_| t.table.update(&tx, row())) {
                            Err(Error::SchemaChanged { .. }) => {}
                            updated => updated.and_then(|()| tx.commit()).unwrap(),
                        }
                    }
                }
            }
        });
        assert!(t.db.stats().change_buffer.buffered > 0);
        check_clean(&t.db);
    }
}

#[test]
fn a_disk_that_fills_at_random_loses_nothing() {
    for seed in seeds(0..1) {
        let (disk, mut rng) = (SimulatedDisk::new(seed), Rng::with_seed(seed));
        let (t, mut model) = Indexed::fill(open(&disk), ROWS);
        t.db.create_tablespace("shared").unwrap();
        for round in 0..30 {
            in_case(format_args!("seed {seed} and round {round}"), || {
                disk.set_capacity((rng.u8(..3) > 0).then(|| disk.used() + rng.u64(..8) * 16_384));
                let (tx, mut mine) = (t.db.evict_pages().and_then(|()| t.db.begin()).unwrap(), model.clone());
                let done = (0..rng.u32(..1500)).try_for_each(|_| match (rng.u32(..1000), rng.u64(..3 * ROWS)) {
                    (0, _) => rebuild(&tx, rng.u8(..6), &BuildOptions::new()),
                    (1..4, _) => t.db.evict_pages(),
                    (4..300, id) => t.table.delete(&tx, id).map(|_| _ = mine.remove(&id)),
                    (_, id) => {
                        let k = rng.u64(..1000 * ROWS);
                        t.table.upsert(&tx, (id, k)).map(|()| _ = mine.insert(id, k))
                    }
                });
                match done {
                    Ok(()) if rng.u8(..4) > 0 => model = tx.commit().map(|()| mine).unwrap(),
                    Ok(()) | Err(Error::DiskFull { .. }) => tx.rollback().unwrap(),
                    Err(error) => panic!("{error}"),
                }
                rng.bool().then(|| t.assert_lists(&t.db.snapshot(), &model));
                rng.bool().then(|| t.db.purge().unwrap());
            });
        }
        disk.set_capacity(None);
        t.assert_lists(&t.db.snapshot(), &model);
        t.db.merge_changes().unwrap();
        assert_tidy(&disk, &t.db);
    }
}
