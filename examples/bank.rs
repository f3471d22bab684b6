//! A bank to kill. Stop it at any moment, and every transfer that it printed is there, and the balances agree.
//!
//! ```text
//! cargo run --release --example bank -- DIR run     # moves money until killed, and prints each transfer's id
//! cargo run --release --example bank -- DIR dump    # prints `account ID BALANCE` and `transfer ID FROM TO AMOUNT`
//! ```

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;
use std::{env, thread};

use rowlock::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const ACCOUNTS: u32 = 100;
const OPENING_BALANCE: u64 = 1_000;
const THREADS: usize = 16;

#[derive(Table)]
struct Account {
    #[key]
    id: u32,
    balance: u64,
}

#[derive(Table)]
struct Transfer {
    #[key(auto)]
    id: u64,
    from: u32,
    to: u32,
    amount: u64,
}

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

fn bank() -> rowlock::Builder {
    Db::builder().table::<Account>().table::<Transfer>()
}

/// Moves money from many threads, until the process is killed or one of them fails.
fn run(dir: &Path) -> Result<()> {
    // Each step is atomic, so the next run resumes after a kill.
    let db = bank().open_or_create(dir)?;
    if db.snapshot().scan(Account::ID).first()?.is_none() {
        db.write(|tx| tx.load((0..ACCOUNTS).map(|id| Account { id, balance: OPENING_BALANCE })))?;
    }
    let (failure, first_failure) = mpsc::channel();
    for _ in 0..THREADS {
        let (db, failure) = (db.clone(), failure.clone());
        thread::spawn(move || failure.send(move_money(&db)));
    }
    drop(failure);
    first_failure.recv()?
}

/// Prints every row. After a kill during creation there may be no database yet.
fn dump(dir: &Path) -> Result<()> {
    let db = match bank().open(dir) {
        Err(Error::NoDatabase { .. }) => return Ok(()),
        db => db?,
    };
    let (snapshot, mut out) = (db.snapshot(), BufWriter::new(io::stdout().lock()));
    for account in snapshot.scan(Account::ID) {
        let Account { id, balance } = account?;
        writeln!(out, "account {id} {balance}")?;
    }
    for transfer in snapshot.scan(Transfer::ID) {
        let Transfer { id, from, to, amount } = transfer?;
        writeln!(out, "transfer {id} {from} {to} {amount}")?;
    }
    out.flush()?;
    Ok(db.close()?)
}

/// Makes random transfers. Returns only with an error.
fn move_money(db: &Db) -> Result<()> {
    loop {
        let from = fastrand::u32(..ACCOUNTS);
        let to = (from + fastrand::u32(1..ACCOUNTS)) % ACCOUNTS;
        let amount = fastrand::u64(1..=100);
        // `write` returns once the commit is on the disk. If two transfers deadlock, it reruns one of them.
        if let Some(id) = db.write(|tx| transfer(tx, from, to, amount))? {
            // One write, so that a kill cannot leave half a line.
            io::stdout().write_all(format!("{id}\n").as_bytes())?;
        }
    }
}

/// Returns the new transfer's id, or `None` if the payer has too little.
fn transfer(tx: &Txn, from: u32, to: u32, amount: u64) -> Result<Option<u64>> {
    // This keeps other writers away from the account until the transaction ends.
    let payer = tx.get_for_update::<Account>(from)?.ok_or("no such account")?;
    let Some(balance) = payer.balance.checked_sub(amount) else { return Ok(None) };
    tx.update(&Account { balance, ..payer })?;
    tx.modify::<Account>(to, |payee| payee.balance += amount)?;
    Ok(Some(tx.insert(&Transfer { id: auto(), from, to, amount })?))
}
