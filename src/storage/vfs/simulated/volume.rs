//! The files and names of the simulated disk, each both as cached and as durable.
//!
//! A file is kept while a name, a handle, or the loss of an unsynced change of names could lead to it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::inode::{Change, Inode};
use super::luck::Luck;
use crate::storage::vfs::names::Names;
use crate::storage::vfs::range_end;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileId(u64);

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Named,
    /// Removed or replaced, but a power cut could bring it back.
    Removed,
    Gone,
}

#[derive(Clone)]
struct Entry {
    inode: Inode,
    /// The latest name.
    path: PathBuf,
    link: Link,
    handles: usize,
    locked: bool,
}

impl Entry {
    fn new(path: &Path, inode: Inode) -> Entry {
        Entry { inode, path: path.to_owned(), link: Link::Named, handles: 0, locked: false }
    }
}

/// A creation, removal or rename: what each name involved now leads to. It is kept or lost whole.
#[derive(Clone)]
struct NameChange(Vec<(PathBuf, Option<FileId>)>);

impl NameChange {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path.as_path())
    }

    /// Returns the files that are left without a name.
    fn apply(&self, names: &mut Names<FileId>) -> Vec<FileId> {
        let displaced = self.0.iter().filter_map(|(path, file)| names.set(path, *file));
        displaced.filter(|&old| self.0.iter().all(|&(_, new)| new != Some(old))).collect()
    }
}

/// Every path given must be normalized.
#[derive(Clone, Default)]
pub(super) struct Volume {
    files: BTreeMap<FileId, Entry>,
    next_id: u64,
    names: Names<FileId>,
    durable_names: Names<FileId>,
    unsynced_names: Vec<NameChange>,
    pub(super) capacity: Option<u64>,
}

impl Volume {
    pub(super) fn create_dir(&mut self, dir: &Path) -> io::Result<()> {
        self.names.create_dir(dir)?;
        // If the directory takes a name that a file had, the file must not come back.
        let once_a_file = |path: &&Path| self.unsynced_names.iter().flat_map(NameChange::paths).any(|old| old == *path);
        if let Some(parent) = dir.ancestors().find(once_a_file).and_then(Path::parent) {
            self.sync_dir(parent)?;
        }
        self.durable_names.create_dir(dir)
    }

    pub(super) fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.names.list(dir)
    }

    pub(super) fn open(&mut self, path: &Path) -> io::Result<FileId> {
        let id = self.names.get(path)?;
        self.entry(id).handles += 1;
        Ok(id)
    }

    pub(super) fn create(&mut self, path: &Path) -> io::Result<FileId> {
        let id = self.find_or_add(path)?;
        self.inode(id).change(Change::Truncate(0));
        self.open(path)
    }

    /// Opens a file and locks it.
    pub(super) fn lock(&mut self, path: &Path) -> io::Result<FileId> {
        let id = self.find_or_add(path)?;
        if std::mem::replace(&mut self.entry(id).locked, true) {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.open(path)
    }

    pub(super) fn unlock(&mut self, id: FileId) {
        self.entry(id).locked = false;
    }

    pub(super) fn close(&mut self, id: FileId) {
        self.entry(id).handles -= 1;
        self.forget_if_unreachable(id);
    }

    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (id, replaced) = self.names.rename(from, to)?;
        self.entry(id).path = to.to_owned();
        if let Some(replaced) = replaced {
            self.entry(replaced).link = Link::Removed;
        }
        self.unsynced_names.push(NameChange(vec![(from.to_owned(), None), (to.to_owned(), Some(id))]));
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &Path) -> io::Result<()> {
        let id = self.names.remove(path)?;
        self.entry(id).link = Link::Removed;
        self.unsynced_names.push(NameChange(vec![(path.to_owned(), None)]));
        Ok(())
    }

    pub(super) fn sync_dir(&mut self, dir: &Path) -> io::Result<()> {
        self.names.require_dir(dir)?;
        let in_dir = |change: &mut NameChange| change.paths().all(|path| path.parent() == Some(dir));
        let synced = self.unsynced_names.extract_if(.., in_dir);
        let gone: Vec<FileId> = synced.flat_map(|change| change.apply(&mut self.durable_names)).collect();
        for id in gone {
            self.entry(id).link = Link::Gone;
            self.forget_if_unreachable(id);
        }
        Ok(())
    }

    pub(super) fn path(&self, id: FileId) -> &Path {
        &self.files[&id].path
    }

    pub(super) fn inode(&mut self, id: FileId) -> &mut Inode {
        &mut self.entry(id).inode
    }

    /// Writes as much as there is room for, and fails if that is not all.
    pub(super) fn write(&mut self, id: FileId, buf: &[u8], offset: u64) -> io::Result<()> {
        self.take_space(id, offset, buf.len() as u64, |range| {
            let bytes = &buf[..(range.end - offset) as usize];
            (!bytes.is_empty()).then(|| Change::Write { offset, bytes: bytes.into() })
        })
    }

    /// Allocates as much as there is room for, and fails if that is not all.
    pub(super) fn allocate(&mut self, id: FileId, offset: u64, len: u64) -> io::Result<()> {
        self.take_space(id, offset, len, |range| (len == 0 || !range.is_empty()).then_some(Change::Allocate(range)))
    }

    pub(super) fn used(&self) -> u64 {
        let live = self.files.values().filter(|entry| entry.link == Link::Named || entry.handles > 0);
        live.map(|entry| entry.inode.cached().space.total()).sum()
    }

    pub(super) fn after_kill(&self) -> Volume {
        let mut left = self.clone();
        left.files.retain(|_, entry| {
            (entry.handles, entry.locked) = (0, false);
            entry.link != Link::Gone
        });
        left
    }

    pub(super) fn after_power_cut(&self, luck: &mut Luck) -> Volume {
        let names = self.names_after_power_cut(luck);
        let left =
            |(path, id): (&PathBuf, &FileId)| (*id, Entry::new(path, self.files[id].inode.after_power_cut(luck)));
        let files = names.files().map(left).collect();
        Volume { files, durable_names: names.clone(), names, unsynced_names: Vec::new(), ..*self }
    }

    /// Changes are lost in any order, except that those to one name keep theirs. Otherwise a lost rename and a kept
    /// reuse of its old name would leave the file under neither.
    fn names_after_power_cut(&self, luck: &mut Luck) -> Names<FileId> {
        let mut changed_later = BTreeSet::new();
        let mut kept = Vec::new();
        for change in self.unsynced_names.iter().rev() {
            if luck.keeps() || change.paths().any(|path| changed_later.contains(path)) {
                changed_later.extend(change.paths());
                kept.push(change);
            }
        }
        let mut names = self.durable_names.clone();
        for change in kept.into_iter().rev() {
            change.apply(&mut names);
        }
        names
    }

    /// Makes the change that `change` gives for the part of a range that there is room for.
    fn take_space(
        &mut self,
        id: FileId,
        offset: u64,
        len: u64,
        change: impl FnOnce(Range<u64>) -> Option<Change>,
    ) -> io::Result<()> {
        let end = range_end(offset, len)?;
        let room = self.capacity.map(|capacity| capacity.saturating_sub(self.used()));
        let inode = self.inode(id);
        let reach = room.map_or(end, |room| inode.cached().space.reach(offset..end, room));
        if let Some(change) = change(offset..reach) {
            inode.change(change);
        }
        if reach < end { Err(io::Error::new(ErrorKind::StorageFull, "the simulated disk is full")) } else { Ok(()) }
    }

    fn find_or_add(&mut self, path: &Path) -> io::Result<FileId> {
        if let Some(id) = self.names.find(path)? {
            return Ok(id);
        }
        let id = FileId(self.next_id);
        self.next_id += 1;
        self.files.insert(id, Entry::new(path, Inode::default()));
        self.names.set(path, Some(id));
        self.unsynced_names.push(NameChange(vec![(path.to_owned(), Some(id))]));
        Ok(id)
    }

    fn entry(&mut self, id: FileId) -> &mut Entry {
        self.files.get_mut(&id).expect("a file is kept while anything leads to it")
    }

    fn forget_if_unreachable(&mut self, id: FileId) {
        let entry = self.entry(id);
        if entry.link == Link::Gone && entry.handles == 0 {
            self.files.remove(&id);
        }
    }
}
