//! A version of a table in the making.

use super::Birth;
use super::counter::Counter;
use super::link::Reference;
use crate::base::ids::TreeId;
use crate::base::sync::Arc;
use crate::schema::catalog::{Place, TableSchema};
use crate::storage::btree::Tree;

pub(crate) struct Draft {
    pub schema: TableSchema,
    /// Those of the schema's indexes, and perhaps others.
    pub(super) trees: foldhash::HashMap<TreeId, (Arc<Tree>, Birth)>,
    pub(super) counter: Arc<Counter>,
    /// The schema's foreign keys, resolved.
    pub parents: Vec<Arc<Reference>>,
    /// The foreign keys that refer to the table.
    pub children: Vec<Arc<Reference>>,
}

impl Draft {
    /// It has no trees yet.
    pub fn new(schema: TableSchema) -> Draft {
        let (trees, counter, parents, children) = Default::default();
        Draft { schema, trees, counter, parents, children }
    }

    pub fn set_tree(&mut self, index: usize, tree: Arc<Tree>, birth: Birth) {
        self.schema.set_place(index, Place { space: tree.space.id(), tree: tree.id, root: tree.root });
        self.trees.insert(tree.id, (tree, birth));
    }

    /// The indexes that have yet to get a tree.
    pub fn unbuilt(&self) -> Vec<usize> {
        (0..).zip(self.schema.indexes()).filter(|(_, its)| its.place == Place::NONE).map(|(index, _)| index).collect()
    }

    /// Says that the rows are not those that older views know under the table's name.
    pub fn set_birth_of_rows(&mut self, birth: Birth) {
        self.trees.entry(self.schema.indexes()[super::PRIMARY].place.tree).and_modify(|(_, its)| *its = birth);
    }
}
