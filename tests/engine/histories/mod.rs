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
use ops::Op;
use world::World;

fn run(history: &[Op]) {
    let open = reopener(stepped().log_size(MIN_LOG_BYTES).lock_timeout(Duration::ZERO));
    open().create_table(model::definition()).unwrap();
    let mut committed = Committed::default();
    for run in history.split_inclusive(|op| matches!(op, Op::Reopen { .. })) {
        let mut world = World::new(open(), committed);
        run.iter().for_each(|op| world.apply(op));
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
        run(&history);
    }
}
