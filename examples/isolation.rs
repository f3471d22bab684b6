//! Five anomalies, each tried at the four isolation levels.
//!
//! One thread plays both Alice and Bob. The lock timeout is zero, so a call that would wait fails instead.

use std::time::Duration;

use Outcome::{Conflicts, Happens, Hidden, Waits};
use rowlock::Isolation::{ReadCommitted, ReadUncommitted, RepeatableRead, Serializable};
use rowlock::prelude::*;

#[derive(Table)]
struct Account {
    #[key]
    name: String,
    balance: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Happens,
    /// The reader does not see the other's change.
    Hidden,
    /// One of the two has to wait for the other.
    Waits,
    /// One of the two is rolled back, and can run again.
    Conflicts,
}

/// Plays a story, and returns whether its anomaly happened.
type Story = fn(&Db, Txn, Txn) -> Result<bool>;

const LEVELS: [Isolation; 4] = [ReadUncommitted, ReadCommitted, RepeatableRead, Serializable];

const STORIES: [(&str, Story, [Outcome; 4]); 5] = [
    ("dirty read", dirty_read, [Happens, Hidden, Hidden, Waits]),
    ("non-repeatable read", non_repeatable_read, [Happens, Happens, Hidden, Waits]),
    ("phantom", phantom, [Happens, Happens, Hidden, Waits]),
    ("lost update", lost_update, [Happens, Happens, Conflicts, Waits]),
    ("write skew", write_skew, [Happens, Happens, Happens, Waits]),
];

fn main() -> Result<()> {
    print_row("", LEVELS);
    for (name, story, expected) in STORIES {
        let outcomes = LEVELS.iter().map(|&level| play(story, level)).collect::<Result<Vec<_>>>()?;
        print_row(name, &outcomes);
        assert_eq!(outcomes, expected, "{name}");
    }
    Ok(())
}

/// Alice sees a change that Bob has not committed.
fn dirty_read(_: &Db, alice: Txn, bob: Txn) -> Result<bool> {
    bob.set("checking", Account::BALANCE, 0)?;
    Ok(balance(&alice, "checking")? == 0)
}

/// Alice reads one row twice, and gets two answers.
fn non_repeatable_read(_: &Db, alice: Txn, bob: Txn) -> Result<bool> {
    let before = balance(&alice, "checking")?;
    bob.set("checking", Account::BALANCE, 0)?;
    bob.commit()?;
    Ok(balance(&alice, "checking")? != before)
}

/// Alice scans twice, and finds a new row.
fn phantom(_: &Db, alice: Txn, bob: Txn) -> Result<bool> {
    let before = alice.scan(Account::NAME).count()?;
    open_account(&bob, "holiday")?;
    bob.commit()?;
    Ok(alice.scan(Account::NAME).count()? != before)
}

/// Both pay in 10, and only one payment is left.
fn lost_update(db: &Db, alice: Txn, bob: Txn) -> Result<bool> {
    let (hers, his) = (balance(&alice, "checking")?, balance(&bob, "checking")?);
    bob.set("checking", Account::BALANCE, his + 10)?;
    bob.commit()?;
    alice.set("checking", Account::BALANCE, hers + 10)?;
    alice.commit()?;
    Ok(balance(&db.begin()?, "checking")? != 120)
}

/// Each sees that the two accounts together cover 150, and takes it from a different one.
fn write_skew(db: &Db, alice: Txn, bob: Txn) -> Result<bool> {
    assert!(total(&alice)? >= 150 && total(&bob)? >= 150);
    alice.set("checking", Account::BALANCE, 100 - 150)?;
    bob.set("savings", Account::BALANCE, 100 - 150)?;
    alice.commit()?;
    bob.commit()?;
    Ok(total(&db.begin()?)? < 0)
}

fn play(story: Story, level: Isolation) -> Result<Outcome> {
    let db = open_bank()?;
    match story(&db, db.begin_with(level)?, db.begin_with(level)?) {
        Ok(true) => Ok(Happens),
        Ok(false) => Ok(Hidden),
        Err(Error::LockTimeout { .. }) => Ok(Waits),
        Err(Error::WriteConflict { .. }) => Ok(Conflicts),
        Err(error) => Err(error),
    }
}

fn print_row(name: &str, cells: impl IntoIterator<Item = impl std::fmt::Debug>) {
    let cells: String = cells.into_iter().map(|cell| format!("{:17}", format!("{cell:?}"))).collect();
    println!("{name:21}{}", cells.trim_end());
}

/// Two accounts, which start with 100 each.
fn open_bank() -> Result<Db> {
    let db = Db::builder().lock_timeout(Duration::ZERO).table::<Account>().in_memory()?;
    db.write(|tx| ["checking", "savings"].iter().try_for_each(|name| open_account(tx, name)))?;
    Ok(db)
}

fn open_account(tx: &Txn, name: &str) -> Result<()> {
    tx.insert(&Account { name: name.into(), balance: 100 }).map(drop)
}

fn balance(tx: &Txn, name: &str) -> Result<i64> {
    Ok(tx.get::<Account>(name)?.expect("the account exists").balance)
}

fn total(tx: &Txn) -> Result<i64> {
    tx.scan(Account::NAME).map(|account| Ok(account?.balance)).sum()
}
