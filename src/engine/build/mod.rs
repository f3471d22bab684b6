//! New trees. One that has a file of its own is written once, in order, and without the log, and if it fails or is
//! dropped it is just a file to delete. One in a shared tablespace goes through the log, and is swept away.

mod brake;
mod changes;
mod index;
mod online;
mod options;
mod rows;
mod source;

pub(super) use online::OnlineBuild;
pub use options::BuildOptions;

use super::state::Engine;
use crate::base::error::Result;
use crate::base::ids::{SpaceId, TreeId};
use crate::base::sync::Arc;
use crate::storage::btree::{Tree, TreeBuilder};
use crate::storage::space::{LoggedPages, PageSink, Space, UnloggedSpace};
use crate::table::open_table::{Asset, Table};
use crate::table::session::Session;
use crate::txn::stamp::Stamp;
use crate::txn::undo::Medium;

/// Where a table's trees go.
pub(super) enum Home {
    OwnFiles(Medium),
    Shared(Arc<Space>),
}

impl Home {
    pub fn of(table: &Table) -> Home {
        let rows = table.rows();
        if rows.space.is_shared() { Home::Shared(rows.space.clone()) } else { Home::OwnFiles(Medium::of(rows)) }
    }
}

/// The place of a tree that no transaction has adopted yet. Dropping it gives up the pages taken in a shared file.
struct Site<'a> {
    engine: &'a Engine,
    file: SpaceId,
    tree: TreeId,
    shared: Option<Arc<Space>>,
}

impl<'a> Site<'a> {
    fn new(engine: &'a Engine, home: &Home) -> Result<Site<'a>> {
        let system = &engine.system;
        let ((file, tree), shared) = match home {
            Home::OwnFiles(medium) => (system.new_tree_ids(*medium)?, None),
            Home::Shared(space) => ((space.id(), system.counters.new_tree(&system.store)?), Some(space.clone())),
        };
        shared.iter().for_each(|space| space.admit(tree));
        Ok(Site { engine, file, tree, shared })
    }

    /// Makes the tree that `open` gives one of the transaction's changes, which a rollback takes away.
    fn adopt(mut self, session: &mut Session, open: impl FnOnce(Arc<Space>) -> Result<Tree>) -> Result<Arc<Tree>> {
        let system = &self.engine.system;
        let space = self.shared.clone().unwrap_or_else(|| {
            session.adopt(Asset::File(self.file));
            Space::open(&system.store, self.file)
        });
        let tree = system.register(open(space)?);
        session.adopt(Asset::Tree(tree.id));
        self.shared = None;
        Ok(tree)
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        if let Some(space) = &self.shared {
            space.evict(self.tree);
            self.engine.system.purger.urge();
        }
    }
}

/// A tree that is being filled. Dropping it takes it away.
pub(super) struct NewTree<'a> {
    pub builder: TreeBuilder<'a>,
    site: Site<'a>,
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

    pub fn finish(self, session: &mut Session) -> Result<Arc<Tree>> {
        let (id, root) = (self.site.tree, self.builder.finish()?);
        self.site.adopt(session, |space| Ok(Tree::open(space, id, root)))
    }
}

/// The part of a key that no other row may share.
#[inline]
fn unique_value<'k>(table: &Table, index: usize, key: &'k [u8]) -> Option<&'k [u8]> {
    table.schema.unique_len(index, key).expect("the key was made by this schema").map(|len| &key[..len])
}

impl Engine {
    /// An empty tree.
    pub(super) fn create_tree(&self, session: &mut Session, home: &Home) -> Result<Arc<Tree>> {
        let (store, site) = (&self.system.store, Site::new(self, home)?);
        let id = site.tree;
        site.adopt(session, |space| {
            if !space.is_shared() {
                space.create_file(store)?;
            }
            Tree::create(store, space, id)
        })
    }

    pub(super) fn start_tree(&self, home: &Home, index: usize, options: &BuildOptions) -> Result<NewTree<'_>> {
        let (store, site) = (&self.system.store, Site::new(self, home)?);
        let pages: Box<dyn PageSink> = match &site.shared {
            Some(space) => Box::new(LoggedPages::new(store, space.clone(), site.tree)),
            None => Box::new(UnloggedSpace::create(store, site.file, self.may_spawn)?),
        };
        let builder = TreeBuilder::new(pages, site.tree, options.fill_of(index));
        Ok(NewTree { builder, site, entry: Stamp::BUILT.entry() })
    }
}
