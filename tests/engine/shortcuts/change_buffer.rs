//! Changes to index leaves that are not in the pool.

use fastrand::Rng;
use rowlock::vfs::SimulatedDisk;
use rowlock::{Alteration, Db, Isolation, Switch, limits};

use super::{Indexed, Model, buffering, in_order_of_k};
use crate::crashes::model::{DIR, in_case, seeds};
use crate::harness::{check_clean, ids, on_threads, stepped, wait_until, would_wait};

const ROWS: u64 = 6000;

fn cold() -> (Indexed, Model) {
    Indexed::fill(buffering().in_memory().unwrap(), ROWS)
}

#[test]
fn inserts_updates_deletes_rollback_and_purge_each_leave_the_leaves_unread() {
    let (t, mut model) = cold();
    let buffered_by = |work: &dyn Fn()| {
        t.db.merge_changes().and_then(|()| t.db.evict_pages()).unwrap();
        let before = t.db.stats().change_buffer;
        work();
        let after = t.db.stats().change_buffer;
        assert_eq!(after.merged, before.merged);
        after.buffered - before.buffered
    };
    assert_eq!(buffered_by(&|| t.db.write(|tx| t.table.insert(tx, (ROWS, 5))).unwrap()), 1);
    assert_eq!(buffered_by(&|| t.db.write(|tx| t.table.update(tx, (1, 3_000_001))).unwrap()), 2);
    assert_eq!(buffered_by(&|| assert!(t.db.write(|tx| t.table.delete(tx, 5000)).unwrap())), 1);
    assert_eq!(buffered_by(&|| t.db.purge().unwrap()), 2);
    let tx = std::cell::Cell::new(t.db.begin().ok());
    assert_eq!(buffered_by(&|| tx.set(tx.take().inspect(|tx| t.table.update(tx, (2, 4_000_001)).unwrap()))), 2);
    assert_eq!(buffered_by(&|| tx.take().unwrap().rollback().unwrap()), 2);

    model.extend([(ROWS, 5), (1, 3_000_001)]);
    model.remove(&5000);
    t.assert_lists(&t.db.snapshot(), &model);
    check_clean(&t.db);
}

#[test]
fn random_work_on_an_index_of_many_leaves_matches_a_model() {
    for seed in seeds(0..3) {
        let (mut disk, mut rng) = (SimulatedDisk::new(seed), Rng::with_seed(seed));
        let open = |disk: &SimulatedDisk| buffering().vfs(disk.clone()).open_or_create(DIR).unwrap();
        let (mut t, mut committed) = Indexed::fill(open(&disk), ROWS);
        let (mut old, mut merged) = (None, 0);
        for round in 0..60 {
            in_case(format_args!("seed {seed} and round {round}"), || {
                let (tx, mut model) = (t.db.begin().unwrap(), committed.clone());
                let mut saved = model.clone();
                tx.savepoint("s").unwrap();
                for _ in 0..rng.usize(1..12) {
                    match rng.u8(..12) {
                        0..4 => t.db.evict_pages().unwrap(),
                        4 => saved = tx.savepoint("s").map(|()| model.clone()).unwrap(),
                        5 => model = tx.rollback_to("s").map(|()| saved.clone()).unwrap(),
                        6 => t.db.purge().unwrap(),
                        7 => _ = t.db.step().unwrap(),
                        8 => {
                            let from = rng.u64(..1000 * ROWS);
                            let mut expected = in_order_of_k(&model);
                            expected.retain(|id| (from..from + 50_000).contains(&model[id]));
                            assert_eq!(ids(t.by_k(&tx).range(from..from + 50_000).for_share()), expected);
                        }
                        _ => {}
                    }
                    // Few ids, so that the same entries are deleted and revived.
                    let (ids, rows) = (if rng.bool() { 8 } else { 2 * ROWS }, rng.usize(..150));
                    t.scramble(&tx, &mut model, &mut rng, ids, rows);
                }
                t.db.evict_pages().unwrap();
                match rng.u8(..10) {
                    0 => {
                        (old, disk) = (None, disk.reboot());
                        merged += t.db.stats().change_buffer.merged;
                        t = Indexed::of(open(&disk));
                    }
                    1..4 => tx.rollback().unwrap(),
                    _ => committed = tx.commit().map(|()| model).unwrap(),
                }
                match rng.u8(..8) {
                    0 => old = Some((t.db.snapshot(), committed.clone())),
                    1 | 2 => old.take().into_iter().for_each(|(snapshot, model)| t.assert_lists(&snapshot, &model)),
                    3 => t.assert_lists(&t.db.snapshot(), &committed),
                    _ => {}
                }
            });
        }
        drop(old);
        t.assert_lists(&t.db.snapshot(), &committed);
        check_clean(&t.db);
        assert!(merged + t.db.stats().change_buffer.merged > 1000);
    }
}

#[test]
fn a_buffered_insert_waits_for_a_locked_gap() {
    let (t, _) = cold();
    let tx = t.db.begin().unwrap();
    assert_eq!(ids(t.by_k(&tx).range(2000..4000).for_update()), [2, 3]);
    t.db.evict_pages().unwrap();
    assert!(would_wait(&t.db, |tx| t.table.insert(tx, (ROWS, 2500))));
    t.db.evict_pages().unwrap();
    assert!(!would_wait(&t.db, |tx| t.table.insert(tx, (ROWS, 4500))));
    assert!(t.waiting() > 0);
}

#[test]
fn a_locking_scan_waits_for_a_buffered_insert() {
    let (t, _) = cold();
    let tx = t.db.begin().unwrap();
    t.table.insert(&tx, (ROWS, 2500)).unwrap();
    assert_eq!(t.waiting(), 1);
    assert!(would_wait(&t.db, |tx| t.by_k(tx).range(2001..3000).for_update().count()));
}

#[test]
fn an_insert_that_is_rolled_back_after_its_leaf_has_come_in_stays_gone() {
    let (t, model) = cold();
    let tx = t.db.begin().unwrap();
    t.table.insert(&tx, (ROWS, 2500)).unwrap();
    // Its row is its own by now, so this cannot be guessed, and reads the leaf.
    t.table.update(&tx, (ROWS, 2600)).unwrap();
    tx.rollback().and_then(|()| t.db.merge_changes()).unwrap();
    t.assert_lists(&t.db.snapshot(), &model);
    check_clean(&t.db);
}

#[test]
fn an_old_snapshot_keeps_an_entry_that_is_revived_and_rolled_back_while_its_leaf_is_out() {
    let (t, model) = cold();
    let old = t.db.snapshot();
    t.db.write(|tx| t.table.update(tx, (3, 5_000_001))).unwrap();
    t.db.merge_changes().and_then(|()| t.db.evict_pages()).unwrap();
    let tx = t.db.begin().unwrap();
    t.table.update(&tx, (3, 3000)).unwrap();
    t.db.evict_pages().and_then(|()| tx.rollback()).unwrap();
    t.assert_lists(&old, &model);
    drop(old);
    check_clean(&t.db);
}

#[test]
fn buffered_changes_go_with_their_tree() {
    let drops: [&dyn Fn(&Db); 3] = [
        &|db| db.write(|tx| tx.alter_table("t", Alteration::drop_index("by_k"))).unwrap(),
        &|db| db.write(|tx| tx.truncate_table("t")).unwrap(),
        &|db| db.drop_table("t").unwrap(),
    ];
    for (drop_it, reopens) in drops.into_iter().flat_map(|drop_it| [(drop_it, false), (drop_it, true)]) {
        let disk = SimulatedDisk::new(0);
        let open = |disk: &SimulatedDisk| buffering().vfs(disk.clone()).open_or_create(DIR).unwrap();
        let (t, _) = Indexed::fill(open(&disk), ROWS);
        t.db.write(|tx| (0..2000).try_for_each(|n| t.table.insert(tx, (ROWS + n, 3000 * n)))).unwrap();
        assert!(t.db.stats().change_buffer.pages > 1);
        drop_it(&t.db);
        let db = if reopens { open(&disk.reboot()) } else { t.db };
        db.purge().and_then(|()| db.merge_changes()).unwrap();
        assert_eq!(db.stats().change_buffer.pages, 1);
        check_clean(&db);
    }
}

#[test]
fn changes_that_wait_are_merged_after_a_restart_with_the_buffer_off() {
    let disk = SimulatedDisk::new(0);
    let (t, mut model) = Indexed::fill(buffering().vfs(disk.clone()).open_or_create(DIR).unwrap(), ROWS);
    let tx = t.db.begin().unwrap();
    t.scramble(&tx, &mut model, &mut Rng::with_seed(0), 2 * ROWS, 300);
    tx.commit().unwrap();
    let t = Indexed::of(stepped().change_buffer(Switch::Off).vfs(disk.reboot()).open(DIR).unwrap());
    t.assert_lists(&t.db.snapshot(), &model);
    let stats = t.db.stats().change_buffer;
    assert!(stats.buffered == 0 && stats.merged > 0, "{stats:?}");
}

#[test]
fn the_buffer_stays_within_its_cap_and_a_merge_serves_many_changes() {
    let (t, _) = Indexed::fill(stepped().in_memory().unwrap(), 150_000);
    let mut rng = Rng::with_seed(0);
    for first in (150_000..250_000).step_by(1000) {
        t.db.write(|tx| (first..first + 1000).try_for_each(|id| t.table.insert(tx, (id, rng.u64(..150_000_000)))))
            .unwrap();
        let stats = t.db.stats().change_buffer;
        assert!(stats.pages <= stats.max_pages, "{stats:?}");
    }
    let stats = t.db.stats().change_buffer;
    assert!(stats.merged > 10_000 && stats.merged > 20 * stats.merges, "{stats:?}");
    assert_eq!(t.db.check().unwrap().index_entries, 250_000);
}

#[test]
fn by_default_nothing_is_buffered_while_the_pool_has_room() {
    let (t, mut model) = Indexed::fill(stepped().in_memory().unwrap(), ROWS);
    t.scramble(&t.db.begin().unwrap(), &mut model, &mut Rng::with_seed(0), 2 * ROWS, 300);
    assert_eq!(t.db.stats().change_buffer.buffered, 0);
}

#[test]
fn by_default_buffering_pauses_for_an_index_whose_changes_are_read_at_once() {
    let (t, _) = Indexed::fill(stepped().in_memory().unwrap(), 200_000);
    let mut rng = Rng::with_seed(0);
    let mut buffered_by = |new_ids: std::ops::Range<u64>| {
        let (before, tx) = (t.db.stats().change_buffer.buffered, t.db.begin().unwrap());
        for id in new_ids {
            let k = 1000 * rng.u64(..200_000) + 1;
            t.table.insert(&tx, (id, k)).unwrap();
            assert!(ids(t.by_k(&tx).prefix(k)).contains(&id));
        }
        t.db.stats().change_buffer.buffered - before
    };
    assert!(buffered_by(200_000..201_000) >= 256);
    assert_eq!(buffered_by(201_000..201_300), 0);
}

#[test]
fn the_background_merges_everything_once_writes_stop() {
    let (t, _) = Indexed::fill(buffering().background_threads(true).in_memory().unwrap(), ROWS);
    t.db.write(|tx| (0..100).try_for_each(|n| t.table.insert(tx, (ROWS + n, 60_000 * n)))).unwrap();
    assert!(t.db.stats().change_buffer.buffered > 0);
    wait_until("the changes are merged", || t.waiting() == 0);
}

#[test]
fn writers_readers_merges_and_eviction_together_lose_nothing() {
    let builder = buffering().adaptive_hash(Switch::On).background_threads(true).log_size(limits::MIN_LOG_BYTES);
    let (t, _) = Indexed::fill(builder.in_memory().unwrap(), ROWS);
    on_threads(6, |thread| {
        let mut rng = Rng::with_seed(thread);
        for _ in 0..300 {
            match thread {
                0 => t.db.evict_pages().unwrap(),
                1 if rng.u8(..8) == 0 => assert_eq!(t.by_k(&t.db.snapshot()).count().unwrap(), ROWS),
                1 => t.db.step().and_then(|_| t.db.evict_pages()).unwrap(),
                _ => {
                    let tx = t.db.begin_with(Isolation::ReadCommitted).unwrap();
                    for _ in 0..10 {
                        t.table.update(&tx, (rng.u64(..ROWS / 4) * 4 + thread - 2, rng.u64(..1000 * ROWS))).unwrap();
                    }
                    if rng.u8(..4) == 0 { tx.rollback() } else { tx.commit() }.unwrap();
                }
            }
        }
    });
    assert!(t.db.stats().change_buffer.merged > 0);
    check_clean(&t.db);
}
