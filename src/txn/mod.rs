//! Transactions, below the level of rows: versions of tree entries, undo, locks and views. No schema is known here.

pub(crate) mod counters;
pub(crate) mod lock;
pub(crate) mod options;
pub(crate) mod registry;
pub(crate) mod rollback;
pub(crate) mod stamp;
pub(crate) mod system;
pub(crate) mod transaction;
pub(crate) mod undo;
pub(crate) mod versions;
pub(crate) mod view;
