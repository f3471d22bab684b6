//! Whether the engine stays within its memory, keeps its pace, and comes back quickly. It needs Linux.
//!
//! ```sh
//! cargo bench --bench steady -- [--scale FRACTION] [PART...]
//! ```
//!
//! It prints each figure beside its bound, and fails if one is missed. All the parts together take about 22 minutes and
//! 12 GiB of disk. `--scale 0.1` shrinks sizes and spans to a tenth, for tuning; such a run does not count.

mod child;
mod crew;
mod empty;
mod endurance;
mod files;
mod memory;
mod recovery;
mod report;
mod scan;
mod table;
mod workloads;

// The rows of the comparison with other engines.
#[allow(dead_code, reason = "the comparison uses the rest")]
#[path = "../peers/src/data.rs"]
mod data;
#[allow(dead_code, reason = "the comparison uses the rest")]
#[path = "../peers/src/random.rs"]
mod random;

use std::env;
use std::process::ExitCode;

use report::Report;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Part = fn(&mut Report, Scale) -> Result<()>;

const MIB: u64 = 1 << 20;

const PARTS: [(&str, Part); 7] = [
    ("empty", empty::run),
    ("scan", scan::run),
    ("recovery", recovery::run),
    ("memory", memory::run),
    ("queue_snapshot", endurance::queue_under_snapshot),
    ("oltp_snapshot", endurance::oltp_under_snapshot),
    ("oltp_long", endurance::oltp_for_long),
];

/// The fraction of each size and span that is run.
#[derive(Clone, Copy, PartialEq)]
struct Scale(f64);

impl Scale {
    fn of(self, full: u64) -> u64 {
        (full as f64 * self.0).ceil() as u64
    }
}

fn main() -> Result<ExitCode> {
    if let Some(played) = child::play_role() {
        return played.map(|()| ExitCode::SUCCESS);
    }
    let (scale, names) = arguments()?;
    let mut report = Report::default();
    for (name, part) in PARTS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|named| named == name)) {
        println!("\n{name}");
        part(&mut report, scale)?;
    }
    println!("\nBounds missed: {}.", report.missed);
    if scale != Scale(1.0) {
        println!("This run was scaled by {}, so it does not count.", scale.0);
    }
    Ok(if report.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn arguments() -> Result<(Scale, Vec<String>)> {
    let (mut scale, mut names, parts) = (Scale(1.0), Vec::new(), PARTS.map(|(name, _)| name));
    let mut arguments = env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--bench" => {} // Cargo adds it.
            "--scale" => {
                let fraction = arguments.next().and_then(|text| text.parse().ok());
                scale = Scale(fraction.filter(|it| (0.001..=1.0).contains(it)).ok_or("the scale is from 0.001 to 1")?);
            }
            name if parts.contains(&name) => names.push(argument),
            _ => return Err(format!("{argument} is neither --scale nor a part: {}", parts.join(", ")).into()),
        }
    }
    Ok((scale, names))
}
