//! Looking after a database from outside its transactions.

pub(crate) mod inspect;
