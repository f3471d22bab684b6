//! Finding deadlocks. A waiter searches just before it sleeps, so every cycle is found by the one who closes it.

use super::locker::Locker;
use super::table::LockTable;
use crate::base::sync::Arc;

/// A waiter on the path that the search is following, and those of its blockers that are still to be followed.
struct Visit {
    waiter: Arc<Locker>,
    weight: u64,
    blockers: Vec<Arc<Locker>>,
}

impl LockTable {
    /// Wakes a victim in each cycle through `me`: the member with least to undo, and among equals the youngest.
    pub(super) fn break_cycles(&self, me: &Arc<Locker>) {
        let _search = self.deadlock_search.lock();
        while let Some(cycle) = self.find_cycle(me) {
            let victim = cycle.iter().min_by_key(|visit| (visit.weight, std::cmp::Reverse(visit.waiter.id)));
            let ids: Vec<_> = cycle.iter().map(|visit| visit.waiter.id.to_string()).collect();
            if let Some(waiting) = &mut victim.expect("a cycle has members").waiter.state.lock().waiting {
                waiting.victim_of = Some(format!("transactions {} each wait for the next", ids.join(", ")));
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

    /// Nothing if the transaction is running, or is about to give up.
    fn visit(&self, waiter: Arc<Locker>) -> Option<Visit> {
        let waiting = waiter.state.lock().waiting.clone().filter(|waiting| waiting.victim_of.is_none())?;
        let blockers = self.with_queue(&waiting.name, |queue| {
            let is_waiting = waiter.state.lock().waiting.as_ref().is_some_and(|now| now.name == waiting.name);
            is_waiting.then(|| queue.blockers(waiter.id, waiting.mode))
        })?;
        Some(Visit { waiter, weight: waiting.weight, blockers })
    }
}
