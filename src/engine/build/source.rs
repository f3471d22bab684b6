//! The rows that a build reads, while writers go on changing them.

use super::brake::Brake;
use super::{BuildOptions, Home, NewTree};
use crate::base::error::Result;
use crate::base::ids::TrxId;
use crate::base::progress::{Meter, Task};
use crate::base::sync::Arc;
use crate::engine::state::Engine;
use crate::storage::btree::KeyRange;
use crate::storage::store::Store;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::read;
use crate::table::row::{Projection, RowBuf, RowRef};
use crate::table::scan::{Walk, Want};
use crate::txn::versions::Sight;
use crate::txn::view::View;

pub(super) struct Source<'a> {
    pub engine: &'a Engine,
    pub builder: TrxId,
    /// It has the old rows, and the definitions of the new indexes.
    pub table: Arc<Table>,
    /// That of the new trees.
    pub home: Home,
    pub options: &'a BuildOptions,
    pub brake: Brake<'a>,
}

impl<'a> Source<'a> {
    pub fn store(&self) -> &'a Store {
        &self.engine.system.store
    }

    pub fn start_tree(&self, index: usize) -> Result<NewTree<'a>> {
        self.engine.start_tree(&self.home, index, self.options)
    }

    pub fn meter(&self, task: Task, total: Option<u64>) -> Result<Meter> {
        self.options.progress.start(task, self.table.schema.name(), total)
    }

    /// A buffer into which reads fetch the long values of these columns only.
    pub fn buffer_for(&self, columns: &[usize]) -> Result<RowBuf> {
        let mut row = RowBuf::default();
        row.extras.projection = Some(Projection::new(&self.table.schema, columns)?);
        Ok(row)
    }

    fn sight<'v>(&self, view: &'v View) -> Sight<'v>
    where
        'a: 'v,
    {
        Sight { own: Some(self.builder), ..Sight::of(&self.engine.system, view) }
    }

    /// Visits the key of every row in `view`, and the row as a read into `like` would have it.
    pub fn scan(
        &mut self,
        task: Task,
        view: &View,
        like: &RowBuf,
        mut visit: impl FnMut(&[u8], RowRef<'_>) -> Result<()>,
    ) -> Result<()> {
        let (store, table, sight) = (self.store(), &self.table, self.sight(view));
        let mut meter = self.meter(task, Some(table.rows().estimate(store, &KeyRange::default())?))?;
        let mut walk = Walk::new(PRIMARY);
        walk.project(table, like.extras.projection.clone());
        while walk.advance_quickly(view)
            || store.health.readable().and_then(|()| walk.advance(&sight, table, Want::Rows))?
        {
            visit(&walk.last_key().unwrap_or_default(), walk.row(table))?;
            self.brake.tick();
            meter.tick()?;
        }
        meter.finish().map(drop)
    }

    /// One row, if `view` has it.
    pub fn get<'r>(&'r self, view: &View, primary: &[u8], row: &'r mut RowBuf) -> Result<Option<RowRef<'r>>> {
        Ok(read::get(&self.sight(view), &self.table, primary, row)?.then(|| row.borrow(&self.table)))
    }
}
