//! Finding deadlocks. A waiter searches just before it sleeps, so every cycle is found by the one who closes it.

use std::cmp::Reverse;

use super::locker::Locker;
use super::report::LockInfo;
use super::table::LockTable;
use crate::base::sync::{Arc, Ordering::Relaxed};

/// A longer cycle is described only this far.
const DESCRIBED: usize = 8;

/// A waiter on the path that the search is following, and those of its blockers that are still to be followed.
struct Visit {
    waiter: Arc<Locker>,
    lock: LockInfo,
    blockers: Vec<Arc<Locker>>,
}

impl LockTable {
    /// Wakes a victim in each cycle through `me`: the member with least to undo, and among equals the youngest.
    pub(super) fn break_cycles(&self, me: &Arc<Locker>) {
        let mut last_deadlock = self.last_deadlock.lock();
        while let Some(mut cycle) = self.find_cycle(me) {
            let cost = |&at: &usize| (cycle[at].waiter.changes.load(Relaxed), Reverse(cycle[at].waiter.id));
            let victim = (0..cycle.len()).min_by_key(cost).expect("a cycle has members");
            cycle.rotate_left(victim);
            if let Some(waiting) = &mut cycle[0].waiter.state.lock().waiting {
                waiting.victim_of = Some(last_deadlock.insert(describe(&cycle)).clone());
                waiting.signal.urge();
            }
        }
    }

    fn find_cycle(&self, me: &Arc<Locker>) -> Option<Vec<Visit>> {
        let mut seen = foldhash::HashSet::default();
        let mut path = vec![self.visit(me.clone())?];
        while let Some(last) = path.last_mut() {
            match last.blockers.pop() {
                Some(blocker) if blocker.id == me.id => return Some(path),
                Some(blocker) if seen.insert(blocker.id) => path.extend(self.visit(blocker)),
                Some(_) => {}
                None => drop(path.pop()),
            }
        }
        None
    }

    fn visit(&self, waiter: Arc<Locker>) -> Option<Visit> {
        let (waiting, mut blockers) = self.blockers_of(&waiter)?;
        blockers.reverse(); // Holders are followed first, so that a bystander in the queue is not made the victim.
        Some(Visit { waiter, lock: waiting.info?, blockers })
    }

    pub fn last_deadlock(&self) -> Option<String> {
        self.last_deadlock.lock().clone()
    }
}

/// The victim comes first.
fn describe(cycle: &[Visit]) -> String {
    let next = cycle.iter().cycle().skip(1);
    let describe = |(visit, next): (&Visit, &Visit)| {
        format!("transaction {} waits for transaction {} over {}", visit.waiter.id, next.waiter.id, visit.lock)
    };
    let mut waits: Vec<_> = cycle.iter().zip(next).take(DESCRIBED).map(describe).collect();
    waits.extend((cycle.len() > DESCRIBED).then(|| format!("{} more wait in turn", cycle.len() - DESCRIBED)));
    format!("{}; transaction {} was rolled back", waits.join("; "), cycle[0].waiter.id)
}
