//! One file of the simulated disk: what the cache shows, what the disk holds, and the changes in between.
//!
//! Applying the unsynced changes to the durable version gives the cached one, except in bytes that a failed sync lost.

use std::ops::Range;

use super::extents::Extents;
use super::luck::Luck;
use crate::base::sync::Arc;
use crate::storage::vfs::contents::Contents;

#[derive(Clone)]
pub(super) enum Change {
    /// Never of no bytes.
    Write {
        offset: u64,
        bytes: Arc<[u8]>,
    },
    Allocate(Range<u64>),
    Truncate(u64),
}

#[derive(Clone, Default)]
pub(super) struct Version {
    pub(super) contents: Contents,
    pub(super) space: Extents,
}

impl Version {
    fn apply(&mut self, change: &Change) {
        match change {
            Change::Write { offset, bytes } => self.write(bytes, *offset),
            Change::Allocate(range) => self.allocate(range.clone()),
            Change::Truncate(len) => self.truncate(*len),
        }
    }

    fn write(&mut self, bytes: &[u8], offset: u64) {
        self.contents.write(bytes, offset);
        self.space.insert(offset..offset + bytes.len() as u64);
    }

    fn write_torn(&mut self, bytes: &[u8], offset: u64, luck: &mut Luck) {
        for part in luck.kept_parts(offset, bytes.len()) {
            self.write(&bytes[part.clone()], offset + part.start as u64);
        }
    }

    fn allocate(&mut self, range: Range<u64>) {
        self.contents.grow(range.end);
        self.space.insert(range);
    }

    fn truncate(&mut self, len: u64) {
        self.contents.truncate(len);
        self.space.truncate(len);
    }
}

#[derive(Clone, Default)]
pub(super) struct Inode {
    cached: Version,
    durable: Version,
    unsynced: Vec<Change>,
    /// Whether a failed sync may have left bytes in the cache that will never reach the disk.
    diverged: bool,
}

impl Inode {
    pub(super) fn cached(&self) -> &Version {
        &self.cached
    }

    pub(super) fn change(&mut self, change: Change) {
        self.cached.apply(&change);
        self.unsynced.push(change);
    }

    pub(super) fn sync(&mut self) {
        if self.diverged {
            self.unsynced.iter().for_each(|change| self.durable.apply(change));
        } else {
            self.durable = self.cached.clone();
        }
        self.unsynced.clear();
    }

    /// Marks the unsynced writes clean, though only those parts that `luck` keeps reach the disk. The length does.
    pub(super) fn fail_sync(&mut self, luck: &mut Luck) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write { offset, bytes } => {
                    self.durable.allocate(offset..offset + bytes.len() as u64);
                    self.durable.write_torn(&bytes, offset, luck);
                }
                other => self.durable.apply(&other),
            }
        }
        self.diverged = true;
    }

    pub(super) fn after_power_cut(&self, luck: &mut Luck) -> Inode {
        let mut left = self.durable.clone();
        let mut synced_len = left.contents.len();
        for change in &self.unsynced {
            match change {
                Change::Write { offset, bytes } => {
                    left.write_torn(bytes, *offset, luck);
                    if luck.keeps() {
                        left.contents.grow(offset + bytes.len() as u64);
                    }
                }
                other if luck.keeps() => left.apply(other),
                _ => {}
            }
            synced_len = synced_len.min(left.contents.len());
        }
        left.truncate(luck.kept_len(synced_len, left.contents.len()));
        Inode { cached: left.clone(), durable: left, ..Inode::default() }
    }
}
