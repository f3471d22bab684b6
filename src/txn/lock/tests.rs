use super::{Ask, LockInfo, LockKind, LockMode, LockTable, Locker, Refusal};
use crate::base::clock::{Duration, Instant};
use crate::base::health::Health;
use crate::base::ids::{TreeId, TrxId};
use crate::base::sync::thread;
use crate::txn::options::Isolation;

#[test]
fn a_waiter_with_no_lock_finds_the_cycle_that_formed_behind_it_before_it_slept() {
    let (locks, health) = (LockTable::default(), Health::default());
    let [holder, newcomer] =
        [1, 2].map(|id| Locker::new(TrxId::new(id).unwrap(), Isolation::default(), Instant::now()));
    let request = |locker, mode| locks.request(locker, TreeId(1), b"key", Ask::to_keep(mode), None);
    let wait = |locker, blocked| {
        let (kind, mode) = (LockKind::Record, LockMode::Exclusive);
        let info = LockInfo { table: "t".into(), index: "primary".into(), kind, mode, keys: "(key)".into() };
        locks.wait(locker, &blocked, info, Duration::from_secs(10), &health)
    };
    assert!(request(&holder, LockMode::Shared).is_none());
    let ahead = request(&newcomer, LockMode::Exclusive).unwrap();
    let upgrade = request(&holder, LockMode::Exclusive).unwrap();
    thread::scope(|scope| {
        let upgrading = scope.spawn(|| wait(&holder, upgrade));
        while locks.waits() == 0 && !upgrading.is_finished() {
            thread::yield_now();
        }
        assert!(matches!(wait(&newcomer, ahead), Err(Refusal::Deadlock(_))));
        assert!(upgrading.join().unwrap().is_ok());
    });
}
