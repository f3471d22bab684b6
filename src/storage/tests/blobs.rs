//! Long values.

use super::builder::{numbered, push_all};
use super::{Model, Rig, named, noise};
use crate::base::error::{Error, Result};
use crate::base::ids::PageNo;
use crate::base::limits::MIN_LOG_BYTES;
use crate::storage::blob::Blobs;
use crate::storage::mtr::Mtr;
use crate::storage::vfs::{MemoryVfs, SimulatedDisk};

const FIRST_PAGE: usize = 14_296;
const DATA_PAGE: usize = 16_352;
const RUN: usize = FIRST_PAGE + 512 * DATA_PAGE;

impl Rig {
    fn blobs(&self) -> Blobs<'_> {
        Blobs { store: &self.store, tree: &self.tree }
    }

    fn start_blob(&self, value: &[u8]) -> Result<PageNo> {
        let room = self.store.room()?;
        let first = self.blobs().start(&room)?;
        let (page, mut mtr) = (first.page(), Mtr::start(room));
        first.write(&mut mtr, value);
        mtr.commit();
        Ok(page)
    }

    pub(super) fn write_blob(&self, value: &[u8]) -> Result<PageNo> {
        let first = self.start_blob(value)?;
        self.blobs().finish(first, value).map(|()| first)
    }

    pub(super) fn read_blob(&self, first: PageNo, len: usize) -> Result<Vec<u8>> {
        let mut value = Vec::new();
        self.blobs().read(first, len, &mut value).map(|()| value)
    }

    fn free_blob(&self, first: PageNo) -> Result<()> {
        let (room, last) = self.blobs().dismantle(first)?;
        let mut mtr = Mtr::start(room);
        last.free(&mut mtr);
        mtr.commit();
        Ok(())
    }

    /// Asserts that the value has just the pages that are in use beside the tree's, and counts them.
    fn blob_pages(&self, first: PageNo) -> usize {
        let mut others = self.census().unwrap().1;
        let count = others.iter().count();
        if count > 0 {
            let claim = |page, _| others.remove(page).then_some(()).ok_or(Error::misuse("the page is free"));
            self.blobs().walk(first, claim).unwrap();
        }
        assert_eq!(others.iter().next(), None);
        count
    }
}

#[test]
fn values_that_end_at_each_boundary_come_back_and_return_their_pages() {
    let rig = Rig::open(&MemoryVfs::new()).unwrap();
    let bytes = noise(1, 2 * RUN + FIRST_PAGE + 1);
    let short = [(0, 1), (FIRST_PAGE, 1), (FIRST_PAGE + 1, 2), (FIRST_PAGE + DATA_PAGE, 2)];
    for (len, pages) in short.into_iter().chain([(RUN, 513), (RUN + 1, 514), (bytes.len(), 1028)]) {
        let first = rig.write_blob(&bytes[..len]).unwrap();
        assert!(rig.read_blob(first, len).unwrap() == bytes[..len]);
        assert_eq!(rig.blob_pages(first), pages);
        assert!(matches!(rig.read_blob(first, len + DATA_PAGE + 1), Err(Error::Corrupt { .. })));
        rig.free_blob(first).unwrap();
        rig.assert_holds(&Model::new());
    }
}

#[test]
fn a_value_larger_than_the_log_and_the_pool_needs_no_background_work() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let value = noise(1, 5 << 20);
    let first = rig.write_blob(&value).unwrap();
    let log = rig.store.log();
    assert!(log.end().0 - log.checkpoint().0 < MIN_LOG_BYTES + 32 * 1024);
    rig.sync().unwrap();
    assert!(Rig::open(&disk.reboot()).unwrap().read_blob(first, value.len()).unwrap() == value);
}

#[test]
fn a_value_that_a_crash_cut_short_can_be_freed() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let value = noise(1, 3 << 20);
    let first = rig.start_blob(&value).unwrap();
    rig.sync().unwrap();
    disk.on_call(|disk, call| _ = named("doublewrite")(&call.path).then(|| disk.cut_power()));
    rig.blobs().finish(first, &value).unwrap_err();
    let rig = Rig::open(&disk.reboot()).unwrap();
    assert!(rig.blob_pages(first) > 1);
    rig.free_blob(first).unwrap();
    rig.assert_holds(&Model::new());
}

#[test]
fn freeing_goes_on_from_wherever_a_crash_left_it() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let first = rig.write_blob(&noise(1, RUN + FIRST_PAGE + 300 * DATA_PAGE)).unwrap();
    assert_eq!(rig.blob_pages(first), 513 + 301);
    // The steps are written but not synced, so that a power cut keeps any number of them.
    rig.free_blob(first).unwrap();
    rig.store.log().write_to(rig.store.log().end()).unwrap();
    let resume = |_| {
        let rig = Rig::open(&disk.reboot()).unwrap();
        let left = rig.blob_pages(first);
        (left > 0).then(|| rig.free_blob(first).unwrap());
        rig.assert_holds(&Model::new());
        left
    };
    let left = Vec::from_iter((0..200).map(resume));
    assert!([1..513, 514..814].iter().all(|run| left.iter().any(|pages| run.contains(pages))), "{left:?}");
}

#[test]
fn values_that_a_builder_wrote_outlast_a_drain_and_can_be_read_and_freed() {
    let (rig, model) = (Rig::open(&MemoryVfs::new()).unwrap(), numbered(0..200, 1000));
    let bytes = noise(1, 2 * RUN + FIRST_PAGE + 1);
    let ends = [1, FIRST_PAGE, FIRST_PAGE + DATA_PAGE, RUN].into_iter().flat_map(|end| [end - 1, end, end + 1]);
    let (mut builder, mut values) = (rig.builder(100, true).unwrap(), Vec::new());
    for len in ends.chain([bytes.len()]) {
        // Each value starts in the pages that the last round's nodes have left.
        builder.drain(|_, _| Ok(())).unwrap();
        values.push((builder.add_blob(&bytes[..len]).unwrap(), len));
        push_all(&mut builder, &model).unwrap();
    }
    let root = builder.finish().unwrap();
    let rig = rig.with_built(root);
    for (first, len) in values {
        assert!(rig.read_blob(first, len).unwrap() == bytes[..len]);
        rig.free_blob(first).unwrap();
    }
    rig.assert_holds(&model);
}
