//! Finds the two indexes that a foreign key joins. Neither may ignore case.

use std::iter;

use super::{ForeignKey, IndexDef, KeyPart, TableDef, TableSchema};
use crate::base::error::Result;
use crate::schema::value::Type;

/// One table's part in a foreign key, by position. The two ends' lists of columns pair up.
///
/// The two indexes may differ in their parts' directions, types and NULL markers, so a key passes from one to the other
/// as values, never as bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LinkEnd {
    /// In the child, an index that starts with `columns`. In the parent, a unique index of exactly those.
    pub index: usize,
    pub columns: Box<[usize]>,
}

impl TableDef {
    /// A plain index, named after the key, unless the key's columns lead an index already.
    pub(super) fn index_needed_by(&self, key: &ForeignKey) -> Option<IndexDef> {
        self.index_led_by(&key.columns).is_none().then(|| IndexDef::new(&key.name, &key.columns))
    }

    pub(super) fn index_led_by(&self, columns: &[String]) -> Option<usize> {
        let is_led = |index: &IndexDef| index.parts.get(..columns.len()).is_some_and(|lead| are(lead, columns));
        self.all_indexes().position(|index| is_led(index) && !index.is_folded())
    }

    pub(super) fn index_referred_to_by(&self, key: &ForeignKey) -> Option<usize> {
        if key.parent_columns.is_empty() {
            return (!self.has_row_id()).then_some(0);
        }
        self.all_indexes()
            .position(|index| index.unique && are(&index.parts, &key.parent_columns) && !index.is_folded())
    }

    fn refuse_key<T>(&self, key: &ForeignKey, reason: &str) -> Result<T> {
        self.refuse(format!("foreign key {:?} {reason}", key.name))
    }
}

impl TableSchema {
    /// This table's part in one of its own foreign keys.
    pub fn child_end(&self, key: &ForeignKey) -> Result<LinkEnd> {
        match self.def.index_led_by(&key.columns) {
            Some(index) => Ok(LinkEnd { index, columns: self.indexes[index].columns()[..key.columns.len()].into() }),
            None => self.def.refuse_key(key, "has no index that starts with its columns"),
        }
    }

    /// The index of this table that `key` refers to. It allocates nothing.
    #[inline]
    pub fn parent_index(&self, key: &ForeignKey) -> Option<usize> {
        self.def.index_referred_to_by(key)
    }

    /// This table's part in a foreign key that refers to it.
    pub fn parent_end(&self, key: &ForeignKey) -> Result<LinkEnd> {
        self.parent_end_for(&self.def, key)
    }

    /// An error names the table `blamed`.
    fn parent_end_for(&self, blamed: &TableDef, key: &ForeignKey) -> Result<LinkEnd> {
        if let Some(index) = self.parent_index(key) {
            return Ok(LinkEnd { index, columns: self.indexes[index].columns().into() });
        }
        let (columns, table) = (&key.parent_columns, self.name());
        let reason = if columns.is_empty() {
            format!("refers to table {table:?}, which has no primary key")
        } else if self.def.indexes.iter().any(|index| index.unique && are(&index.parts, columns)) {
            format!("refers to {columns:?}, whose unique index in table {table:?} ignores case")
        } else {
            format!("refers to {columns:?}, which is neither the primary key nor a unique index of table {table:?}")
        };
        blamed.refuse_key(key, &reason)
    }

    /// Refuses, with `Error::InvalidDefinition`, a foreign key of this table that does not fit its parent.
    pub fn check_link(&self, key: &ForeignKey, parent: &TableSchema) -> Result<()> {
        let refuse = |reason: String| self.def.refuse_key(key, &reason);
        let table = parent.name();
        if self.def.temporary != parent.def.temporary {
            return refuse(format!("refers to table {table:?}, but only one of the two tables is temporary"));
        }
        let (own, theirs) = (self.child_end(key)?.columns, parent.parent_end_for(&self.def, key)?.columns);
        if own.len() != theirs.len() {
            return refuse(format!("has {} column(s), but the key of table {table:?} has {}", own.len(), theirs.len()));
        }
        let mut pairs =
            iter::zip(own, theirs).map(|(own, theirs)| (&self.def.columns[own], &parent.def.columns[theirs]));
        pairs.find(|(own, theirs)| !can_be_joined(own.ty, theirs.ty)).map_or(Ok(()), |(own, theirs)| {
            refuse(format!(
                "joins column {:?}, which is {}, to column {:?} of table {table:?}, which is {}",
                own.name, own.ty, theirs.name, theirs.ty
            ))
        })
    }
}

fn are(parts: &[KeyPart], columns: &[String]) -> bool {
    parts.iter().map(KeyPart::column).eq(columns)
}

/// Whether a value of either type can be searched for in a key part of the other.
fn can_be_joined(a: Type, b: Type) -> bool {
    (a.is_integer() && b.is_integer()) || a.is_kind_of(b)
}
