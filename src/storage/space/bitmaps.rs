//! The bitmaps, and moving among them.
//!
//! Pages come in groups. Page 1 of each group is its bitmap, and page 0 is unused, but for the first group's, which is
//! the file's header. A word of a bitmap is an extent of 64 pages. A shared tablespace has small groups, which leaves
//! room in each bitmap for a label for every page.

use super::Space;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, TreeId};
use crate::storage::buffer::{Exclusive, Guard, Shared};
use crate::storage::file::PAGE_SIZE;
use crate::storage::mtr::{Editor, Mtr};
use crate::storage::page::{Field, Kind, Page, PageOp};
use crate::storage::store::Store;

pub(super) const GROUPS: Field<u32> = Field::at(Page::BODY); // In the first bitmap only.
const MARK: Field<u64> = Field::at(Page::BODY + 8); // Likewise, and not in a shared tablespace.
pub(super) const BITS: Field<u64> = Field::at(64);
/// The owner and the mark of each page. They mean nothing while the page is free.
const LABELS: Field<u64> = BITS.nth(Layout::SHARED.extents as usize);
const _: () = assert!(LABELS.nth(2 * Layout::SHARED.pages() as usize).offset <= PAGE_SIZE);

pub(super) const EXTENT: u32 = 64;
pub(super) const FIRST_BITMAP: PageNo = PageNo(1);
/// The bits of a group's first extent that it takes for itself.
pub(super) const OVERHEAD: u64 = 0b11;
pub(super) const INIT_BITMAP: PageOp<'static> = PageOp::Init { kind: Kind::Bitmap, owner: TreeId::NONE, level: 0 };

/// Who may have pages in a tablespace, and so the size of its groups.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Layout {
    pub extents: u32,
}

impl Layout {
    pub const PRIVATE: Layout = Layout { extents: 1024 };
    pub const SHARED: Layout = Layout { extents: 15 };

    const fn pages(self) -> u32 {
        self.extents * EXTENT
    }

    fn max_groups(self) -> u32 {
        ((1 << 32) / u64::from(self.pages())) as u32
    }

    pub fn group_of(self, page: PageNo) -> u32 {
        page.0 / self.pages()
    }

    pub fn bitmap_of(self, group: u32) -> PageNo {
        PageNo(group * self.pages() + FIRST_BITMAP.0)
    }

    pub fn is_overhead(self, page: PageNo) -> bool {
        page.0 % self.pages() <= FIRST_BITMAP.0
    }

    pub fn bits_of(self, extent: u32) -> Field<u64> {
        BITS.nth((extent % self.extents) as usize)
    }

    /// Each extent of a group, with its pages in use, apart from the group's own.
    pub fn used(self, bitmap: &Page) -> impl DoubleEndedIterator<Item = (u32, u64)> {
        let first = self.group_of(bitmap.id().page) * self.extents;
        let own = move |extent| if extent == first { OVERHEAD } else { 0 };
        (first..first + self.extents).map(move |extent| (extent, bitmap.get(self.bits_of(extent)) & !own(extent)))
    }

    /// The bitmap and the field with the mark of the tree that has this root.
    pub fn mark_of(self, root: PageNo) -> (PageNo, Field<u64>) {
        match self {
            Layout::SHARED => (self.bitmap_of(self.group_of(root)), label_of(root).nth(1)),
            _ => (FIRST_BITMAP, MARK),
        }
    }
}

fn label_of(page: PageNo) -> Field<u64> {
    LABELS.nth(2 * (page.0 % Layout::SHARED.pages()) as usize)
}

/// The pages among an extent's `bits`, each with its owner. The bitmap is of a shared tablespace.
pub(super) fn owners(bitmap: &Page, (extent, bits): (u32, u64)) -> impl Iterator<Item = (PageNo, TreeId)> {
    let pages = (0..EXTENT).filter(move |i| bits >> i & 1 != 0).map(move |i| PageNo(extent * EXTENT + i));
    pages.map(|page| (page, TreeId(bitmap.get(label_of(page)))))
}

pub(super) fn bit_of(page: PageNo) -> u64 {
    1 << (page.0 % EXTENT)
}

pub(super) fn too_large() -> Error {
    let limit = (1 << 32) * PAGE_SIZE as u64;
    Error::Limit { what: "a tablespace's size".into(), size: limit + PAGE_SIZE as u64, limit }
}

impl Space {
    pub(super) fn bitmap<'a, G: Guard<'a>>(&self, store: &'a Store, group: u32) -> Result<G> {
        self.latch(store, self.layout.bitmap_of(group), Kind::Bitmap, TreeId::NONE)
    }

    /// Visits each bitmap. Allocation goes on between any two.
    pub(super) fn each_bitmap(&self, store: &Store, mut visit: impl FnMut(&Page) -> Result<()>) -> Result<()> {
        for group in 0..self.layout.max_groups() {
            let _permit = store.permit();
            let first: Shared<'_> = self.bitmap(store, 0)?;
            match group {
                0 => visit(&first)?,
                _ if group < first.get(GROUPS) => visit(&*self.bitmap::<Shared<'_>>(store, group)?)?,
                _ => break,
            }
        }
        Ok(())
    }
}

/// A position among a tablespace's extents, with the latches that go with it.
pub(super) struct Bitmaps<'s, 'a> {
    space: &'s Space,
    store: &'a Store,
    pub at: BitmapChange<'a>,
}

pub(super) struct BitmapChange<'a> {
    layout: Layout,
    pub first: Exclusive<'a>,
    /// The extent's bitmap, unless that is the first. It is blank if its group does not exist yet.
    other: Option<Exclusive<'a>>,
    pub extent: u32,
    bits: u64,
}

impl<'s, 'a> Bitmaps<'s, 'a> {
    pub fn latch(space: &'s Space, store: &'a Store) -> Result<Bitmaps<'s, 'a>> {
        let (first, layout) = (space.bitmap::<Exclusive<'_>>(store, 0)?, space.layout);
        if !(1..=layout.max_groups()).contains(&first.get(GROUPS)) || first.get(BITS) & OVERHEAD != OVERHEAD {
            return Err(space.corrupt(store, FIRST_BITMAP, Malformed("the bitmap does not count itself")));
        }
        Ok(Bitmaps { space, store, at: BitmapChange { layout, first, other: None, extent: 0, bits: 0 } })
    }

    pub fn groups(&self) -> u32 {
        self.at.first.get(GROUPS)
    }

    /// Moves to an extent, or to the first one of a new group if it lies past the last group, and returns its bits.
    pub fn seek(&mut self, extent: u32) -> Result<u64> {
        let layout = self.space.layout;
        let group = (extent / layout.extents).min(self.groups());
        if group >= layout.max_groups() {
            return Err(too_large());
        }
        self.at.other = None;
        if group == self.groups() {
            self.at.other = Some(self.store.pool.latch_blank(&self.space.map, layout.bitmap_of(group))?);
            (self.at.extent, self.at.bits) = (group * layout.extents, OVERHEAD);
        } else {
            self.at.other = (group > 0).then(|| self.space.bitmap(self.store, group)).transpose()?;
            (self.at.extent, self.at.bits) = (extent, self.at.bitmap().get(layout.bits_of(extent)));
        }
        Ok(self.at.bits)
    }

    /// Moves to a group that exists, and returns its bitmap.
    pub fn seek_group(&mut self, group: u32) -> Result<&Page> {
        self.seek(group * self.space.layout.extents).map(|_| self.at.bitmap())
    }
}

impl<'a> BitmapChange<'a> {
    fn bitmap(&self) -> &Page {
        self.other.as_ref().unwrap_or(&self.first)
    }

    pub fn free_page(&self) -> PageNo {
        PageNo(self.extent * EXTENT + self.bits.trailing_ones())
    }

    /// The extent's bitmap, made first if its group is new.
    pub fn edit<'m>(self, mtr: &'m mut Mtr<'a>) -> Editor<'m, 'a> {
        let groups = self.first.get(GROUPS);
        match self.other {
            None => mtr.edit(self.first),
            Some(bitmap) if self.extent / self.layout.extents < groups => mtr.edit(bitmap),
            Some(blank) => {
                mtr.edit(self.first).set(GROUPS, groups + 1);
                let mut bitmap = mtr.edit(blank);
                bitmap.apply(INIT_BITMAP);
                bitmap
            }
        }
    }

    /// Marks the [free page](Self::free_page) as in use.
    pub fn take(self, mtr: &mut Mtr<'a>, owner: TreeId) {
        let (page, layout, bits) = (self.free_page(), self.layout, self.bits);
        let mut bitmap = self.edit(mtr);
        bitmap.set(layout.bits_of(page.0 / EXTENT), bits | bit_of(page));
        if layout == Layout::SHARED {
            bitmap.set(label_of(page), owner.0).set(label_of(page).nth(1), 0);
        }
    }

    pub fn free(self, mtr: &mut Mtr<'a>, page: PageNo) {
        let (field, bits) = (self.layout.bits_of(self.extent), self.bits);
        self.edit(mtr).set(field, bits & !bit_of(page));
    }
}
