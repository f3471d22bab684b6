//! What an empty database costs.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use rowlock::Db;

use crate::child::{self, Child};
use crate::report::Bound::{AtMost, Under};
use crate::report::{Report, mib};
use crate::{Result, Scale, files};

/// Time for the threads to start, and to find nothing to do.
const SETTLING: Duration = Duration::from_millis(200);
const WATCHING: Duration = Duration::from_secs(3);

pub fn run(report: &mut Report, _: Scale) -> Result<()> {
    let dir = files::scratch()?;
    for way in ["created", "reopened after a kill"] {
        let mut child = Child::start("open_empty", dir.path(), 0)?;
        report.check(&format!("{way}: time to open"), child.figure()?, "ms", Under(20.0));
        report.check(&format!("{way}: wake-ups of its threads in {WATCHING:?}"), child.figure()?, "", AtMost(0.0));
        report.check(&format!("{way}: resident memory"), child.figure()?, "MiB", Under(16.0));
        report.check(&format!("{way}: disk"), mib(files::bytes(dir.path(), "")?), "MiB", Under(4.0));
    }
    Ok(())
}

pub fn open(dir: &Path, _: u64) -> Result<()> {
    let start = Instant::now();
    let _db = Db::open_or_create(dir)?;
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    thread::sleep(SETTLING);
    let before = switches_of_other_threads()?;
    thread::sleep(WATCHING);
    println!("{}\n{}", switches_of_other_threads()? - before, child::take_peak_resident()?);
    child::wait_to_be_killed()
}

/// How often they have left a processor.
fn switches_of_other_threads() -> Result<u64> {
    let mut switches = 0;
    for task in fs::read_dir("/proc/self/task")?.flatten() {
        if task.file_name() != *process::id().to_string() {
            switches += child::status_field(&task.path(), "voluntary_ctxt_switches")?;
            switches += child::status_field(&task.path(), "nonvoluntary_ctxt_switches")?;
        }
    }
    Ok(switches)
}
