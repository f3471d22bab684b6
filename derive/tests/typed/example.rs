//! A shop, from its structs to its job queue.

use std::env;
use std::process::Command;

use rowlock::prelude::*;

#[rustfmt::skip]
#[derive(Table)]
#[table(name = "stock")]
struct Stock { #[key] sku: String, on_hand: u32 }

#[rustfmt::skip]
#[derive(Table)]
#[table(name = "orders", index(BY_CUSTOMER = (customer, placed)))]
struct Order {
    #[key(auto)] id: u64,
    #[references(Customer)] customer: u64,
    placed: Timestamp,
    #[column(default)] note: Option<String>, // added in a later version of the program: no migration code
}

#[rustfmt::skip]
#[derive(Table)]
#[table(name = "job")]
struct Job {
    #[key(auto)] id: u64,
    #[references(Order, on_delete = cascade)] order: u64,
    #[index] run_at: Timestamp, // gives Job::RUN_AT
}

#[derive(Table)]
struct Customer {
    #[key(auto)]
    id: u64,
    #[unique]
    email: String,
}

#[derive(Debug)]
enum ShopError {
    UnknownSku,
    OutOfStock,
    Db(Error),
}

impl From<Error> for ShopError {
    fn from(error: Error) -> ShopError {
        ShopError::Db(error)
    }
}

#[rustfmt::skip]
fn shop(sku: &str, quantity: u32, customer: u64, now: Timestamp) -> Result<Vec<u64>, ShopError> {
    let db = Db::builder().table::<Customer>().table::<Stock>().table::<Order>().table::<Job>().open_or_create("shop")?;

    // Ok commits durably. Err or a panic rolls back. A deadlock or write conflict reruns the closure.
    let order = db.write(|tx| {
        let mut stock = tx.get_for_update::<Stock>(sku)?.ok_or(ShopError::UnknownSku)?; // waits for this row only
        stock.on_hand = stock.on_hand.checked_sub(quantity).ok_or(ShopError::OutOfStock)?;
        tx.update(&stock)?;
        let order = tx.insert(&Order { id: auto(), customer, placed: now, note: None })?;
        tx.insert(&Job { id: auto(), order, run_at: now })?;
        Ok::<_, ShopError>(order)
    })?; // insert returned the key; auto keys start at 1, and auto() is 0 of any integer or newtype

    // A job queue with any number of workers.
    let tx = db.begin_with(Isolation::ReadCommitted)?;
    if let Some(job) = tx.scan(Job::RUN_AT).range(..=now).for_update().skip_locked().first()? {
        tx.delete::<Job>(job.id)?;
    }
    tx.commit()?;

    // The iterator owns its snapshot, so a function can return it.
    let history = db.snapshot().scan(Order::BY_CUSTOMER).prefix((customer,)).rev();

    let history: Vec<u64> = history.map(|order| Ok(order?.id)).collect::<Result<_>>()?;
    assert_eq!(history[0], order);
    Ok(history)
}

/// The shop keeps its files in the working directory, so the test starts itself again in an empty one.
#[test]
fn a_shop_takes_orders_and_works_off_their_jobs() {
    const IS_CHILD: &str = "ROWLOCK_TEST_SHOP";
    if env::var_os(IS_CHILD).is_some() {
        return run_the_shop().unwrap();
    }
    let (dir, mut command) = (tempfile::tempdir().unwrap(), Command::new(env::current_exe().unwrap()));
    let child = command.arg("example::a_shop").env(IS_CHILD, "1").current_dir(&dir).output().unwrap();
    assert!(child.status.success() && dir.path().join("shop").is_dir(), "{}", String::from_utf8_lossy(&child.stdout));
}

fn run_the_shop() -> Result<(), ShopError> {
    let at = Timestamp::from_micros;
    let db = Db::builder().table::<Customer>().table::<Stock>().open_or_create("shop")?;
    let ann = Customer { id: auto(), email: "ann@example.com".into() };
    let customer = db.write(|tx| tx.insert(&Stock { sku: "tea".into(), on_hand: 5 }).and(tx.insert(&ann)))?;
    assert!(db.write(|tx| tx.insert(&ann)).unwrap_err().is_duplicate(Customer::EMAIL));
    drop(db);

    assert_eq!(shop("tea", 2, customer, at(10))?, [1]);
    assert_eq!(shop("tea", 2, customer, at(20))?.len(), 2);
    assert!(matches!(shop("tea", 2, customer, at(30)), Err(ShopError::OutOfStock)));
    assert!(matches!(shop("gin", 1, customer, at(30)), Err(ShopError::UnknownSku)));
    assert!(matches!(shop("tea", 1, customer + 1, at(30)), Err(ShopError::Db(Error::ForeignKey { .. }))));

    let snapshot = Db::open("shop")?.snapshot();
    assert_eq!(snapshot.get::<Stock>("tea")?.unwrap().on_hand, 1);
    assert_eq!(snapshot.scan(Job::PRIMARY).count()?, 0);
    Ok(())
}
