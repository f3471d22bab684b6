//! Checking that every row has the parents that it refers to, as one snapshot sees them.

use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::schema::value::{Value, Values};
use crate::storage::btree::Direction;
use crate::table::open_table::Table;
use crate::table::open_table::link::Link;
use crate::table::scan::{Walk, Want, keys_with_prefix};
use crate::txn::versions::Sight;

pub(super) fn check(sight: &Sight<'_>, child: &Arc<Table>) -> Result<()> {
    child
        .links
        .parents()
        .iter()
        .try_for_each(|link| link.parent.upgrade().map_or(Ok(()), |parent| check_link(sight, link, child, &parent)))
}

/// Walks the foreign key's index, so that each parent is looked for once, and in order.
fn check_link(sight: &Sight<'_>, link: &Link, child: &Arc<Table>, parent: &Arc<Table>) -> Result<()> {
    let (index, parts) = (link.shape.child_index, link.shape.child_columns.len());
    let (mut children, mut parents, mut previous) = (Walk::new(index), Walk::new(link.shape.parent_index), Vec::new());
    while children.advance(sight, child, Want::Count)? {
        let values = child.schema.key_values(index, &children.last_key().unwrap_or_default(), parts);
        let values = values.map_err(|damage| child.corrupt_index(index, children.leaf(), damage))?;
        if values == previous || values.iter().any(Value::is_null) {
            continue;
        }
        let mut key = KeyBuf::new();
        values.with_values(|values| parent.schema.search_key(link.shape.parent_index, 0, values, &mut key))?;
        parents.start(keys_with_prefix(key.clone()), Direction::Forward, Some(1));
        if !parents.advance(sight, parent, Want::Count)? {
            let (key, parent) = (parent.schema.describe_key(link.shape.parent_index, &key), parent.name());
            let reason = format!("row {key} of table {parent:?} does not exist");
            return Err(Error::ForeignKey { table: child.name(), foreign_key: link.def.name().into(), reason });
        }
        previous = values;
    }
    Ok(())
}
