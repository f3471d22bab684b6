//! Where whole pages go, for a tree that nobody else can use yet.

use zerocopy::IntoBytes;

use super::{Extent, Need, Space};
use crate::base::error::Result;
use crate::base::ids::{PageNo, TreeId};
use crate::base::sync::Arc;
use crate::storage::buffer::Shared;
use crate::storage::mtr::Mtr;
use crate::storage::page::{Kind, Page, PageOp};
use crate::storage::store::Store;

/// What it has written is well formed only once it has finished. Before that, a failure must take the whole tree away.
pub(crate) trait PageSink: Send {
    /// Takes a free page, which the caller must then write through [`blank`](Self::blank).
    fn allocate(&mut self) -> Result<PageNo>;

    fn release(&mut self, page: PageNo) -> Result<()>;

    /// An empty page, to be filled before the next call.
    fn blank(&mut self, page: PageNo, kind: Kind, owner: TreeId) -> Result<&mut Page>;

    /// Reads back a page that has been written.
    fn read(&mut self, page: PageNo, into: &mut Page) -> Result<()>;

    /// After this, the pages are as durable as the next commit.
    fn finish(&mut self) -> Result<()>;
}

/// Pages of a tablespace that is in use. They go through the pool and the log, which may have their earlier contents.
pub(crate) struct LoggedPages<'a> {
    store: &'a Store,
    space: Arc<Space>,
    extent: Extent,
    /// A page that has yet to be logged.
    pending: Option<Box<Page>>,
}

impl<'a> LoggedPages<'a> {
    pub fn new(store: &'a Store, space: Arc<Space>, owner: TreeId) -> LoggedPages<'a> {
        LoggedPages { store, space, extent: Extent::of(owner), pending: None }
    }

    fn init(&self) -> PageOp<'static> {
        PageOp::Init { kind: Kind::Free, owner: self.extent.owner, level: 0 }
    }
}

impl PageSink for LoggedPages<'_> {
    fn allocate(&mut self) -> Result<PageNo> {
        let room = self.store.room()?;
        let allocation = self.space.allocate(&room, &self.extent, Need::Ordinary)?;
        let (page, mut mtr) = (allocation.page(), Mtr::start(room));
        allocation.take(&mut mtr).apply(self.init());
        mtr.commit();
        Ok(page)
    }

    fn release(&mut self, page: PageNo) -> Result<()> {
        self.finish()?;
        let room = self.store.room()?;
        let (release, blank) = (self.space.release(&room, page)?, self.store.pool.latch_blank(&self.space.map, page)?);
        let mut mtr = Mtr::start(room);
        mtr.edit(blank).apply(self.init());
        release.apply(&mut mtr);
        mtr.commit();
        Ok(())
    }

    fn blank(&mut self, page: PageNo, kind: Kind, owner: TreeId) -> Result<&mut Page> {
        self.finish()?;
        let blank = self.pending.insert(Page::boxed());
        blank.reset(self.space.map.id(page), kind, owner);
        Ok(blank)
    }

    fn read(&mut self, page: PageNo, into: &mut Page) -> Result<()> {
        self.finish()?;
        into.edit().copy_from(&*self.store.pool.latch::<Shared<'_>>(&self.space.map, page)?);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(mut page) = self.pending.take() {
            let (room, start) = (self.store.room()?, Page::KIND.offset);
            let blank = self.store.pool.latch_blank(&self.space.map, page.id().page)?;
            let mut mtr = Mtr::start(room);
            mtr.edit(blank).apply(self.init()).write(start, &page.as_mut_bytes()[start..]);
            mtr.commit();
        }
        Ok(())
    }
}
