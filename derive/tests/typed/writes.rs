//! Changing rows.

use std::time::Duration;

use rowlock::prelude::*;
use rowlock::{BuildOptions, LockMode};

use crate::harness::{User, all, assert_fails, db_with, ids, insert, user, users};

#[derive(Field, Clone, Copy, Debug, PartialEq)]
struct NoteId(u16);

#[derive(Table, Debug, PartialEq)]
struct Note {
    #[key(auto)]
    id: NoteId,
    text: String,
}

fn note(id: NoteId, text: &str) -> Note {
    Note { id, text: text.into() }
}

#[test]
fn insert_returns_the_key_and_generates_it_only_for_auto() {
    let db = db_with::<Note>([]);
    let keys = insert(&db, [note(auto(), "a"), note(NoteId(10), "b"), note(auto(), "c")]);
    assert_eq!(keys, [NoteId(1), NoteId(10), NoteId(11)]);
    db.write(|tx| tx.upsert(&note(auto(), "d"))).unwrap();
    assert_eq!(all::<Note>(&db).pop(), Some(note(NoteId(12), "d")));
    assert_eq!(insert(&users(0), [user(0)]), [0]);
}

#[test]
fn a_stored_zero_key_can_be_read_and_updated() -> Result<()> {
    let db = db_with::<Note>([]);
    db.write(|tx| db.table_of::<Note>().insert(tx, (0, "dumped")))?;
    db.write(|tx| tx.update(&note(NoteId(0), "updated")))?;
    db.write(|tx| tx.modify::<Note>(NoteId(0), |note| note.text.push('!')))?;
    assert_eq!(all::<Note>(&db), [note(NoteId(0), "updated!")]);
    Ok(())
}

#[test]
fn changing_a_missing_row_fails() -> Result<()> {
    let tx = users(1).begin()?;
    assert_fails!(tx.update(&user(7)), Error::NoSuchRow { .. }, "(7)");
    assert_fails!(tx.modify::<User>(7, |_| unreachable!()), Error::NoSuchRow { .. }, "(7)");
    assert_fails!(tx.set(7, User::TEAM, 1), Error::NoSuchRow { .. }, "(7)");
    assert_eq!((tx.delete::<User>(7)?, tx.delete::<User>(0)?), (false, true));
    Ok(())
}

#[test]
fn upsert_matches_the_key_only_and_a_duplicate_names_its_index() -> Result<()> {
    let db = users(2);
    let tx = db.begin()?;
    tx.upsert(&User { team: 9, ..user(1) })?;
    tx.upsert(&user(2))?;

    let clash = tx.upsert(&User { id: 3, ..user(0) }).unwrap_err();
    assert!(clash.is_duplicate(User::EMAIL) && clash.is_duplicate(db.table("user")?.index("email")?));
    assert!(!clash.is_duplicate(User::PRIMARY) && !clash.is_duplicate(User::AGE) && !clash.is_retryable());
    let clash = tx.insert(&User { id: 1, ..user(4) }).unwrap_err();
    assert!(clash.is_duplicate(User::PRIMARY) && clash.is_duplicate(User::ID) && clash.is_duplicate(db.table("user")?));
    assert!(!clash.is_duplicate(User::EMAIL) && !clash.is_duplicate(Note::PRIMARY));

    tx.commit()?;
    assert_eq!(all::<User>(&db), [user(0), User { team: 9, ..user(1) }, user(2)]);
    Ok(())
}

#[test]
fn set_and_modify_change_columns_indexes_and_keys() -> Result<()> {
    let db = users(4);
    db.write(|tx| {
        tx.set(0, User::AGE, 40)?;
        tx.set(1, User::AGE, None)?;
        tx.set(1, User::EMAIL, "new@x")?;
        tx.set(2, User::ID, 20)?;
        tx.modify::<User>(3, |user| (user.id, user.age) = (30, Some(1)))
    })?;
    assert_eq!(ids(db.snapshot().scan(User::AGE)), [1, 30, 20, 0]);
    assert_eq!(db.snapshot().get_by(User::EMAIL, "new@x")?.unwrap().id, 1);
    Ok(())
}

#[test]
fn try_modify_writes_nothing_after_an_error() -> Result<(), Box<dyn std::error::Error>> {
    let tx = users(2).begin()?;
    let demote = || {
        tx.try_modify(1, |user: &mut User| {
            user.photo.push(0);
            user.team = user.team.checked_sub(1).ok_or("there is no lower team")?;
            Ok::<_, Box<dyn std::error::Error>>(user.team)
        })
    };
    assert_eq!(demote()?, 0);
    assert_eq!(demote().unwrap_err().to_string(), "there is no lower team");
    assert_eq!(tx.get::<User>(1)?.unwrap().photo, [1, 1, 1, 0]);
    Ok(())
}

#[test]
fn a_write_conflict_reruns_the_closure_even_if_it_hides_the_error() -> Result<()> {
    let (db, mut runs) = (users(1), 0);
    db.write(|tx| {
        let team = tx.get::<User>(0)?.unwrap().team;
        runs += 1;
        if runs == 1 {
            db.write(|other| other.set(0, User::TEAM, 10))?;
        }
        let _ = tx.set(0, User::TEAM, team + 1);
        Ok::<_, Error>(())
    })?;
    assert_eq!((runs, all::<User>(&db)[0].team), (2, 11));
    Ok(())
}

#[test]
fn a_version_guards_a_later_transaction() -> Result<()> {
    let db = users(2);
    let (first, version) = db.snapshot().get_versioned::<User>(1)?.unwrap();
    db.write(|tx| tx.update_if(&User { team: 8, ..first.clone() }, version))?;
    assert_fails!(db.write(|tx| tx.update_if(&first, version)), Error::RowChanged { .. });
    assert_fails!(db.write(|tx| tx.delete_if::<User>(1, version)), Error::RowChanged { .. });

    let version = db.snapshot().scan(User::EMAIL).rev().next_ref()?.unwrap().version()?;
    db.write(|tx| tx.delete_if::<User>(1, version))?;
    assert_eq!(all::<User>(&db), [user(0)]);
    Ok(())
}

#[test]
fn a_load_takes_rows_or_references_and_adds_all_or_none() -> Result<()> {
    let db = users(0);
    assert_fails!(db.write(|tx| tx.load([user(1), user(1)])), Error::Duplicate { .. });
    assert_eq!(db.write(|tx| tx.load((0..500).rev().map(user)))?, 500);
    assert_eq!(db.write(|tx| tx.load(&[user(500)]))?, 1);
    assert_eq!(all::<User>(&db), Vec::from_iter((0..=500).map(user)));

    let db = db_with::<Note>([]);
    let tx = db.begin()?;
    let mut loader = tx.loader(&BuildOptions::new().fill_percent(50))?;
    ["a", "b"].into_iter().try_for_each(|text| loader.push(&note(auto(), text)))?;
    assert_eq!(loader.finish()?, 2);
    assert_eq!(tx.get::<Note>(NoteId(2))?, Some(note(NoteId(2), "b")));
    Ok(())
}

#[test]
fn a_table_can_be_truncated_and_locked() -> Result<()> {
    let db = users(3);
    let before = db.snapshot();
    db.write(|tx| tx.truncate::<User>().and(tx.insert(&user(9))))?;
    assert_eq!((ids(before.scan(User::ID)), ids(db.snapshot().scan(User::ID))), (vec![0, 1, 2], vec![9]));

    let holder = db.begin()?;
    holder.lock_table::<User>(LockMode::Shared)?;
    assert_fails!(db.write(|tx| tx.insert(&user(1))), Error::LockTimeout { .. });
    Ok(())
}

#[test]
fn a_structs_handle_tells_of_changes() -> Result<()> {
    let db = users(0);
    let table = db.table_of::<User>();
    let seen = table.version();
    assert!(!table.wait_changed(seen, Duration::ZERO)?);
    insert(&db, [user(1)]);
    assert!(table.wait_changed(seen, Duration::ZERO)?);
    Ok(())
}
