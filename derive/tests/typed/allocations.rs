//! Calls allocate nothing but what the caller's structs own.

use rowlock::prelude::*;

use crate::harness::{User, user, users};

#[derive(Projection)]
#[projection(User)]
struct Team {
    team: u8,
}

/// The allocations of the second of two runs.
fn once_warm(mut work: impl FnMut()) -> u64 {
    work();
    allocation_counter::measure(work).count_total
}

#[test]
fn a_get_allocates_only_the_structs_text_and_bytes() {
    let (db, mut row) = (users(100), User::default());
    let (snapshot, tx) = (db.snapshot(), db.begin().unwrap());
    assert_eq!(once_warm(|| assert!(snapshot.get::<User>(7).unwrap().is_some())), 2);
    assert_eq!(once_warm(|| assert_eq!(snapshot.get::<Team>(7).unwrap().unwrap().team, 1)), 0);
    assert_eq!(once_warm(|| (0..100).for_each(|id| assert!(snapshot.get_into(id, &mut row).unwrap()))), 0);
    assert_eq!(once_warm(|| (0..100).for_each(|id| assert!(tx.get_into(id, &mut row).unwrap()))), 0);
}

#[test]
fn a_lending_scan_allocates_nothing_for_each_row() {
    let (snapshot, mut row) = (users(2000).snapshot(), user(9999));
    let mut scan = snapshot.scan(User::ID);
    let read_1000 = || {
        for _ in 0..500 {
            assert!(scan.next_ref().unwrap().unwrap().get_ref(User::EMAIL).unwrap().ends_with("@x"));
            assert!(scan.next_into(&mut row).unwrap());
        }
    };
    // The batch's buffer may still grow to fit a fuller leaf.
    assert!(once_warm(read_1000) <= 2);
}

#[test]
fn an_insert_allocates_no_more_than_a_run_time_one() {
    let (typed, run_time) = (users(0), users(0));
    let rows = Vec::from_iter((0..100).map(user));
    let count = |insert: &dyn Fn(&User)| {
        let mut halves = rows.chunks(50);
        once_warm(|| halves.next().unwrap().iter().for_each(insert))
    };
    let (tx, table) = (run_time.begin().unwrap(), run_time.table_of::<User>());
    let expected = count(&|it| table.insert(&tx, (it.id, &it.email, it.team, it.age, &it.photo)).unwrap());
    let tx = typed.begin().unwrap();
    assert!(count(&|it| _ = tx.insert(it).unwrap()) <= expected);
}
