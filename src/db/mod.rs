//! The handles that programs hold, and the order of opening and closing.

pub(crate) mod activity;
pub(crate) mod commit;
pub(crate) mod database;
mod ddl;
mod declared;
pub(crate) mod index;
pub(crate) mod loader;
mod lookup;
mod meter;
mod open;
pub(crate) mod options;
pub(crate) mod reader;
pub(crate) mod scan;
pub(crate) mod shared;
mod space;
pub(crate) mod stats;
pub(crate) mod table;
pub(crate) mod transaction;
mod workers;
