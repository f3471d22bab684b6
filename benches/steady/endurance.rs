//! Sixteen writers for a long time, and under a snapshot that stays open.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rowlock::Db;

use crate::crew::Span;
use crate::report::Bound::{AtLeast, AtMost};
use crate::report::{Report, mib};
use crate::workloads::{Oltp, Queue, Workload};
use crate::{MIB, Result, Scale, files, table};

const LONG_SECONDS: u64 = 15 * 60;
const SNAPSHOT_SECONDS: u64 = 30;
/// What undo and redo may keep of a burst, and how long they have to give back the rest.
const KEPT: u64 = 48 * MIB;
const PATIENCE: Duration = Duration::from_secs(30);

pub fn oltp_for_long(report: &mut Report, scale: Scale) -> Result<()> {
    let (dir, mut sizes) = (files::scratch()?, Vec::new());
    let db = Db::open_or_create(dir.path())?;
    let oltp = Oltp::load(&db, table::ROWS)?;
    let watch = || files::bytes(dir.path(), "").map(|size| sizes.push(size));
    let span = Span::run(&db, &oltp, scale.of(LONG_SECONDS).max(3), watch)?;

    let mut seconds = span.commits_by_second();
    let slowest = (0..seconds.len()).min_by_key(|&second| seconds[second]).unwrap_or(0);
    seconds.sort_unstable();
    let median = seconds[seconds.len() / 2] as f64;
    report.note("commits in the median second", median, "");
    let what = format!("the slowest second (number {}), over the median", slowest + 1);
    report.check(&what, 100.0 * seconds[0] as f64 / median, "%", AtLeast(50.0));
    report.note("the longest transaction", span.longest_ms(), "ms");

    let peak = |thirds: usize| mib(sizes[..sizes.len() * thirds / 3].iter().copied().max().unwrap_or(0));
    let what = format!("growth of the files in the last third, to {:.0} MiB", peak(3));
    report.check(&what, 100.0 * (peak(3) / peak(2) - 1.0), "%", AtMost(3.0));
    println!("\n{}", db.stats());
    Ok(())
}

pub fn oltp_under_snapshot(report: &mut Report, scale: Scale) -> Result<()> {
    under_snapshot(report, scale, |db| Oltp::load(db, table::ROWS), &[("commits", |_| true)])
}

/// Those who add jobs would hide a slowdown of those who take them, so the latter also count alone.
pub fn queue_under_snapshot(report: &mut Report, scale: Scale) -> Result<()> {
    under_snapshot(report, scale, Queue::load, &[("commits", |_| true), ("jobs taken", |thread| thread % 2 == 1)])
}

/// A name, and the threads whose commits count under it.
type Rate = (&'static str, fn(usize) -> bool);

fn under_snapshot<W: Workload>(
    report: &mut Report,
    scale: Scale,
    load: fn(&Db) -> Result<W>,
    rates: &[Rate],
) -> Result<()> {
    let (dir, seconds) = (files::scratch()?, scale.of(SNAPSHOT_SECONDS));
    let db = Db::open_or_create(dir.path())?;
    let workload = load(&db)?;
    let run = |seconds| Span::run(&db, &workload, seconds, || Ok(()));
    run(seconds.div_ceil(10))?;
    let free = run(seconds.div_ceil(2))?;
    workload.tidy(&db)?;
    db.purge()?;
    let pages_before = db.check()?.pages;

    let snapshot = db.snapshot();
    let held = run(seconds)?;
    for &(name, counted) in rates {
        let (free, held) = (free.rate(counted), held.rate(counted));
        let what = format!("{name} a second: {held:.0} with a snapshot, over {free:.0} without");
        report.check(&what, 100.0 * held / free, "%", AtLeast(70.0));
    }
    workload.tidy(&db)?;
    let peak = undo_and_redo(dir.path())?;
    drop(snapshot);

    // Nobody asks for the space: it comes back by itself.
    let start = Instant::now();
    let is_done = || Result::Ok(db.stats().transactions.history_length == 0 && undo_and_redo(dir.path())? <= KEPT);
    while !is_done()? && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(100));
    }
    let what = format!("undo and redo files {:.0?} after it, from {:.0} MiB", start.elapsed(), mib(peak));
    report.check(&what, mib(undo_and_redo(dir.path())?), "MiB", AtMost(mib(KEPT)));
    // The pages of a table are free for reuse. Dead entries may have split some that they leave too full to merge.
    let (pages, most) = (db.check()?.pages, pages_before + pages_before / 10 + 64);
    report.check(&format!("pages in use, from {pages_before} before it"), pages as f64, "", AtMost(most as f64));
    Ok(())
}

fn undo_and_redo(dir: &Path) -> Result<u64> {
    Ok(files::bytes(dir, "undo")? + files::bytes(dir, "redo")?)
}
