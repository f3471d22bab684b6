//! New trees. Each has a file of its own, so one that is built from sorted entries is written once, in order, and
//! without the log, and one that fails or is dropped is just a file to delete.

mod brake;
mod changes;
mod index;
mod options;

pub(super) use index::IndexBuild;
pub use options::BuildOptions;

use super::state::Engine;
use crate::base::error::Result;
use crate::base::ids::{SpaceId, TreeId};
use crate::base::sync::Arc;
use crate::schema::catalog::TableDef;
use crate::storage::btree::{Tree, TreeBuilder};
use crate::storage::space::Space;
use crate::table::open_table::Table;
use crate::table::session::Session;
use crate::txn::stamp::Stamp;
use crate::txn::undo::Medium;

/// A tree that is being filled. Dropping it deletes its file.
pub(super) struct NewTree<'a> {
    pub builder: TreeBuilder<'a>,
    space: SpaceId,
    id: TreeId,
    /// The value of every entry of a secondary index.
    entry: Vec<u8>,
}

impl NewTree<'_> {
    /// Adds the next entry of a secondary index. Returns its unique value, if the entry before had that too.
    #[inline]
    pub fn push_entry<'k>(&mut self, table: &Table, index: usize, key: &'k [u8]) -> Result<Option<&'k [u8]>> {
        let is_repeated = |value: &&[u8]| self.builder.last_key().is_some_and(|last| last.starts_with(value));
        let repeated = unique_value(table, index, key).filter(is_repeated);
        self.builder.push(key, &self.entry).map(|()| repeated)
    }
}

/// The part of a key that no other row may share.
#[inline]
fn unique_value<'k>(table: &Table, index: usize, key: &'k [u8]) -> Option<&'k [u8]> {
    table.schema.unique_len(index, key).expect("the key was made by this schema").map(|len| &key[..len])
}

impl Engine {
    /// An empty tree for an index of `def`.
    pub(super) fn create_tree(&self, session: &mut Session, def: &TableDef) -> Result<Arc<Tree>> {
        let (store, (space, id)) = (&self.system.store, self.system.new_tree_ids(Medium::new(def.is_temporary()))?);
        let created = Space::create(store, space).inspect_err(|_| self.retire_space(space))?;
        Tree::create(store, self.adopt(session, created), id).map(|tree| self.system.register(tree))
    }

    pub(super) fn start_tree(&self, table: &Table, index: usize, options: &BuildOptions) -> Result<NewTree<'_>> {
        let (space, id) = self.system.new_tree_ids(Medium::of(table.rows()))?;
        let builder = TreeBuilder::new(&self.system.store, space, id, options.fill_of(index), self.may_spawn)?;
        Ok(NewTree { builder, space, id, entry: Stamp::BUILT.entry() })
    }

    pub(super) fn finish_tree(
        &self,
        session: &mut Session,
        NewTree { builder, space, id, .. }: NewTree<'_>,
    ) -> Result<Arc<Tree>> {
        let root = builder.finish()?;
        Ok(self.system.register(Tree::open(self.adopt(session, Space::open(&self.system.store, space)), id, root)))
    }

    /// Makes a file one of the transaction's changes, which a rollback deletes.
    fn adopt(&self, session: &mut Session, space: Arc<Space>) -> Arc<Space> {
        self.system.spaces.write().insert(space.id(), space.clone());
        let sequence = session.trx.take_sequence();
        session.edits.get_or_insert_default().add_file(sequence, space.id());
        space
    }
}
