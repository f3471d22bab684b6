//! Procedures that span the layers below: opening, schema changes, ending a transaction, and purge.

pub(crate) mod commit;
pub(crate) mod ddl;
pub(crate) mod purge;
pub(crate) mod recovery;
pub(crate) mod state;
