//! The trees of a shared tablespace, and freeing the pages of those that are gone.
//!
//! A bitmap names the owner of each page, and tree ids are never reused. So a page whose owner is no tenant can be freed
//! without being read, whatever state its tree was left in. The tenants are not stored: each open names them anew, and
//! sweeps once, which finishes whatever a crash interrupted.

use super::Space;
use super::bitmaps::{Bitmaps, bit_of, owners};
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::TreeId;
use crate::base::step::Step;
use crate::base::sync::Ordering::Relaxed;
use crate::storage::mtr::Mtr;
use crate::storage::page::Page;
use crate::storage::store::Store;

pub(super) struct Tenants {
    trees: foldhash::HashSet<TreeId>,
    /// The next group of the sweep that is under way.
    sweeping: Option<u32>,
    needs_sweep: bool,
}

impl Default for Tenants {
    fn default() -> Tenants {
        Tenants { trees: Default::default(), sweeping: None, needs_sweep: true }
    }
}

impl Space {
    /// Comes before a tree takes its first page, and before the first sweep.
    pub fn admit(&self, tree: TreeId) {
        self.tenants.lock().trees.insert(tree);
    }

    /// Leaves the pages of a tree that nobody can use any more to the sweep.
    pub fn evict(&self, tree: TreeId) {
        let mut tenants = self.tenants.lock();
        tenants.needs_sweep |= tenants.trees.remove(&tree);
    }

    pub fn is_vacant(&self) -> bool {
        self.tenants.lock().trees.is_empty()
    }

    fn is_swept(&self) -> bool {
        let tenants = self.tenants.lock();
        !self.is_shared() || tenants.sweeping.is_none() && !tenants.needs_sweep
    }

    /// Frees the pages in one group that belong to no tenant.
    pub(super) fn sweep(&self, store: &Store) -> Result<Step> {
        if self.is_swept() {
            return Ok(Step::Idle);
        }
        let room = store.room()?;
        let mut bitmaps = Bitmaps::latch(self, store)?;
        let Tenants { trees, sweeping, needs_sweep } = &mut *self.tenants.lock();
        *needs_sweep &= sweeping.is_some();
        let (group, groups) = (*sweeping.get_or_insert(0), bitmaps.groups());
        let bitmap = bitmaps.seek_group(group.min(groups - 1))?;
        *sweeping = Some(group + 1).filter(|&next| next < groups);
        let swept = |(extent, bits)| {
            let strays = owners(bitmap, (extent, bits)).filter(|(_, owner)| !trees.contains(owner));
            let strays: u64 = strays.map(|(page, _)| bit_of(page)).sum();
            (strays != 0).then(|| (extent, bitmap.get(self.layout.bits_of(extent)) & !strays))
        };
        let extents: Vec<_> = self.layout.used(bitmap).filter_map(swept).collect();
        if let Some(&(first, _)) = extents.first() {
            self.note_freed(first);
            self.common_extent.store(0, Relaxed); // New trees must not hold on to the end of the file.
            self.tail.hurry();
            let mut mtr = Mtr::start(room);
            let mut bitmap = bitmaps.at.edit(&mut mtr);
            extents.into_iter().for_each(|(extent, bits)| _ = bitmap.set(self.layout.bits_of(extent), bits));
            mtr.commit();
        }
        Ok(Step::Progress)
    }

    /// Verifies the bitmaps as the disk has them, and that each page in use is a tenant's, or awaits a sweep. Returns
    /// how many await it. No page may change meanwhile.
    pub fn verify_tenants(&self, store: &Store) -> Result<u64> {
        let (trees, mut strays) = (self.tenants.lock().trees.clone(), 0);
        let is_swept = self.is_swept();
        self.each_bitmap(store, |bitmap| {
            store.pool.read_stored(bitmap.id(), &mut Page::boxed())?;
            let used = self.layout.used(bitmap).flat_map(|used| owners(bitmap, used));
            for (page, _) in used.filter(|(_, owner)| !trees.contains(owner)) {
                if is_swept {
                    return Err(self.corrupt(store, page, Malformed("the page is in use, but has no owner")));
                }
                strays += 1;
            }
            Ok(())
        })?;
        Ok(strays)
    }
}
