//! Finds the two indexes that a foreign key joins.

use std::iter;
use std::mem::discriminant;

use super::definition::{IndexDef, KeyPart, TableDef};
use super::{ForeignKey, TableSchema};
use crate::base::error::Result;
use crate::schema::value::Type;

/// A foreign key's indexes and columns, by position. The two lists of columns pair up.
///
/// The indexes may differ in their parts' directions, types and NULL markers, so a key passes from one to the other as
/// values, never as bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LinkShape {
    /// An index that starts with `child_columns`.
    pub child_index: usize,
    pub child_columns: Box<[usize]>,
    /// A unique index of exactly `parent_columns`.
    pub parent_index: usize,
    pub parent_columns: Box<[usize]>,
}

impl TableDef {
    /// Adds a plain index, named after the key, for each foreign key whose columns lead no index.
    #[must_use]
    pub(crate) fn with_foreign_key_indexes(mut self) -> TableDef {
        for key in &self.foreign_keys {
            if self.index_led_by(&key.columns).is_none() {
                let parts = key.columns.iter().map(KeyPart::from).collect();
                self.indexes.push(IndexDef { name: key.name.clone(), parts, unique: false });
            }
        }
        self
    }

    /// The parts of the primary key and then of each index, and whether they are unique.
    fn all_indexes(&self) -> impl Iterator<Item = (&[KeyPart], bool)> {
        iter::once((self.key(), true)).chain(self.indexes.iter().map(|index| (index.parts(), index.unique)))
    }

    fn index_led_by(&self, columns: &[String]) -> Option<usize> {
        self.all_indexes().position(|(parts, _)| parts.get(..columns.len()).is_some_and(|lead| are(lead, columns)))
    }

    fn index_referred_to_by(&self, key: &ForeignKey) -> Option<usize> {
        if key.parent_columns.is_empty() {
            return Some(0);
        }
        self.all_indexes().position(|(parts, unique)| unique && are(parts, &key.parent_columns))
    }
}

impl TableSchema {
    /// Resolves a foreign key against its parent table, or refuses the pair with `Error::InvalidDefinition`.
    pub fn link_to(&self, foreign_key: usize, parent: &TableSchema) -> Result<LinkShape> {
        let key = &self.def.foreign_keys[foreign_key];
        debug_assert_eq!(key.parent, parent.name());
        let refuse = |reason: String| self.def.refuse(format!("foreign key {:?} {reason}", key.name));

        let Some(child_index) = self.def.index_led_by(&key.columns) else {
            return refuse("has no index that starts with its columns".into());
        };
        let Some(parent_index) = parent.def.index_referred_to_by(key) else {
            let (columns, table) = (&key.parent_columns, parent.name());
            return refuse(format!(
                "refers to {columns:?}, which is neither the primary key nor a unique index of table {table:?}"
            ));
        };
        let child_columns = &self.indexes[child_index].columns()[..key.columns.len()];
        let parent_columns = parent.indexes[parent_index].columns();
        if child_columns.len() != parent_columns.len() {
            let (own, theirs, table) = (child_columns.len(), parent_columns.len(), parent.name());
            return refuse(format!("has {own} column(s), but the key of table {table:?} has {theirs}"));
        }
        for (&own, &theirs) in iter::zip(child_columns, parent_columns) {
            let (own, theirs) = (&self.def.columns[own], &parent.def.columns[theirs]);
            if !are_of_one_kind(own.ty, theirs.ty) {
                return refuse(format!(
                    "joins column {:?}, which is {}, to column {:?} of table {:?}, which is {}",
                    own.name, own.ty, theirs.name, key.parent, theirs.ty
                ));
            }
        }
        Ok(LinkShape {
            child_index,
            child_columns: child_columns.into(),
            parent_index,
            parent_columns: parent_columns.into(),
        })
    }
}

fn are(parts: &[KeyPart], columns: &[String]) -> bool {
    parts.iter().map(KeyPart::column).eq(columns)
}

/// Whether a value of either type can be searched for in a key part of the other.
fn are_of_one_kind(a: Type, b: Type) -> bool {
    (a.is_integer() && b.is_integer()) || discriminant(&a) == discriminant(&b)
}
