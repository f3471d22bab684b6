use rowlock::prelude::*;

#[derive(Field)]
struct OrderId(u64);

#[derive(Table)]
struct Order {
    #[key]
    id: OrderId,
    #[index]
    day: u32,
}

#[derive(Table)]
struct Line {
    text: String,
}

fn wrong_keys(tx: &Txn) {
    let _ = tx.get::<Order>(7u64);
    let _ = tx.scan(Order::DAY).prefix("monday");
    let _ = tx.scan(Order::DAY).range("a".."b");
    let _ = tx.set(OrderId(7), Order::DAY, "monday");
}

fn another_tables_index(tx: &Txn, line: &mut Line) {
    let _: Option<Line> = tx.scan(Order::DAY).first().unwrap();
    let _ = tx.get_by_into(Order::DAY, 1, line);
}

fn no_key(tx: &Txn, line: &Line) {
    let _ = tx.update(line);
}

fn main() {}
