//! A store with one tree, and no layer above it, for the tests and the fuzzers.

use std::path::Path;

use super::btree::{Cursor, Direction, KeyRange, Tree};
use super::buffer::PoolSize;
use super::file::PageIo;
use super::page::CellBuf;
use super::replay::replay;
use super::space::Space;
use super::store::{Contents, Store, StoreOptions};
use super::vfs::Vfs;
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::{Lsn, PageNo, SpaceId, TreeId};
use crate::base::limits::{MIN_LOG_BYTES, MIN_POOL_BYTES};
use crate::base::sync::Arc;

pub(super) const DIR: &str = "/db";
pub(super) const FIRST_LSN: Lsn = Lsn(4096);

pub(super) type Entry = (Vec<u8>, Vec<u8>);

pub(super) struct Rig {
    pub store: Store,
    /// In the system tablespace.
    pub tree: Tree,
}

impl Rig {
    /// The smallest pool and log.
    pub fn options(vfs: &(impl Vfs + Clone)) -> StoreOptions {
        let vfs = Arc::new(vfs.clone());
        let (pool, page_io) = (PoolSize::fixed(MIN_POOL_BYTES), PageIo::Buffered);
        StoreOptions { vfs, pool, page_io, log_bytes: MIN_LOG_BYTES, first_lsn: FIRST_LSN }
    }

    /// Creates the store, or recovers it.
    pub fn open(vfs: &(impl Vfs + Clone)) -> Result<Rig> {
        Rig::open_with(&Rig::options(vfs))
    }

    pub fn open_with(options: &StoreOptions) -> Result<Rig> {
        let (store, contents) = Store::open(options, Path::new(DIR), true)?;
        let tree = match contents {
            Contents::Empty => {
                Space::create(&store, SpaceId::UNDO)?;
                let tree = Tree::create(&store, Space::create(&store, SpaceId::SYSTEM)?, TreeId::DICTIONARY)?;
                store.finish_creation()?;
                tree
            }
            Contents::Logged(frames) => {
                replay(&store, &frames, false, &mut |_, _| ())?;
                Tree::open(Space::open(&store, SpaceId::SYSTEM), TreeId::DICTIONARY, PageNo(Space::FIRST_PAGE))
            }
        };
        Ok(Rig { store, tree })
    }

    pub fn put(&self, key: &[u8], value: &[u8]) -> Result<Lsn> {
        self.tree.put(&self.store, key, value).map(|()| self.store.log().end())
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut value = CellBuf::default();
        Ok(self.tree.get(&self.store, key, &mut value)?.map(|_| value.to_vec()))
    }

    pub fn scan(&self, range: KeyRange, direction: Direction) -> Result<Vec<Entry>> {
        let (mut cursor, mut key, mut entries) = (Cursor::new(range, direction), KeyBuf::new(), Vec::new());
        while cursor.advance(&self.store, &self.tree)? {
            cursor.key(&mut key);
            entries.push((key.to_vec(), cursor.value().to_vec()));
        }
        Ok(entries)
    }
}
