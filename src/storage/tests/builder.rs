//! Trees that are built from the bottom up.

use proptest::prelude::*;

use super::strategies::{self, config, value};
use super::{Model, Rig, at_every_call, files, key, named, noise, overwrite, path};
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::limits::MAX_KEY_BYTES;
use crate::base::sync::{Arc, Mutex, thread};
use crate::storage::btree::{Tree, TreeBuilder};
use crate::storage::file::PAGE_SIZE;
use crate::storage::page::{MAX_CELL, Node};
use crate::storage::space::{Space, UnloggedSpace};
use crate::storage::vfs::{CallKind, MemoryVfs, SimulatedDisk, Vfs};

const SPACE: SpaceId = SpaceId::FIRST_TABLE;
const TREE: TreeId = TreeId::FIRST_TABLE;
const FILE: &str = "table-000016.data";

impl Rig {
    pub(super) fn builder(&self, fill_percent: u8, may_spawn: bool) -> Result<TreeBuilder<'_>> {
        Ok(TreeBuilder::new(Box::new(UnloggedSpace::create(&self.store, SPACE, may_spawn)?), TREE, fill_percent))
    }

    fn build(&self, model: &Model, fill_percent: u8, may_spawn: bool) -> Result<PageNo> {
        let mut builder = self.builder(fill_percent, may_spawn)?;
        push_all(&mut builder, model)?;
        builder.finish()
    }

    /// The rig with the built tree in place of its own.
    pub(super) fn with_built(self, root: PageNo) -> Rig {
        Rig { tree: Tree::open(Space::open(&self.store, SPACE), TREE, root), ..self }
    }
}

pub(super) fn push_all(builder: &mut TreeBuilder<'_>, model: &Model) -> Result<()> {
    model.iter().try_for_each(|(key, value)| builder.push(key, value))
}

pub(super) fn numbered(numbers: impl IntoIterator<Item = u32>, len: usize) -> Model {
    numbers.into_iter().map(|number| (key(number), noise(number.into(), len))).collect()
}

fn drained(builder: &mut TreeBuilder<'_>) -> Result<Model> {
    let mut entries = Model::new();
    builder.drain(|key, value| {
        assert!(entries.insert(key.to_vec(), value.to_vec()).is_none(), "an entry came twice");
        Ok(())
    })?;
    Ok(entries)
}

fn built(model: &Model, fill_percent: u8) -> Rig {
    let rig = Rig::open(&MemoryVfs::new()).unwrap();
    let root = rig.build(model, fill_percent, false).unwrap();
    rig.with_built(root)
}

fn entries(most: usize) -> impl Strategy<Value = Vec<(strategies::Key, strategies::Value)>> {
    prop::collection::vec((strategies::key(), value()), 0..most)
}

fn model_of(entries: &[(strategies::Key, strategies::Value)]) -> Model {
    entries.iter().map(|(key, value)| (key.bytes(), value.bytes(&key.bytes()))).collect()
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn a_built_tree_holds_its_entries_and_takes_changes(
        first in entries(900), later in entries(100), fill in 10..=100u8, may_spawn: bool, seed: u64,
    ) {
        let disk = SimulatedDisk::new(seed);
        let (rig, mut model) = (Rig::open(&disk)?, model_of(&first));
        let root = rig.build(&model, fill, may_spawn)?;
        let disk = disk.reboot();
        let rig = Rig::open(&disk)?.with_built(root);
        rig.assert_holds(&model);
        for (key, value) in model_of(&later) {
            rig.put(&key, &value)?;
            model.insert(key, value);
        }
        for key in model_of(&first[..first.len() / 2]).into_keys() {
            rig.remove(&key)?;
            model.remove(&key);
        }
        rig.sync()?;
        Rig::open(&disk.reboot())?.with_built(root).assert_holds(&model);
    }

    #[test]
    fn draining_returns_every_entry_and_starts_again(first in entries(600), second in entries(600), may_spawn: bool) {
        let rig = Rig::open(&MemoryVfs::new())?;
        let (first, second, mut builder) = (model_of(&first), model_of(&second), rig.builder(100, may_spawn)?);
        push_all(&mut builder, &first)?;
        prop_assert_eq!(builder.last_key(), first.keys().next_back().map(Vec::as_slice));
        prop_assert!(drained(&mut builder)? == first);
        prop_assert_eq!(builder.last_key(), None);
        push_all(&mut builder, &second)?;
        let root = builder.finish()?;
        rig.with_built(root).assert_holds(&second);
    }
}

#[test]
fn every_number_of_the_largest_entries_makes_a_sound_tree() {
    let long_key = |number| [key(number / 3), vec![b'k'; MAX_KEY_BYTES - 8], key(number)].concat();
    for (count, fill) in (0..40).flat_map(|count| [(count, 10), (count, 100)]) {
        let model = (0..count).map(|number| (long_key(number), noise(1, MAX_CELL - MAX_KEY_BYTES))).collect();
        let levels = built(&model, fill).assert_holds(&model);
        assert!(levels[0] <= count.div_ceil(2).max(1) as usize, "{count} entries in {levels:?}");
    }
}

#[test]
fn a_node_whose_prefix_vanishes_ends_in_time() {
    let shared = |stem, count| (0..count).map(move |number| ([vec![stem; 3000], key(number)].concat(), vec![1]));
    let model = [(1, 2000), (2, 1), (3, 700), (4, 1500)].into_iter().flat_map(|(stem, n)| shared(stem, n)).collect();
    let levels = built(&model, 100).assert_holds(&model);
    assert!(levels[0] < 20, "prefixes are stored once, but the levels are {levels:?}");
}

#[test]
fn leaves_are_filled_to_the_factor_and_separators_are_short() {
    let model: Model = (0..1500).map(|number| ([key(number), vec![7; 20]].concat(), vec![1; 100])).collect();
    for fill in 10..=100 {
        let (rig, limit) = (built(&model, fill), Node::CAPACITY * usize::from(fill) / 100);
        let mut check = |node: Node<'_>| {
            if let Some(upper) = node.upper_fence().filter(|_| node.level() == 0) {
                assert!((limit - 20..=limit).contains(&node.used_words()) && upper.len() <= 4, "at {fill}%");
            }
            Ok(())
        };
        rig.tree.verify(&rig.store, &mut check).unwrap();
        assert!(rig.contents().unwrap() == model);
    }
}

#[test]
fn entries_out_of_order_or_too_long_are_refused_and_change_nothing() {
    let rig = Rig::open(&MemoryVfs::new()).unwrap();
    let (model, mut builder) =
        (Model::from([(vec![], vec![]), (vec![5, 5], vec![1])]), rig.builder(100, false).unwrap());
    push_all(&mut builder, &model).unwrap();
    for (key, len) in [(&[5, 5][..], 0), (&[5], 0), (&[], 0), (&[4, 9, 9], 0), (&[6], MAX_CELL), (&[6; 3073], 0)] {
        assert!(matches!(builder.push(key, &vec![0; len]), Err(Error::Misuse { .. })));
    }
    let root = builder.finish().unwrap();
    rig.with_built(root).assert_holds(&model);
}

#[test]
fn a_drained_tree_reuses_its_pages() {
    let (vfs, model) = (MemoryVfs::new(), numbered(0..2000, 500));
    let rig = Rig::open(&vfs).unwrap();
    let mut builder = rig.builder(100, false).unwrap();
    push_all(&mut builder, &model).unwrap();
    builder.drain(|_, _| Err(Error::Cancelled)).unwrap_err();
    assert!(drained(&mut builder).unwrap() == model);
    push_all(&mut builder, &model).unwrap();
    let root = builder.finish().unwrap();
    let nodes: usize = rig.with_built(root).assert_holds(&model).iter().sum();
    assert_eq!(vfs.open(&path(FILE)).unwrap().size().unwrap(), ((2 + nodes + 2) * PAGE_SIZE) as u64);
}

#[test]
fn draining_reports_a_damaged_page() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open(&vfs).unwrap();
    let mut builder = rig.builder(100, false).unwrap();
    push_all(&mut builder, &numbered(0..3000, 500)).unwrap();
    overwrite(&vfs, FILE, 5 * PAGE_SIZE as u64 + 200, b"rot");
    assert!(matches!(drained(&mut builder), Err(Error::Corrupt { page: 5, .. })));
}

#[test]
fn a_tree_goes_on_into_further_groups_of_pages() {
    for (first, count) in [(65_500, 2000), (65_535, 1), (3 * 65_536 - 1, 100)] {
        let (vfs, mut model) = (SimulatedDisk::new(1), numbered(0..count, 500));
        let rig = Rig::open(&vfs).unwrap();
        let mut pages = UnloggedSpace::create(&rig.store, SPACE, false).unwrap();
        pages.skip_to(PageNo(first));
        let mut builder = TreeBuilder::new(Box::new(pages), TREE, 100);
        push_all(&mut builder, &model).unwrap();
        let root = builder.finish().unwrap();
        let rig = rig.with_built(root);
        rig.assert_holds(&model);
        model.extend(rig.fill(count..count + 100, 500));
        (0..count).for_each(|number| _ = (rig.remove(&key(number)).unwrap(), model.remove(&key(number))));
        rig.assert_holds(&model);
    }
}

#[test]
fn a_build_passes_by_the_log_and_the_pool_and_syncs_as_it_goes() {
    let model = numbered(0..4000, 4000);
    for may_spawn in [false, true] {
        let disk = SimulatedDisk::new(1);
        let (rig, calls) = (Rig::open(&disk).unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (end, seen, caller) = (rig.store.log().end(), calls.clone(), thread::current().id());
        disk.on_call(move |_, call| seen.lock().push((call.clone(), thread::current().id() != caller)));
        let root = rig.build(&model, 100, may_spawn).unwrap();
        let calls = std::mem::take(&mut *calls.lock());
        assert!(calls.iter().all(|(call, _)| named(FILE)(&call.path) || call.kind == CallKind::SyncDir));
        assert_eq!(calls.iter().any(|&(_, elsewhere)| elsewhere), may_spawn);
        let between_syncs = calls.split(|(call, _)| call.kind == CallKind::Sync).map(<[_]>::len);
        assert!((1..=70).contains(&between_syncs.max().unwrap()) && calls.len() < 300, "{} calls", calls.len());
        assert_eq!(rig.store.log().end(), end);
        rig.with_built(root).assert_holds(&model);
    }
}

#[test]
fn a_power_cut_during_a_build_harms_nothing_else() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let old = rig.fill(0..50, 100);
    rig.sync().unwrap();
    let build = || _ = rig.build(&numbered(0..600, 4000), 100, false).unwrap();
    for disk in at_every_call(&disk, |disk| [disk.reboot(), disk.reboot()], build).into_iter().flatten() {
        Rig::open(&disk).unwrap().assert_holds(&old);
    }
}

#[test]
fn a_full_disk_fails_a_build_and_nothing_else() {
    let model = numbered(0..1500, 4000);
    for (room, may_spawn) in [(0, false), (1 << 20, false), (3 << 20, true), (5 << 20, true)] {
        let disk = SimulatedDisk::new(1);
        let (rig, used) = (Rig::open(&disk).unwrap(), disk.used());
        disk.set_capacity(Some(used + room));
        assert!(matches!(rig.build(&model, 100, may_spawn), Err(Error::DiskFull { .. })));
        assert_eq!((disk.used(), files(&disk, "table")), (used, vec![]));
        rig.assert_holds(&rig.fill(0..100, 100));
    }
}

#[test]
fn a_build_that_has_lost_a_write_never_finishes() {
    let model = numbered(0..4000, 4000);
    for (kind, may_spawn) in [CallKind::Write, CallKind::Sync].into_iter().flat_map(|k| [(k, false), (k, true)]) {
        let disk = SimulatedDisk::new(1);
        let rig = Rig::open(&disk).unwrap();
        let mut builder = rig.builder(100, may_spawn).unwrap();
        for (i, (key, value)) in model.iter().enumerate() {
            (i == 1000).then(|| disk.fail_next(kind, named(FILE)));
            let _ = builder.push(key, value);
        }
        assert!(matches!(builder.finish(), Err(Error::Io { .. })));
        assert_eq!(files(&disk, "table"), [""; 0]);
        rig.store.health.writable().unwrap();
    }
}

#[test]
fn a_built_file_has_the_space_of_its_free_and_spare_pages() {
    let disk = SimulatedDisk::new(1);
    let (rig, used) = (Rig::open(&disk).unwrap(), disk.used());
    let mut builder = rig.builder(100, false).unwrap();
    push_all(&mut builder, &numbered(0..40, 4000)).unwrap();
    drained(&mut builder).unwrap();
    builder.finish().unwrap();
    assert_eq!(disk.used() - used, disk.open(&path(FILE)).unwrap().size().unwrap());
}

#[test]
fn a_build_touches_no_file_once_the_database_has_closed() {
    for may_spawn in [false, true] {
        let disk = SimulatedDisk::new(1);
        let rig = Rig::open(&disk).unwrap();
        let mut builder = rig.builder(100, may_spawn).unwrap();
        push_all(&mut builder, &numbered(0..2000, 4000)).unwrap();
        rig.store.close().unwrap();
        let calls = disk.calls();
        assert!(matches!(drained(&mut builder), Err(Error::Closed)));
        assert!(matches!(push_all(&mut builder, &numbered(2000..2010, 4000)), Err(Error::Closed)));
        assert!(matches!(builder.finish(), Err(Error::Closed)));
        assert!(matches!(rig.builder(100, may_spawn), Err(Error::Closed)));
        assert_eq!(disk.calls(), calls);
    }
}
