//! A foreign key, resolved against its two tables.

use super::Table;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, AtomicBool, OnceLock, Ordering::SeqCst, RwLock, Weak};
use crate::schema::catalog::ForeignKey;

pub(crate) struct LinkShape {
    pub child_index: usize,
    pub child_columns: Box<[usize]>,
    pub parent_index: usize,
    pub parent_columns: Box<[usize]>,
}

pub(crate) struct Link {
    pub def: ForeignKey,
    pub shape: LinkShape,
    // Tables may refer to each other, so neither keeps the other alive.
    pub child: Weak<Table>,
    pub parent: Weak<Table>,
}

/// The foreign keys that start and end at one table.
#[derive(Default)]
pub(crate) struct Links {
    /// Set before anyone can write to the table.
    parents: OnceLock<Box<[Arc<Link>]>>,
    children: RwLock<Arc<[Arc<Link>]>>,
    has_children: AtomicBool,
}

impl Links {
    #[inline]
    pub fn parents(&self) -> &[Arc<Link>] {
        self.parents.get().map_or(&[], |links| links)
    }

    /// A child table may be created at any time. So ask after writing the parent's row, which its rows then wait for.
    #[inline]
    pub fn children(&self) -> Option<Arc<[Arc<Link>]>> {
        self.has_children.load(SeqCst).then(|| self.children.read().clone())
    }

    fn edit_children(&self, edit: impl FnOnce(&mut Vec<Arc<Link>>)) {
        let mut children = self.children.write();
        let mut edited = children.to_vec();
        edit(&mut edited);
        self.has_children.store(!edited.is_empty(), SeqCst);
        *children = edited.into();
    }
}

/// Resolves a new table's foreign keys. Its parents hear of them only at [`attach`].
pub(crate) fn resolve(child: &Arc<Table>, find: impl Fn(&str) -> Option<Arc<Table>>) -> Result<()> {
    let resolve = |def: &ForeignKey| {
        let parent = find(def.parent()).ok_or_else(|| Error::InvalidDefinition {
            table: child.name(),
            reason: format!("foreign key {:?} refers to table {:?}, which does not exist", def.name(), def.parent()),
        })?;
        child.schema.check_link(def, &parent.schema)?;
        let (own, theirs) = (child.schema.child_end(def)?, parent.schema.parent_end(def)?);
        let shape = LinkShape {
            child_index: own.index,
            child_columns: own.columns,
            parent_index: theirs.index,
            parent_columns: theirs.columns,
        };
        Ok(Arc::new(Link { def: def.clone(), shape, child: Arc::downgrade(child), parent: Arc::downgrade(&parent) }))
    };
    let links = child.schema.definition().foreign_keys().iter().map(resolve).collect::<Result<_>>()?;
    child.links.parents.get_or_init(|| links);
    Ok(())
}

pub(crate) fn attach(child: &Table) {
    for link in child.links.parents() {
        link.parent.upgrade().inspect(|parent| parent.links.edit_children(|children| children.push(link.clone())));
    }
}

pub(crate) fn detach(child: &Table) {
    for link in child.links.parents() {
        let others = |children: &mut Vec<_>| children.retain(|other| !Arc::ptr_eq(other, link));
        link.parent.upgrade().inspect(|parent| parent.links.edit_children(others));
    }
}
