//! One end of a foreign key.
//!
//! It names the table at the other end, but no version of it. So a table's neighbours need new versions only when a
//! foreign key itself changes.

use super::lineage::Lineage;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Weak};
use crate::schema::catalog::{ForeignKey, LinkEnd};
use crate::schema::value::ValueRef;

pub(crate) struct Link {
    pub key: Arc<Reference>,
    /// The index and the columns in this table.
    pub end: LinkEnd,
}

/// A foreign key and its two tables. Tables may refer to each other, so neither is kept alive.
pub(crate) struct Reference {
    pub def: ForeignKey,
    pub child_name: String,
    child: Weak<Lineage>,
    parent: Weak<Lineage>,
}

impl Reference {
    pub fn new(def: ForeignKey, child: &Arc<Lineage>, parent: &Arc<Lineage>) -> Arc<Reference> {
        let child_name = child.name.clone();
        Arc::new(Reference { def, child_name, child: Arc::downgrade(child), parent: Arc::downgrade(parent) })
    }

    pub fn child(&self) -> Result<Arc<Lineage>> {
        self.child.upgrade().ok_or_else(|| Error::NoSuchTable { table: self.child_name.clone() })
    }

    pub fn parent(&self) -> Result<Arc<Lineage>> {
        self.parent.upgrade().ok_or_else(|| Error::NoSuchTable { table: self.def.parent().into() })
    }

    /// Each version of a child resolves its keys anew, while the parent keeps those that it has.
    pub fn is(&self, other: &Reference) -> bool {
        self.child.ptr_eq(&other.child) && self.def.name() == other.def.name()
    }

    #[cold]
    pub fn violated(&self, reason: String) -> Error {
        Error::ForeignKey { table: self.child_name.clone(), foreign_key: self.def.name().into(), reason }
    }

    /// `problem` is that of the parent row with `values`.
    #[cold]
    pub fn violated_by(&self, values: &[ValueRef<'_>], problem: &str) -> Error {
        let values: Vec<_> = values.iter().map(ValueRef::to_string).collect();
        self.violated(format!("row ({}) of table {:?} {problem}", values.join(", "), self.def.parent()))
    }
}
