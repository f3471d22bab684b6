//! The view of transactions, locks and waits.

use std::thread;

use rowlock::{Isolation, LockKind, LockMode};

use crate::harness::*;

#[test]
fn activity_shows_who_holds_what_and_who_waits_for_whom() {
    let (db, table) = users(3);
    let (holder, waiter) = (db.begin().unwrap(), db.begin_with(Isolation::ReadCommitted).unwrap());
    let (holder_id, waiter_id) = (holder.id(), waiter.id());
    table.set(&holder, 0, "photo", b"a").and(table.get_for_share(&holder, 1)).unwrap();
    table.index("by_email").unwrap().get_for_update(&holder, "z").unwrap();
    let activity = thread::scope(|scope| {
        blocked(scope, &db, || table.delete(&waiter, 0).unwrap());
        (db.activity(), drop(holder)).0
    });
    let [holding, waiting] = &activity.transactions[..] else { panic!("{activity}") };
    assert_eq!((holding.id, holding.changes, &holding.waiting), (holder_id, 1, &None));
    assert_eq!((waiting.id, waiting.isolation), (waiter_id, Isolation::ReadCommitted));
    assert!(holding.age >= waiting.age);
    let locks = Vec::from_iter(holding.locks.iter().map(|lock| (lock.kind, lock.mode, &*lock.index)));
    let expected = [
        (LockKind::Table, LockMode::IntentionExclusive, "primary"),
        (LockKind::Record, LockMode::Exclusive, "primary"),
        (LockKind::Record, LockMode::Shared, "primary"),
        (LockKind::Gap, LockMode::Shared, "by_email"),
    ];
    assert_eq!(locks, expected);
    let wait = waiting.waiting.as_ref().unwrap();
    assert_eq!((&wait.lock, &wait.blocked_by), (&holding.locks[1], &vec![holder_id]));
    let text = activity.to_string();
    let waits = format!("for row (0) of table \"users\" (exclusive), behind transaction(s) [{holder_id}]");
    for words in ["2 open transaction(s)", "holds row (1) of table \"users\" (shared)", "\"z\"", &waits] {
        assert!(text.contains(words), "{text} does not mention {words}");
    }
    drop(waiter);
    assert_eq!(db.activity().to_string(), "0 open transaction(s)\noldest snapshot: none\nlast deadlock: none\n");
}

#[test]
fn activity_shows_the_oldest_snapshot_and_the_last_deadlock() {
    let (db, table) = counters(2);
    let oldest = db.snapshot();
    (0..3).for_each(|n| db.write(|tx| table.update(tx, (0, n))).unwrap());
    let newer = db.snapshot();
    for (snapshot, behind) in [(oldest, 3), (newer, 0)] {
        assert_eq!(db.activity().oldest_snapshot.unwrap().commits_behind, behind);
        drop(snapshot);
    }
    deadlock(&db, &table);
}

#[test]
fn many_locks_are_counted_rather_than_listed() {
    let (db, table) = counters(1000);
    let tx = db.begin_with(Isolation::ReadCommitted).unwrap();
    table.scan(&tx).for_share().count().unwrap();
    let shown = db.activity().transactions.remove(0);
    assert!(shown.locks.len() < 200 && shown.locks.len() + shown.more_locks == 1001, "{shown}");
}
