//! Bypassing the operating system's cache.

use rowlock::Error;
use rowlock::vfs::MemoryVfs;

use super::*;
use crate::harness::assert_fails;

#[test]
fn a_file_system_without_direct_io_is_refused_before_a_database_is_made() {
    let builder = small().vfs(MemoryVfs::new());
    assert_fails!(builder.clone().direct_io(true).open_or_create("db"), Error::Io { .. }, "direct I/O", "db");
    assert_fails!(builder.open("db"), Error::NoDatabase { .. });
}

#[cfg(target_os = "linux")]
#[test]
fn scans_see_every_write_with_direct_io_and_without_it_afterwards() {
    const ROWS: u64 = 600 * ROWS_PER_LEAF;
    for threads in [true, false] {
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let db = small().direct_io(true).background_threads(threads).open_or_create(&dir).unwrap();
        let table = load(&db, "t", 600);
        // A scan that stops leaves pages behind that were read ahead, and that the writes then outdate.
        assert!(reads_of(&db, || drain(table.scan(&db.snapshot()).limit(3000))).ahead > 250);
        db.write(|tx| (0..ROWS).try_for_each(|id| table.set(tx, id, "rank", 0u64))).unwrap();
        db.evict_pages().unwrap();
        assert!(table.scan(&db.snapshot()).rev().all(|row| row.unwrap().get::<u64>("rank").unwrap() == 0));
        assert_eq!(drain(table.index("by_hash").unwrap().scan(&db.snapshot()).limit(500)), 500);
        assert_eq!(db.check().unwrap().rows, ROWS);
        db.close().unwrap();
        assert_eq!(small().open(&dir).unwrap().check().unwrap().rows, ROWS);
    }
}
