//! Work in a process of its own, whose memory is measured or which is killed. A child prints one figure a line.

use std::io::{self, BufRead, BufReader, Lines, Read};
use std::path::Path;
use std::process::{self, ChildStdout, Command, Stdio};
use std::{env, fs};

use crate::{Result, empty, memory, recovery};

/// What a child does with a directory and a number of rows.
type Role = fn(&Path, u64) -> Result<()>;

const ROLES: [(&str, Role); 4] = [
    ("open_empty", empty::open),
    ("work_in_small_pool", memory::work),
    ("recover_in_small_pool", memory::recover),
    ("fill_log", recovery::fill_log),
];

/// Dropping it kills the process.
pub struct Child {
    process: process::Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub fn start(role: &str, dir: &Path, rows: u64) -> Result<Child> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--child", role]).arg(dir).arg(rows.to_string());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(process.stdout.take().ok_or("the child has no output")?).lines();
        Ok(Child { process, lines })
    }

    /// Waits for the next figure.
    pub fn figure(&mut self) -> Result<f64> {
        Ok(self.lines.next().ok_or("the child has failed")??.parse()?)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Does what [`Child::start`] asked for, if that started this process.
pub fn play_role() -> Option<Result<()>> {
    let [_, flag, role, dir, rows] = <[String; 5]>::try_from(Vec::from_iter(env::args())).ok()?;
    let (_, play) = ROLES.iter().find(|(name, _)| flag == "--child" && *name == role)?;
    Some(play(Path::new(&dir), rows.parse().ok()?))
}

/// Leaves everything as it is. If the parent dies first, the input ends.
pub fn wait_to_be_killed() -> ! {
    let _ = io::stdin().read(&mut [0]);
    process::exit(1)
}

/// The most memory that this process has had resident, in MiB, since it started or last asked.
pub fn take_peak_resident() -> Result<f64> {
    let kib = status_field(Path::new("/proc/self"), "VmHWM")?;
    fs::write("/proc/self/clear_refs", "5")?;
    Ok(kib as f64 / 1024.0)
}

/// A number from the status of a process or a thread.
pub fn status_field(task: &Path, name: &str) -> Result<u64> {
    let status = fs::read_to_string(task.join("status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.ok_or_else(|| format!("the status has no {name}"))?.parse()?)
}
