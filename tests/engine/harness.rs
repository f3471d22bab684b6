//! What the tests share: small databases, waiting for other threads, and holding a sync.

use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use rowlock::vfs::{CallKind, MemoryVfs, SimulatedDisk};
use rowlock::{Builder, Db, Error, Reader, Result, Row, Scan, TableDef, TableHandle, Txn, TxnOptions, Type, limits};

/// Far longer than anything should take. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asserts that a call fails with an error of this shape, whose message has each of these words.
macro_rules! assert_fails {
    ($result:expr, $shape:pat $(, $word:expr)* $(,)?) => {
        match $result {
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

/// The smallest pool, and no threads, so that background work happens only where a test asks for it.
pub fn stepped() -> Builder {
    Db::builder().pool_size(limits::MIN_POOL_BYTES).background_threads(false).lock_timeout(PATIENCE)
}

/// Opens the same database in memory each time.
pub fn reopener(builder: Builder) -> impl Fn() -> Db {
    let builder = builder.vfs(MemoryVfs::new());
    move || builder.clone().open_or_create("db").unwrap()
}

/// The table `counters (id, n)`, with `rows` rows whose `n` is 0.
pub fn counters_in(db: &Db, rows: u64) -> TableHandle {
    let def = TableDef::new("counters").column("id", Type::U64).column("n", Type::I64).primary_key(["id"]);
    let table = db.create_table(def).unwrap();
    db.write(|tx| (0..rows).try_for_each(|id| table.insert(tx, (id, 0)))).unwrap();
    table
}

pub fn counters(rows: u64) -> (Db, TableHandle) {
    let db = stepped().in_memory().unwrap();
    let table = counters_in(&db, rows);
    (db, table)
}

pub fn counter(table: &TableHandle, reader: &impl Reader, id: u64) -> Option<i64> {
    table.get(reader, id).unwrap().map(|row| row.get("n").unwrap())
}

pub fn users_def() -> TableDef {
    TableDef::new("users")
        .column("id", Type::U64)
        .column("age", Type::U32)
        .nullable("email", Type::text(40))
        .column("photo", Type::BYTES)
        .primary_key(["id"])
        .index("by_age", ["age"])
        .unique_index("by_email", ["email"])
}

/// A row of `users` with no photo.
pub fn user(id: u64, age: u32, email: &str) -> (u64, u32, &str, [u8; 0]) {
    (id, age, email, [])
}

/// User `i` is `i` years old, and has the address `i@x`.
pub fn users(rows: u32) -> (Db, TableHandle) {
    let db = stepped().in_memory().unwrap();
    let table = db.create_table(users_def()).unwrap();
    db.write(|tx| (0..rows).try_for_each(|i| table.insert(tx, user(i.into(), i, &format!("{i}@x"))))).unwrap();
    (db, table)
}

pub fn photo(table: &TableHandle, reader: &impl Reader, id: u64) -> Vec<u8> {
    table.get(reader, id).unwrap().unwrap().get::<&[u8]>("photo").unwrap().to_vec()
}

pub fn id_of(row: Result<Row>) -> u64 {
    row.unwrap().get("id").unwrap()
}

pub fn ids(scan: Scan) -> Vec<u64> {
    scan.map(id_of).collect()
}

/// Bytes that differ from place to place, and from seed to seed.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// A transaction whose calls time out where they would wait.
pub fn impatient(db: &Db) -> Txn {
    db.begin_with(TxnOptions::new().lock_timeout(Duration::ZERO)).unwrap()
}

/// Whether a new transaction would have to wait to do `work`, which is then rolled back.
pub fn would_wait<T>(db: &Db, work: impl FnOnce(&Txn) -> Result<T>) -> bool {
    match work(&impatient(db)) {
        Ok(_) => false,
        Err(Error::LockTimeout { .. }) => true,
        Err(error) => panic!("{error}"),
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::yield_now();
    }
}

/// Starts `work` on a thread, and returns once it is waiting for a lock.
pub fn blocked<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    db: &Db,
    work: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    let before = db.lock_waits();
    let thread = scope.spawn(work);
    wait_until("a thread waits for a lock", || {
        assert!(!thread.is_finished(), "the thread did not wait");
        db.lock_waits() > before
    });
    thread
}

/// Has two transactions delete the rows 0 and 1 in opposite orders. Returns the victim, which ran on this thread.
pub fn deadlock(db: &Db, table: &TableHandle) -> Txn {
    let (first, second) = (db.begin().unwrap(), db.begin().unwrap());
    table.delete(&first, 0).and(table.delete(&second, 1)).unwrap();
    thread::scope(|scope| {
        blocked(scope, db, || table.delete(&first, 1).unwrap());
        assert_fails!(table.delete(&second, 0), Error::Deadlock { .. }, &db.activity().last_deadlock.unwrap());
    });
    second
}

/// Purges all, and checks that the database is sound and has nothing left over. Returns the pages in use.
pub fn check_clean(db: &Db) -> u64 {
    db.purge().unwrap();
    let report = db.check().unwrap();
    assert_eq!((report.deleted_entries, db.lock_waits()), (0, 0));
    report.pages
}

#[derive(Default)]
struct Gate {
    is_open: bool,
    has_caller: bool,
}

/// Holds up every sync of a disk, until it is dropped.
pub struct HeldSync(Arc<(Mutex<Gate>, Condvar)>);

impl HeldSync {
    pub fn on(disk: &SimulatedDisk) -> HeldSync {
        let shared = Arc::<(Mutex<Gate>, Condvar)>::default();
        let held = HeldSync(shared.clone());
        disk.on_call(move |_, call| {
            if call.kind == CallKind::Sync {
                let mut gate = shared.0.lock().unwrap();
                gate.has_caller = true;
                drop(shared.1.wait_while(gate, |gate| !gate.is_open));
            }
        });
        held
    }

    pub fn wait_for_caller(&self) {
        wait_until("a sync is held", || self.0.0.lock().unwrap().has_caller);
    }
}

impl Drop for HeldSync {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().is_open = true;
        self.0.1.notify_all();
    }
}

/// Runs `work` on so many threads at once, each with its number.
pub fn on_threads(threads: u64, work: impl Fn(u64) + Sync) {
    let work = &work;
    thread::scope(|scope| (0..threads).for_each(|number| drop(scope.spawn(move || work(number)))));
}
