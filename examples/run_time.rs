//! The run-time API, as a tool or a query layer would use it: no struct knows this table.
//!
//! It defines a table from values, loads it in bulk, changes its schema, and prints whatever columns it then has.

use std::ops::ControlFlow;

use rowlock::{
    Alteration, BuildOptions, ColumnDef, Db, IndexDef, OnProgress, Result, Snapshot, TableDef, Type, Value, desc,
};

const READINGS: u32 = 100_000;

fn main() -> Result<()> {
    let db = Db::in_memory()?;
    let id = ColumnDef::new("id", Type::U64).auto_increment(1, 1);
    let columns = TableDef::new("reading").with_column(id).column("sensor", Type::TEXT).column("value", Type::I16);
    let readings = db.create_table(columns.primary_key(["id"]))?;

    // A row is a tuple, or a list of values.
    let reading = |i: u32| (Value::Auto, format!("sensor-{}", i % 100), i % 997);
    db.write(|tx| readings.load(tx, (0..READINGS).map(reading)))?;
    let before = db.snapshot();

    // Schema changes are part of their transaction. These rewrite no row.
    db.write(|tx| {
        tx.alter_table("reading", Alteration::add_column(ColumnDef::new("unit", Type::TEXT).default("mV")))?;
        tx.alter_table("reading", Alteration::widen_column("value", Type::I32))?;
        readings.insert(tx, vec![Value::Auto, "sensor-7".into(), 100_000.into(), Value::Default])
    })?;

    // Other threads could go on writing meanwhile.
    let by_sensor = IndexDef::new("by_sensor", ["sensor".into(), desc("value")]);
    let options = BuildOptions::new().progress(OnProgress::new(|progress| {
        if progress.total == Some(progress.done) {
            println!("{:?}: {} rows of {}", progress.task, progress.done, progress.subject);
        }
        ControlFlow::Continue(())
    }));
    db.alter_table_with("reading", Alteration::add_index(by_sensor), &options)?;

    let highest = readings.index("by_sensor")?.get(&db.snapshot(), "sensor-7")?.expect("it has readings");
    assert_eq!((highest.get::<i32>("value")?, highest.get::<&str>("unit")?), (100_000, "mV"));
    print_last_rows("A snapshot from before the changes", &before)?;
    print_last_rows("One from after", &db.snapshot())
}

fn print_last_rows(title: &str, snapshot: &Snapshot) -> Result<()> {
    for name in snapshot.table_names() {
        let definition = snapshot.definition(&name).expect("it is listed");
        println!("\n{title}, table {name}:");
        print_line(definition.columns().iter().map(|column| format!("{} {}", column.name(), column.ty())));
        for row in snapshot.table(&name)?.scan(snapshot).rev().limit(3) {
            print_line(row?.values()?);
        }
    }
    Ok(())
}

fn print_line(cells: impl IntoIterator<Item = impl std::fmt::Display>) {
    println!("{}", cells.into_iter().map(|cell| format!("{cell:14}")).collect::<String>().trim_end());
}
