//! The engine as a program sees it: every test here goes through the public API alone.

mod bad_input;
mod conflicts;
mod crashes;
mod harness;
mod histories;
mod lifecycle;
mod limits;
mod locks;
mod model;
mod scans;
mod threads;
mod types;
mod unsynced;
mod versions;
