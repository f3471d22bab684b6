//! Runs of leaves that hold only deleted entries, which a walk can jump. An old snapshot keeps purge from them, and
//! without this every poll of a queue would read all the jobs that were done since it began.
//!
//! D1. A leaf joins a run only while it is latched, and a writer cuts its key out under the latch before making it live.
//! D2. A run carries a count of commits by which all of its entries had been deleted. Only a walk that sees so many
//!     commits may jump it.
//! D3. A walk locks the gap that it jumps before it lets go of the runs, and a writer looks for locks after its cut. So
//!     one of them meets the other.

use super::{Direction, KeyRange, Tree};
use crate::base::error::Result;
use crate::base::sync::{AtomicBool, Ordering::Relaxed, RwLock};
use crate::storage::store::Store;

/// A walk looks for a run once it has passed so many deleted entries in a row.
pub(crate) const DEAD_STREAK: usize = 32;
/// Past this many, the stalest run is forgotten.
const MAX_RUNS: usize = 512;
/// Neighbours are joined once they are so many commits old, so that a view which lags a little can jump all but the last.
const SETTLED: u64 = 1024;

#[derive(Default)]
pub(super) struct DeadRuns {
    /// Spares writers the lock. The latch of the leaf orders it.
    has_any: AtomicBool,
    /// In order, and apart.
    runs: RwLock<Vec<Run>>,
}

struct Run {
    keys: KeyRange,
    commits: u64,
}

impl Tree {
    /// Takes the dead leaves that a walk has come to out of its `range`, and tells `jumped` which keys those are. The walk
    /// sees so many `commits`, and `is_dead` says if a value was deleted by one. The caller holds no latch and no room.
    #[cold]
    pub fn jump_dead(
        &self,
        store: &Store,
        range: &mut KeyRange,
        direction: Direction,
        commits: u64,
        is_dead: &dyn Fn(&[u8]) -> bool,
        jumped: &dyn Fn(KeyRange),
    ) -> Result<()> {
        let mut has_added = false;
        loop {
            let has_moved = self.dead_runs.jump(range, direction, commits, jumped);
            if range.is_empty() || has_moved.is_none_or(|has_moved| has_added && !has_moved) {
                return Ok(());
            }
            let leaf = self.readable(store, range.target(direction), false)?;
            let (node, is_dead) = (leaf.node(), |slot| leaf.node().with_value_start(slot, is_dead));
            // The live entries of a queue's leaf are at one end or the other.
            let mut slots = (0..node.count()).next_back().into_iter().chain(0..node.count());
            if !leaf.is_whole() || !slots.all(is_dead) {
                return Ok(());
            }
            self.dead_runs.add(Run { keys: KeyRange::of(node), commits });
            has_added = true;
        }
    }
}

impl DeadRuns {
    /// Returns whether `range` has moved, or nothing if it has come to a run that is too new to jump.
    fn jump(
        &self,
        range: &mut KeyRange,
        direction: Direction,
        commits: u64,
        jumped: &dyn Fn(KeyRange),
    ) -> Option<bool> {
        let (runs, mut passed) = (self.runs.read(), range.clone());
        let (mut has_moved, mut is_too_new) = (false, false);
        while let Some(run) = find(&runs, range, direction) {
            is_too_new = run.commits > commits;
            match (direction, &run.keys.end) {
                _ if is_too_new => break,
                (Direction::Forward, Some(end)) => range.start_at(end.clone()),
                (Direction::Forward, None) => range.end_at(Default::default()),
                (Direction::Backward, _) => range.end_at(run.keys.start.clone()),
            }
            has_moved = true;
        }
        if has_moved {
            match (direction, &range.end) {
                _ if range.is_empty() => {}
                (Direction::Backward, Some(end)) => passed.start_at(end.clone()),
                _ => passed.end_at(range.start.clone()),
            }
            jumped(passed);
        }
        (!is_too_new).then_some(has_moved)
    }

    fn add(&self, run: Run) {
        let mut runs = self.runs.write();
        carve(&mut runs, &run.keys);
        let (at, settled) = (runs.partition_point(|its| its.keys.start < run.keys.start), run.commits);
        runs.insert(at, run);
        runs.dedup_by(|next, run| {
            let commits = run.commits.max(next.commits);
            let joins = (run.commits == next.commits || commits + SETTLED <= settled)
                && run.keys.end.as_ref() == Some(&next.keys.start);
            if joins {
                (run.keys.end, run.commits) = (next.keys.end.take(), commits);
            }
            joins
        });
        self.has_any.store(true, Relaxed);
    }

    /// If a run has `key`, takes the keys `around` it out of all runs.
    #[inline]
    pub fn cut(&self, key: &[u8], around: impl FnOnce() -> KeyRange) {
        if self.has_any.load(Relaxed) && containing(&self.runs.read(), key).is_some() {
            let mut runs = self.runs.write();
            carve(&mut runs, &around());
            self.has_any.store(!runs.is_empty(), Relaxed);
        }
    }
}

fn containing<'r>(runs: &'r [Run], key: &[u8]) -> Option<&'r Run> {
    runs[..runs.partition_point(|run| *run.keys.start <= *key)].last().filter(|run| run.keys.contains(key))
}

/// The run that has the next keys of a walk.
fn find<'r>(runs: &'r [Run], range: &KeyRange, direction: Direction) -> Option<&'r Run> {
    match (direction, &range.end) {
        _ if range.is_empty() => None,
        (Direction::Forward, _) => containing(runs, &range.start),
        (Direction::Backward, None) => runs.last().filter(|run| run.keys.end.is_none()),
        (Direction::Backward, Some(end)) => {
            let before = &runs[..runs.partition_point(|run| run.keys.start < *end)];
            before.last().filter(|run| run.keys.end.as_ref().is_none_or(|its| its >= end))
        }
    }
}

/// Takes `keys` out of the runs, and leaves room for one more.
fn carve(runs: &mut Vec<Run>, keys: &KeyRange) {
    let first = runs.partition_point(|run| run.keys.end.as_ref().is_some_and(|end| *end <= keys.start));
    let end = runs.partition_point(|run| keys.end.as_ref().is_none_or(|end| run.keys.start < *end)).max(first);
    let overlapped = &runs[first..end];
    let below = overlapped.first().map(|run| Run {
        keys: KeyRange { start: run.keys.start.clone(), end: Some(keys.start.clone()) },
        commits: run.commits,
    });
    let above = overlapped
        .last()
        .zip(keys.end.clone())
        .map(|(run, start)| Run { keys: KeyRange { start, end: run.keys.end.clone() }, commits: run.commits });
    runs.splice(first..end, below.into_iter().chain(above).filter(|run| !run.keys.is_empty()));
    while runs.len() >= MAX_RUNS {
        let stalest = (0..runs.len()).min_by_key(|&at| runs[at].commits).unwrap_or(0);
        runs.remove(stalest);
    }
}
