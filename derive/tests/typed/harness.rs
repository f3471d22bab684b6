//! What the tests share.

use std::time::Duration;

use rowlock::prelude::*;
use rowlock::vfs::MemoryVfs;
use rowlock::{Builder, limits};

/// Asserts that a call fails with an error of this shape, whose message has each of these words.
macro_rules! assert_fails {
    ($result:expr, $shape:pat $(, $word:expr)* $(,)?) => {
        match $result.map(drop) {
            Err(error @ $shape) => {
                let message = error.to_string();
                for word in <&[&str]>::from(&[$($word),*]) {
                    assert!(message.contains(word), "{message:?} does not mention {word:?}");
                }
            }
            other => panic!("expected {}, got {other:?}", stringify!($shape)),
        }
    };
}
pub(crate) use assert_fails;

/// A small database with no threads, whose calls time out where they would wait.
pub fn small() -> Builder {
    Db::builder().pool_size(limits::MIN_POOL_BYTES).background_threads(false).lock_timeout(Duration::ZERO)
}

/// Each clone of it opens the same database in memory.
pub fn reopenable() -> Builder {
    small().vfs(MemoryVfs::new())
}

/// Opens what `disk` holds, with one struct declared.
pub fn open_with<T: Table>(disk: &Builder) -> Result<Db> {
    disk.clone().table::<T>().open_or_create("db")
}

pub fn db_with<T: Table>(rows: impl IntoIterator<Item = T>) -> Db {
    let db = small().table::<T>().in_memory().unwrap();
    insert(&db, rows);
    db
}

pub fn insert<T: Table>(db: &Db, rows: impl IntoIterator<Item = T>) -> Vec<T::Key> {
    let tx = db.begin().unwrap();
    let keys = rows.into_iter().map(|row| tx.insert(&row).unwrap()).collect();
    tx.commit().unwrap();
    keys
}

pub fn all<T: Table>(db: &Db) -> Vec<T> {
    db.snapshot().scan(T::PRIMARY).map(Result::unwrap).collect()
}

#[derive(Table, Clone, Debug, Default, PartialEq)]
#[table(index(BY_TEAM = (team, age)))]
pub struct User {
    #[key]
    pub id: u64,
    #[unique]
    pub email: String,
    pub team: u8,
    #[index]
    pub age: Option<u32>,
    pub photo: Vec<u8>,
}

/// Users take turns among three teams. Each fifth one has no age, and the others are as old as their id.
pub fn user(id: u64) -> User {
    let age = (!id.is_multiple_of(5)).then_some(id as u32);
    User { id, email: format!("{id}@x"), team: (id % 3) as u8, age, photo: vec![id as u8; 3] }
}

pub fn users(count: u64) -> Db {
    db_with((0..count).map(user))
}

pub fn ids(scan: impl Iterator<Item = Result<User>>) -> Vec<u64> {
    scan.map(|user| user.unwrap().id).collect()
}
