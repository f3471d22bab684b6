//! Procedures that span the layers below: opening, schema changes, sorted builds, ending a transaction, and purge.

pub(crate) mod build;
pub(crate) mod catalog;
pub(crate) mod commit;
pub(crate) mod ddl;
pub(crate) mod dictionary;
mod leftovers;
pub(crate) mod load;
pub(crate) mod pipeline;
pub(crate) mod purge;
pub(crate) mod recovery;
pub(crate) mod sizes;
pub(crate) mod state;
mod warming;
