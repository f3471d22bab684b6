//! The engine as a program sees it: every test here goes through the public API alone.

mod activity;
mod bad_input;
mod cancelling;
mod conflicts;
mod crashes;
mod events;
mod foreign_keys;
mod futures;
mod harness;
mod histories;
mod isolation;
mod key_changes;
mod lifecycle;
mod limits;
mod locking_scans;
mod locks;
mod many_locks;
mod model;
mod on_tokio;
mod online_builds;
mod pool;
mod row_versions;
mod savepoints;
mod scans;
mod schema;
mod shortcuts;
mod space;
mod stats;
mod table_locks;
mod threads;
#[path = "../common/tunings.rs"]
mod tunings;
mod types;
mod unsynced;
mod versions;
