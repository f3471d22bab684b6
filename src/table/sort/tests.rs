use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{MAX_KEY, MIN_BUDGET, Sorter};
use crate::base::error::{Error, Result};
use crate::base::ids::Lsn;
use crate::base::limits::{MIN_LOG_BYTES, MIN_POOL_BYTES};
use crate::base::sync::{Arc, AtomicU64, Ordering::Relaxed};
use crate::storage::buffer::PoolSize;
use crate::storage::file::HEADER_BLOCK;
use crate::storage::page::MAX_CELL;
use crate::storage::store::{Store, StoreOptions};
use crate::storage::vfs::{CallKind, SimulatedDisk, Vfs};

type Entry = (Vec<u8>, Vec<u8>);

const DIR: &str = "/db";

fn open() -> (SimulatedDisk, Store) {
    let disk = SimulatedDisk::new(1);
    let vfs = Arc::new(disk.clone());
    let (pool, page_io) = (PoolSize::fixed(MIN_POOL_BYTES), Default::default());
    let options = StoreOptions { vfs, pool, page_io, log_bytes: MIN_LOG_BYTES, first_lsn: Lsn(4096) };
    (disk, Store::open(&options, Path::new(DIR), true).unwrap().0)
}

fn temporary_files(disk: &SimulatedDisk) -> Vec<PathBuf> {
    let names = disk.list(Path::new(DIR)).unwrap().into_iter().filter(|name| name.starts_with("temp"));
    names.map(|name| Path::new(DIR).join(name)).collect()
}

/// What the entries of one sort are like.
#[derive(Clone, Copy, Debug)]
struct Shape {
    count: usize,
    /// Keys start with one of these numbers of equal bytes.
    stems: [usize; 2],
    max_suffix: usize,
    /// A small alphabet makes equal keys, and keys that differ only in trailing zeros.
    max_byte: u8,
    max_value: usize,
    seed: u64,
}

impl Shape {
    const PLAIN: Shape = Shape { count: 5000, stems: [0, 0], max_suffix: 20, max_byte: 255, max_value: 100, seed: 1 };

    fn entries(self) -> Vec<Entry> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let entry = |_| {
            let mut key = vec![1; self.stems[rng.usize(..2)]];
            key.extend((0..rng.usize(..=self.max_suffix)).map(|_| rng.u8(..=self.max_byte)));
            key.truncate(MAX_KEY);
            let mut value = vec![0; rng.usize(..=self.max_value)];
            rng.fill(&mut value);
            (key, value)
        };
        (0..self.count).map(entry).collect()
    }
}

fn shape() -> impl Strategy<Value = Shape> {
    use prop::sample::select;
    let stem = || select(&[0, 0, 7, 8, 9, 16, 100, MAX_KEY - 4]);
    let sizes = (select(&[0, 3, 10, 30]), select(&[0, 1, 255]), select(&[0, 10, MAX_CELL]));
    (0..2000usize, [stem(), stem()], sizes, any::<u64>()).prop_map(|(count, stems, sizes, seed)| {
        let (max_suffix, max_byte, max_value) = sizes;
        Shape { count, stems, max_suffix, max_byte, max_value, seed }
    })
}

fn filled<'a>(store: &'a Store, budget: usize, entries: &[Entry]) -> Result<Sorter<'a>> {
    let mut sorter = Sorter::new(store, budget);
    entries.iter().try_for_each(|(key, value)| sorter.push(key, value))?;
    assert_eq!(sorter.count(), entries.len() as u64);
    Ok(sorter)
}

fn output(sorter: Sorter<'_>) -> Result<Vec<Entry>> {
    let (mut sorted, mut entries) = (sorter.finish()?, Vec::new());
    while let Some((key, value)) = sorted.next()? {
        entries.push((key.to_vec(), value.to_vec()));
    }
    assert!(sorted.next()?.is_none());
    Ok(entries)
}

#[track_caller]
fn assert_sorts(sorter: Sorter<'_>, mut entries: Vec<Entry>) {
    let mut found = output(sorter).unwrap();
    assert!(found.is_sorted_by_key(|(key, _)| key));
    found.sort();
    entries.sort();
    assert!(found == entries);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_sorter_agrees_with_a_sort(shape in shape(), budget in prop::sample::select(&[0, 200_000, 1 << 20, 16 << 20])) {
        let ((disk, store), entries) = (open(), shape.entries());
        assert_sorts(filled(&store, budget, &entries)?, entries);
        prop_assert!(temporary_files(&disk).is_empty());
    }
}

#[test]
fn keys_that_part_at_every_depth_and_the_largest_entries_are_sorted() {
    let (_, store) = open();
    let entries =
        Vec::from_iter((0..MAX_KEY).map(|len| ([vec![1; len], vec![len as u8 % 3]].concat(), vec![7; MAX_CELL])));
    for budget in [0, 32 << 20] {
        assert_sorts(filled(&store, budget, &entries).unwrap(), entries.clone());
    }
}

#[test]
fn numbers_in_any_order_and_of_any_spread_are_sorted() {
    let (_, store) = open();
    let spreads: [fn(u64, u64) -> u64; 6] = [
        |_, random| random,
        |_, random| random >> (random % 64),
        |_, random| random % 3,
        |i, _| i,
        |i, _| u64::MAX - i,
        |i, random| if i == 7 { u64::MAX } else { random % 70_000 },
    ];
    for spread in spreads {
        let mut rng = fastrand::Rng::with_seed(1);
        let entries =
            Vec::from_iter((0..30_000).map(|i| (spread(i, rng.u64(..)).to_be_bytes().to_vec(), vec![i as u8])));
        assert_sorts(filled(&store, 1 << 20, &entries).unwrap(), entries);
    }
}

#[test]
fn an_entry_that_is_too_long_is_refused() {
    let (_, store) = open();
    let mut sorter = Sorter::new(&store, 0);
    assert!(matches!(sorter.push(&[0; MAX_KEY + 1], &[]), Err(Error::Misuse { .. })));
    assert!(matches!(sorter.push(&[], &[0; MAX_CELL + 1]), Err(Error::Misuse { .. })));
    assert_sorts(sorter, Vec::new());
}

#[test]
fn a_sort_that_fits_touches_no_file() {
    let ((disk, store), entries) = (open(), Shape::PLAIN.entries());
    let calls = disk.calls();
    for budget in [1 << 20, usize::MAX] {
        assert_sorts(filled(&store, budget, &entries).unwrap(), entries.clone());
    }
    assert_eq!(disk.calls(), calls);
}

#[test]
fn many_runs_are_merged_in_passes_without_a_sync() {
    let ((disk, store), entries) = (open(), Shape { count: 60_000, ..Shape::PLAIN }.entries());
    let (created, syncs) = (Arc::new(AtomicU64::new(0)), disk.syncs());
    let count = created.clone();
    disk.on_call(move |_, call| _ = count.fetch_add((call.kind == CallKind::Create).into(), Relaxed));
    assert_sorts(filled(&store, MIN_BUDGET, &entries).unwrap(), entries);
    assert_eq!((created.load(Relaxed), disk.syncs()), (3, syncs));
}

#[test]
fn damaged_runs_give_an_error() {
    let (entries, block) = (Shape::PLAIN.entries(), super::runs::MIN_BLOCK as u64);
    let flips = (0..30).map(|at| (at * block + at, None));
    let misplaced = (0..10).map(|at| (at * block, Some((at + 1) * block)));
    for (at, source) in flips.chain(misplaced) {
        let (disk, store) = open();
        let sorter = filled(&store, MIN_BUDGET, &entries).unwrap();
        let (path, mut bytes) = (temporary_files(&disk).remove(0), vec![0; block as usize]);
        let file = disk.open(&path).unwrap();
        file.read_at(&mut bytes, HEADER_BLOCK + source.unwrap_or(at)).unwrap();
        bytes[0] ^= u8::from(source.is_none());
        file.write_at(&bytes, HEADER_BLOCK + at).unwrap();
        assert!(matches!(output(sorter), Err(Error::Corrupt { file, .. }) if file == path));
        assert!(temporary_files(&disk).is_empty());
    }
}

#[test]
fn a_sort_goes_on_once_a_full_disk_has_room() {
    let ((disk, store), entries) = (open(), Shape::PLAIN.entries());
    let (mut sorter, mut refusals) = (Sorter::new(&store, MIN_BUDGET), 0);
    disk.set_capacity(Some(disk.used()));
    for (key, value) in &entries {
        while let Err(error) = sorter.push(key, value) {
            assert!(matches!(error, Error::DiskFull { .. }));
            disk.set_capacity(Some(disk.used() + 30_000));
            refusals += 1;
        }
    }
    disk.set_capacity(None);
    assert!(refusals > 5);
    assert_sorts(sorter, entries);
}

#[test]
fn closing_deletes_the_runs_and_ends_the_sort() {
    let ((disk, store), entries) = (open(), Shape::PLAIN.entries());
    let sorter = filled(&store, MIN_BUDGET, &entries).unwrap();
    store.close().unwrap();
    assert!(temporary_files(&disk).is_empty());
    let calls = disk.calls();
    assert!(matches!(output(sorter), Err(Error::Closed)));
    assert!(matches!(filled(&store, MIN_BUDGET, &entries), Err(Error::Closed)));
    assert_eq!(disk.calls(), calls);
}
