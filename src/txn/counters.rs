//! The logged high-water marks above which new ids are taken.

use super::stamp::Stamp;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId, TrxId};
use crate::base::sync::{Arc, AtomicU64, Ordering};
use crate::storage::buffer::{Exclusive, Shared};
use crate::storage::mtr::Mtr;
use crate::storage::page::{Field, Kind, Page};
use crate::storage::space::{Extent, Need, Space};
use crate::storage::store::Store;

const PAGE: PageNo = PageNo(Space::FIRST_PAGE);
const NEXT_TRX: Field<u64> = Field::at(Page::BODY);
const NEXT_TREE: Field<u64> = Field::at(Page::BODY + 8);
const NEXT_SPACE: Field<u64> = Field::at(Page::BODY + 16);

/// Transaction ids are logged this many at a time.
const TRX_BLOCK: u64 = 8192;
/// A stamp has room for 62 bits of id.
pub(super) const MAX_ID: u64 = 1 << 61;

pub(crate) struct Counters {
    system: Arc<Space>,
    next_trx: AtomicU64,
}

impl Counters {
    /// Takes the first page of a new system tablespace.
    pub fn create(store: &Store, system: &Space, first_trx: TrxId) -> Result<()> {
        let room = store.room()?;
        let allocation = system.allocate(&room, &Extent::default(), Need::Ordinary)?;
        assert_eq!(allocation.page(), PAGE);
        let mut mtr = Mtr::start(room);
        allocation
            .take_as(&mut mtr, Kind::Counters, TreeId::NONE)
            .set(NEXT_TRX, first_trx.get())
            .set(NEXT_TREE, TreeId::FIRST_TABLE.0)
            .set(NEXT_SPACE, SpaceId::FIRST_TABLE.0.into());
        mtr.commit();
        Ok(())
    }

    pub fn open(store: &Store, system: Arc<Space>) -> Result<Counters> {
        let next_trx = system.latch::<Shared<'_>>(store, PAGE, Kind::Counters, TreeId::NONE)?.get(NEXT_TRX);
        Ok(Counters { system, next_trx: next_trx.clamp(Stamp::BUILT.writer.get() + 1, MAX_ID).into() })
    }

    pub fn page(&self) -> PageNo {
        PAGE
    }

    /// An id above every one that a page can hold.
    pub fn next_trx(&self) -> u64 {
        self.next_trx.load(Ordering::Acquire)
    }

    /// Must come before `id` is first written to a page.
    #[inline]
    pub fn cover(&self, store: &Store, id: TrxId) -> Result<()> {
        if id.get() >= self.next_trx() {
            let next = id.get() + TRX_BLOCK;
            self.raise(store, NEXT_TRX, MAX_ID, |stored| stored.max(next))?;
            self.next_trx.fetch_max(next, Ordering::Release);
        }
        Ok(())
    }

    pub fn new_tree(&self, store: &Store) -> Result<TreeId> {
        self.raise(store, NEXT_TREE, MAX_ID, |stored| stored.saturating_add(1)).map(TreeId)
    }

    pub fn new_space(&self, store: &Store) -> Result<SpaceId> {
        self.raise(store, NEXT_SPACE, SpaceId::FIRST_TEMPORARY.0.into(), |stored| stored.saturating_add(1))
            .map(|id| SpaceId(id as u32))
    }

    /// Returns the counter as it was.
    fn raise(&self, store: &Store, field: Field<u64>, limit: u64, raise: impl FnOnce(u64) -> u64) -> Result<u64> {
        let room = store.room()?;
        let page: Exclusive<'_> = self.system.latch(store, PAGE, Kind::Counters, TreeId::NONE)?;
        let (old, new) = (page.get(field), raise(page.get(field)));
        if new > limit {
            return Err(Error::Limit { what: "the number of ids used".into(), size: new, limit });
        }
        let mut mtr = Mtr::start(room);
        mtr.edit(page).set(field, new);
        mtr.commit();
        Ok(old)
    }
}
