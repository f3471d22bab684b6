//! The three ways to hold a page.

use std::ops::Deref;

use super::frame::{Frame, FrameKey, Mark};
use crate::base::sync::Version;
use crate::storage::page::{Page, PageMut};

/// An unlatched look at a page. What it reads means nothing until [`is_valid`](Self::is_valid) then says so.
#[derive(Clone, Copy)]
pub(crate) struct Glance<'a> {
    pub(super) frame: &'a Frame,
    pub(super) key: FrameKey,
    pub(super) version: Version,
}

impl<'a> Glance<'a> {
    #[inline(always)]
    pub fn page(&self) -> &'a Page {
        &self.frame.page
    }

    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.frame.latch.is_at(self.version)
    }

    /// Counts this as a use of the page.
    #[inline(always)]
    pub fn touch(&self) {
        self.frame.touch();
    }

    #[inline(always)]
    pub fn mark(&self) -> &Mark {
        &self.frame.mark
    }

    pub fn make_warm(&self) {
        self.frame.heat.make_warm();
    }

    /// Latches the page, which may have changed since the glance, unless it has left its frame.
    #[inline]
    pub fn latch<G: Guard<'a>>(&self) -> Option<G> {
        G::acquire(Wanted { frame: self.frame, key: self.key })
    }
}

/// A frame, for as long as it holds one page. Waiting for a frame that has moved on would break the latch order.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(super) frame: &'a Frame,
    pub(super) key: FrameKey,
}

impl<'a> Wanted<'a> {
    pub(super) fn empty(frame: &'a Frame) -> Wanted<'a> {
        Wanted { frame, key: FrameKey::NONE }
    }

    #[inline]
    fn is_current(&self) -> bool {
        self.frame.key() == self.key
    }
}

/// A latch on a page.
pub(crate) trait Guard<'a>: Deref<Target = Page> + Sized {
    fn acquire(wanted: Wanted<'a>) -> Option<Self>;

    fn mark(&self) -> &Mark;

    /// Counts this as a use of the page.
    fn touch(&self);
}

pub(crate) struct Shared<'a>(&'a Frame);

impl<'a> Shared<'a> {
    pub(super) fn try_acquire(frame: &'a Frame) -> Option<Shared<'a>> {
        frame.latch.try_shared().then(|| Shared(frame))
    }
}

impl<'a> Guard<'a> for Shared<'a> {
    #[inline]
    fn acquire(wanted: Wanted<'a>) -> Option<Self> {
        let guard = wanted.frame.latch.shared_while(|| wanted.is_current()).then(|| Shared(wanted.frame));
        guard.filter(|_| wanted.is_current())
    }

    #[inline(always)]
    fn mark(&self) -> &Mark {
        &self.0.mark
    }

    #[inline(always)]
    fn touch(&self) {
        self.0.touch();
    }
}

impl Deref for Shared<'_> {
    type Target = Page;

    #[inline(always)]
    fn deref(&self) -> &Page {
        &self.0.page
    }
}

impl Drop for Shared<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.latch.unlock_shared();
    }
}

/// It lends the page only for reading. Changes go through a mini-transaction.
pub(crate) struct Exclusive<'a> {
    pub(super) frame: &'a Frame,
    changed: bool,
}

impl<'a> Exclusive<'a> {
    pub(super) fn try_acquire(frame: &'a Frame) -> Option<Exclusive<'a>> {
        frame.latch.try_exclusive().then(|| Exclusive { frame, changed: false })
    }

    /// For the pool, and for a mini-transaction once it has listed the page as dirty.
    #[inline(always)]
    pub(in crate::storage) fn edit(&mut self) -> PageMut<'_> {
        self.changed = true;
        PageMut::latched(&self.frame.page)
    }

    pub(super) fn set_key(&mut self, key: FrameKey) {
        self.changed = true;
        self.frame.set_key(key);
    }

    /// Hides a half-changed page from everyone, for good. The engine must have halted.
    pub(in crate::storage) fn poison(&mut self) {
        self.set_key(FrameKey::NONE);
    }
}

impl<'a> Guard<'a> for Exclusive<'a> {
    #[inline]
    fn acquire(wanted: Wanted<'a>) -> Option<Self> {
        let locked = wanted.frame.latch.exclusive_while(|| wanted.is_current());
        locked.then(|| Exclusive { frame: wanted.frame, changed: false }).filter(|_| wanted.is_current())
    }

    #[inline(always)]
    fn mark(&self) -> &Mark {
        &self.frame.mark
    }

    #[inline(always)]
    fn touch(&self) {
        self.frame.touch();
    }
}

impl Deref for Exclusive<'_> {
    type Target = Page;

    #[inline(always)]
    fn deref(&self) -> &Page {
        &self.frame.page
    }
}

impl Drop for Exclusive<'_> {
    #[inline]
    fn drop(&mut self) {
        self.frame.latch.unlock_exclusive(self.changed);
    }
}
