//! Rows: reading and writing one across all of its table's indexes.

pub(crate) mod new_row;
pub(crate) mod open_table;
pub(crate) mod read;
pub(crate) mod references;
pub(crate) mod row;
pub(crate) mod scan;
pub(crate) mod session;
pub(crate) mod sort;
pub(crate) mod version;
pub(crate) mod watch;
pub(crate) mod write;
