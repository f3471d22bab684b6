//! Bulk load.

use std::fmt;

use super::table::TableHandle;
use super::transaction::Txn;
use crate::base::error::{Error, Result};
use crate::base::progress::{Meter, Task};
use crate::base::sync::Arc;
use crate::engine::build::BuildOptions;
use crate::engine::load::Load;
use crate::schema::value::{ValueRef, Values};
use crate::table::open_table::Table;
use crate::table::write::Expect;
use crate::txn::lock::LockMode;

impl TableHandle {
    /// Adds many rows, in any order, and returns how many. If one fails, none is added.
    ///
    /// An empty table is locked whole, and it and its indexes are built from the bottom up, which is many times as
    /// fast as inserting, and fastest for rows in the order of their primary key. A table that has rows takes ordinary
    /// inserts. Either way every constraint holds, and the rows are part of the transaction.
    pub fn load(&self, tx: &Txn, rows: impl IntoIterator<Item = impl Values>) -> Result<u64> {
        let mut loader = self.loader(tx, &BuildOptions::new())?;
        rows.into_iter().try_for_each(|row| loader.push(row))?;
        loader.finish()
    }

    /// Starts a [`load`](Self::load) that takes its rows one by one.
    pub fn loader<'t>(&self, tx: &'t Txn, options: &BuildOptions) -> Result<Loader<'t>> {
        let (options, engine) = (tx.cancellable(options)?, &*tx.0.db.engine);
        tx.ddl(|ddl| {
            let (start, meter) = (ddl.session.trx.sequence(), options.progress.start(Task::Read, self.name(), None)?);
            let (table, load) = match ddl.seize_if_empty(self.lineage())? {
                Some(table) => (table.clone(), Some(Load::start(engine, table, options)?)),
                None => (ddl.session.enter(&engine.system, self.lineage(), LockMode::Exclusive)?.clone(), None),
            };
            Ok(Loader { tx, handle: self.clone(), table, start, state: Ok(Loading { load, seen_open: 0, meter }) })
        })
    }
}

/// A load that is under way, from [`TableHandle::loader`]. The transaction can read meanwhile, so the rows may come from
/// one of its scans.
///
/// The first error ends the load. That, or dropping the loader unfinished, undoes all that the transaction has done
/// since the loader was made.
#[must_use = "a load is undone unless it is finished"]
pub struct Loader<'t> {
    tx: &'t Txn,
    handle: TableHandle,
    table: Arc<Table>,
    /// The transaction's sequence number at the start.
    start: u64,
    state: Result<Loading<'t>>,
}

struct Loading<'t> {
    /// Nothing, if the rows are inserted.
    load: Option<Load<'t>>,
    /// The transaction's visits when it was last found open.
    seen_open: u64,
    meter: Meter,
}

impl Loader<'_> {
    pub(crate) fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Adds a row. A duplicate, or a missing parent, may be reported only by [`finish`](Self::finish).
    #[inline]
    pub fn push(&mut self, row: impl Values) -> Result<()> {
        row.with_values(|values| self.push_values(values))
    }

    fn push_values(&mut self, values: &[ValueRef<'_>]) -> Result<()> {
        self.tx.0.note_adding();
        let Loading { load, seen_open, meter } = self.state.as_mut().map_err(|error| error.clone())?;
        let pushed = match load {
            Some(load) if *seen_open == self.tx.0.visits() => load.push(values),
            Some(load) => self.tx.0.open().map(|_| *seen_open = self.tx.0.visits()).and_then(|()| load.push(values)),
            None => self.handle.put(self.tx, values, Expect::Absent),
        };
        pushed.and_then(|()| meter.tick()).map_err(|error| self.fail(error))
    }

    /// Ends the load, and returns the number of rows.
    pub fn finish(mut self) -> Result<u64> {
        let Loading { load, meter, .. } = std::mem::replace(&mut self.state, Err(Error::TransactionEnded))?;
        let finished = self.tx.ddl(|ddl| {
            let rows = meter.finish()?;
            load.map_or(Ok(()), |load| load.finish(ddl)).map(|()| rows)
        });
        finished.map_err(|error| self.fail(error))
    }

    #[cold]
    pub(crate) fn fail(&mut self, error: Error) -> Error {
        self.state = Err(error.clone());
        self.tx.0.fail_from(self.start, error)
    }
}

impl Drop for Loader<'_> {
    fn drop(&mut self) {
        if self.state.is_ok() {
            self.fail(Error::misuse("the load was not finished"));
        }
    }
}

impl fmt::Debug for Loader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loader").field(&self.table().name()).finish()
    }
}
