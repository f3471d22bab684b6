//! Changing every row of a scan, as one statement.

use super::{Locking, Origin, Scan, Supply};
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::db::transaction::Inner;
use crate::schema::value::{Value, Values};
use crate::table::open_table::lineage::Lineage;
use crate::table::row::RowRef;
use crate::table::scan::Want;
use crate::txn::lock::LockMode;

impl Scan {
    /// Deletes every row of a transaction's scan, which locks as [`for_update`](Self::for_update) does, and returns how
    /// many there were. If that fails for one, it deletes none.
    pub fn delete_all(self) -> Result<u64> {
        self.columns::<usize>([]).change_all(|txn, table, key, _| {
            txn.call(table, LockMode::Exclusive, |writer| writer.delete(key).map(drop))
        })
    }

    /// Lets `change` edit all the values of every row of a transaction's scan, as [`delete_all`](Self::delete_all)
    /// deletes them. Each row is changed once, even if that moves it further along the scan.
    pub fn update_all(mut self, mut change: impl FnMut(&mut Vec<Value>)) -> Result<u64> {
        self.walk.project(&self.table, None);
        self.change_all(|txn, table, key, row| {
            let mut values = row.values()?;
            change(&mut values);
            values.with_values(|values| txn.call(table, LockMode::Exclusive, |writer| writer.replace(key, values)))
        })
    }

    pub(crate) fn change_all(
        self,
        mut change: impl FnMut(&Inner, &Arc<Lineage>, &[u8], RowRef<'_>) -> Result<()>,
    ) -> Result<u64> {
        let mut scan = self.for_update();
        let Supply::Locking(Locking { txn, lineage, .. }) = &scan.source else { return scan.count() }; // Which gives its error.
        let (txn, lineage, mut count) = (txn.clone(), lineage.clone(), 0);
        txn.statement(|| {
            while let (true, Origin::After(entry)) = (scan.advance(Want::Rows)?, &scan.origin) {
                let _passing = scan.walk.start_row();
                let Scan { table, index, walk, .. } = &scan;
                let key = table.schema.primary_of(*index, entry).expect("the scan has read the row by it");
                change(&txn, &lineage, key, walk.row(table))?;
                count += 1;
            }
            Ok(count)
        })
    }
}
