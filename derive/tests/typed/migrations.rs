//! Migrations, which run once at open.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use rowlock::prelude::*;
use rowlock::vfs::SimulatedDisk;
use rowlock::{Alteration, Builder, ColumnDef, TableDef, Type};

use crate::harness::{User, all, assert_fails, insert, open_with, reopenable, small, user};

#[derive(Table, Debug, PartialEq)]
#[table(name = "price")]
struct Old {
    #[key]
    id: u64,
    text: String,
}

#[derive(Table, Debug, PartialEq)]
#[table(name = "price")]
struct New {
    #[key]
    id: u64,
    #[index]
    cents: u32,
}

fn text_to_cents(tx: &Txn) -> Result<()> {
    tx.alter_table("price", Alteration::add_column(ColumnDef::new("cents", Type::U32).default(0)))?;
    for old in tx.scan(Old::ID) {
        let old = old?;
        tx.update(&New { id: old.id, cents: old.text.parse().unwrap() })?;
    }
    tx.alter_table("price", Alteration::drop_column("text"))
}

fn with_old_price(disk: Builder) -> Builder {
    insert(&open_with::<Old>(&disk).unwrap(), [Old { id: 1, text: "250".into() }]);
    disk
}

#[test]
fn a_migration_runs_once_and_before_the_comparison() -> Result<()> {
    let disk = with_old_price(reopenable());
    assert_fails!(open_with::<New>(&disk), Error::Incompatible { .. });
    let disk = disk.migration(1, text_to_cents);
    for _ in 0..2 {
        assert_eq!(open_with::<New>(&disk)?.snapshot().get_by(New::CENTS, 250)?, Some(New { id: 1, cents: 250 }));
    }
    Ok(())
}

#[test]
fn those_that_have_not_run_run_by_number() -> Result<()> {
    let (disk, (sender, ran)) = (reopenable(), mpsc::channel());
    let open = |numbers: &[u64]| {
        let add = |builder: Builder, &number: &u64| {
            let sender = sender.clone();
            builder.migration(number, move |_| Ok(_ = sender.send(number)))
        };
        numbers.iter().fold(disk.clone(), add).open_or_create("db").map(|_| Vec::from_iter(ran.try_iter()))
    };
    assert_eq!(open(&[30, 10])?, [10, 30]);
    assert_eq!(open(&[40, 30, 20, 10])?, [20, 40]);
    assert_fails!(open(&[50, 60, 60]), Error::Misuse { .. }, "60");
    assert_eq!(open(&[50])?, [50]);
    Ok(())
}

#[test]
fn a_new_database_has_nothing_to_migrate() -> Result<()> {
    let disk = reopenable().migration(1, |tx| {
        tx.create_table(User::definition()?)?;
        text_to_cents(tx)
    });
    let db = open_with::<New>(&disk)?;
    assert_eq!(db.table_names(), ["price"]);
    drop(db);
    assert_eq!(open_with::<New>(&disk)?.table_names(), ["price"]);
    assert_fails!(disk.migration(2, |tx| tx.insert(&user(1)).map(drop)).open("db"), Error::NoSuchTable { .. }, "user");
    Ok(())
}

#[test]
fn any_failure_undoes_every_migration_and_unlocks_the_directory() -> Result<()> {
    let disk = with_old_price(reopenable());
    let migrating = disk.clone().migration(1, text_to_cents);
    assert_fails!(migrating.clone().migration(2, |_| Err(Error::Cancelled)).open("db"), Error::Cancelled);
    assert_fails!(open_with::<Old>(&migrating), Error::Incompatible { .. });
    let panicking = migrating.clone().migration(2, |_| panic!("in a migration"));
    assert!(catch_unwind(AssertUnwindSafe(|| panicking.open("db"))).is_err());

    let (sender, _kept) = mpsc::channel();
    let leaking = disk.clone().migration(1, move |tx| {
        sender.send(tx.scan(Old::ID)).unwrap();
        Err(Error::Cancelled)
    });
    assert_fails!(leaking.open("db"), Error::Cancelled);

    assert_eq!(all::<Old>(&open_with::<Old>(&disk)?), [Old { id: 1, text: "250".into() }]);
    assert_eq!(all::<New>(&open_with::<New>(&migrating)?), [New { id: 1, cents: 250 }]);
    Ok(())
}

#[test]
fn a_power_cut_during_the_open_leaves_all_of_it_or_none() -> Result<()> {
    let upgrade = |files: &SimulatedDisk| {
        small().vfs(files.clone()).migration(1, text_to_cents).table::<User>().table::<New>().open("db")
    };
    let original = SimulatedDisk::new(1);
    drop(with_old_price(small().vfs(original.clone())));
    for cut in 1.. {
        let files = original.reboot_with(cut);
        files.cut_power_at(files.calls() + cut);
        let finished = upgrade(&files).is_ok();

        let files = files.reboot();
        let db = small().vfs(files.clone()).open("db")?;
        match db.table_names().len() {
            1 => assert!(!finished && all::<Old>(&db).len() == 1),
            _ => assert_eq!(db.snapshot().scan(New::CENTS).count()?, 1),
        }
        drop(db);
        assert_eq!(all::<New>(&upgrade(&files)?), [New { id: 1, cents: 250 }]);
        if finished {
            break;
        }
    }
    Ok(())
}

#[test]
fn a_migration_can_fill_a_table_of_a_new_database() -> Result<()> {
    let disk = reopenable().migration(1, |tx| tx.insert(&user(1)).map(drop));
    let disk = disk.migration(2, |tx| tx.alter_table("user", Alteration::drop_column("photo")));
    for _ in 0..2 {
        assert_eq!(all::<User>(&open_with::<User>(&disk)?), [user(1)]);
    }
    Ok(())
}

#[test]
fn a_migration_does_not_wait_for_the_rows_of_an_interrupted_one() -> Result<()> {
    let disk = reopenable();
    let db = open_with::<Old>(&disk)?;
    let tx = db.begin()?;
    (0..12_000).try_for_each(|id| tx.insert(&Old { id, text: "1".into() }).map(drop))?;
    db.close()?;
    let disk = disk.migration(1, |tx| tx.insert(&Old { id: 0, text: "2".into() }).map(drop));
    assert_eq!(all::<Old>(&open_with::<Old>(&disk)?), [Old { id: 0, text: "2".into() }]);
    Ok(())
}

#[test]
fn a_program_from_before_a_table_was_renamed_does_not_start_an_empty_one() -> Result<()> {
    let disk = with_old_price(reopenable());
    let named = |name: &str| TableDef::new(name).column("id", Type::U64).column("text", Type::TEXT).primary_key(["id"]);
    for (old, new) in [("price", "cost"), ("cost", "fee")] {
        disk.clone().declare(named(new).was(old)).open("db")?;
        assert_fails!(open_with::<Old>(&disk), Error::Incompatible { .. }, "price", new);
    }
    assert_eq!(open_with::<Old>(&disk.declare(named("fee")))?.table_names(), ["fee", "price"]);
    Ok(())
}

#[test]
fn a_migration_can_fill_and_index_a_newly_declared_table() -> Result<()> {
    for disk in [reopenable(), with_old_price(reopenable())] {
        let disk = disk.migration(1, |tx| {
            tx.insert(&user(1))?;
            tx.alter_table("user", Alteration::add_index(rowlock::IndexDef::new("extra", ["team"])))
        });
        let db = open_with::<User>(&disk)?;
        assert_eq!(db.table("user")?.index("extra")?.scan(&db.snapshot()).count()?, 1);
    }
    Ok(())
}

#[test]
fn rows_that_a_migration_cannot_add_to_a_new_database_fail_the_open() {
    let disk = reopenable().migration(1, |tx| tx.insert(&Old { id: 1, text: "250".into() }).map(drop));
    assert_fails!(open_with::<New>(&disk), Error::Incompatible { .. }, "text");
    assert_fails!(open_with::<User>(&disk), Error::NoSuchTable { .. }, "price");
}
