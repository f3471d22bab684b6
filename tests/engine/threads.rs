//! Many real threads at once, on accounts whose invariants every reader checks.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use fastrand::Rng;
use rowlock::limits::{MIN_LOG_BYTES, MIN_POOL_BYTES};
use rowlock::{Builder, Db, Error, Isolation, Reader, Result, Row, TableDef, TableHandle, Txn, Type, desc};

use crate::harness::*;

const ACCOUNTS: u64 = 200;
const OPENING_BALANCE: i64 = 1000;

/// The balances keep their sum, no two accounts share a tag, and each statement follows from its balance.
struct Bank {
    db: Db,
    accounts: TableHandle,
}

fn statement(balance: i64) -> Vec<u8> {
    noise(balance as u64, [0, 40, 900, 3000, 20_000][balance.rem_euclid(5) as usize])
}

fn tag(number: u64) -> String {
    format!("{number:0$}", number as usize % 4 * 300)
}

fn balance_of(row: &Row) -> i64 {
    let balance = row.get("balance").unwrap();
    assert!(row.get::<&[u8]>("statement").unwrap() == statement(balance));
    balance
}

impl Bank {
    fn open(builder: Builder) -> Bank {
        let db = builder.lock_timeout(PATIENCE).in_memory().unwrap();
        let def = TableDef::new("accounts")
            .column("id", Type::U64)
            .column("balance", Type::I64)
            .column("tag", Type::TEXT)
            .column("statement", Type::BYTES)
            .primary_key(["id"])
            .index("by_balance", [desc("balance")])
            .unique_index("by_tag", ["tag"]);
        let accounts = db.create_table(def).unwrap();
        let account = |id| (id, OPENING_BALANCE, tag(id), statement(OPENING_BALANCE));
        db.write(|tx| (0..ACCOUNTS).try_for_each(|id| accounts.insert(tx, account(id)))).unwrap();
        Bank { db, accounts }
    }

    /// Changes a balance in one of several ways, and may try for another tag.
    fn add(&self, tx: &Txn, isolation: Isolation, amount: i64, rng: &mut Rng) -> Result<()> {
        let (accounts, id) = (&self.accounts, rng.u64(..ACCOUNTS).min(rng.u64(..ACCOUNTS)));
        let locks = isolation == Isolation::ReadCommitted || rng.bool();
        let row = if locks { accounts.get_for_update(tx, id) } else { accounts.get(tx, id) }?.expect("it exists");
        let balance = balance_of(&row) + amount;
        let new = (id, balance, row.get::<&str>("tag")?, statement(balance));
        match rng.u8(..3) {
            0 => accounts.update(tx, new)?,
            1 => accounts.delete(tx, id).and_then(|_| accounts.insert(tx, new))?,
            _ => accounts.set(tx, id, "balance", balance).and_then(|()| accounts.set(tx, id, "statement", new.3))?,
        }
        match rng.bool().then(|| accounts.set(tx, id, "tag", tag(rng.u64(..ACCOUNTS + 20)))) {
            None | Some(Err(Error::Duplicate { .. })) => Ok(()),
            Some(result) => result,
        }
    }

    fn transfer(&self, rng: &mut Rng) {
        let isolation = if rng.bool() { Isolation::ReadCommitted } else { Isolation::RepeatableRead };
        let (amount, gives_up) = (rng.i64(1..100), rng.u8(..8) == 0);
        let result = self.db.write_with(isolation, |tx| {
            self.add(tx, isolation, -amount, rng)?;
            if gives_up {
                self.accounts.update(tx, (ACCOUNTS, 0, "", b""))
            } else {
                self.add(tx, isolation, amount, rng)
            }
        });
        if gives_up { assert_fails!(result, Error::NoSuchRow { .. }) } else { result.unwrap() }
    }

    fn audit(&self, reader: &impl Reader) {
        let scan = |index| self.accounts.index(index).unwrap().scan(reader);
        let total = ACCOUNTS as i64 * OPENING_BALANCE;
        assert_eq!(scan("primary").map(|row| balance_of(&row.unwrap())).sum::<i64>(), total);
        let covered = scan("by_balance").rev().columns(["balance"]).map(|row| row.unwrap().get("balance").unwrap());
        let balances: Vec<i64> = covered.collect();
        assert!(balances.is_sorted());
        assert_eq!((balances.len() as u64, balances.iter().sum()), (ACCOUNTS, total));
        let rows: Vec<_> = scan("by_tag").map(Result::unwrap).collect();
        let tags: BTreeSet<&str> = rows.iter().map(|row| row.get("tag").unwrap()).collect();
        assert_eq!((tags.len() as u64, rows.iter().map(balance_of).sum()), (ACCOUNTS, total));
    }

    fn run(&self, writers: u64, transfers: u64) {
        let db = &self.db;
        let (started, finished) = (db.snapshot(), AtomicU64::new(0));
        let audits: [&(dyn Fn() + Sync); 3] = [
            &|| self.audit(&db.snapshot()),
            &|| self.audit(&db.begin_with(Isolation::ReadCommitted).unwrap()),
            &|| assert_eq!(db.check().unwrap().rows, ACCOUNTS),
        ];
        thread::scope(|scope| {
            let writing = scope.spawn(|| {
                on_threads(writers, |seed| {
                    let mut rng = Rng::with_seed(seed);
                    for _ in 0..transfers {
                        self.transfer(&mut rng);
                        finished.fetch_add(1, SeqCst);
                    }
                });
            });
            let is_done = || writing.is_finished();
            wait_until("a quarter is done", || is_done() || finished.load(SeqCst) > writers * transfers / 4);
            self.audit(&started);
            drop(started);
            on_threads(2, |reader| {
                audits.iter().cycle().skip(reader as usize).take_while(|_| !is_done()).for_each(|audit| audit())
            });
        });
        self.audit(&db.snapshot());
        check_clean(db);
    }
}

fn cramped() -> Builder {
    Db::builder().pool_size(MIN_POOL_BYTES).log_size(MIN_LOG_BYTES)
}

#[test]
fn sixteen_writers_keep_the_invariants() {
    Bank::open(Db::builder()).run(16, 400);
}

#[test]
fn sixteen_writers_keep_the_invariants_in_the_smallest_pool_and_log() {
    Bank::open(cramped()).run(16, 200);
}

#[test]
fn writers_do_the_background_work_when_there_are_no_threads_for_it() {
    Bank::open(cramped().background_threads(false)).run(16, 100);
}

#[test]
fn two_hundred_threads_share_the_smallest_pool() {
    Bank::open(cramped()).run(200, 6);
}

#[test]
fn racing_claims_of_a_unique_value_have_one_winner() {
    let db = Db::builder().isolation(Isolation::ReadCommitted).in_memory().unwrap();
    let (table, wins) = (db.create_table(users_def()).unwrap(), AtomicU64::new(0));
    on_threads(16, |thread| {
        for value in 0..500 {
            match db.write(|tx| table.insert(tx, user(thread * 500 + value, 0, &value.to_string()))) {
                Ok(()) => drop(wins.fetch_add(1, SeqCst)),
                result => assert_fails!(result, Error::Duplicate { .. }, "by_email"),
            }
        }
    });
    assert_eq!((wins.into_inner(), db.check().unwrap().rows), (500, 500));
}

#[test]
fn tables_come_and_go_under_their_users() {
    let db = cramped().lock_timeout(PATIENCE).in_memory().unwrap();
    on_threads(8, |seed| {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..300 {
            let (id, table) = (rng.u64(..20), db.table("users"));
            let result = match rng.u8(..20) {
                0 => db.drop_table("users"),
                1..4 => db.create_table(users_def()).map(drop),
                4 => db.check().map(drop),
                5..9 => table.and_then(|table| table.scan(&db.snapshot()).try_for_each(|row| row.map(drop))),
                _ => table.and_then(|table| db.write(|tx| table.upsert(tx, (id, 0, None::<&str>, noise(id, 9000))))),
            };
            assert!(
                matches!(result, Ok(()) | Err(Error::NoSuchTable { .. } | Error::TableExists { .. })),
                "{result:?}"
            );
        }
    });
    check_clean(&db);
}
