//! The 32 bytes that start every page.

use zerocopy::{FromZeros, IntoBytes};

use super::{Field, Page, PageMut};
use crate::base::codec::Malformed;
use crate::base::ids::{Lsn, PageId, PageNo, SpaceId, TreeId};

const CHECKSUM: Field<u32> = Field::at(0); // Covers the rest of the page, so it exposes a torn write.
const PAGE_NO: Field<u32> = Field::at(4); // With `SPACE`, exposes a sound page in the wrong place.
const LSN: Field<u64> = Field::at(8); // The end of the last redo record applied here.
const SPACE: Field<u32> = Field::at(16);
const KIND: Field<u8> = Field::at(20);
const FLAGS: Field<u8> = Field::at(21); // Kept for compression and encryption. A reader refuses any that is set.
pub(super) const LEVEL: Field<u8> = Field::at(22); // A node's height above the leaves.
const OWNER: Field<u64> = Field::at(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    Free = 0,
    Bitmap = 1,
    Counters = 2,
    Node = 3,
    BlobRun = 4,
    BlobData = 5,
    UndoSlots = 6,
    Undo = 7,
}

impl Kind {
    pub(super) fn from_byte(byte: u8) -> Option<Kind> {
        use Kind::*;
        [Free, Bitmap, Counters, Node, BlobRun, BlobData, UndoSlots, Undo].into_iter().find(|&kind| kind as u8 == byte)
    }
}

impl Page {
    /// Where a page's own fields start.
    pub const BODY: usize = 32;
    /// The field to overwrite with [`Kind::Free`], so that no reader takes a freed page for a live one.
    pub const KIND: Field<u8> = KIND;

    pub fn id(&self) -> PageId {
        PageId { space: SpaceId(self.get(SPACE)), page: PageNo(self.get(PAGE_NO)) }
    }

    pub fn lsn(&self) -> Lsn {
        Lsn(self.get(LSN))
    }

    pub fn owner(&self) -> TreeId {
        TreeId(self.get(OWNER))
    }

    pub fn checksum(&self) -> u32 {
        self.get(CHECKSUM)
    }

    #[inline(always)]
    pub fn is(&self, kind: Kind, owner: TreeId) -> bool {
        self.get(KIND) == kind as u8 && self.get(OWNER) == owner.0
    }

    #[inline]
    pub fn expect(&self, kind: Kind, owner: TreeId) -> Result<(), Malformed> {
        if self.is(kind, owner) { Ok(()) } else { Err(Malformed("the page has the wrong kind or owner")) }
    }

    /// Makes a page outside the pool an empty one of this kind.
    pub fn reset(&mut self, id: PageId, kind: Kind, owner: TreeId) {
        self.zero();
        let mut page = self.edit();
        page.place(id);
        page.set(KIND, kind as u8);
        page.set(OWNER, owner.0);
    }

    /// Makes a copy ready for the disk.
    pub fn seal(&mut self) {
        let checksum = self.expected_checksum();
        self.edit().set(CHECKSUM, checksum);
    }

    pub fn is_sealed(&mut self) -> bool {
        self.checksum() == self.expected_checksum()
    }

    /// Checks a page that was read from the place of `id`.
    pub fn verify(&mut self, id: PageId) -> Result<(), Malformed> {
        if !self.is_sealed() {
            Err(Malformed("the checksum does not match"))
        } else if self.id() != id {
            Err(Malformed("it holds a page that belongs elsewhere"))
        } else if self.get(FLAGS) != 0 {
            Err(Malformed("it has flags that only a later rowlock knows"))
        } else {
            Ok(())
        }
    }

    fn expected_checksum(&mut self) -> u32 {
        crc32fast::hash(&self.as_mut_bytes()[PAGE_NO.offset..])
    }
}

impl PageMut<'_> {
    /// Gives the page an address, and no kind yet.
    pub fn place(&mut self, id: PageId) {
        (0..Page::BODY / 8).for_each(|word| self.set_word(word, 0));
        self.set(SPACE, id.space.0);
        self.set(PAGE_NO, id.page.0);
    }

    pub fn set_lsn(&mut self, lsn: Lsn) {
        self.set(LSN, lsn.0);
    }

    /// Empties the page, which keeps its address.
    pub(super) fn init(&mut self, kind: Kind, owner: TreeId, level: u8) {
        self.place(self.id());
        self.clear_from(Page::BODY / 8);
        self.set(KIND, kind as u8);
        self.set(LEVEL, level);
        self.set(OWNER, owner.0);
    }
}
