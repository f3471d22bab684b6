//! Real threads run random list-append transactions, and the history is searched for what each level forbids.
//!
//! ```text
//! ROWLOCK_TRANSACTIONS=1000000 cargo test --release --test anomalies -- --nocapture
//! ```
//!
//! The anomalies are Adya's, and the use of lists is from Kingsbury and Alvaro's Elle.

mod anomaly;
mod check;
mod graph;
mod history;
mod made_up;
mod workload;

use std::env;

use rowlock::Isolation;

use crate::anomaly::Anomaly::{self, *};

/// Whether an anomaly shows depends on the scheduler, so a run that lacks one is followed by another.
const MOST_RUNS: u64 = 50;

fn transactions() -> usize {
    env::var("ROWLOCK_TRANSACTIONS").map_or(5000, |count| count.parse().expect("ROWLOCK_TRANSACTIONS is a number"))
}

/// Fails if a run has any anomaly but those `allowed`, or if no run has one of those `expected`.
fn assert_level(level: Isolation, allowed: &[Anomaly], expected: &[Anomaly]) {
    let mut missing = expected.to_vec();
    for seed in 0..MOST_RUNS {
        let history = workload::run(level, transactions(), seed);
        let findings = check::check(&history);
        let committed = history.transactions.iter().filter(|transaction| transaction.committed).count();
        println!("{level:?}: {committed} of {} committed; {findings}", history.transactions.len());
        for anomaly in findings.kinds() {
            assert!(allowed.contains(&anomaly), "{anomaly:?} at {level:?}: {}", findings.example(anomaly));
            missing.retain(|&other| other != anomaly);
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("{MOST_RUNS} runs at {level:?} never showed {missing:?}");
}

#[test]
fn read_uncommitted_keeps_writes_in_order_and_shows_dirty_reads() {
    let allowed = [G1a, G1b, G1c, LostUpdate, GSingle, GNonadjacent, WriteSkew, G2];
    assert_level(Isolation::ReadUncommitted, &allowed, &[G1a, G1b, G1c]);
}

#[test]
fn read_committed_has_no_dirty_reads_and_shows_lost_updates() {
    let allowed = [LostUpdate, GSingle, GNonadjacent, WriteSkew, G2];
    assert_level(Isolation::ReadCommitted, &allowed, &[LostUpdate, GSingle]);
}

/// What a transaction locks or writes before its first plain read stays locked, gaps included, so it is as if that had
/// come after the snapshot too.
#[test]
fn repeatable_read_is_snapshot_isolation_and_shows_write_skew() {
    assert_level(Isolation::RepeatableRead, &[WriteSkew, G2], &[WriteSkew]);
}

#[test]
fn serializable_has_no_anomaly() {
    assert_level(Isolation::Serializable, &[], &[]);
}
