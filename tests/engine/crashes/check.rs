//! `check` finds damage that has a valid checksum. These tests know the file format.

use rowlock::vfs::SimulatedDisk;
use rowlock::{Error, TableDef, Type};

use super::files::{PAGE, disk_with, files_of, is_table};
use super::model::{KIB, open};

/// The table's file or the index's, and a page in it.
type Place = (usize, usize);

const BITMAP: Place = (0, 1);
const ROWS: Place = (0, 2);
const INDEX: Place = (1, 2);
/// The first pages of the two long values, and the one further page of each.
const LONG_VALUES: [(Place, Place); 2] = [((0, 3), (0, 4)), ((0, 5), (0, 6))];
const UNUSED: Place = (0, 7);

const BITMAP_BITS: usize = 64;
const FIRST_SLOT: usize = 128;
const DATA_PAGE_COUNT: usize = 36;
const FIRST_DATA_PAGE: usize = 40;

/// Edits one page of a small table, gives it a valid checksum, and returns the page and the damage that `check` names.
fn finding((file, page): Place, edit: impl FnOnce(&mut [u8])) -> (Place, String) {
    let disk = SimulatedDisk::new(0);
    let db = open(&disk).unwrap();
    let columns = TableDef::new("t").column("id", Type::U8).column("name", Type::TEXT).column("body", Type::BYTES);
    let table = db.create_table(columns.primary_key(["id"]).index("by_name", ["name"])).unwrap();
    for row in [(1u8, "the first name"), (2, "the second: xxxxxxxx")] {
        db.write(|tx| table.insert(tx, (row.0, row.1, &[7u8; 20 * KIB][..]))).unwrap();
    }
    db.check().and_then(|_| db.close()).unwrap();

    let mut files = files_of(&disk);
    let names: Vec<_> = files.keys().filter(|name| is_table(name)).cloned().collect();
    let bytes = &mut files.get_mut(&names[file]).unwrap()[page * PAGE..][..PAGE];
    edit(bytes);
    seal(bytes);
    match open(&disk_with(&files)).unwrap().check() {
        Err(Error::Corrupt { file, page, damage }) => {
            ((names.iter().position(|name| file.ends_with(name)).unwrap(), page as usize), damage)
        }
        other => panic!("{other:?}"),
    }
}

fn seal(page: &mut [u8]) {
    let checksum = crc32fast::hash(&page[4..]);
    page[..4].copy_from_slice(&checksum.to_le_bytes());
}

fn assert_found((page, damage): (Place, String), expected_page: Place, expected: &str) {
    assert!(page == expected_page && damage.contains(expected), "page {page:?}: {damage}");
}

#[test]
fn check_finds_a_leaked_page() {
    let (first, further) = LONG_VALUES[0];
    assert_found(finding(first, |page| page[DATA_PAGE_COUNT] = 0), further, "no owner");
}

#[test]
fn check_finds_a_page_that_is_marked_as_used_and_was_never_written() {
    assert_found(finding(BITMAP, |page| page[BITMAP_BITS] |= 1 << UNUSED.1), UNUSED, "checksum");
}

#[test]
fn check_finds_a_page_in_use_that_is_marked_as_free() {
    assert_found(finding(BITMAP, |page| page[BITMAP_BITS] &= !(1 << ROWS.1)), ROWS, "marked as free");
}

#[test]
fn check_finds_a_page_with_two_owners() {
    let [(_, shared), (second, _)] = LONG_VALUES;
    assert_found(finding(second, |page| page[FIRST_DATA_PAGE] = shared.1 as u8), shared, "two owners");
}

#[test]
fn check_finds_keys_out_of_order() {
    for leaf in [ROWS, INDEX] {
        assert_found(finding(leaf, |page| page[FIRST_SLOT..][..16].rotate_left(8)), leaf, "order");
    }
}

#[test]
fn check_finds_an_index_that_disagrees_with_its_table() {
    // In either page, only the second name has eight equal bytes in a row that are not zeros.
    let rename = |page: &mut [u8]| {
        let name = page.windows(8).position(|bytes| bytes[0] != 0 && bytes == [bytes[0]; 8]).unwrap();
        page[name + 4] += 1;
    };
    for leaf in [ROWS, INDEX] {
        assert_found(finding(leaf, rename), INDEX, "does not agree");
    }
}

#[test]
fn check_finds_an_orphan() {
    let disk = SimulatedDisk::new(0);
    let db = open(&disk).unwrap();
    let keyed = |name: &str| TableDef::new(name).column("id", Type::TEXT).primary_key(["id"]);
    let key = rowlock::ForeignKey::new("of_parent", ["id"], "parent");
    let tables = db.create_tables([keyed("parent"), keyed("child").foreign_key(key)]).unwrap();
    db.write(|tx| tables.iter().try_for_each(|table| table.insert(tx, ("a long key: xxxxxxxx",)))).unwrap();
    db.check().and_then(|_| db.close()).unwrap();

    let mut files = files_of(&disk);
    let rows = &mut files.iter_mut().find(|(name, _)| is_table(name)).unwrap().1[ROWS.1 * PAGE..][..PAGE];
    while let Some(key) = rows.windows(8).position(|bytes| bytes[0] != 0 && bytes == [bytes[0]; 8]) {
        rows[key + 4] += 1;
    }
    seal(rows);
    let found = open(&disk_with(&files)).unwrap().check();
    assert!(matches!(&found, Err(Error::ForeignKey { table, .. }) if table == "child"), "{found:?}");
}
