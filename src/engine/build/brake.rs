//! Slows a table's writers when they outrun an index build.
//!
//! A build reads old versions of rows, and each change makes those dearer to reach. So writers that get ahead would get
//! further ahead, and must be held back within a stage as well as between stages.

use crate::base::clock::Instant;
use crate::base::sync::Ordering::Relaxed;
use crate::table::open_table::lineage::Lineage;

const SHORTEST_MICROS: u64 = 100;
const LONGEST_MICROS: u64 = 500_000;
/// Each commit beyond the allowance adds this part of its share of time to the pause, or at least so much.
const PART_PER_COMMIT: u64 = 32;
const MICROS_PER_COMMIT: u64 = 5;
/// Commits that any stage allows.
const SLACK: u64 = 256;
/// Rows between two looks at the writers.
const INTERVAL: u64 = 16;

/// Dropping it lets the writers go.
pub(super) struct Brake<'a> {
    lineage: &'a Lineage,
    /// The pause of writers that keep within their allowance.
    least_micros: u64,
    /// The table's count of commits when the stage began.
    start: u64,
    started: Instant,
    commits_per_row: f64,
    rows: u64,
}

impl<'a> Brake<'a> {
    /// For reading and writing all the entries, during which there may be a commit for every eight. Catching up with
    /// one costs about as much as twenty of those.
    pub fn new(lineage: &'a Lineage) -> Brake<'a> {
        let (start, started) = (lineage.changes.version(), Instant::now());
        Brake { lineage, least_micros: 0, start, started, commits_per_row: 0.125, rows: 0 }
    }

    /// Starts a round of so many `rows`, during which there may be a third as many commits as since the last one began.
    pub fn start_round(&mut self, rows: u64) {
        let now = self.lineage.changes.version();
        self.commits_per_row = (now - self.start) as f64 / 3.0 / rows as f64;
        (self.start, self.started, self.rows) = (now, Instant::now(), 0);
    }

    #[inline]
    pub fn tick(&mut self) {
        self.rows += 1;
        if self.rows.is_multiple_of(INTERVAL) {
            let allowed = SLACK + (self.rows as f64 * self.commits_per_row) as u64;
            let step = || (self.micros_per_commit() / PART_PER_COMMIT).max(MICROS_PER_COMMIT);
            let excess = (self.lineage.changes.version() - self.start).saturating_sub(allowed);
            self.pause(
                self.least_micros + if excess > 0 { excess.saturating_mul(step()).min(LONGEST_MICROS) } else { 0 },
            );
        }
    }

    /// The time that the stage has taken for each commit that it allows. Rows that miss the pool make it far longer.
    fn micros_per_commit(&self) -> u64 {
        (self.started.elapsed().as_micros() as f64 / (self.rows as f64 * self.commits_per_row).max(1.0)) as u64
    }

    /// After a round that gained too little. Returns false if writers can be slowed no further.
    pub fn tighten(&mut self) -> bool {
        let could = self.least_micros < LONGEST_MICROS;
        self.least_micros =
            (self.least_micros * 4).max(self.micros_per_commit()).clamp(SHORTEST_MICROS, LONGEST_MICROS);
        self.pause(self.least_micros);
        could
    }

    /// Lets the writers go, until the next tick.
    pub fn release(&mut self) {
        self.least_micros = 0;
        self.pause(0);
    }

    fn pause(&self, micros: u64) {
        let micros = micros.min(LONGEST_MICROS) as u32;
        // Every writer reads this line.
        if self.lineage.pause_micros.load(Relaxed) != micros {
            self.lineage.pause_micros.store(micros, Relaxed);
        }
    }
}

impl Drop for Brake<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
