//! Five anomalies, each tried at the four isolation levels.
//!
//! One thread plays both Alice and Bob. The lock timeout is zero, so a call that would wait fails instead.

use std::time::Duration;

use Outcome::{Conflicts, Happens, Hidden, Waits};
use rowlock::Isolation::{self, ReadCommitted, ReadUncommitted, RepeatableRead, Serializable};
use rowlock::{Db, Error, Result, TableDef, TableHandle, Txn, Type};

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
type Story = fn(&Bank, Txn, Txn) -> Result<bool>;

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
fn dirty_read(bank: &Bank, alice: Txn, bob: Txn) -> Result<bool> {
    bank.set(&bob, "checking", 0)?;
    Ok(bank.balance(&alice, "checking")? == 0)
}

/// Alice reads one row twice, and gets two answers.
fn non_repeatable_read(bank: &Bank, alice: Txn, bob: Txn) -> Result<bool> {
    let before = bank.balance(&alice, "checking")?;
    bank.set(&bob, "checking", 0)?;
    bob.commit()?;
    Ok(bank.balance(&alice, "checking")? != before)
}

/// Alice scans twice, and finds a new row.
fn phantom(bank: &Bank, alice: Txn, bob: Txn) -> Result<bool> {
    let before = bank.accounts.scan(&alice).count()?;
    bank.accounts.insert(&bob, ("holiday", 100))?;
    bob.commit()?;
    Ok(bank.accounts.scan(&alice).count()? != before)
}

/// Both pay in 10, and only one payment is left.
fn lost_update(bank: &Bank, alice: Txn, bob: Txn) -> Result<bool> {
    let (hers, his) = (bank.balance(&alice, "checking")?, bank.balance(&bob, "checking")?);
    bank.set(&bob, "checking", his + 10)?;
    bob.commit()?;
    bank.set(&alice, "checking", hers + 10)?;
    alice.commit()?;
    Ok(bank.balance(&bank.db.begin()?, "checking")? != 120)
}

/// Each sees that the two accounts together cover 150, and takes it from a different one.
fn write_skew(bank: &Bank, alice: Txn, bob: Txn) -> Result<bool> {
    assert!(bank.total(&alice)? >= 150 && bank.total(&bob)? >= 150);
    bank.set(&alice, "checking", 100 - 150)?;
    bank.set(&bob, "savings", 100 - 150)?;
    alice.commit()?;
    bob.commit()?;
    Ok(bank.total(&bank.db.begin()?)? < 0)
}

fn play(story: Story, level: Isolation) -> Result<Outcome> {
    let bank = Bank::open()?;
    match story(&bank, bank.db.begin_with(level)?, bank.db.begin_with(level)?) {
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
struct Bank {
    db: Db,
    accounts: TableHandle,
}

impl Bank {
    fn open() -> Result<Bank> {
        let db = Db::builder().lock_timeout(Duration::ZERO).in_memory()?;
        let accounts = db.create_table(
            TableDef::new("accounts").column("name", Type::TEXT).column("balance", Type::I64).primary_key(["name"]),
        )?;
        db.write(|tx| ["checking", "savings"].iter().try_for_each(|name| accounts.insert(tx, (name, 100))))?;
        Ok(Bank { db, accounts })
    }

    fn balance(&self, tx: &Txn, name: &str) -> Result<i64> {
        self.accounts.get(tx, name)?.expect("the account exists").get("balance")
    }

    fn total(&self, tx: &Txn) -> Result<i64> {
        self.accounts.scan(tx).map(|account| account?.get::<i64>("balance")).sum()
    }

    fn set(&self, tx: &Txn, name: &str, balance: i64) -> Result<()> {
        self.accounts.set(tx, name, "balance", balance)
    }
}
