//! Typed scans.

use std::ops::Bound::{Excluded, Included};

use rowlock::prelude::*;
use rowlock::{Position, TableDef, Type};

use crate::harness::{User, all, assert_fails, ids, small, user, users};

#[derive(Projection, Debug, PartialEq)]
#[projection(of = User)]
struct Member {
    id: u64,
    age: Option<u32>,
}

#[test]
fn bounds_narrow_a_scan_and_run_on_into_the_key() {
    let snapshot = users(16).snapshot();
    let by_team = || snapshot.scan(User::BY_TEAM);
    assert_eq!(ids(by_team().prefix(0)), [0, 15, 3, 6, 9, 12]);
    assert_eq!(ids(by_team().prefix((0,)).range(6..12).rev()), [9, 6]);
    assert_eq!(ids(by_team().prefix(0).prefix(None).range(1..)), [15]);
    assert_eq!(ids(by_team().prefix((0, None, 15))), [15]);
    assert_eq!(ids(by_team().prefix(0).range((3, 4)..=(9, 9))), [6, 9]);
    assert_eq!(ids(by_team().range((1, 13)..(2, 3))), [13, 5, 2]);
    assert_eq!(ids(snapshot.scan(User::PRIMARY).range((Excluded(3), Included(9))).range(..6)), [4, 5]);
    assert_eq!(ids(snapshot.scan(User::EMAIL).range("14".."2")), [14, 15, 1]);
}

#[test]
fn a_range_over_values_leaves_out_none() {
    let snapshot = users(7).snapshot();
    let by_age = || snapshot.scan(User::AGE);
    assert_eq!(ids(by_age()), [0, 5, 1, 2, 3, 4, 6]);
    assert_eq!(ids(by_age().range(..3)), [1, 2]);
    assert_eq!(ids(by_age().range(..=Some(2)).rev()), [2, 1]);
    assert_eq!(ids(by_age().range(..)), [1, 2, 3, 4, 6]);
    assert_eq!(ids(by_age().range(None..Some(2))), [0, 5, 1]);
}

#[test]
fn first_last_count_and_estimate_agree_with_the_rows() -> Result<()> {
    let snapshot = users(20).snapshot();
    let scan = || snapshot.scan(User::ID).range(5..15);
    assert_eq!((scan().first()?, scan().last()?), (Some(user(5)), Some(user(14))));
    assert_eq!((scan().limit(3).last()?, scan().range(99..).first()?), (Some(user(7)), None));
    assert_eq!((scan().count()?, scan().estimate()?), (10, 10));
    Ok(())
}

#[test]
fn a_position_resumes_in_a_later_transaction_and_seek_goes_either_way() -> Result<()> {
    let db = users(16);
    let mut page = db.snapshot().scan(User::BY_TEAM).prefix(1).limit(2);
    assert_eq!(ids(page.by_ref()), [10, 1]);
    let token = Position::from_bytes(page.position().as_bytes());

    let tx = db.begin()?;
    let mut rest = tx.scan(User::BY_TEAM).prefix(1).after(&token);
    assert_eq!(ids(rest.by_ref()), [4, 7, 13]);
    rest.seek(5)?;
    assert_eq!(ids(rest), [7, 13]);
    assert_fails!(tx.scan(User::AGE).after(&token).first(), Error::Misuse { .. });
    Ok(())
}

#[test]
fn a_scan_outlives_its_snapshot_but_not_its_transaction() -> Result<()> {
    fn newest(db: &Db) -> impl Iterator<Item = Result<User>> + use<> {
        db.snapshot().scan(User::ID).rev()
    }
    let db = users(3);
    let (scan, tx) = (newest(&db), db.begin()?);
    let mut of_tx = tx.scan(User::ID);
    tx.delete::<User>(2)?;
    tx.commit()?;
    assert_eq!(ids(scan), [2, 1, 0]);
    assert_fails!(of_tx.next().unwrap(), Error::TransactionEnded);
    assert!(of_tx.next().is_none());
    Ok(())
}

#[test]
fn moving_rows_along_the_scanned_index_ends_and_loses_nothing() -> Result<()> {
    let tx = users(5).begin()?;
    let mut seen = Vec::new();
    for row in tx.scan(User::AGE).range(..) {
        let row = row?;
        if row.id == 1 {
            tx.set(3, User::TEAM, 77)?;
            tx.delete::<User>(4)?;
        }
        tx.update(&User { age: row.age.map(|age| age + 100), ..row.clone() })?;
        seen.push(row.id);
    }
    assert_eq!(seen, [1, 2, 3]);
    assert_eq!(tx.get::<User>(3)?, Some(User { age: Some(103), team: 77, ..user(3) }));
    Ok(())
}

#[test]
fn locking_scans_wait_skip_or_fail() -> Result<()> {
    let db = users(4);
    let (holder, other) = (db.begin_with(Isolation::ReadCommitted)?, db.begin_with(Isolation::ReadCommitted)?);
    assert_eq!(ids(holder.scan(User::AGE).range(1..).limit(2).for_share()), [1, 2]);
    assert_eq!(ids(other.scan(User::ID).for_share().nowait()), [0, 1, 2, 3]);
    assert_eq!(ids(other.scan(User::ID).for_update().skip_locked()), [0, 3]);
    assert_fails!(other.scan(User::ID).for_update().nowait().count(), Error::LockUnavailable { .. });
    assert_fails!(other.scan(User::ID).for_update().count(), Error::LockTimeout { .. });
    assert_fails!(db.snapshot().scan(User::ID).for_update().first(), Error::Misuse { .. });
    Ok(())
}

#[test]
fn update_all_and_delete_all_change_every_row_or_none() -> Result<()> {
    let db = users(6);
    let tx = db.begin()?;
    assert_eq!(tx.scan(User::ID).range(4..).update_all(|user| user.id += 10)?, 2);
    assert_fails!(tx.scan(User::ID).update_all(|user| user.email = "same".into()), Error::Duplicate { .. });
    assert_eq!(tx.scan(User::BY_TEAM).prefix(0).delete_all()?, 2);
    tx.commit()?;
    assert_eq!(all::<User>(&db), [user(1), user(2), User { id: 14, ..user(4) }, User { id: 15, ..user(5) }]);
    Ok(())
}

#[test]
fn a_projection_that_the_index_covers_is_read_from_it_alone() -> Result<()> {
    let snapshot = users(3).snapshot();
    assert_eq!(snapshot.scan(User::AGE).select().range(2..).first()?, Some(Member { id: 2, age: Some(2) }));

    let mut covered = snapshot.scan(User::AGE).select::<Member>();
    let row = covered.next_ref()?.unwrap();
    assert_eq!((row.get(User::ID)?, row.to_row()?), (0, Member { id: 0, age: None }));
    assert_fails!(row.version(), Error::Misuse { .. });
    assert_fails!(row.get_ref(User::EMAIL), Error::InvalidValue { .. }, "email", "projection");
    assert!(snapshot.scan(User::EMAIL).select::<Member>().next_ref()?.unwrap().version().is_ok());
    Ok(())
}

#[test]
fn a_row_that_cannot_be_read_ends_the_scan() -> Result<()> {
    #[derive(Table)]
    struct Count {
        #[key]
        n: u8,
    }
    let db = small().declare(TableDef::new("count").column("n", Type::I32).primary_key(["n"])).in_memory()?;
    db.write(|tx| [1, 300, 301].into_iter().try_for_each(|n| tx.table("count")?.insert(tx, n)))?;
    assert_eq!(Vec::from_iter(db.snapshot().scan(Count::N).map(|row| row.is_ok())), [true, false]);
    assert_eq!(db.snapshot().scan(Count::N).count()?, 3);
    Ok(())
}
