//! Writing and locking rows.
//!
//! W1. A row is written before its secondary entries, so the row's lock covers them.
//! W2. A call that fails part of the way leaves its changes in the undo log. The caller rolls them back.

mod entry;
mod rows;
mod unique;

use std::cell::Cell;

use super::open_table::Table;
use super::row::RowBuf;
use super::session::Session;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::storage::page::CellBuf;
use crate::txn::system::System;

pub(crate) use entry::Expect;

/// One call's access to one table.
pub(crate) struct Writer<'a> {
    system: &'a System,
    session: &'a mut Session,
    table: &'a Arc<Table>,
    buffers: &'a mut Buffers,
}

/// Kept for each thread, so that a write allocates nothing.
#[derive(Default)]
pub(crate) struct Buffers {
    /// The value that the last write of an entry replaced.
    replaced: CellBuf,
    value: Vec<u8>,
    pub undo: Vec<u8>,
    body: Vec<u8>,
    old_rows: Vec<RowBuf>,
}

thread_local! {
    static BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

impl Buffers {
    #[inline]
    pub fn with<T>(work: impl FnOnce(&mut Buffers) -> T) -> T {
        let mut buffers = BUFFERS.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let result = work(&mut buffers);
        let _ = BUFFERS.try_with(|spare| spare.set(Some(buffers)));
        result
    }
}

impl Writer<'_> {
    #[inline]
    pub fn with<T>(
        system: &System,
        session: &mut Session,
        table: &Arc<Table>,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T>,
    ) -> Result<T> {
        session.enter(system, table)?;
        Buffers::with(|buffers| work(&mut Writer { system, session, table, buffers }))
    }
}
