//! Sixteen threads place orders against shared stock, while a reader audits the shop from snapshots.
//! Then the database is reopened, and must still add up.
//!
//! ```text
//! cargo run --release --example shop
//! ```

use std::thread;
use std::time::{Duration, Instant};

use rowlock::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const CLERKS: u64 = 16;
const CUSTOMERS: u32 = 1_000;
const OPEN_FOR: Duration = Duration::from_secs(3);

/// Each product's name, price and opening stock. The matcha sells out.
const CATALOGUE: [(&str, Decimal, u32); 6] = [
    ("assam", Decimal::new(450, 2), 1_000_000),
    ("darjeeling", Decimal::new(725, 2), 1_000_000),
    ("matcha", Decimal::new(2499, 2), 200),
    ("oolong", Decimal::new(910, 2), 1_000_000),
    ("rooibos", Decimal::new(399, 2), 1_000_000),
    ("sencha", Decimal::new(680, 2), 1_000_000),
];

#[derive(Table)]
struct Product {
    #[key]
    name: String,
    #[column(precision = 6, scale = 2)]
    price: Decimal,
    stock: u32,
}

#[derive(Table)]
#[table(name = "orders", index(BY_CUSTOMER = (customer, desc(placed))))]
struct Order {
    #[key(auto)]
    id: u64,
    customer: u32,
    #[references(Product)]
    product: String,
    quantity: u32,
    #[column(precision = 8, scale = 2)]
    total: Decimal,
    placed: Timestamp,
}

fn main() -> Result<()> {
    let (dir, shop) = (tempfile::tempdir()?, Db::builder().table::<Product>().table::<Order>());
    let db = shop.clone().open_or_create(dir.path())?;
    db.write(|tx| tx.load(CATALOGUE.map(|(name, price, stock)| Product { name: name.into(), price, stock })))?;
    let start = Instant::now();
    let placed = trade(&db, start + OPEN_FOR)?;
    let rate = placed as f64 / start.elapsed().as_secs_f64();
    db.close()?;

    let db = shop.open(dir.path())?;
    db.check()?;
    let snapshot = db.snapshot();
    let (stored, takings) = audit(&snapshot)?;
    if stored != placed {
        return Err(format!("{placed} orders were placed, but {stored} are stored").into());
    }
    println!("reopened: {stored} orders for ${takings}, and the stock adds up");
    print_latest_orders(&snapshot, 7)?;
    println!("{rate:.0} durable orders a second from {CLERKS} threads");
    Ok(db.close()?)
}

/// Runs the clerks, and audits their work as they go. Returns how many orders they placed.
fn trade(db: &Db, closing_time: Instant) -> Result<u64> {
    thread::scope(|scope| {
        let clerks: Vec<_> = (0..CLERKS).map(|_| scope.spawn(|| serve(db, closing_time))).collect();
        while Instant::now() < closing_time {
            thread::sleep(Duration::from_millis(500));
            let (orders, takings) = audit(&db.snapshot())?;
            println!("snapshot: {orders} orders for ${takings}, and the stock adds up");
        }
        clerks.into_iter().map(|clerk| clerk.join().expect("a clerk panicked")).sum()
    })
}

/// Serves random customers. Returns how many orders this clerk placed.
fn serve(db: &Db, closing_time: Instant) -> Result<u64> {
    let mut placed = 0;
    while Instant::now() < closing_time {
        let (product, ..) = CATALOGUE[fastrand::usize(..CATALOGUE.len())];
        placed += u64::from(place_order(db, fastrand::u32(..CUSTOMERS), product, fastrand::u32(1..=3))?);
    }
    Ok(placed)
}

/// Takes the goods from stock and records the order, both or neither. Returns false if too few are left.
fn place_order(db: &Db, customer: u32, name: &str, quantity: u32) -> Result<bool> {
    db.write(|tx| {
        // Only orders for the same product wait for this lock.
        let product = tx.get_for_update::<Product>(name)?.ok_or("no such product")?;
        let Some(left) = product.stock.checked_sub(quantity) else { return Ok(false) };
        tx.set(name, Product::STOCK, left)?;
        let total = times(product.price, quantity);
        tx.insert(&Order { id: auto(), customer, product: product.name, quantity, total, placed: Timestamp::now() })?;
        Ok(true)
    })
}

/// Checks that whatever has left the stock was ordered and charged for. Returns the orders' count and total.
///
/// A snapshot shows every table at one instant, and never makes a writer wait.
fn audit(snapshot: &Snapshot) -> Result<(u64, Decimal)> {
    let (mut orders, mut takings) = (0, Decimal::default());
    for (name, price, opening_stock) in CATALOGUE {
        let (mut sold, mut charged) = (0, Decimal::default());
        for order in snapshot.scan(Order::PRODUCT).prefix(name) {
            let order = order?;
            orders += 1;
            sold += order.quantity;
            charged = charged.checked_add(order.total).ok_or("overflow")?;
        }
        let left = snapshot.get::<Product>(name)?.ok_or("no such product")?.stock;
        if sold + left != opening_stock || charged != times(price, sold) {
            return Err(format!("{name} does not add up: {sold} sold for ${charged}, and {left} left").into());
        }
        takings = takings.checked_add(charged).ok_or("overflow")?;
    }
    Ok((orders, takings))
}

fn print_latest_orders(snapshot: &Snapshot, customer: u32) -> Result<()> {
    println!("the latest orders of customer {customer}:");
    for order in snapshot.scan(Order::BY_CUSTOMER).prefix(customer).limit(3) {
        let Order { placed, quantity, product, total, .. } = order?;
        println!("  {placed}  {quantity} {product} for ${total}");
    }
    Ok(())
}

fn times(price: Decimal, quantity: u32) -> Decimal {
    Decimal::new(price.units() * i128::from(quantity), price.scale())
}
