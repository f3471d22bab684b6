//! Checking a foreign key for all of a table's rows.

use super::open_table::Table;
use super::open_table::link::Link;
use super::scan::{Walk, Want, entries_with};
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::base::sync::Arc;
use crate::schema::value::{Value, Values};
use crate::storage::btree::Direction;
use crate::txn::versions::Sight;

/// Refuses the first row of `child` that `sight` shows without its parent. It walks the foreign key's index, so that
/// each parent is looked for once, and in order.
pub(crate) fn check(
    sight: &Sight<'_>,
    child: &Arc<Table>,
    Link { key, end }: &Link,
    parent: &Arc<Table>,
    meter: &mut Meter,
) -> Result<()> {
    let parent_index = parent.schema.parent_end(&key.def)?.index;
    let (mut children, mut parents, mut previous) = (Walk::new(end.index), Walk::new(parent_index), Vec::new());
    while children.advance(sight, child, Want::Count)? {
        meter.tick()?;
        let values = child.schema.key_values(end.index, &children.last_key().unwrap_or_default(), end.columns.len());
        let values = values.map_err(|damage| child.corrupt_index(end.index, children.leaf(), damage))?;
        if values == previous || values.iter().any(Value::is_null) {
            continue;
        }
        values.with_values(|values| {
            parents.start(entries_with(parent, parent_index, values)?, Direction::Forward, Some(1));
            let exists = parents.advance(sight, parent, Want::Count)?;
            if exists { Ok(()) } else { Err(key.violated_by(values, "does not exist")) }
        })?;
        previous = values;
    }
    Ok(())
}
