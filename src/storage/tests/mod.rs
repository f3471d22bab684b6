//! Tests of the layer as a whole, and what its modules' own tests share.

mod blobs;
mod builder;
mod damage;
mod faults;
mod mutations;
mod pool;
mod power_cuts;
mod recovery;
pub(super) mod strategies;
mod temporary;
mod write_back;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::btree::{Direction, KeyRange};
use super::rig::DIR;
pub(super) use super::rig::{Entry, Rig};
use super::space::PageSet;
use super::store::Pace;
use super::vfs::{SimulatedDisk, Vfs};
use crate::base::error::Result;
use crate::base::ids::Lsn;
use crate::base::sync::{Arc, Mutex};

pub(super) type Model = BTreeMap<Vec<u8>, Vec<u8>>;

impl Rig {
    pub fn remove(&self, key: &[u8]) -> Result<Lsn> {
        self.tree.remove(&self.store, key).map(|()| self.store.log().end())
    }

    /// Puts a value of `len` bytes under each of these numbers, and returns the entries.
    pub fn fill(&self, numbers: impl IntoIterator<Item = u32>, len: usize) -> Model {
        let entries = numbers.into_iter().map(|number| (key(number), noise(number.into(), len)));
        entries.inspect(|(key, value)| _ = self.put(key, value).unwrap()).collect()
    }

    pub fn sync(&self) -> Result<()> {
        self.store.log().sync_to(self.store.log().end()).map(drop)
    }

    /// Does all the background work that is due.
    pub fn clean(&self, pace: Pace) -> Result<()> {
        while self.store.clean(pace)?.progressed() {}
        Ok(())
    }

    pub fn contents(&self) -> Result<Model> {
        self.scan(KeyRange::default(), Direction::Forward).map(Model::from_iter)
    }

    /// Verifies the tree. Returns how many nodes each level has, and the other pages that are in use.
    pub fn census(&self) -> Result<(Vec<usize>, PageSet)> {
        self.store.checkpoint()?;
        let (mut levels, mut others) = (Vec::new(), self.tree.space.used_pages(&self.store, self.tree.id)?);
        self.tree.verify(&self.store, &mut |node| {
            assert!(others.remove(node.0.id().page), "a node's page is free");
            levels.resize(levels.len().max(usize::from(node.level()) + 1), 0);
            levels[usize::from(node.level())] += 1;
            Ok(())
        })?;
        Ok((levels, others))
    }

    /// Asserts that the tree is sound, holds `model`, and has lost no page. Returns how many nodes each level has.
    #[track_caller]
    pub fn assert_holds(&self, model: &Model) -> Vec<usize> {
        assert!(self.contents().unwrap() == *model, "the tree differs from its model");
        let (levels, others) = self.census().unwrap();
        assert_eq!(others.iter().next(), None, "a page has no owner");
        levels
    }
}

pub(super) fn key(number: u32) -> Vec<u8> {
    number.to_be_bytes().to_vec()
}

pub(super) fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub(super) fn path(name: &str) -> PathBuf {
    Path::new(DIR).join(name)
}

/// Picks the files whose names start with `prefix`.
pub(super) fn named(prefix: &'static str) -> impl Fn(&Path) -> bool + Copy {
    move |path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
}

pub(super) fn files(vfs: &impl Vfs, prefix: &str) -> Vec<String> {
    vfs.list(Path::new(DIR)).unwrap().into_iter().filter(|name| name.starts_with(prefix)).collect()
}

pub(super) fn overwrite(vfs: &impl Vfs, name: &str, offset: u64, bytes: &[u8]) {
    vfs.open(&path(name)).unwrap().write_at(bytes, offset).unwrap();
}

/// Runs `work`, and returns what `take` made of the disk before each of its I/O calls, and after the last.
pub(super) fn at_every_call<T: Send + 'static>(
    disk: &SimulatedDisk,
    take: impl Fn(&SimulatedDisk) -> T + Clone + Send + Sync + 'static,
    work: impl FnOnce(),
) -> Vec<T> {
    let taken = Arc::new(Mutex::new(Vec::new()));
    let (sink, observe) = (taken.clone(), take.clone());
    disk.on_call(move |disk, _| sink.lock().push(observe(disk)));
    work();
    disk.on_call(|_, _| ());
    taken.lock().push(take(disk));
    std::mem::take(&mut *taken.lock())
}
