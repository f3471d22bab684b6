//! Damaged bytes give the right rows, or an error that names the file and the page.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use rowlock::vfs::SimulatedDisk;
use rowlock::{Error, Result};

use super::files::{Files, PAGE, disk_with, files_of};
use super::model::*;

/// A database with long values, an unfinished transaction, and work for purge.
fn database(close: bool) -> (Files, Arc<Tables>) {
    let (disk, mut rows) = (SimulatedDisk::new(0), items(0..60, 1, 200));
    let db = open(&disk).unwrap();
    let (table, unfinished, long) = (create_with(&db, "t", &rows), db.begin().unwrap(), items(0..2, 2, 20 * KIB));
    put(&table, &unfinished, &items(55..62, 2, 5 * KIB)).unwrap();
    db.checkpoint().unwrap();
    db.write(|tx| delete(&table, tx, 10..20)).unwrap();
    // Damage to a crashed log that leaves no seal after it cannot be told from a torn write. So three more commits,
    // which change nothing, put seals in more pages than any one damage touches.
    (0..4).for_each(|_| db.write(|tx| put(&table, tx, &long)).unwrap());
    rows.retain(|id, _| !(10..20).contains(id));
    rows.extend(long);
    if close {
        db.close().unwrap();
    }
    (files_of(&disk), only("t", &rows))
}

#[derive(Debug)]
enum Damage {
    Flip { offset: usize, bits: u8 },
    Zero { page: usize },
    Swap { page: usize, with: usize },
    Truncate { len: usize },
}

impl Damage {
    /// Each kind of damage to each page that holds anything.
    fn all(file: &[u8], rng: &mut Rng) -> Vec<Damage> {
        let pages = file.chunks(PAGE).enumerate();
        let used = pages.filter_map(|(page, bytes)| Some((page, bytes.iter().rposition(|&byte| byte != 0)?)));
        used.flat_map(|(page, last)| {
            let offset = page * PAGE + rng.usize(..=last);
            let others = (0..file.len() / PAGE).filter(|&other| other != page && (page + 1) * PAGE <= file.len());
            let swap = rng.choice(others.collect::<Vec<_>>()).map(|with| Damage::Swap { page, with });
            let len = if rng.bool() { offset } else { page * PAGE };
            [Damage::Flip { offset, bits: rng.u8(1..) }, Damage::Zero { page }, Damage::Truncate { len }]
                .into_iter()
                .chain(swap)
        })
        .collect()
    }

    /// Returns the pages that it touched.
    fn apply(&self, file: &mut Vec<u8>) -> [Range<usize>; 2] {
        let one = |page: usize| page..page + 1;
        match *self {
            Damage::Flip { offset, bits } => {
                file[offset] ^= bits;
                [one(offset / PAGE), 0..0]
            }
            Damage::Zero { page } => {
                file.chunks_mut(PAGE).nth(page).unwrap().fill(0);
                [one(page), 0..0]
            }
            Damage::Swap { page, with } => {
                (0..PAGE).for_each(|i| file.swap(page * PAGE + i, with * PAGE + i));
                [one(page), one(with)]
            }
            Damage::Truncate { len } => {
                file.truncate(len);
                [len / PAGE..usize::MAX, 0..0]
            }
        }
    }
}

/// Uses the database in every way, also after errors, and returns those.
fn errors_of_use(files: &Files, tables: &Arc<Tables>) -> Vec<Error> {
    let db = match open(&disk_with(files)) {
        Ok(db) => db,
        Err(error) => return vec![error],
    };
    let read = || read_one_of(&db, std::slice::from_ref(tables)).map(drop);
    let rewrite =
        || db.write(|tx| put(&db.table("t")?, tx, &tables["t"].range(..30).map(|(&id, &item)| (id, item)).collect()));
    let results = [read(), db.check().map(drop), db.purge(), rewrite(), read(), db.close()];
    results.into_iter().filter_map(Result::err).collect()
}

fn assert_damage_is_harmless_or_named(close: bool) {
    let (sound, tables) = database(close);
    assert!(errors_of_use(&sound, &tables).is_empty());
    for seed in seeds(0..1) {
        let (mut rng, mut noticed) = (Rng::with_seed(seed), 0);
        for (name, damage) in sound
            .iter()
            .flat_map(|(name, file)| Damage::all(file, &mut rng).into_iter().map(move |damage| (name, damage)))
        {
            let mut files = sound.clone();
            let touched = damage.apply(files.get_mut(name).unwrap());
            // A frame of the log is reported where it starts, which may be some pages before.
            let is_touched = |page| !name.ends_with(".data") || touched.iter().any(|pages| pages.contains(&page));
            in_case(format_args!("{damage:?} in {name}"), || {
                for error in errors_of_use(&files, &tables) {
                    let is_named = matches!(&error, Error::Corrupt { file, page, .. } if file.ends_with(name) && is_touched(*page as usize));
                    // A frame that spans two segments can be damaged in either.
                    let may_span = name.starts_with("redo-")
                        && matches!(&error, Error::Corrupt { damage, .. } if damage.contains(name));
                    assert!(is_named || may_span, "{error}");
                    noticed += 1;
                }
            });
        }
        assert!(noticed > 100);
    }
}

#[test]
fn damage_to_a_closed_database_is_harmless_or_named() {
    assert_damage_is_harmless_or_named(true);
}

#[test]
fn damage_to_a_crashed_database_is_harmless_or_named() {
    assert_damage_is_harmless_or_named(false);
}

#[test]
fn a_check_finds_a_shared_page_that_is_listed_under_another_tree() {
    let disk = SimulatedDisk::new(0);
    let db = open(&disk).unwrap();
    db.create_tablespace("shared").and_then(|()| db.create_table(definition("t").tablespace("shared"))).unwrap();
    db.close().unwrap();
    let mut files = files_of(&disk);
    let bitmap = &mut files.get_mut("table-000016.data").unwrap()[PAGE..2 * PAGE];
    let label_of = |page: usize| 184 + 16 * page;
    bitmap.copy_within(label_of(2)..label_of(3), label_of(3));
    let checksum = crc32fast::hash(&bitmap[4..]);
    bitmap[..4].copy_from_slice(&checksum.to_le_bytes());
    let checked = open(&disk_with(&files)).unwrap().check();
    assert!(matches!(checked, Err(Error::Corrupt { page: 3, .. })), "{checked:?}");
}
