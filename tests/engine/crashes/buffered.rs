//! A power cut at every I/O call while changes are buffered, merged, rolled back and purged.

use rowlock::Switch;
use rowlock::vfs::SimulatedDisk;

use super::model::*;
use super::workload::{Crash, Possible, crashes_during};

#[test]
fn buffered_changes_survive_a_power_cut_at_any_call() {
    for seed in seeds(0..1) {
        let (disk, mut rows) = (SimulatedDisk::new(seed), items(0..30, 1, 10));
        let db = builder(&disk).change_buffer(Switch::On).open_or_create(DIR).unwrap();
        let (table, possible) = (create_with(&db, "t", &rows), Possible::only(only("t", &rows)));
        let cuts = crashes_during(&disk, &possible, SimulatedDisk::reboot, || {
            for round in 0..4 {
                let (mut next, tx) = (rows.clone(), db.begin().unwrap());
                let (changed, gone) =
                    (items(8 * round..8 * round + 15, 2 + round as u32, 10), 7 * round..7 * round + 3);
                db.evict_pages().and_then(|()| put(&table, &tx, &changed)).unwrap();
                delete(&table, &tx, gone.clone()).and_then(|()| db.evict_pages()).unwrap();
                next.extend(changed);
                next.retain(|id, _| !gone.contains(id));
                if round == 1 {
                    tx.rollback().unwrap();
                } else {
                    possible.add(only("t", &next));
                    rows = tx.commit().map(|()| next).unwrap();
                    possible.set(only("t", &rows));
                }
                db.purge().and_then(|()| if round % 2 == 1 { db.merge_changes() } else { Ok(()) }).unwrap();
            }
            db.checkpoint().unwrap();
        });
        assert!(db.stats().change_buffer.merged > 50);
        in_case(seed, || cuts.iter().for_each(Crash::assert_recovers));
    }
}
