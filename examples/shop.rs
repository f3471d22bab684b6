//! Sixteen threads place orders against shared stock, while a reader audits the shop from snapshots.
//! Then the database is reopened, and must still add up.
//!
//! ```text
//! cargo run --release --example shop
//! ```

use std::thread;
use std::time::{Duration, Instant};

use rowlock::{Db, Decimal, Snapshot, TableDef, TableHandle, Timestamp, Type, asc, desc};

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

fn main() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let shop = Shop::create(Db::open_or_create(dir.path())?)?;
    let start = Instant::now();
    let placed = trade(&shop, start + OPEN_FOR)?;
    let rate = placed as f64 / start.elapsed().as_secs_f64();
    shop.db.close()?;

    let shop = Shop::open(Db::open(dir.path())?)?;
    shop.db.check()?;
    let snapshot = shop.db.snapshot();
    let (stored, takings) = shop.audit(&snapshot)?;
    if stored != placed {
        return Err(format!("{placed} orders were placed, but {stored} are stored").into());
    }
    println!("reopened: {stored} orders for ${takings}, and the stock adds up");
    shop.print_latest_orders(&snapshot, 7)?;
    println!("{rate:.0} durable orders a second from {CLERKS} threads");
    Ok(shop.db.close()?)
}

/// Runs the clerks, and audits their work as they go. Returns how many orders they placed.
fn trade(shop: &Shop, closing_time: Instant) -> Result<u64> {
    thread::scope(|scope| {
        let clerks: Vec<_> = (0..CLERKS).map(|clerk| scope.spawn(move || serve(shop, clerk, closing_time))).collect();
        while Instant::now() < closing_time {
            thread::sleep(Duration::from_millis(500));
            let (orders, takings) = shop.audit(&shop.db.snapshot())?;
            println!("snapshot: {orders} orders for ${takings}, and the stock adds up");
        }
        clerks.into_iter().map(|clerk| clerk.join().expect("a clerk panicked")).sum()
    })
}

/// Serves random customers. Returns how many orders this clerk placed.
fn serve(shop: &Shop, clerk: u64, closing_time: Instant) -> Result<u64> {
    let mut placed = 0;
    while Instant::now() < closing_time {
        let id = placed * CLERKS + clerk;
        let (product, ..) = CATALOGUE[fastrand::usize(..CATALOGUE.len())];
        if shop.place_order(id, fastrand::u32(..CUSTOMERS), product, fastrand::u32(1..=3))? {
            placed += 1;
        }
    }
    Ok(placed)
}

struct Shop {
    db: Db,
    products: TableHandle,
    orders: TableHandle,
}

impl Shop {
    fn create(db: Db) -> Result<Shop> {
        let products = db.create_table(
            TableDef::new("products")
                .column("name", Type::text(20))
                .column("price", Type::decimal(6, 2))
                .column("stock", Type::U32)
                .primary_key(["name"]),
        )?;
        let orders = db.create_table(
            TableDef::new("orders")
                .column("id", Type::U64)
                .column("customer", Type::U32)
                .column("product", Type::text(20))
                .column("quantity", Type::U32)
                .column("total", Type::decimal(8, 2))
                .column("placed", Type::Timestamp)
                .primary_key(["id"])
                .index("by_product", ["product"])
                .index("by_customer", [asc("customer"), desc("placed")]),
        )?;
        db.write(|tx| CATALOGUE.iter().try_for_each(|product| products.insert(tx, product)))?;
        Ok(Shop { db, products, orders })
    }

    fn open(db: Db) -> Result<Shop> {
        Ok(Shop { products: db.table("products")?, orders: db.table("orders")?, db })
    }

    /// Takes the goods from stock and records the order, both or neither. Returns false if too few are left.
    fn place_order(&self, id: u64, customer: u32, name: &str, quantity: u32) -> Result<bool> {
        self.db.write(|tx| {
            // Only orders for the same product wait for this lock.
            let product = self.products.get_for_update(tx, name)?.ok_or("no such product")?;
            let Some(left) = product.get::<u32>("stock")?.checked_sub(quantity) else { return Ok(false) };
            let total = times(product.get("price")?, quantity);
            self.products.set(tx, name, "stock", left)?;
            self.orders.insert(tx, (id, customer, name, quantity, total, Timestamp::now()))?;
            Ok(true)
        })
    }

    /// Checks that whatever has left the stock was ordered and charged for. Returns the orders' count and total.
    ///
    /// A snapshot shows every table at one instant, and never makes a writer wait.
    fn audit(&self, snapshot: &Snapshot) -> Result<(u64, Decimal)> {
        let by_product = self.orders.index("by_product")?;
        let (mut orders, mut takings) = (0, Decimal::default());
        for (name, price, opening_stock) in CATALOGUE {
            let (mut sold, mut charged) = (0, Decimal::default());
            for order in by_product.scan(snapshot).prefix(name) {
                let order = order?;
                orders += 1;
                sold += order.get::<u32>("quantity")?;
                charged = charged.checked_add(order.get("total")?).ok_or("overflow")?;
            }
            let left: u32 = self.products.get(snapshot, name)?.ok_or("no such product")?.get("stock")?;
            if sold + left != opening_stock || charged != times(price, sold) {
                return Err(format!("{name} does not add up: {sold} sold for ${charged}, and {left} left").into());
            }
            takings = takings.checked_add(charged).ok_or("overflow")?;
        }
        Ok((orders, takings))
    }

    fn print_latest_orders(&self, snapshot: &Snapshot, customer: u32) -> Result<()> {
        println!("the latest orders of customer {customer}:");
        for order in self.orders.index("by_customer")?.scan(snapshot).prefix(customer).limit(3) {
            let order = order?;
            let (placed, total): (Timestamp, Decimal) = (order.get("placed")?, order.get("total")?);
            let (quantity, product): (u32, &str) = (order.get("quantity")?, order.get("product")?);
            println!("  {placed}  {quantity} {product} for ${total}");
        }
        Ok(())
    }
}

fn times(price: Decimal, quantity: u32) -> Decimal {
    Decimal::new(price.units() * i128::from(quantity), price.scale())
}
