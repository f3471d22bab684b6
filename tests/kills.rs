//! Kills the `bank` example at random moments, and checks what it left behind.
//!
//! The long run: `ROWLOCK_KILLS=200 cargo test --release --test kills`. The seeds fix each kill's place within a
//! phase of the run; what the child has done by then is up to the scheduler.

#![cfg(unix)]

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use rowlock::{Db, Error};
use tempfile::{TempDir, tempdir};

const ACCOUNTS: u64 = 100;
const OPENING_BALANCE: i64 = 1_000;
const SIGKILL: i32 = 9;
/// A run that has committed nothing after this long has hung.
const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn kills_during_transfers_and_recovery_lose_no_printed_transfer() {
    let mut rng = Rng::with_seed(1);
    let mut bank = Bank::new();
    let mut recovery = Duration::ZERO;
    let mut early = 0;
    for kill in 0..kills() {
        let mut run = bank.run();
        // The first two runs go ahead, so that the second times a recovery.
        if kill < 2 || rng.bool() {
            recovery = run.wait_for_first_id();
            thread::sleep(Duration::from_millis(300).mul_f64(rng.f64()));
        } else {
            thread::sleep(recovery.mul_f64(rng.f64()));
        }
        early += usize::from(bank.kill_and_check(run) == 0);
    }
    println!("{} kills, {early} of them before the first commit; {} transfers", kills(), bank.transfers.len());
}

#[test]
fn a_kill_during_creation_leaves_a_directory_that_works() {
    let mut rng = Rng::with_seed(2);
    let mut empty = 0;
    for _ in 0..kills() {
        let creation = Bank::new().run().wait_for_first_id(); // Timed each round, as the machine's load changes.
        let mut bank = Bank::new();
        let run = bank.run();
        thread::sleep(creation.mul_f64(rng.f64()));
        bank.kill_and_check(run);
        empty += usize::from(!bank.has_accounts);

        let mut run = bank.run();
        run.wait_for_first_id();
        bank.kill_and_check(run);
    }
    println!("{} kills, {empty} of them before there were accounts", kills());
}

#[test]
fn a_second_process_is_refused_until_the_first_is_killed() {
    let mut bank = Bank::new();
    let mut run = bank.run();
    run.wait_for_first_id();
    let refusal = Db::open(&bank.dir).err();
    assert!(matches!(refusal, Some(Error::AlreadyOpen { .. })), "{refusal:?}");

    bank.kill_and_check(run);
    let db = Db::open(&bank.dir).unwrap();
    let refused = command(&bank.dir, "dump").output().unwrap();
    assert!(!refused.status.success() && refused.stdout.is_empty(), "{refused:?}");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("already open"), "{refused:?}");
    db.close().unwrap();
}

#[test]
fn a_dump_of_a_missing_directory_prints_and_creates_nothing() {
    let bank = Bank::new();
    assert_eq!(dump(&bank.dir), "");
    assert!(!bank.dir.exists());
}

#[test]
fn a_closed_pipe_ends_both_commands_quietly() {
    let bank = Bank::new();
    for name in ["run", "dump"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let output = command(&bank.dir, name).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{name}: {output:?}");
    }
}

fn kills() -> usize {
    env::var_os("ROWLOCK_KILLS").map_or(8, |kills| kills.to_string_lossy().parse().expect("ROWLOCK_KILLS is a number"))
}

/// A bank's directory, and everything that it has promised so far.
struct Bank {
    dir: PathBuf,
    printed: BTreeSet<u64>,
    has_accounts: bool,
    transfers: BTreeMap<u64, Transfer>,
    _parent: TempDir,
}

impl Bank {
    /// The directory does not exist yet.
    fn new() -> Bank {
        let parent = tempdir().unwrap();
        let dir = parent.path().join("bank");
        Bank { dir, printed: BTreeSet::new(), has_accounts: false, transfers: BTreeMap::new(), _parent: parent }
    }

    fn run(&self) -> Run {
        Run::start(&self.dir)
    }

    /// Returns how many ids the run printed.
    fn kill_and_check(&mut self, run: Run) -> usize {
        let ids = run.kill();
        for &id in &ids {
            assert!(self.printed.insert(id) && !self.transfers.contains_key(&id), "transfer id {id} was reused");
        }

        let found = self.recover_a_copy();
        assert_eq!(self.printed.iter().find(|id| !found.transfers.contains_key(id)), None, "a printed id is missing");
        for (id, transfer) in &self.transfers {
            assert_eq!(found.transfers.get(id), Some(transfer), "transfer {id} differs from an earlier dump");
        }
        self.has_accounts |= !found.balances.is_empty() || !found.transfers.is_empty();
        if self.has_accounts {
            assert_eq!(found.balances, balances_after(found.transfers.values()));
        }
        self.transfers = found.transfers;
        ids.len()
    }

    /// Dumps and checks a copy, so that the next run meets the directory as the kill left it.
    fn recover_a_copy(&self) -> Dump {
        let copy = Bank::new();
        if self.dir.exists() {
            fs::create_dir(&copy.dir).unwrap();
            for file in fs::read_dir(&self.dir).unwrap().map(Result::unwrap) {
                fs::copy(file.path(), copy.dir.join(file.file_name())).unwrap();
            }
        }
        let found = Dump::parse(&dump(&copy.dir));
        let db = Db::open_or_create(&copy.dir).unwrap();
        db.check().unwrap();
        db.close().unwrap();
        found
    }
}

#[derive(Debug, PartialEq)]
struct Transfer {
    from: u64,
    to: u64,
    amount: i64,
}

fn balances_after<'a>(transfers: impl Iterator<Item = &'a Transfer>) -> BTreeMap<u64, i64> {
    let mut balances: BTreeMap<_, _> = (0..ACCOUNTS).map(|id| (id, OPENING_BALANCE)).collect();
    for transfer in transfers {
        *balances.get_mut(&transfer.from).expect("the payer exists") -= transfer.amount;
        *balances.get_mut(&transfer.to).expect("the payee exists") += transfer.amount;
    }
    balances
}

#[derive(Default)]
struct Dump {
    balances: BTreeMap<u64, i64>,
    transfers: BTreeMap<u64, Transfer>,
}

impl Dump {
    fn parse(text: &str) -> Dump {
        let mut dump = Dump::default();
        for line in text.lines() {
            let mut words = line.split(' ');
            let kind = words.next();
            let numbers: Vec<u64> = words.map(|word| word.parse().expect(line)).collect();
            let is_new = match (kind, &numbers[..]) {
                (Some("account"), &[id, balance]) => dump.balances.insert(id, balance as i64).is_none(),
                (Some("transfer"), &[id, from, to, amount]) => {
                    dump.transfers.insert(id, Transfer { from, to, amount: amount as i64 }).is_none()
                }
                _ => panic!("the dump has a strange line: {line:?}"),
            };
            assert!(is_new, "the dump repeats an id: {line:?}");
        }
        dump
    }
}

fn dump(dir: &Path) -> String {
    let output = command(dir, "dump").output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaint.is_empty(), "dump: {}: {complaint}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

/// A child that runs `bank DIR run`. It never outlives this value.
struct Run {
    child: Child,
    started: Instant,
    /// What it prints, with the line ends. A thread reads it all, so that a full pipe never holds the child up.
    lines: mpsc::Receiver<String>,
    first_line: Option<String>,
}

impl Run {
    fn start(dir: &Path) -> Run {
        let mut child = command(dir, "run").stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut line = String::new();
            while output.read_line(&mut line).unwrap() > 0 && sender.send(std::mem::take(&mut line)).is_ok() {}
        });
        Run { child, started: Instant::now(), lines, first_line: None }
    }

    /// Returns how long the run took to create or recover the bank, and make a transfer.
    fn wait_for_first_id(&mut self) -> Duration {
        self.first_line = Some(self.lines.recv_timeout(PATIENCE).expect("the bank made no transfer"));
        self.started.elapsed()
    }

    /// Returns the ids that the run printed.
    fn kill(mut self) -> Vec<u64> {
        self.child.kill().unwrap();
        let status = self.child.wait().unwrap();
        assert_eq!(status.signal(), Some(SIGKILL), "the bank stopped by itself: {status}");
        let lines = self.first_line.take().into_iter().chain(&self.lines);
        lines.map(|line| line.strip_suffix('\n').expect("a whole line").parse().expect(&line)).collect()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn command(dir: &Path, name: &str) -> Command {
    static BANK: LazyLock<PathBuf> = LazyLock::new(build_bank);
    let mut command = Command::new(&*BANK);
    command.arg(dir).arg(name);
    command
}

/// Asks Cargo for the example, which `cargo test --test kills` would leave missing or stale.
fn build_bank() -> PathBuf {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let output = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--example", "bank", "--profile", profile, "--message-format", "json-render-diagnostics"])
        .output()
        .unwrap();
    assert!(output.status.success(), "cannot build the example: {}", String::from_utf8_lossy(&output.stderr));
    let messages = String::from_utf8(output.stdout).unwrap();
    let (_, rest) = messages.rsplit_once(r#""executable":""#).expect("Cargo names the executable");
    rest.split('"').next().unwrap().into()
}
