//! Structs with no `#[key]`.

use rowlock::prelude::*;

use crate::harness::{all, assert_fails, db_with, insert, open_with, reopenable};

#[derive(Table, Debug, PartialEq)]
#[table(name = "seat")]
struct Loose {
    number: u64,
    #[index]
    price: u32,
}

#[derive(Table, Debug, PartialEq)]
#[table(name = "seat")]
struct Seat {
    #[unique]
    holder: Option<String>,
    #[unique]
    number: u64,
    #[index]
    price: u32,
}

fn seat(number: u64, price: u32) -> Seat {
    Seat { holder: None, number, price }
}

#[test]
fn with_no_unique_index_the_key_is_a_row_id() -> Result<()> {
    let db = db_with::<Loose>([]);
    let ids = insert(&db, [5, 5, 7].map(|number| Loose { number, price: 1 }));
    assert!(ids.is_sorted() && ids[0] != ids[1]);
    db.write(|tx| {
        tx.delete::<Loose>(ids[0])?;
        tx.set(ids[1], Loose::NUMBER, 6)?;
        tx.modify::<Loose>(ids[2], |seat| seat.number += 1)
    })?;
    assert_eq!(db.snapshot().get::<Loose>(ids[1])?, Some(Loose { number: 6, price: 1 }));
    let mut scan = db.snapshot().scan(Loose::PRICE).prefix(1).range(ids[2]..);
    let row = scan.next_ref()?.unwrap();
    assert_eq!((row.row_id()?, row.get(Loose::NUMBER)?), (ids[2], 8));
    Ok(())
}

/// The table has seats 30, 10 and 20, at a price of 1.
fn check_calls_by_number(db: &Db) -> Result<()> {
    let tx = db.begin()?;
    assert_eq!(tx.insert(&seat(40, 4))?, 40);
    let clash = tx.insert(&seat(40, 5)).unwrap_err();
    assert!(clash.is_duplicate(Seat::NUMBER) && clash.is_duplicate(Seat::PRIMARY) && !clash.is_duplicate(Seat::HOLDER));
    assert_eq!((tx.get::<Seat>(10)?, tx.get::<Seat>(1)?), (Some(seat(10, 1)), None));
    assert_eq!(tx.get_for_update::<Seat>(20)?, Some(seat(20, 1)));
    assert_eq!(tx.get_many::<Seat>([30, 1])?, [Some(seat(30, 1)), None]);

    tx.update(&seat(10, 2))?;
    tx.upsert(&seat(20, 3))?;
    tx.upsert(&seat(50, 5))?;
    tx.modify::<Seat>(30, |seat| seat.number = 35)?;
    tx.set(35, Seat::PRICE, 6)?;
    assert_eq!((tx.delete::<Seat>(40)?, tx.delete::<Seat>(1)?), (true, false));
    assert_fails!(tx.update(&seat(1, 0)), Error::NoSuchRow { .. }, "(1)");
    assert_fails!(tx.set(1, Seat::PRICE, 0), Error::NoSuchRow { .. }, "(1)");

    let (_, version) = tx.get_versioned::<Seat>(50)?.unwrap();
    tx.update_if(&seat(50, 7), version)?;
    assert_fails!(tx.delete_if::<Seat>(50, version), Error::RowChanged { .. });
    assert_fails!(tx.delete_if::<Seat>(1, version), Error::RowChanged { .. });
    assert_eq!(tx.scan(Seat::NUMBER).range(50..).update_all(|seat| seat.price += 1)?, 1);
    tx.commit()?;
    assert_eq!(all::<Seat>(db), [seat(10, 2), seat(20, 3), seat(35, 6), seat(50, 8)]);
    Ok(())
}

#[test]
fn the_first_unique_index_of_required_fields_is_the_key() -> Result<()> {
    let db = db_with([30, 10, 20].map(|number| seat(number, 1)));
    assert_eq!(db.snapshot().scan(Seat::PRICE).prefix(1).range(20..).count()?, 2);
    check_calls_by_number(&db)
}

#[test]
fn it_is_the_key_even_if_the_table_was_made_without_it() -> Result<()> {
    let disk = reopenable();
    insert(&open_with::<Loose>(&disk)?, [30, 10, 20].map(|number| Loose { number, price: 1 }));
    let db = open_with::<Seat>(&disk)?;
    assert_fails!(db.snapshot().scan(Seat::PRICE).prefix(1).range(20..).count(), Error::Misuse { .. }, "price");
    check_calls_by_number(&db)?;
    drop(db);
    assert_eq!(all::<Loose>(&open_with::<Loose>(&disk)?).len(), 4);
    Ok(())
}
