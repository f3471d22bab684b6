use std::path::Path;

use super::readers::Readers;
use crate::base::sync::{Arc, AtomicU64, Ordering::SeqCst, thread};
use crate::storage::vfs::{CallKind, File, MemoryVfs, SimulatedDisk, Vfs};

fn served(vfs: &dyn Vfs, len: u64) -> (Arc<Readers>, Box<dyn File>) {
    let readers = Arc::<Readers>::default();
    let file = readers.serve(vfs.create(Path::new("file")).unwrap());
    file.allocate(0, len).unwrap();
    (readers, file)
}

fn wait_until(holds: impl Fn() -> bool) {
    let start = crate::base::clock::Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 60, "gave up waiting");
        thread::yield_now();
    }
}

#[test]
fn reads_ahead_overlap_and_are_not_made_again() {
    let (disk, started) = (SimulatedDisk::new(1), Arc::new(AtomicU64::new(0)));
    let ((readers, file), count) = (served(&disk, 1000), started.clone());
    disk.on_call(move |_, _| {
        count.fetch_add(1, SeqCst);
        wait_until(|| count.load(SeqCst) >= 4);
    });
    (0..4).for_each(|n| file.will_read(n * 200, 100));
    wait_until(|| started.load(SeqCst) == 4);
    for offset in [0, 50, 650, 600, 200, 400] {
        assert_eq!(file.read_at(&mut [0; 50], offset).unwrap(), 50);
    }
    readers.close();
    assert_eq!(started.load(SeqCst), 4);
}

#[test]
fn a_read_ahead_that_fails_is_made_again_by_its_reader() {
    let disk = SimulatedDisk::new(1);
    let (readers, file) = served(&disk, 100);
    disk.fail_next(CallKind::Read, |_| true);
    file.will_read(0, 100);
    assert_eq!(file.read_at(&mut [0; 100], 0).unwrap(), 100);
    readers.close();
}

#[test]
fn what_was_read_ahead_never_hides_a_later_change() {
    let (mut rng, vfs) = (fastrand::Rng::with_seed(1), MemoryVfs::new());
    let ((readers, file), plain) = (served(&vfs, 1000), vfs.open(Path::new("file")).unwrap());
    for _ in 0..20_000 {
        let (offset, len) = (rng.u64(..1000), rng.usize(..100));
        let (mut bytes, mut expected) = (vec![rng.u8(..); len], vec![0; len]);
        match rng.u8(..40) {
            0 => file.truncate(offset).and_then(|()| file.allocate(0, 900)).unwrap(),
            1..5 => file.write_at(&bytes, offset).unwrap(),
            5..20 => file.will_read(offset, 3 * len as u64),
            _ => {
                let lens = [file.read_at(&mut bytes, offset), plain.read_at(&mut expected, offset)].map(Result::unwrap);
                assert_eq!(bytes[..lens[0]], expected[..lens[1]]);
            }
        }
    }
    readers.close();
}
