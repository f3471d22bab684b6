//! Threads that run random transactions on a few lists, and record them.
//!
//! The keys in use are a window that slides as transactions start, so lists stay short and new ones keep appearing.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rowlock::{Db, Durability, Error, IndexHandle, Isolation, LockMode, Result, Row};
use rowlock::{TableDef, TableHandle, Txn, TxnOptions, Type};

use crate::history::{Element, History, Key, Step, Transaction};

const THREADS: u64 = 6;
const WINDOW: Key = 16;
const TRANSACTIONS_PER_KEY: u32 = 3;
const MOST_CALLS: u32 = 5;
const LONGEST_RANGE: Key = 5;

/// Runs until `commits` transactions have committed.
pub fn run(level: Isolation, commits: usize, seed: u64) -> History {
    let lists = &Lists::create(level).unwrap();
    let (started, committed) = (&AtomicU32::new(0), &AtomicUsize::new(0));
    let client = |mut rng: Rng| {
        let mut transactions = Vec::new();
        while committed.load(Relaxed) < commits {
            let transaction = lists.run(&Plan::draw(&mut rng, started.fetch_add(1, Relaxed)));
            committed.fetch_add(transaction.committed.into(), Relaxed);
            transactions.push(transaction);
        }
        transactions
    };
    let transactions = thread::scope(|scope| {
        let spawn = |thread| scope.spawn(move || client(Rng::with_seed(seed * THREADS + thread)));
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let rows = lists.table.scan(&lists.db.snapshot());
    History { transactions, lists: rows.map(|row| decode(&row?)).collect::<Result<_>>().unwrap() }
}

struct Plan {
    calls: Vec<Call>,
    read_only: bool,
    rolls_back: bool,
}

enum Call {
    Append { key: Key, element: Element, inserts_first: bool },
    Get { key: Key, lock: Option<LockMode> },
    Scan { keys: Range<Key>, lock: Option<LockMode>, by_index: bool, backward: bool },
}

impl Plan {
    fn draw(rng: &mut Rng, number: u32) -> Plan {
        let (first_key, read_only) = (number / TRANSACTIONS_PER_KEY, rng.u8(..10) == 0);
        let calls = (0..rng.u32(1..=MOST_CALLS))
            .map(|call| Call::draw(rng, first_key, (!read_only).then_some(number * MOST_CALLS + call)))
            .collect();
        Plan { calls, read_only, rolls_back: rng.u8(..10) == 0 }
    }
}

impl Call {
    /// Without an `element`, it neither writes nor locks.
    fn draw(rng: &mut Rng, first_key: Key, element: Option<Element>) -> Call {
        let key = first_key + rng.u32(..WINDOW);
        let lock = element.and_then(|_| [LockMode::Shared, LockMode::Exclusive].get(rng.usize(..10)).copied());
        match element {
            Some(element) if rng.bool() => Call::Append { key, element, inserts_first: rng.u8(..4) == 0 },
            _ if rng.bool() => Call::Get { key, lock },
            _ => {
                let keys = key..key + rng.u32(1..=LONGEST_RANGE);
                Call::Scan { keys, lock, by_index: rng.bool(), backward: rng.bool() }
            }
        }
    }
}

struct Lists {
    db: Db,
    table: TableHandle,
    /// In the same order as the table, but each append moves its row's entry.
    by_length: IndexHandle,
}

impl Lists {
    fn create(level: Isolation) -> Result<Lists> {
        let builder = Db::builder().isolation(level).durability(Durability::Lazy);
        let db = builder.lock_timeout(Duration::from_secs(60)).in_memory()?;
        let table = db.create_table(
            TableDef::new("lists")
                .column("key", Type::U32)
                .column("length", Type::U32)
                .column("elements", Type::BYTES)
                .primary_key(["key"])
                .index("by_length", ["key", "length"]),
        )?;
        Ok(Lists { by_length: table.index("by_length")?, table, db })
    }

    /// A transaction that loses is not run again. Any other error, a timeout too, fails the test.
    fn run(&self, plan: &Plan) -> Transaction {
        let options = if plan.read_only { TxnOptions::new().read_only() } else { TxnOptions::new() };
        let (tx, mut steps) = (self.db.begin_with(options).unwrap(), Vec::new());
        // Yielding makes transactions overlap even on one core.
        let outcome =
            plan.calls.iter().try_for_each(|call| self.call(&tx, call, &mut steps).map(|()| thread::yield_now()));
        if let Err(error) = &outcome {
            assert!(error.is_retryable(), "{error}\n{}", self.db.activity());
        }
        let committed = outcome.is_ok() && !plan.rolls_back;
        if committed { tx.commit() } else { tx.rollback() }.unwrap();
        Transaction { steps, committed }
    }

    fn call(&self, tx: &Txn, call: &Call, steps: &mut Vec<Step>) -> Result<()> {
        match *call {
            Call::Append { key, element, inserts_first } => {
                // Recorded first, as a dirty read can see the row of an append that then fails in the index.
                steps.push(Step::Append(key, element));
                self.append(tx, key, element, inserts_first)
            }
            Call::Get { key, lock } => {
                let row = match lock {
                    None => self.table.get(tx, key),
                    Some(LockMode::Shared) => self.table.get_for_share(tx, key),
                    Some(_) => self.table.get_for_update(tx, key),
                };
                record_reads(key..key + 1, row.transpose(), steps)
            }
            Call::Scan { ref keys, lock, by_index, backward } => {
                let scan = if by_index { self.by_length.scan(tx) } else { self.table.scan(tx) }.range(keys.clone());
                let scan = match lock {
                    None => scan,
                    Some(LockMode::Shared) => scan.for_share(),
                    Some(_) => scan.for_update(),
                };
                record_reads(keys.clone(), if backward { scan.rev() } else { scan }, steps)
            }
        }
    }

    /// Reads the list under its lock, so an append is atomic at every level.
    fn append(&self, tx: &Txn, key: Key, element: Element, inserts_first: bool) -> Result<()> {
        let bytes = element.to_le_bytes();
        if !inserts_first && let Some(row) = self.table.get_for_update(tx, key)? {
            let elements = [row.get::<&[u8]>("elements")?, &bytes].concat();
            return self.table.update(tx, (key, row.get::<u32>("length")? + 1, &elements[..]));
        }
        match self.table.insert(tx, (key, 1, &bytes[..])) {
            Err(Error::Duplicate { .. }) => self.append(tx, key, element, false),
            inserted => inserted,
        }
    }
}

/// Each of `keys` that has no row was read as empty.
fn record_reads(keys: Range<Key>, rows: impl IntoIterator<Item = Result<Row>>, steps: &mut Vec<Step>) -> Result<()> {
    let mut absent: Vec<_> = keys.clone().collect();
    for row in rows {
        let (key, list) = decode(&row?)?;
        assert!(keys.contains(&key), "a read of {keys:?} gave {key}");
        absent.retain(|&other| other != key);
        steps.push(Step::Read(key, list));
    }
    steps.extend(absent.into_iter().map(|key| Step::Read(key, Box::default())));
    Ok(())
}

fn decode(row: &Row) -> Result<(Key, Box<[Element]>)> {
    let (elements, _) = row.get::<&[u8]>("elements")?.as_chunks();
    Ok((row.get("key")?, elements.iter().copied().map(Element::from_le_bytes).collect()))
}
