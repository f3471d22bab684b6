//! The change buffer, the adaptive hash index and jumps over deleted rows: that they work, and change no result.

mod adaptive_hash;
mod change_buffer;
mod dead_runs;
mod rebuilds;
mod unmergeable;

use std::collections::BTreeMap;

use rowlock::{Builder, Db, Reader, Scan, Switch, TableDef, TableHandle, Txn, Type};

use crate::harness::{ids, stepped};

/// The `k` of each id.
type Model = BTreeMap<u64, u64>;

fn buffering() -> Builder {
    stepped().change_buffer(Switch::On)
}

/// The table `t (id, k)`, with the index `by_k`.
struct Indexed {
    db: Db,
    table: TableHandle,
}

impl Indexed {
    fn definition(name: &str) -> TableDef {
        TableDef::new(name).column("id", Type::U64).column("k", Type::U64).primary_key(["id"]).index("by_k", ["k"])
    }

    /// Row `id` has `k = 1000 * id`. About 900 fill a leaf of the index.
    fn fill(db: Db, rows: u64) -> (Indexed, Model) {
        let (table, model) = (db.create_table(Indexed::definition("t")).unwrap(), (0..rows).map(|id| (id, 1000 * id)));
        db.write(|tx| model.clone().try_for_each(|row| table.insert(tx, row))).unwrap();
        db.merge_changes().and_then(|()| db.purge()).and_then(|()| db.evict_pages()).unwrap();
        (Indexed { db, table }, model.collect())
    }

    fn of(db: Db) -> Indexed {
        Indexed { table: db.table("t").unwrap(), db }
    }

    fn by_k(&self, reader: &impl Reader) -> Scan {
        self.table.index("by_k").unwrap().scan(reader)
    }

    /// Inserts, changes or deletes so many rows among `0..ids`.
    fn scramble(&self, tx: &Txn, model: &mut Model, rng: &mut fastrand::Rng, ids: u64, rows: usize) {
        for _ in 0..rows {
            let (id, k) = (rng.u64(..ids), 250 * rng.u64(..4 * ids));
            if rng.u8(..4) == 0 {
                assert_eq!(self.table.delete(tx, id).unwrap(), model.remove(&id).is_some());
            } else {
                self.table.upsert(tx, (id, k)).unwrap();
                model.insert(id, k);
            }
        }
    }

    /// The index lists the model's rows, in both directions, by its own entries alone.
    fn assert_lists(&self, reader: &impl Reader, model: &Model) {
        let mut expected = in_order_of_k(model);
        assert!(ids(self.by_k(reader).columns(["id"])) == expected);
        expected.reverse();
        assert!(ids(self.by_k(reader).columns(["id"]).rev()) == expected);
    }

    fn waiting(&self) -> u64 {
        let stats = self.db.stats().change_buffer;
        stats.buffered - stats.merged
    }
}

fn in_order_of_k(model: &Model) -> Vec<u64> {
    let mut ids = Vec::from_iter(model.keys().copied());
    ids.sort_by_key(|id| model[id]);
    ids
}
