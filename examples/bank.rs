//! A bank to kill. Stop it at any moment, and every transfer that it printed is there, and the balances agree.
//!
//! ```text
//! cargo run --release --example bank -- DIR run     # moves money until killed, and prints each transfer's id
//! cargo run --release --example bank -- DIR dump    # prints `account ID BALANCE` and `transfer ID FROM TO AMOUNT`
//! ```

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::{env, thread};

use rowlock::{Db, Error, TableDef, TableHandle, Txn, Type, Value};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const ACCOUNTS: u32 = 100;
const OPENING_BALANCE: u64 = 1_000;
const THREADS: usize = 16;

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match &args[..] {
        [dir, command] if command == "run" => run(dir.as_ref()),
        [dir, command] if command == "dump" => dump(dir.as_ref()),
        _ => Err("usage: bank DIR run | bank DIR dump".into()),
    };
    match outcome {
        Err(error) if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) => {
            eprintln!("bank: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS, // A closed pipe only means that its reader has seen enough.
    }
}

/// Moves money from many threads, until the process is killed or one of them fails.
fn run(dir: &Path) -> Result<()> {
    let bank = Arc::new(Bank::open(dir)?);
    let (failure, first_failure) = mpsc::channel();
    for _ in 0..THREADS {
        let (bank, failure) = (bank.clone(), failure.clone());
        thread::spawn(move || failure.send(bank.move_money()));
    }
    drop(failure);
    first_failure.recv()?
}

/// Prints every row. After a kill during creation there may be no database yet, or only one of the tables.
fn dump(dir: &Path) -> Result<()> {
    let db = match Db::open(dir) {
        Err(Error::NoDatabase { .. }) => return Ok(()),
        db => db?,
    };
    let snapshot = db.snapshot();
    let mut out = BufWriter::new(io::stdout().lock());
    for name in ["account", "transfer"] {
        let table = match db.table(name) {
            Err(Error::NoSuchTable { .. }) => continue,
            table => table?,
        };
        for row in table.scan(&snapshot) {
            let values: Vec<_> = row?.values()?.iter().map(Value::to_string).collect();
            writeln!(out, "{name} {}", values.join(" "))?;
        }
    }
    out.flush()?;
    Ok(db.close()?)
}

struct Bank {
    db: Db,
    accounts: TableHandle,
    transfers: TableHandle,
    next_id: AtomicU64,
}

impl Bank {
    /// Opens the bank, and makes whatever is missing. Each step is atomic, so the next run resumes after a kill.
    fn open(dir: &Path) -> Result<Bank> {
        let db = Db::open_or_create(dir)?;
        let accounts = open_or_create_table(
            &db,
            TableDef::new("account").column("id", Type::U32).column("balance", Type::U64).primary_key(["id"]),
        )?;
        let transfers = open_or_create_table(
            &db,
            TableDef::new("transfer")
                .column("id", Type::U64)
                .column("from", Type::U32)
                .column("to", Type::U32)
                .column("amount", Type::U64)
                .primary_key(["id"]),
        )?;
        if accounts.scan(&db.snapshot()).count()? == 0 {
            db.write(|tx| (0..ACCOUNTS).try_for_each(|id| accounts.insert(tx, (id, OPENING_BALANCE))))?;
        }
        let last_id = transfers.scan(&db.snapshot()).last()?.map_or(Ok(0), |last| last.get("id"))?;
        Ok(Bank { db, accounts, transfers, next_id: AtomicU64::new(last_id + 1) })
    }

    /// Makes random transfers. Returns only with an error.
    fn move_money(&self) -> Result<()> {
        loop {
            let from = fastrand::u32(..ACCOUNTS);
            let to = (from + fastrand::u32(1..ACCOUNTS)) % ACCOUNTS;
            let amount = fastrand::u64(1..=100);
            // `write` returns once the commit is on the disk. If two transfers deadlock, it reruns one of them.
            if let Some(id) = self.db.write(|tx| self.transfer(tx, from, to, amount))? {
                // One write, so that a kill cannot leave half a line.
                io::stdout().write_all(format!("{id}\n").as_bytes())?;
            }
        }
    }

    /// Returns the new transfer's id, or `None` if the payer has too little.
    fn transfer(&self, tx: &Txn, from: u32, to: u32, amount: u64) -> Result<Option<u64>> {
        let Some(left) = self.lock_balance(tx, from)?.checked_sub(amount) else { return Ok(None) };
        self.accounts.update(tx, (from, left))?;
        self.accounts.update(tx, (to, self.lock_balance(tx, to)? + amount))?;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.transfers.insert(tx, (id, from, to, amount))?;
        Ok(Some(id))
    }

    /// Reads a balance, and keeps other writers away from that account until the transaction ends.
    fn lock_balance(&self, tx: &Txn, account: u32) -> Result<u64> {
        Ok(self.accounts.get_for_update(tx, account)?.ok_or("no such account")?.get("balance")?)
    }
}

fn open_or_create_table(db: &Db, definition: TableDef) -> rowlock::Result<TableHandle> {
    match db.table(definition.name()) {
        Err(Error::NoSuchTable { .. }) => db.create_table(definition),
        table => table,
    }
}
