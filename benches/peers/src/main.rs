//! Measures rowlock against other embedded stores. `README.md` gives the commands and the method.

mod cgroup;
mod compare;
mod data;
mod engine;
mod engines;
mod lazy;
mod measurement;
mod options;
mod random;
mod report;
mod scratch;
mod slow_disk;
#[cfg(test)]
mod tests;
mod workloads;

use std::{env, process, thread};

use anyhow::Result;

use crate::options::{Options, Role};

fn main() -> Result<()> {
    let options = Options::parse(env::args().skip(1))?;
    match options.role {
        Role::Help => {
            println!("{}", options::usage());
            Ok(())
        }
        Role::Compare => compare::run(&options),
        Role::RunEngine | Role::LoadCold | Role::VerifyCold | Role::RunCold(_) => {
            // An engine does not outlive a harness that was killed.
            thread::spawn(|| {
                scratch::wait_for_parent();
                process::exit(1);
            });
            (options.engine().run)(&options)
        }
        Role::RemoveScratch => scratch::remove_after_parent(&options.dir),
    }
}
