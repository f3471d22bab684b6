//! The parent's side of a foreign key: what happens to the children of a row that goes, or whose key changes.
//!
//! Cascades go depth first from a stack on the heap. An item leaves it before its last child's own children are changed, so a chain of
//! any length takes constant memory.

use smallvec::SmallVec;

use super::Writer;
use super::locking::Locking;
use super::parents::{KeyValues, entries_with, violation};
use super::rows::NewRow;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::schema::catalog::Action;
use crate::schema::value::{Value, ValueRef};
use crate::storage::btree::KeyRange;
use crate::table::open_table::Table;
use crate::table::open_table::link::Link;
use crate::table::row::RowRef;
use crate::txn::lock::LockMode;
use crate::txn::versions::Found;

/// How to look for a child that is then locked by its row. One that causes a refusal stays locked, like a duplicate.
const PEEK: Locking = Locking { keeps: false, ..Locking::CHECK };

/// The children of one row under one foreign key, of which at least one has yet to be changed.
pub(super) struct Cascade {
    link: Arc<Link>,
    children: Children,
    /// What their key is to become, or nothing if they are to be deleted.
    new_values: Option<Box<[Value]>>,
}

struct Children {
    table: Arc<Table>,
    /// Their entries in the foreign key's index. One that is changed leaves the range, but stays in the tree.
    entries: KeyRange,
    /// Where to look first. A child can move to before it, by a change of its primary key.
    rest: KeyRange,
}

impl Writer<'_> {
    /// Refuses the change that has just been made to a parent, or queues its cascades.
    #[inline]
    pub(super) fn follow_children(&mut self, old: RowRef<'_>, new: Option<NewRow<'_>>) -> Result<()> {
        let Some(links) = self.table.links.children() else { return Ok(()) };
        links.iter().rev().try_for_each(|link| self.follow(link, old, new))
    }

    fn follow(&mut self, link: &Arc<Link>, old: RowRef<'_>, new: Option<NewRow<'_>>) -> Result<()> {
        let columns = &link.shape.parent_columns;
        let values: KeyValues<'_> = columns.iter().map(|&column| old.value(column)).collect::<Result<_>>()?;
        if values.iter().any(ValueRef::is_null) || new.is_some_and(|new| new.keeps(old, columns)) {
            return Ok(());
        }
        let new_values = match (if new.is_some() { link.def.update_action() } else { link.def.delete_action() }, new) {
            (Action::Restrict, _) if link.def.is_deferred() => {
                self.session.has_deferred_checks = true;
                return Ok(());
            }
            (Action::Restrict, _) => return self.refuse_children(link, &values),
            (Action::SetNull, _) => Some(vec![Value::Null; columns.len()].into()),
            (Action::Cascade, new) => new.map(|new| columns.iter().map(|&column| new.value(column).into()).collect()),
        };
        if let Some(children) = self.children(link, &values, PEEK)? {
            self.buffers.cascades.push(Cascade { link: link.clone(), children, new_values });
        }
        Ok(())
    }

    pub(super) fn refuse_children(&mut self, link: &Link, values: &[ValueRef<'_>]) -> Result<()> {
        self.children(link, values, Locking::CHECK)?
            .map_or(Ok(()), |_| Err(violation(link, values, "is still referred to")))
    }

    /// The children of the parent with `values`, if it has a live one once those in flight have been decided.
    fn children(&mut self, link: &Link, values: &[ValueRef<'_>], how: Locking) -> Result<Option<Children>> {
        let Some(table) = link.child.upgrade() else { return Ok(None) };
        let entries = entries_with(&table, link.shape.child_index, values)?;
        let mut children = Children { table: table.clone(), rest: entries.clone(), entries };
        match self.on(&table, LockMode::Shared) {
            Err(Error::NoSuchTable { .. }) => Ok(None), // It has just been dropped.
            writer => Ok(writer?.lock_next(link.shape.child_index, &mut children.rest, how)?.map(|_| children)),
        }
    }

    fn has_child(&mut self, link: &Link, entries: &mut KeyRange) -> Result<bool> {
        Ok(self.lock_next(link.shape.child_index, entries, PEEK)?.is_some())
    }

    /// Changes one child, and puts the cascade back if another is left.
    pub(super) fn cascade(&mut self, mut cascade: Cascade) -> Result<()> {
        let (table, below) = (cascade.children.table.clone(), self.buffers.cascades.len());
        let mut writer = self.on(&table, LockMode::Exclusive)?;
        let (link, Children { entries, rest, .. }) = (&*cascade.link, &mut cascade.children);
        if let Some((key, found)) = writer.lock_child(link.shape.child_index, rest)? {
            writer.change_child(link, &key, found, cascade.new_values.as_deref())?;
        }
        if !writer.has_child(link, rest)? {
            *rest = entries.clone();
            if !writer.has_child(link, rest)? {
                return Ok(());
            }
        }
        writer.buffers.cascades.insert(below, cascade);
        Ok(())
    }

    fn change_child(&mut self, link: &Link, key: &[u8], found: Found, new_values: Option<&[Value]>) -> Result<()> {
        let Some(values) = new_values else { return self.delete(key).map(drop) };
        let admit = |(&column, value)| Ok((column, self.table.schema.admit(column, Value::as_ref(value))?));
        let changes: SmallVec<[_; 4]> =
            link.shape.child_columns.iter().zip(values).map(admit).collect::<Result<_>>()?;
        self.with_replaced_row(found, |this, old| this.set_columns(key, old, &changes, Some(link))).map(drop)
    }
}
