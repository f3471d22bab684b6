//! Interleaved transactions, snapshots and half-read scans on one thread, against the model.

mod ops;
mod world;

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rowlock::limits::MIN_LOG_BYTES;

use crate::harness::{check_clean, reopener, stepped};
use crate::model::{self, Committed};
use crate::tunings::Tuning;
use ops::Op;
use world::World;

/// With a `tuning`, the pool is emptied before most steps, and left as it is for a few in a row.
fn run(history: &[Op], tuning: Option<&Tuning>) {
    let builder = stepped().log_size(MIN_LOG_BYTES).lock_timeout(Duration::ZERO);
    let open = reopener(tuning.into_iter().fold(builder, |builder, tuning| tuning.apply(builder)));
    open().create_table(model::definition()).unwrap();
    let mut committed = Committed::default();
    for run in history.split_inclusive(|op| matches!(op, Op::Reopen { .. })) {
        let db = open();
        let mut world = World::new(db.clone(), committed);
        for (number, op) in run.iter().enumerate() {
            tuning.filter(|_| number % 16 < 12).inspect(|_| db.evict_pages().unwrap());
            world.apply(op);
        }
        tuning.inspect(|tuning| tuning.count(&db));
        committed = world.committed;
    }
    let db = open();
    check_clean(&db);
    let rows = db.table("t").unwrap().scan(&db.snapshot()).map(|row| row.unwrap().values().unwrap());
    assert!(rows.eq(committed.rows.into_values()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn interleaved_transactions_match_the_model(history in vec(ops::op(), 1..1200)) {
        run(&history, None);
    }
}

#[test]
fn no_tuning_changes_a_result() {
    let tunings = Tuning::all();
    let config =
        ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() };
    proptest!(config, |(history in vec(ops::op(), 300..800))| {
        tunings.iter().for_each(|tuning| run(&history, Some(tuning)));
    });
    tunings.iter().for_each(Tuning::assert_took_effect);
}
