//! A seeded workload that keeps track of what a crash may leave of it, and the crashes themselves.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use rowlock::vfs::{Call, SimulatedDisk};
use rowlock::{Builder, Db, Durability, Error, Result, Stats, TableHandle, Txn};

use super::model::{DIR, Item, KIB, Rows, Tables, definition, in_case, recover};

#[derive(Clone, Debug)]
pub enum Action {
    Create(&'static str),
    Drop(&'static str),
    Write(&'static str, Range<i64>, Change, End),
    Step,
    Purge,
    Checkpoint,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// Gives every id a row with a body of this length.
    Put(usize),
    Delete,
    /// A few writes of any kind and length, some of which fail.
    Mixed,
}

#[derive(Clone, Copy, Debug)]
pub enum End {
    Commit,
    Rollback,
    /// No later action may touch its ids, or drop its table.
    LeaveOpen,
}

/// Overflows a 2 MiB pool, and goes round a 1 MiB log several times.
pub fn full_script() -> Vec<Action> {
    use {Action::*, Change::*, End::*};
    let mixed = |table, end| Write(table, 0..40, Mixed, end);
    vec![
        Create("a"),
        Write("a", 0..90, Put(200), Commit),
        Write("a", 90..94, Put(30 * KIB), Commit),
        mixed("a", Commit),
        mixed("a", Rollback),
        Write("a", 86..92, Put(20 * KIB), LeaveOpen),
        Checkpoint,
        Create("b"),
        mixed("b", Commit),
        Write("b", 40..70, Put(100), Rollback),
        // A value of 15 KiB takes two pages, so these fill the pool with half as much log.
        Write("b", 100..130, Put(15 * KIB), Commit),
        Step,
        mixed("a", Commit),
        Write("a", 100..130, Put(15 * KIB), Rollback),
        Write("b", 100..115, Put(15 * KIB), Commit),
        Write("b", 110..130, Delete, Commit),
        Step,
        mixed("b", Commit),
        Drop("b"),
        Write("a", 92..94, Delete, LeaveOpen),
        Step,
        Write("a", 5..85, Delete, Commit),
        Purge,
        Create("b"),
        mixed("b", Commit),
        mixed("a", Commit),
        Step,
        mixed("a", Rollback),
        mixed("a", Commit),
    ]
}

/// A little of everything.
pub fn short_script() -> Vec<Action> {
    use {Action::*, Change::*, End::*};
    let mixed = |table, end| Write(table, 0..20, Mixed, end);
    vec![
        Create("a"),
        Write("a", 0..30, Put(100), Commit),
        Write("a", 28..32, Put(20 * KIB), LeaveOpen),
        mixed("a", Commit),
        Checkpoint,
        Create("b"),
        Write("b", 0..2, Put(160 * KIB), Commit),
        mixed("a", Rollback),
        mixed("a", Commit),
        Step,
        Drop("b"),
        mixed("a", Commit),
        Purge,
        mixed("a", Commit),
        mixed("a", Commit),
    ]
}

/// The states that a crash may leave at this moment, oldest first.
#[derive(Clone)]
pub struct Possible(Arc<Mutex<Vec<Arc<Tables>>>>);

impl Possible {
    pub fn only(tables: Arc<Tables>) -> Possible {
        Possible::any_of(&[tables])
    }

    pub fn any_of(states: &[Arc<Tables>]) -> Possible {
        Possible(Arc::new(Mutex::new(states.to_vec())))
    }

    pub fn get(&self) -> Vec<Arc<Tables>> {
        self.0.lock().unwrap().clone()
    }

    pub fn set(&self, tables: Arc<Tables>) {
        *self.0.lock().unwrap() = vec![tables];
    }

    pub fn add(&self, tables: Arc<Tables>) {
        self.0.lock().unwrap().push(tables);
    }

    fn newest(&self) -> Tables {
        Tables::clone(self.0.lock().unwrap().last().unwrap())
    }

    fn settle(&self) {
        let mut states = self.0.lock().unwrap();
        *states = vec![states.pop().unwrap()];
    }
}

pub struct Workload {
    left_open: Vec<Txn>,
    pub db: Db,
    possible: Possible,
    durability: Durability,
    rng: Rng,
    serial: u32,
}

impl Workload {
    pub fn start(builder: Builder, durability: Durability, possible: &Possible, seed: u64) -> Result<Workload> {
        let (db, rng) = (builder.durability(durability).open_or_create(DIR)?, Rng::with_seed(seed));
        Ok(Workload { left_open: Vec::new(), db, possible: possible.clone(), durability, rng, serial: 0 })
    }

    /// Runs a script, and closes the database.
    pub fn run(mut self, script: &[Action]) -> Stats {
        script.iter().for_each(|action| self.act(action).unwrap());
        let stats = self.db.stats();
        self.db.close().unwrap();
        stats
    }

    pub fn act(&mut self, action: &Action) -> Result<()> {
        let mut next = self.possible.newest();
        match *action {
            Action::Create(name) => {
                next.entry(name.into()).or_default();
                self.commit(next, || self.db.create_table(definition(name)).map(drop))
            }
            Action::Drop(name) => {
                next.remove(name);
                self.commit(next, || self.db.drop_table(name))
            }
            Action::Write(name, ref ids, change, end) => {
                let (table, tx) = (self.db.table(name)?, self.db.begin()?);
                self.change(&table, &tx, next.entry(name.into()).or_default(), ids.clone(), change)?;
                match end {
                    End::Commit => return self.commit(next, || tx.commit()),
                    End::Rollback => tx.rollback()?,
                    End::LeaveOpen => self.left_open.push(tx),
                }
                Ok(())
            }
            Action::Step => self.db.step().map(|_| self.possible.settle()),
            Action::Purge => self.db.purge(),
            Action::Checkpoint => self.db.checkpoint().map(|()| self.possible.settle()),
        }
    }

    fn commit(&self, next: Tables, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        self.possible.add(Arc::new(next));
        let result = commit();
        match &result {
            Ok(()) if self.durability != Durability::Lazy => self.possible.settle(),
            Err(error) if !error.outcome_unknown() => drop(self.possible.0.lock().unwrap().pop()),
            _ => {}
        }
        result
    }

    fn change(
        &mut self,
        table: &TableHandle,
        tx: &Txn,
        rows: &mut Rows,
        ids: Range<i64>,
        change: Change,
    ) -> Result<()> {
        match change {
            Change::Put(len) => ids.into_iter().try_for_each(|id| {
                self.serial += 1;
                let item = Item { serial: self.serial, len };
                rows.insert(id, item);
                table.upsert(tx, item.row(id))
            }),
            Change::Delete => ids.into_iter().try_for_each(|id| {
                assert_eq!(table.delete(tx, id)?, rows.remove(&id).is_some());
                Ok(())
            }),
            Change::Mixed => (0..8).try_for_each(|_| {
                let (id, len) = (self.rng.i64(ids.clone()), self.length());
                let taken = rows.range(ids.clone()).find(|(other, _)| **other != id).map(|(_, item)| *item);
                match (self.rng.u8(..5), taken) {
                    (0, Some(taken)) => expect_duplicate(table.upsert(tx, Item { len, ..taken }.row(id))),
                    (1, _) => self.change(table, tx, rows, id..id + 1, Change::Delete),
                    _ => self.change(table, tx, rows, id..id + 1, Change::Put(len)),
                }
            }),
        }
    }

    fn length(&mut self) -> usize {
        let longest = [100, 100, 3 * KIB, 8 * KIB, 40 * KIB][self.rng.usize(..5)];
        self.rng.usize(..longest)
    }
}

fn expect_duplicate(result: Result<()>) -> Result<()> {
    match result.expect_err("the tag is taken") {
        Error::Duplicate { .. } => Ok(()),
        error => Err(error),
    }
}

/// What a crash just before one call left on the disk, and what that may hold.
pub struct Crash {
    pub disk: SimulatedDisk,
    pub possible: Vec<Arc<Tables>>,
    pub call: Call,
}

impl Crash {
    pub fn assert_recovers(&self) {
        in_case(self, || recover(&self.disk, &self.possible).map(drop).unwrap());
    }
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a crash before {:?}, which left {:?}", self.call, self.disk)
    }
}

/// Runs `work`, and returns what `crash` would have left before each of its I/O calls.
pub fn crashes_during(
    disk: &SimulatedDisk,
    possible: &Possible,
    crash: fn(&SimulatedDisk) -> SimulatedDisk,
    work: impl FnOnce(),
) -> Vec<Crash> {
    let crashes = Arc::new(Mutex::new(Vec::new()));
    let (seen, possible) = (crashes.clone(), possible.clone());
    disk.on_call(move |disk, call| {
        seen.lock().unwrap().push(Crash { disk: crash(disk), possible: possible.get(), call: call.clone() });
    });
    work();
    disk.on_call(|_, _| ());
    std::mem::take(&mut crashes.lock().unwrap())
}
