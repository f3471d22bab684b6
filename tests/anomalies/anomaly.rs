//! The kinds of anomaly, and a tally of those found.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anomaly {
    /// No isolation level explains it: an append is lost, doubled or invented, or is hidden from its own transaction.
    Impossible,
    /// A cycle of writes over writes.
    G0,
    /// A read of an append that was rolled back.
    G1a,
    /// A read of a list between two appends of another transaction.
    G1b,
    /// A cycle of writes and of reads that saw them.
    G1c,
    /// A transaction read a list, and then appended to it after an append that it had not seen.
    LostUpdate,
    /// A cycle with one read that missed a write.
    GSingle,
    /// A cycle with several such reads, but never two in a row. Snapshot isolation forbids it too.
    GNonadjacent,
    /// The smallest G2: two transactions that each missed a write of the other.
    WriteSkew,
    /// Any other cycle. It has two such reads in a row.
    G2,
}

/// How many of each kind were found, and the first.
#[derive(Default)]
pub struct Findings(BTreeMap<Anomaly, (usize, String)>);

impl Findings {
    pub fn add(&mut self, anomaly: Anomaly, describe: impl FnOnce() -> String) {
        self.0.entry(anomaly).or_insert_with(|| (0, describe())).0 += 1;
    }

    pub fn kinds(&self) -> Vec<Anomaly> {
        self.0.keys().copied().collect()
    }

    pub fn example(&self, anomaly: Anomaly) -> &str {
        &self.0[&anomaly].1
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.0.iter().map(|(anomaly, (count, _))| (anomaly, count))).finish()
    }
}
