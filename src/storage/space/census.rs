//! Which pages each tree has.

use super::bitmaps::owners;
use super::{PageSet, Space};
use crate::base::error::Result;
use crate::base::ids::TreeId;
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::Relaxed};
use crate::storage::page::Page;
use crate::storage::store::Store;

/// How many pages are in use, by owner. In a private tablespace nobody owns them.
#[derive(Default)]
pub(crate) struct PageCounts(foldhash::HashMap<TreeId, u64>);

impl PageCounts {
    pub fn of(&self, tree: TreeId) -> u64 {
        self.0.get(&tree).or(self.0.get(&TreeId::NONE)).copied().unwrap_or(0)
    }
}

#[derive(Default)]
pub(super) struct Census {
    counts: Mutex<Arc<PageCounts>>,
    is_current: AtomicBool,
}

impl Census {
    /// The caller has the first bitmap latched, so a new count waits for its change.
    pub fn outdate(&self) {
        self.is_current.store(false, Relaxed);
    }
}

impl Space {
    /// It reads the bitmaps only if they have changed since the last call.
    pub fn count_pages(&self, store: &Store) -> Result<Arc<PageCounts>> {
        let mut counts = self.census.counts.lock();
        if !self.census.is_current.swap(true, Relaxed) {
            *counts = Arc::new(self.count(store).inspect_err(|_| self.census.outdate())?);
        }
        Ok(counts.clone())
    }

    fn count(&self, store: &Store) -> Result<PageCounts> {
        let mut counts = PageCounts::default();
        let mut add = |owner, pages| *counts.0.entry(owner).or_default() += pages;
        self.each_bitmap(store, |bitmap| {
            let used = self.layout.used(bitmap);
            match self.is_shared() {
                true => used.flat_map(|used| owners(bitmap, used)).for_each(|(_, owner)| add(owner, 1)),
                false => add(TreeId::NONE, used.map(|(_, bits)| u64::from(bits.count_ones())).sum()),
            }
            Ok(())
        })?;
        Ok(counts)
    }

    /// A tree's pages: all in use, unless the tablespace is shared. It verifies the bitmaps that have them as the disk
    /// does, so no page may change meanwhile.
    pub fn used_pages(&self, store: &Store, tree: TreeId) -> Result<PageSet> {
        let mut pages = PageSet::default();
        self.each_bitmap(store, |bitmap| {
            let (used, before) = (self.layout.used(bitmap), pages.0.len());
            if self.is_shared() {
                let owned = used.flat_map(|used| owners(bitmap, used)).filter(|&(_, owner)| owner == tree);
                owned.for_each(|(page, _)| pages.insert(page));
            } else {
                pages.0.extend(used.map(|(_, bits)| bits));
            }
            let is_stored = pages.0.len() > before && !self.id().is_temporary();
            if is_stored { store.pool.read_stored(bitmap.id(), &mut Page::boxed()) } else { Ok(()) }
        })?;
        Ok(pages)
    }
}
