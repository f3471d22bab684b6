//! Writing and locking rows.
//!
//! W1. A row is written before its secondary entries, so the row's lock covers them.
//! W2. A call that fails part of the way leaves its changes in the undo log. The caller rolls them back.

mod cascade;
mod deferred;
mod entry;
mod locking;
mod locking_scan;
mod parents;
mod reindex;
mod rows;
mod unique;

use std::cell::Cell;

use super::open_table::Table;
use super::open_table::lineage::{Lineage, Version};
use super::row::RowBuf;
use super::session::Session;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::storage::page::CellBuf;
use crate::txn::lock::LockMode;
use crate::txn::system::System;

pub(crate) use deferred::check_deferred;
pub(crate) use entry::Expect;
pub(crate) use locking::WhenBusy;
pub(crate) use locking_scan::LockingScan;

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
    /// The value that the last lock or write of an entry found.
    replaced: CellBuf,
    value: Vec<u8>,
    pub undo: Vec<u8>,
    body: Vec<u8>,
    old_rows: Vec<RowBuf>,
    cascades: Vec<cascade::Cascade>,
}

thread_local! {
    static BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

impl Buffers {
    #[inline]
    pub fn with<T>(work: impl FnOnce(&mut Buffers) -> T) -> T {
        let mut buffers = BUFFERS.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let result = work(&mut buffers);
        buffers.cascades = Vec::new();
        let _ = BUFFERS.try_with(|spare| spare.set(Some(buffers)));
        result
    }
}

impl Writer<'_> {
    /// Runs `work`, which locks rows of a table in `mode` at most, and then the cascades that it has set off.
    #[inline]
    pub fn with<T>(
        system: &System,
        session: &mut Session,
        lineage: &Arc<Lineage>,
        mode: LockMode,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T>,
    ) -> Result<T> {
        let table = &*session.enter(system, lineage, mode)?;
        Buffers::with(|buffers| {
            let mut writer = Writer { system, session, table, buffers };
            let result = work(&mut writer)?;
            while let Some(cascade) = writer.buffers.cascades.pop() {
                writer.cascade(cascade)?;
            }
            Ok(result)
        })
    }

    /// Takes the intention lock on another table, and returns its version.
    fn enter(&mut self, lineage: &Arc<Lineage>, mode: LockMode) -> Result<Version> {
        self.session.enter(self.system, lineage, mode)
    }

    /// The same call's access to a table that it has entered.
    fn on<'b>(&'b mut self, table: &'b Arc<Table>) -> Writer<'b> {
        Writer { system: self.system, session: self.session, table, buffers: self.buffers }
    }
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn table(&self) -> &'a Arc<Table> {
        self.table
    }
}
