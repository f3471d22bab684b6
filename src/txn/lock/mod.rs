//! Explicit locks, their queues, and deadlocks.
//!
//! K1. An entry whose writer is active is locked by that alone. Whoever must wait for it first makes that lock explicit.
//! K2. A lock names a key or a range of keys, not a place, so splits, merges, purge and eviction know nothing of locks.
//! K3. A request is made under the latch of the key's leaf, and waited for under no latch.
//! K4. Grants go in the order of arrival. A grant after a wait is provisional: the caller looks at the entry again, and
//!     keeps the lock only if it still needs it.
//! K5. A range is never waited for. It is a barrier, which keeps others from newly locking or inserting a key within it
//!     until its owner ends.
//!
//! Mutex order: the deadlock search, a shard of queues, a shard of ranges, a locker.

mod deadlock;
mod locker;
mod mode;
mod queue;
mod ranges;
mod report;
mod table;
#[cfg(test)]
mod tests;
mod wait;

pub(crate) use locker::Locker;
pub use mode::LockMode;
pub(crate) use queue::LockName;
pub(crate) use report::Held;
pub use report::{LockInfo, LockKind, WaitInfo};
pub(crate) use table::{Ask, LockTable};
pub(crate) use wait::{Blocked, Refusal};
