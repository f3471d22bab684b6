//! The child's side of a foreign key: its parent must exist, and is locked so that it stays.

use smallvec::SmallVec;

use super::Writer;
use super::locking::{Attempt, Gaps, Locking};
use super::rows::NewRow;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::schema::value::ValueRef;
use crate::storage::btree::KeyRange;
use crate::table::open_table::link::Link;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::row::RowRef;
use crate::table::scan::keys_with_prefix;
use crate::txn::lock::LockMode;

/// The values of a foreign key's columns.
pub(super) type KeyValues<'a> = SmallVec<[ValueRef<'a>; 4]>;

/// The entries of an index that start with `values`.
pub(super) fn entries_with(table: &Table, index: usize, values: &[ValueRef<'_>]) -> Result<KeyRange> {
    let mut prefix = KeyBuf::new();
    table.schema.search_key(index, 0, values, &mut prefix).map(|()| keys_with_prefix(prefix))
}

#[cold]
pub(super) fn violation(link: &Link, values: &[ValueRef<'_>], problem: &str) -> Error {
    let (table, parent) = (link.child.upgrade().map(|child| child.name()).unwrap_or_default(), link.def.parent());
    let values: Vec<_> = values.iter().map(ValueRef::to_string).collect();
    let reason = format!("row ({}) of table {parent:?} {problem}", values.join(", "));
    Error::ForeignKey { table, foreign_key: link.def.name().into(), reason }
}

impl Writer<'_> {
    /// Checks the foreign keys that a row is about to get, but for the one whose cascade is its `cause`.
    #[inline]
    pub(super) fn check_parents(
        &mut self,
        old: Option<RowRef<'_>>,
        new: NewRow<'_>,
        cause: Option<&Link>,
    ) -> Result<()> {
        let table = self.table;
        for link in table.links.parents().iter().filter(|link| cause.is_none_or(|cause| !std::ptr::eq(cause, &***link)))
        {
            let values: KeyValues<'_> = link.shape.child_columns.iter().map(|&column| new.value(column)).collect();
            let is_own_parent = || {
                let mut own = link.shape.parent_columns.iter().zip(&values);
                link.parent.as_ptr() == Arc::as_ptr(table)
                    && own.all(|(&column, value)| new.value(column).has_key_of(value))
            };
            let keeps = |columns: &[usize]| old.is_some_and(|old| new.keeps(old, columns));
            let entry_stays = || {
                [link.shape.child_index, PRIMARY].iter().all(|&index| keeps(table.schema.indexes()[index].columns()))
            };
            if values.iter().any(ValueRef::is_null) || entry_stays() || is_own_parent() {
                continue;
            }
            if keeps(&link.shape.child_columns) {
                // Its entry could move to where a search for the parent's children has already been.
                self.lock_parent(link, &values)?;
            } else if link.def.is_deferred() {
                self.session.has_deferred_checks = true;
            } else {
                self.require_parent(link, &values)?;
            }
        }
        Ok(())
    }

    pub(super) fn require_parent(&mut self, link: &Link, values: &[ValueRef<'_>]) -> Result<()> {
        if self.lock_parent(link, values)? { Ok(()) } else { Err(violation(link, values, "does not exist")) }
    }

    /// Share-locks the parent that has `values`, or else its gap. Returns whether there is one.
    pub(super) fn lock_parent(&mut self, link: &Link, values: &[ValueRef<'_>]) -> Result<bool> {
        let (parent, index) = (link.parent.upgrade().ok_or_else(|| self.table.gone())?, link.shape.parent_index);
        let how = Locking { gaps: Gaps::OnMiss, ..Locking::CHECK };
        let value = entries_with(&parent, index, values)?.start;
        self.on(&parent, LockMode::Shared)?.with_unique_value(index, &value, how, |_, exists| Ok(Attempt::Done(exists)))
    }
}
