//! One thread for each transaction, and the means to tell that each has either finished its step or waits for a lock.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rowlock::Db;

use crate::scenario::{Level, Op, Outcome, TxNo};
use crate::{Failure, calls};

/// How often the engine is asked who waits. Time never decides that a step waits.
const POLL: Duration = Duration::from_micros(200);
/// A step that has neither finished nor begun to wait by now has hung.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// How the latest step of each of some transactions stands.
pub type Outcomes = BTreeMap<TxNo, Outcome>;
/// For each waiting transaction, those that it waits for, by the engine's ids.
type Waits = BTreeMap<u64, Vec<u64>>;
type Report = (TxNo, Result<Outcome, Failure>);

/// Dropping this rolls back whatever is open. The threads are not joined, so that one hang fails only its own scenario.
pub struct Clients {
    db: Db,
    open: BTreeMap<TxNo, Client>,
    /// The transactions that have been given a step, and have not reported its end.
    busy: BTreeSet<TxNo>,
    report: Sender<Report>,
    reports: Receiver<Report>,
}

struct Client {
    id: u64,
    steps: Sender<Op>,
}

impl Clients {
    pub fn new(db: &Db) -> Clients {
        let (report, reports) = mpsc::channel();
        Clients { db: db.clone(), open: BTreeMap::new(), busy: BTreeSet::new(), report, reports }
    }

    /// Starts a step and returns, once nothing moves, how it stands and how those stand that were waiting before it.
    pub fn run(&mut self, tx: TxNo, op: &Op) -> Result<Outcomes, Failure> {
        assert!(!self.busy.contains(&tx), "a waiting transaction has no steps");
        if let Op::Begin { isolation, .. } = *op {
            self.begin(tx, isolation)?;
            return Ok(self.settle()?.into_iter().chain([(tx, Outcome::Done)]).collect());
        }
        self.open[&tx].steps.send(op.clone())?;
        self.busy.insert(tx);
        let outcomes = self.settle()?;
        if matches!(op, Op::Commit | Op::Rollback) && !self.busy.contains(&tx) {
            self.open.remove(&tx);
        }
        Ok(outcomes)
    }

    fn begin(&mut self, tx: TxNo, level: Level) -> Result<(), Failure> {
        let (db, report, txn) = (self.db.clone(), self.report.clone(), calls::begin(&self.db, level)?);
        let (steps, inbox) = mpsc::channel();
        self.open.insert(tx, Client { id: txn.id(), steps });
        thread::spawn(move || {
            let mut txn = Some(txn);
            for op in inbox {
                let outcome = match panic::catch_unwind(AssertUnwindSafe(|| calls::perform(&db, &mut txn, &op))) {
                    Ok(outcome) => outcome.map_err(|error| format!("tx {tx} has an unexpected error: {error}").into()),
                    Err(_) => Err(format!("tx {tx} panicked").into()),
                };
                // Nobody listens once the scenario has failed.
                let _ = report.send((tx, outcome));
            }
        });
        Ok(())
    }

    /// Returns the outcome of each step in progress, once all of them have finished or wait for a lock.
    pub fn settle(&mut self) -> Result<Outcomes, Failure> {
        let mut outcomes: Outcomes = self.busy.iter().map(|&tx| (tx, Outcome::Waits)).collect();
        let start = Instant::now();
        while !self.busy.is_empty() {
            if let Ok((tx, outcome)) = self.reports.recv_timeout(POLL) {
                self.busy.remove(&tx);
                outcomes.insert(tx, outcome?);
            } else if self.all_wait() {
                break;
            } else if start.elapsed() > PATIENCE {
                return Err(format!("a hang, or a deadlock that was not found\n{}", self.db.activity()).into());
            }
        }
        Ok(outcomes)
    }

    /// It takes two looks that agree, since one need not see all transactions at the same instant. A cycle is not at
    /// rest either: its victim has yet to wake.
    fn all_wait(&self) -> bool {
        let waits = self.waits();
        self.busy.iter().all(|tx| waits.contains_key(&self.open[tx].id)) && waits == self.waits() && !has_cycle(waits)
    }

    fn waits(&self) -> Waits {
        let transactions = self.db.activity().transactions.into_iter();
        transactions.filter_map(|txn| Some((txn.id, txn.waiting?.blocked_by))).collect()
    }

    /// Rolls back every open transaction. One that waits goes once the others have made way for its step.
    pub fn roll_back_all(mut self) -> Result<(), Failure> {
        while let Some(&tx) = self.open.keys().find(|tx| !self.busy.contains(tx)) {
            let outcome = &self.run(tx, &Op::Rollback)?[&tx];
            if *outcome != Outcome::Done {
                return Err(format!("the rollback of tx {tx}: {outcome}").into());
            }
        }
        match self.busy.first() {
            Some(tx) => Err(format!("tx {tx} waits for a transaction that has ended\n{}", self.db.activity()).into()),
            None => Ok(()),
        }
    }
}

fn has_cycle(mut waits: Waits) -> bool {
    while let Some((&last, _)) = waits.iter().find(|(_, holders)| holders.iter().all(|id| !waits.contains_key(id))) {
        waits.remove(&last);
    }
    !waits.is_empty()
}
