//! How long it takes to reopen after a kill, with default options, and nothing in the operating system's cache.

use std::path::Path;
use std::time::Instant;

use rowlock::{Db, Durability};

use crate::child::{self, Child};
use crate::report::Bound::Under;
use crate::report::{Report, mib};
use crate::workloads::Oltp;
use crate::{Result, Scale, files, table};

/// A table that fits the pool, and one of two and a half times its size.
const SIZES: [u64; 2] = [table::ROWS, 8 * table::ROWS];
const CHANGES_PER_COMMIT: usize = 100;

pub fn run(report: &mut Report, scale: Scale) -> Result<()> {
    for rows in SIZES.map(|rows| scale.of(rows)) {
        let dir = files::scratch()?;
        table::load(&Db::open_or_create(dir.path())?, rows)?;
        let age = Child::start("fill_log", dir.path(), rows)?.figure()?;
        files::uncache(dir.path())?;
        let (start, db) = (Instant::now(), Db::open(dir.path())?);
        let (seconds, size) = (start.elapsed().as_secs_f64(), mib(files::bytes(dir.path(), "table")?));
        report.check(&format!("reopening {size:.0} MiB of data and {age:.0} MiB of log"), seconds, "s", Under(5.0));
        assert_eq!(db.check()?.rows, rows);
    }
    Ok(())
}

/// Makes small changes all over the table, which are the slowest to replay. Once the checkpoint has had to move, it
/// stops when that is nearly as far behind as it has ever been.
pub fn fill_log(dir: &Path, rows: u64) -> Result<()> {
    let (db, mut rng) = (Db::open(dir)?, fastrand::Rng::with_seed(1));
    let oltp = Oltp { table: db.table("t")?, rows };
    let (mut last_age, mut greatest_age, mut checkpoints) = (0, 0, 0);
    loop {
        db.write_with(Durability::Write, |tx| {
            (0..CHANGES_PER_COMMIT).try_for_each(|_| oltp.change(tx, oltp.draw(&mut rng)))
        })?;
        let age = db.stats().log.checkpoint_age;
        checkpoints += u32::from(age < last_age);
        (last_age, greatest_age) = (age, greatest_age.max(age));
        if checkpoints >= 8 && age >= greatest_age / 100 * (103 - checkpoints.min(100) as u64) {
            println!("{}", mib(age));
            child::wait_to_be_killed();
        }
    }
}
