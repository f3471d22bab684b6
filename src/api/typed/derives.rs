//! The derive macros, documented here so that their examples can use this crate.

/// Makes a struct a table: each field is a column, and each value a row.
///
/// ```
/// use rowlock::prelude::*;
///
/// #[derive(Table)]
/// struct Customer {
///     #[key(auto)]
///     id: u64,
///     #[unique(ignore_case)]
///     email: String,
/// }
///
/// #[derive(Table)]
/// #[table(name = "orders", index(BY_CUSTOMER = (customer, desc(placed))))]
/// struct Order {
///     #[key(auto)]
///     id: u64,
///     #[references(Customer, on_delete = cascade)]
///     customer: u64,
///     placed: Timestamp,
///     note: Option<String>,
/// }
///
/// let db = Db::builder().table::<Customer>().table::<Order>().in_memory()?;
/// let order = db.write(|tx| {
///     let customer = tx.insert(&Customer { id: auto(), email: "ann@example.com".into() })?;
///     tx.insert(&Order { id: auto(), customer, placed: Timestamp::now(), note: None })
/// })?;
/// db.write(|tx| tx.set(order, Order::NOTE, "ring twice"))?;
///
/// let snapshot = db.snapshot();
/// let ann = snapshot.get_by(Customer::EMAIL, "Ann@Example.com")?.expect("it was committed");
/// let latest = snapshot.scan(Order::BY_CUSTOMER).prefix(ann.id).first()?.expect("she has one");
/// assert_eq!(latest.note.as_deref(), Some("ring twice"));
/// # Ok::<(), rowlock::Error>(())
/// ```
///
/// A field is a [`Field`](trait@crate::Field), or an `Option` of one if its column allows NULL.
/// [`Builder::table`](crate::Builder::table) says what happens when the struct changes.
///
/// # On the struct
///
/// | in `#[table(..)]` | means |
/// |---|---|
/// | `name = "orders"` | The table's name. The default is the struct's, in snake case. |
/// | `was = "old"` | A table that still has this name is renamed at open. |
/// | `temporary` | The table is never logged, and is gone at close. |
/// | `tablespace = "small"` | The table shares a file with others. Opening creates that, and moves the table in. |
/// | `index(NAME = (a, b))` | An index, with the constant `NAME`. It is stored as `name`. |
/// | `unique(NAME = (a, b))` | The same, but no two rows have equal values, unless one of those is `None`. |
/// | `key = (a, b)` | The key, if its order is not that of the fields. |
/// | `references(NAME = (a, b), Parent, ..)` | A foreign key of several fields, with the options below. |
///
/// A part of an index can be `desc(a)` or `ignore_case(a)`, or both. A part of the key can be `desc(a)`.
///
/// # On a field
///
/// | attribute | means |
/// |---|---|
/// | `#[key]`, `#[key(desc)]` | The field is the key, or with others a part of it, in the fields' order. |
/// | `#[key(auto)]` | An insert generates it if it is [`auto()`](crate::auto). |
/// | `#[key(auto, start = 100, stride = 10)]` | The first generated key, and the step. Both are 1 by default. |
/// | `#[index]`, `#[unique]` | An index on the field. They take `desc`, `ignore_case` and `name = ".."`. |
/// | `#[references(Parent)]` | A foreign key to the key of `Parent`, which may be `Self`. `None` refers to nothing. |
/// | `#[references(Parent, on_delete = cascade)]` | Or `set_null`, or the default `restrict`. `on_update` is alike. |
/// | `#[references(Parent, deferred)]` | It is checked at commit. |
/// | `#[references(Parent, index = EMAIL)]` | It refers to that unique index. It also takes `name = ".."`. |
/// | `#[column(name = "type")]` | The column's name. The default is the field's. |
/// | `#[column(was = "old")]` | A column that still has this name is renamed at open. |
/// | `#[column(default)]`, `#[column(default = 5)]` | The value in rows that were written without the field. |
/// | `#[column(max_len = 40)]` | The most characters of text, or bytes. |
/// | `#[column(precision = 10, scale = 2)]` | A decimal's digits in all, and after the point. |
/// | `#[column(json)]` | Any serde value, as JSON text. It needs the feature `serde`. |
///
/// A default is worked out at each open, so it should be a constant.
///
/// With no key, the first unique index whose fields are required and heed case is the key. If there is none, the key is
/// a hidden [`RowId`](crate::RowId).
///
/// # Constants
///
/// Each field gets a constant of its name in capitals, which is a [`Column`](crate::Column). It is also an
/// [`Index`](crate::Index) if the field is the whole key, has `#[index]` or `#[unique]`, or has `#[references]` and
/// leads no other index. [`PRIMARY`](crate::Table::PRIMARY) is the key as an index.
pub use rowlock_derive::Table;

/// Makes a struct of some of a table's fields, with their names and types, readable in place of the whole row.
///
/// Other columns are neither decoded nor, if they are long, fetched. If an index has all of the fields, counting the
/// key's, its scan does not visit the table.
///
/// ```
/// use rowlock::prelude::*;
///
/// #[derive(Table)]
/// struct Article {
///     #[key]
///     id: u64,
///     #[index]
///     title: String,
///     body: String,
/// }
///
/// #[derive(Projection)]
/// #[projection(Article)]
/// struct Headline {
///     id: u64,
///     title: String,
/// }
///
/// let db = Db::builder().table::<Article>().in_memory()?;
/// db.write(|tx| tx.insert(&Article { id: 7, title: "Gap locks".into(), body: "...".into() }))?;
/// assert_eq!(db.snapshot().get::<Headline>(7)?.unwrap().title, "Gap locks");
/// assert_eq!(db.snapshot().scan(Article::TITLE).select::<Headline>().first()?.unwrap().id, 7);
/// # Ok::<(), rowlock::Error>(())
/// ```
pub use rowlock_derive::Projection;

/// Makes a newtype or a fieldless enum a type that fields can have.
///
/// A newtype is stored as its one field is. Give each table's id one: keys and prefixes are positional, so only their
/// types keep a customer's id from being taken for an order's.
///
/// An enum is stored by its variant's name, or by the one in `#[field(name = "..")]`, and an index has the variants in
/// the order of their declaration. Variants can be added later.
///
/// ```
/// use rowlock::prelude::*;
///
/// #[derive(Field, Clone, Copy, Debug, PartialEq)]
/// struct TicketId(u64);
///
/// #[derive(Field)]
/// enum Priority {
///     Low,
///     #[field(name = "Normal")]
///     Medium,
///     High,
/// }
///
/// #[derive(Table)]
/// struct Ticket {
///     #[key(auto)]
///     id: TicketId,
///     #[index]
///     priority: Priority,
/// }
///
/// let db = Db::builder().table::<Ticket>().in_memory()?;
/// assert_eq!(db.write(|tx| tx.insert(&Ticket { id: auto(), priority: Priority::High }))?, TicketId(1));
/// assert_eq!(db.snapshot().scan(Ticket::PRIORITY).range(Priority::Medium..).count()?, 1);
/// # Ok::<(), rowlock::Error>(())
/// ```
pub use rowlock_derive::Field;
