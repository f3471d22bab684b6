//! Which pages each tree has.

use super::bitmaps::owners;
use super::{PageSet, Space};
use crate::base::error::Result;
use crate::base::ids::{PageNo, TreeId};
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::Relaxed};
use crate::storage::buffer::Shared;
use crate::storage::page::{Kind, Page};
use crate::storage::store::Store;

/// How many pages are in use, by owner. In a private tablespace nobody owns them.
#[derive(Default)]
pub(crate) struct PageCounts(foldhash::HashMap<TreeId, Holding>);

#[derive(Default)]
struct Holding {
    pages: u64,
    /// The bitmaps that have them, in order.
    bitmaps: Vec<PageNo>,
}

impl PageCounts {
    pub fn of(&self, tree: TreeId) -> u64 {
        self.holding(tree).map_or(0, |holding| holding.pages)
    }

    fn holding(&self, tree: TreeId) -> Option<&Holding> {
        self.0.get(&tree).or(self.0.get(&TreeId::NONE))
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
        self.each_bitmap(store, |bitmap| {
            let mut add = |owner, pages| {
                let holding = counts.0.entry(owner).or_default();
                holding.pages += pages;
                holding.bitmaps.extend(Some(bitmap.id().page).filter(|page| holding.bitmaps.last() != Some(page)));
            };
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
        let (counts, mut pages) = (self.count_pages(store)?, PageSet::default());
        for &page in counts.holding(tree).map_or(&[][..], |holding| &holding.bitmaps) {
            if !self.id().is_temporary() {
                store.pool.read_stored(self.map.id(page), &mut Page::boxed())?;
            }
            let bitmap: Shared<'_> = self.latch(store, page, Kind::Bitmap, TreeId::NONE)?;
            let used = self.layout.used(&bitmap);
            if self.is_shared() {
                let owned = used.flat_map(|used| owners(&bitmap, used)).filter(|&(_, owner)| owner == tree);
                owned.for_each(|(page, _)| pages.insert(page));
            } else {
                pages.0.extend(used.map(|(_, bits)| bits));
            }
        }
        Ok(pages)
    }
}
