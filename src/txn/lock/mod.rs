//! Explicit locks, their queues, and deadlocks.
//!
//! K1. An entry whose writer is active is locked by that alone. Whoever must wait for it first makes that lock explicit.
//! K2. A lock names a key, not a place, so splits, merges, purge and eviction know nothing of locks.
//! K3. A request is made under the latch of the key's leaf, and waited for under no latch.
//! K4. Grants go in the order of arrival.
//!
//! Mutex order: the deadlock search, a shard, a locker.

mod deadlock;
mod locker;
mod queue;
mod table;

pub(crate) use locker::Locker;
pub(crate) use queue::{LockName, Mode};
pub(crate) use table::{LockTable, Refusal, Wait};
