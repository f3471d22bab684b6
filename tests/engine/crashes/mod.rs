//! What survives power cuts, kills, failing and full disks, and damaged files.

mod buffered;
mod check;
mod cut_changes;
mod cut_files;
mod damage;
mod dropped_tables;
mod durability;
mod failed_builds;
mod faults;
pub mod files;
mod full_disk;
mod large;
pub mod model;
mod panics;
mod power_cuts;
mod workload;
mod wrong_files;
