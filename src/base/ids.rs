//! Numbers that mean different things.

use std::fmt;
use std::num::NonZeroU64;

/// A page within one tablespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PageNo(pub u32);

impl PageNo {
    /// Reads a stored link. Page 0 is the file's header, which nothing links to, so it means "none".
    pub fn link(stored: u32) -> Option<PageNo> {
        (stored != 0).then_some(PageNo(stored))
    }
}

/// A tablespace, which is one file. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SpaceId(pub u32);

impl SpaceId {
    pub const SYSTEM: SpaceId = SpaceId(1);
    pub const UNDO: SpaceId = SpaceId(2);
    /// Lower ids are kept for the engine's own tablespaces.
    pub const FIRST_TABLE: SpaceId = SpaceId(16);
    /// Ids from here on are never stored, and start again at each open.
    pub const FIRST_TEMPORARY: SpaceId = SpaceId(1 << 31);

    /// Whether the file goes at close, and so is neither logged nor synced.
    #[inline(always)]
    pub fn is_temporary(self) -> bool {
        self >= SpaceId::FIRST_TEMPORARY
    }

    /// Whether the dictionary may name it.
    pub fn is_for_tables(self) -> bool {
        (SpaceId::FIRST_TABLE..SpaceId::FIRST_TEMPORARY).contains(&self)
    }
}

/// A page within the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PageId {
    pub space: SpaceId,
    pub page: PageNo,
}

/// A B+-tree. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TreeId(pub u64);

impl TreeId {
    /// The owner of pages that belong to no tree.
    pub const NONE: TreeId = TreeId(0);
    pub const DICTIONARY: TreeId = TreeId(1);
    pub const CHANGE_BUFFER: TreeId = TreeId(2);
    /// Lower ids are kept for the engine's own trees.
    pub const FIRST_TABLE: TreeId = TreeId(16);
}

/// A transaction that has locked or written something. Never reused once it is in a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TrxId(pub NonZeroU64);

impl TrxId {
    pub fn new(id: u64) -> Option<TrxId> {
        NonZeroU64::new(id).map(TrxId)
    }

    pub fn get(self) -> u64 {
        self.0.get()
    }
}

impl fmt::Display for TrxId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A byte position in the redo log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lsn(pub u64);

/// The random number that every file of one database carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DatabaseId(pub [u8; 16]);
