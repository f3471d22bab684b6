//! Short cuts to the leaves of keys that are often read.

use fastrand::Rng;
use rowlock::{Switch, TableHandle};

use super::Indexed;
use crate::harness::{ids, stepped};

fn hashed(rows: u64) -> Indexed {
    Indexed::fill(stepped().adaptive_hash(Switch::On).in_memory().unwrap(), rows).0
}

impl Indexed {
    fn k_of(&self, table: &TableHandle, id: u64) -> Option<u64> {
        table.get(&self.db.snapshot(), id).unwrap().map(|row| row.get("k").unwrap())
    }

    fn hits_in(&self, work: impl FnOnce()) -> u64 {
        let before = self.db.stats().adaptive_hash.hits;
        work();
        self.db.stats().adaptive_hash.hits - before
    }
}

#[test]
fn both_kinds_of_index_get_hits() {
    let t = hashed(5000);
    assert!(t.hits_in(|| (0..2000).for_each(|_| assert_eq!(t.k_of(&t.table, 77), Some(77_000)))) > 0);
    let covered = || ids(t.by_k(&t.db.snapshot()).prefix(77_000).columns(["id"]));
    assert!(t.hits_in(|| (0..2000).for_each(|_| assert_eq!(covered(), [77]))) > 0);
}

#[test]
fn a_hint_does_not_lead_to_a_frame_that_has_been_emptied() {
    let t = hashed(5000);
    for round in 0..20 {
        (0..5000).step_by(50).for_each(|id| assert_eq!(t.k_of(&t.table, id), Some(1000 * id + round)));
        // The pages come back in other frames, and some of the old frames keep their bytes.
        t.db.evict_pages().unwrap();
        t.db.write(|tx| (0..5000).step_by(50).try_for_each(|id| t.table.update(tx, (id, 1000 * id + round + 1))))
            .unwrap();
    }
}

#[test]
fn a_hint_does_not_lead_to_a_leaf_that_has_been_freed_or_split() {
    let t = hashed(5000);
    let assert_has =
        |k: &dyn Fn(u64) -> Option<u64>| (0..5000).step_by(25).for_each(|id| assert_eq!(t.k_of(&t.table, id), k(id)));
    assert_has(&|id| Some(1000 * id));
    t.db.write(|tx| (0..5000).filter(|id| id % 25 != 0).try_for_each(|id| t.table.delete(tx, id).map(drop))).unwrap();
    t.db.purge().unwrap();
    t.db.write(|tx| (0..5000).step_by(25).try_for_each(|id| t.table.update(tx, (id, 1)))).unwrap();
    assert_has(&|_| Some(1));
    t.db.write(|tx| (0..5000).try_for_each(|id| t.table.upsert(tx, (id, 2)))).unwrap();
    assert_has(&|_| Some(2));
    t.db.write(|tx| tx.truncate_table("t")).and_then(|()| t.db.purge()).unwrap();
    assert_has(&|_| None);
}

#[test]
fn by_default_it_is_on_while_a_few_keys_are_hot_and_off_while_none_is() {
    let (t, _) = Indexed::fill(stepped().in_memory().unwrap(), 30_000);
    let mut rng = Rng::with_seed(0);
    let mut lookups_among = |keys: u64| {
        let mut read = || (0..60_000).for_each(|_| assert!(t.k_of(&t.table, rng.u64(..keys)).is_some()));
        read();
        let before = t.db.stats().adaptive_hash.lookups;
        read();
        t.db.stats().adaptive_hash.lookups - before
    };
    assert_eq!(lookups_among(30_000), 0);
    assert!(lookups_among(50) > 30_000);
    assert_eq!(lookups_among(30_000), 0);
}
