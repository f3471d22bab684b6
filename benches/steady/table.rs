//! The table `t(id, k indexed, payload)`.

use rowlock::{Db, TableDef, TableHandle, Type};

use crate::Result;
use crate::data::{self, Payload};

// The columns, by position.
pub const ID: usize = 0;
pub const K: usize = 1;
pub const PAYLOAD: usize = 2;

/// The usual size, which fits the default pool.
pub const ROWS: u64 = 2_000_000;

pub fn create(db: &Db) -> Result<TableHandle> {
    let def = TableDef::new("t").column("id", Type::U64).column("k", Type::U64).column("payload", Type::BYTES);
    Ok(db.create_table(def.primary_key(["id"]).index("by_k", ["k"]))?)
}

pub fn load(db: &Db, rows: u64) -> Result<TableHandle> {
    let table = create(db)?;
    db.write(|tx| table.load(tx, (0..rows).map(new_row)))?;
    Ok(table)
}

pub fn new_row(id: u64) -> (u64, u64, Payload) {
    (id, data::first_k(id), data::payload(id, 0))
}
