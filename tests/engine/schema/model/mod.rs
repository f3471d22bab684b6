//! Random writes and schema changes, with savepoints, snapshots, purge and restarts, against a model.

mod steps;
mod tables;

use std::collections::BTreeSet;

use fastrand::Rng;
use rowlock::vfs::SimulatedDisk;
use rowlock::{Db, Error, Isolation, Snapshot, Txn};

use self::steps::{ACTIONS, Step};
use self::tables::{SHARED, Tables};
use super::fixture::assert_tidy_but_for;
use crate::crashes::model::{in_case, open, seeds};

struct World<'a> {
    disk: SimulatedDisk,
    db: Db,
    rng: Rng,
    committed: Tables,
    snapshots: Vec<(Snapshot, Tables)>,
    /// The kinds of call that have succeeded.
    done: &'a mut BTreeSet<&'static str>,
}

fn assert_snapshot_has(snapshot: &Snapshot, tables: &Tables) {
    let definitions = snapshot.table_names().iter().map(|name| snapshot.definition(name).unwrap()).collect();
    tables.assert_seen_by(snapshot, definitions, |table, index| snapshot.table(table).unwrap().index(index).unwrap());
}

fn assert_transaction_has(tx: &Txn, tables: &Tables) {
    let definitions = tx.table_names().unwrap().iter().map(|name| tx.definition(name).unwrap().unwrap()).collect();
    tables.assert_seen_by(tx, definitions, |table, index| tx.table(table).unwrap().index(index).unwrap());
}

impl World<'_> {
    fn transaction(&mut self) {
        let levels = [Isolation::ReadCommitted, Isolation::RepeatableRead, Isolation::Serializable];
        let tx = self.db.begin_with(self.rng.choice(levels).unwrap()).unwrap();
        let (mut tables, mut savepoints) = (self.committed.clone(), Vec::new());
        for _ in 0..self.rng.usize(1..30) {
            match self.rng.u8(..40) {
                0 | 1 => {
                    tx.savepoint(&savepoints.len().to_string()).unwrap();
                    savepoints.push(tables.clone());
                }
                2 | 3 if !savepoints.is_empty() => {
                    let at = self.rng.usize(..savepoints.len());
                    tx.rollback_to(&at.to_string()).unwrap();
                    savepoints.truncate(at + 1);
                    tables = savepoints[at].clone();
                }
                4 => assert_transaction_has(&tx, &tables),
                5 | 6 => self.meanwhile(),
                _ => self.call(&tx, &mut tables),
            }
        }
        match self.rng.u8(..20) {
            0 => return self.restart(),
            1..4 => tx.rollback().unwrap(),
            _ => self.committed = tx.commit().map(|()| tables).unwrap(),
        }
        assert_snapshot_has(&self.db.snapshot(), &self.committed);
    }

    fn call(&mut self, tx: &Txn, tables: &mut Tables) {
        let weighted = ACTIONS.iter().flat_map(|action| std::iter::repeat_n(action, action.1));
        let &(name, _, action) = self.rng.choice(Vec::from_iter(weighted)).unwrap();
        let mut step = Step::new(tables.clone(), tx, &mut self.rng);
        match action(&mut step).map(|outcome| (outcome, step.tables.is_sound())) {
            Some((Ok(()), true)) => {
                *tables = step.tables;
                self.done.insert(name);
            }
            None => {}
            Some((
                Err(Error::Duplicate { .. } | Error::ForeignKey { .. } | Error::InvalidDefinition { .. }),
                false,
            )) => {}
            Some((outcome, is_sound)) => panic!("{name} gave {outcome:?}, and its being sound is {is_sound}"),
        }
    }

    fn meanwhile(&mut self) {
        match self.rng.u8(..8) {
            0 | 1 => self.snapshots.push((self.db.snapshot(), self.committed.clone())),
            2..4 if !self.snapshots.is_empty() => {
                let (snapshot, tables) = self.snapshots.swap_remove(self.rng.usize(..self.snapshots.len()));
                assert_snapshot_has(&snapshot, &tables);
            }
            4 => self.db.checkpoint().unwrap(),
            5 => drop(self.db.step().unwrap()),
            _ => self.db.purge().unwrap(),
        }
    }

    fn end_snapshots(&mut self) {
        self.snapshots.drain(..).for_each(|(snapshot, tables)| assert_snapshot_has(&snapshot, &tables));
    }

    /// Closes the database, kills it or cuts its power, and opens it again.
    fn restart(&mut self) {
        self.end_snapshots();
        self.disk = match self.rng.u8(..3) {
            0 => self.db.close().map(|()| self.disk.reboot()).unwrap(),
            1 => self.disk.restart(),
            _ => self.disk.reboot(),
        };
        self.db = open(&self.disk).unwrap();
        self.committed.0.retain(|_, table| !table.is_temporary);
        assert_snapshot_has(&self.db.snapshot(), &self.committed);
        assert_tidy_but_for(&self.disk, &self.db, 0..=0);
    }
}

#[test]
fn writes_and_schema_changes_agree_with_a_model() {
    let mut done = BTreeSet::new();
    for seed in seeds(0..6) {
        let (disk, rng) = (SimulatedDisk::new(seed), Rng::with_seed(seed));
        let (db, committed, snapshots) = (open(&disk).unwrap(), Tables::default(), Vec::new());
        db.create_tablespace(SHARED).unwrap();
        let mut world = World { disk, db, rng, committed, snapshots, done: &mut done };
        for number in 0..100 {
            in_case(format_args!("seed {seed} and transaction {number}"), || world.transaction());
        }
        in_case(format_args!("seed {seed}"), || {
            world.end_snapshots();
            // The undo of temporary tables has a file, once there has been one.
            assert_tidy_but_for(&world.disk, &world.db, 0..=1);
            world.restart();
        });
    }
    assert_eq!(done, ACTIONS.iter().map(|action| action.0).collect());
}
