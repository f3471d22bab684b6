//! Reading single rows.

use rowlock::prelude::*;
use rowlock::{Column, TableDef, Type, TypedScan};

use crate::harness::{User, assert_fails, db_with, small, user, users};

#[derive(Projection, Debug, PartialEq)]
#[projection(User)]
struct Contact {
    email: String,
    id: u64,
}

#[test]
fn handles_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    fn sendable<T: Send + 'static>() {}
    shareable::<(Db, Txn, Snapshot, Column<User, u8>)>();
    sendable::<TypedScan<User, (u64,)>>();
    let tx = users(2).begin().unwrap();
    let read = std::thread::scope(|scope| scope.spawn(|| tx.get::<User>(1)).join().unwrap());
    assert_eq!(read.unwrap(), Some(user(1)));
}

#[test]
fn one_helper_reads_from_a_snapshot_or_a_transaction_at_any_level() -> Result<()> {
    fn check<R: Reader>(reader: &R, db: &Db) -> Result<()> {
        assert_eq!((reader.get::<User>(3)?, reader.get::<User>(30)?), (Some(user(3)), None));
        assert_eq!(reader.get::<Contact>(3)?, Some(Contact { id: 3, email: "3@x".into() }));
        assert_eq!((reader.get_by(User::EMAIL, "4@x")?, reader.get_by(User::EMAIL, "4")?), (Some(user(4)), None));
        assert_eq!(reader.get_by(User::BY_TEAM, (1, 7))?, Some(user(7)));
        assert_eq!(reader.get_by(User::AGE, None)?, Some(user(0)));
        assert_eq!(reader.get_many::<User>([9, 99, 2])?, [Some(user(9)), None, Some(user(2))]);
        assert_eq!(reader.scan(User::AGE).count()?, 10);
        assert!(db.table_of::<User>().get(reader, 3)?.is_some());

        let mut row = User::default();
        assert!(reader.get_into(6, &mut row)? && row == user(6));
        assert!(reader.get_by_into(User::EMAIL, "5@x", &mut row)? && row == user(5));
        assert!(!reader.get_into(60, &mut row)? && row == user(5));
        Ok(())
    }
    let db = users(10);
    check(&db.snapshot(), &db)?;
    check(&&db.snapshot(), &db)?;
    [Isolation::ReadUncommitted, Isolation::ReadCommitted, Isolation::RepeatableRead, Isolation::Serializable]
        .into_iter()
        .try_for_each(|level| check(&db.begin_with(level)?, &db))
}

#[test]
fn keys_take_borrowed_forms() -> Result<()> {
    #[derive(Table, Debug, PartialEq)]
    struct File {
        #[key]
        owner: String,
        #[key]
        hash: Vec<u8>,
    }
    let key = (String::from("ann"), vec![1, 2]);
    let snapshot = db_with([File { owner: key.0.clone(), hash: key.1.clone() }]).snapshot();
    let found = [
        snapshot.get::<File>(("ann", &[1, 2]))?,
        snapshot.get::<File>((&key.0, &key.1[..]))?,
        snapshot.get::<File>(&("ann", &key.1))?,
        snapshot.get::<File>(&key)?,
        snapshot.get_many::<File>(&[("ann", b"\x01\x02")])?.remove(0),
        snapshot.scan(File::PRIMARY).prefix(&key.0).range(&key.1..=&key.1).first()?,
        snapshot.get::<File>(key)?,
    ];
    assert!(found.iter().all(Option::is_some));

    let snapshot = users(2).snapshot();
    assert_eq!([snapshot.get::<User>(&1)?, snapshot.get::<User>((1,))?], [Some(user(1)), Some(user(1))]);
    Ok(())
}

#[test]
fn locking_reads_lock() -> Result<()> {
    let db = users(10);
    let (holder, other) = (db.begin()?, db.begin()?);
    assert_eq!(holder.get_for_update::<User>(1)?, Some(user(1)));
    assert_eq!(holder.get_by_for_update(User::EMAIL, "2@x")?, Some(user(2)));
    assert_eq!(holder.get_for_share::<Contact>(3)?.unwrap().id, 3);
    assert_eq!(holder.get_by_for_share(User::EMAIL, "4@x")?, Some(user(4)));
    for id in [1, 2] {
        assert_fails!(other.get_for_share::<User>(id), Error::LockTimeout { .. });
    }
    for id in [3, 4] {
        assert_eq!(other.get_for_share::<User>(id)?, Some(user(id)));
        assert_fails!(other.get_for_update::<User>(id), Error::LockTimeout { .. });
    }
    assert_eq!(other.get_for_update::<User>(5)?, Some(user(5)));
    Ok(())
}

#[test]
fn a_projection_does_not_fetch_the_long_values_that_it_lacks() -> Result<()> {
    let db = db_with([User { photo: vec![7; 4 << 20], ..user(1) }]);
    let before = db.stats().pool.pages_read;
    assert_eq!(db.snapshot().get::<Contact>(1)?.unwrap().email, "1@x");
    assert_eq!(db.snapshot().scan(User::PRIMARY).select::<Contact>().last()?.unwrap().email, "1@x");
    assert!(db.stats().pool.pages_read < before + 10);
    assert_eq!(db.snapshot().get::<User>(1)?.unwrap().photo.len(), 4 << 20);
    assert!(db.stats().pool.pages_read > before + 100);
    Ok(())
}

#[test]
fn a_missing_table_says_how_to_declare_it() -> Result<()> {
    let db = small().in_memory()?;
    assert_fails!(db.snapshot().get::<User>(1), Error::NoSuchTable { .. }, "user", ".table::<");
    assert_fails!(db.snapshot().scan(User::AGE).prefix(1).select::<Contact>().first(), Error::NoSuchTable { .. });
    assert_fails!(db.write(|tx| tx.insert(&user(1))), Error::NoSuchTable { .. });

    db.create_table(User::definition()?)?;
    db.write(|tx| tx.insert(&user(1)))?;
    assert_eq!(db.snapshot().get::<User>(1)?, Some(user(1)));
    Ok(())
}

#[test]
fn a_struct_works_on_a_table_made_at_run_time_as_far_as_it_fits() -> Result<()> {
    let db = small().in_memory()?;
    let def = TableDef::new("user").column("photo", Type::BYTES).nullable("age", Type::I64).column("team", Type::U8);
    let table = db.create_table(def.column("email", Type::TEXT).column("id", Type::U32).primary_key(["id"]))?;
    db.write(|tx| tx.insert(&user(1)).and(table.insert(tx, ([], -1, 0, "2@x", 2))))?;

    assert_eq!(table.get(&db.snapshot(), 1)?.unwrap().get::<&str>("email")?, "1@x");
    assert_eq!(db.snapshot().get::<User>(1)?, Some(user(1)));
    assert_fails!(db.snapshot().get::<User>(2), Error::InvalidValue { .. }, "age", "-1", "u32");
    assert_fails!(db.snapshot().get_by(User::EMAIL, "1@x"), Error::NoSuchIndex { .. }, "email");
    assert_fails!(db.snapshot().scan(User::EMAIL).count(), Error::NoSuchIndex { .. }, "email");
    Ok(())
}

#[test]
fn a_struct_that_does_not_fit_is_told_every_reason() -> Result<()> {
    let db = small().in_memory()?;
    db.create_table(TableDef::new("user").column("id", Type::U64).column("email", Type::BYTES).primary_key(["id"]))?;
    assert_fails!(db.snapshot().get::<User>(1), Error::Incompatible { .. }, "User", "email", "bytes", "team", "photo");

    db.drop_table("user")?;
    db.create_table(TableDef::new("user").column("id", Type::U64).column("email", Type::TEXT).primary_key(["email"]))?;
    assert_fails!(db.snapshot().get::<Contact>(1), Error::Incompatible { .. }, "another key");
    Ok(())
}

#[test]
fn one_struct_serves_several_databases() -> Result<()> {
    let (first, second) = (users(1), users(2));
    assert_eq!((first.snapshot().get::<User>(1)?, second.snapshot().get::<User>(1)?), (None, Some(user(1))));
    first.close()?;
    assert_fails!(first.snapshot().get::<User>(0), Error::Closed);
    Ok(())
}
