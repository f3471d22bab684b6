//! What an application says about a table.

use super::ForeignKey;
use crate::schema::value::Type;

/// The name of every table's primary key, as an index.
pub(crate) const PRIMARY: &str = "primary";

/// A table's columns, primary key, indexes and foreign keys. It is checked when the table is created.
///
/// ```
/// use rowlock::{TableDef, Type, asc, desc};
///
/// let orders = TableDef::new("orders")
///     .column("id", Type::U64)
///     .column("customer", Type::U64)
///     .column("placed", Type::Timestamp)
///     .nullable("receipt", Type::text(40))
///     .primary_key(["id"])
///     .index("by_customer", [asc("customer"), desc("placed")])
///     .unique_index("by_receipt", ["receipt"]);
/// assert_eq!(orders.columns()[2].name(), "placed");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableDef {
    pub(super) name: String,
    pub(super) columns: Vec<ColumnDef>,
    pub(super) key: Vec<KeyPart>,
    pub(super) indexes: Vec<IndexDef>,
    pub(super) foreign_keys: Vec<ForeignKey>,
    pub(super) metadata: Vec<u8>,
}

impl TableDef {
    /// Starts a table with no columns. Names of tables, columns and indexes are case-sensitive.
    pub fn new(name: impl Into<String>) -> TableDef {
        TableDef {
            name: name.into(),
            columns: Vec::new(),
            key: Vec::new(),
            indexes: Vec::new(),
            foreign_keys: Vec::new(),
            metadata: Vec::new(),
        }
    }

    /// Adds a column that refuses NULL.
    #[must_use]
    pub fn column(mut self, name: impl Into<String>, ty: Type) -> TableDef {
        self.columns.push(ColumnDef { name: name.into(), ty, nullable: false });
        self
    }

    /// Adds a column that allows NULL.
    #[must_use]
    pub fn nullable(mut self, name: impl Into<String>, ty: Type) -> TableDef {
        self.columns.push(ColumnDef { name: name.into(), ty, nullable: true });
        self
    }

    /// Sets the primary key, which orders the rows. Every table needs one, and its columns must refuse NULL.
    #[must_use]
    pub fn primary_key(mut self, parts: impl IntoIterator<Item = impl Into<KeyPart>>) -> TableDef {
        self.key = collect(parts);
        self
    }

    /// Adds an index. NULL comes first in an ascending part. The name `primary` is reserved for the primary key.
    #[must_use]
    pub fn index(mut self, name: impl Into<String>, parts: impl IntoIterator<Item = impl Into<KeyPart>>) -> TableDef {
        self.indexes.push(IndexDef { name: name.into(), parts: collect(parts), unique: false });
        self
    }

    /// Adds an index in which no two rows have the same values, unless one of those is NULL.
    #[must_use]
    pub fn unique_index(
        mut self,
        name: impl Into<String>,
        parts: impl IntoIterator<Item = impl Into<KeyPart>>,
    ) -> TableDef {
        self.indexes.push(IndexDef { name: name.into(), parts: collect(parts), unique: true });
        self
    }

    /// Adds a foreign key. Unless its columns, in order, lead the primary key or an index, the table also gets an index
    /// on them, named after the key.
    #[must_use]
    pub fn foreign_key(mut self, key: ForeignKey) -> TableDef {
        self.foreign_keys.push(key);
        self
    }

    /// Sets bytes of the application's own, which are stored with the definition and never interpreted.
    #[must_use]
    pub fn metadata(mut self, bytes: impl Into<Vec<u8>>) -> TableDef {
        self.metadata = bytes.into();
        self
    }

    /// The table's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns, in the order of a row's values.
    pub fn columns(&self) -> &[ColumnDef] {
        &self.columns
    }

    /// The parts of the primary key.
    pub fn key(&self) -> &[KeyPart] {
        &self.key
    }

    /// The secondary indexes.
    pub fn indexes(&self) -> &[IndexDef] {
        &self.indexes
    }

    /// The foreign keys from this table to its parents.
    pub fn foreign_keys(&self) -> &[ForeignKey] {
        &self.foreign_keys
    }

    /// The bytes given to [`metadata`](Self::metadata), or none.
    pub fn metadata_bytes(&self) -> &[u8] {
        &self.metadata
    }
}

fn collect(parts: impl IntoIterator<Item = impl Into<KeyPart>>) -> Vec<KeyPart> {
    parts.into_iter().map(Into::into).collect()
}

/// A column of a [`TableDef`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDef {
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) nullable: bool,
}

impl ColumnDef {
    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The column's type.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Whether the column allows NULL.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }
}

/// A secondary index of a [`TableDef`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexDef {
    pub(super) name: String,
    pub(super) parts: Vec<KeyPart>,
    pub(super) unique: bool,
}

impl IndexDef {
    /// The index's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The index's own parts. Rows that are equal in these are in the order of the primary key.
    pub fn parts(&self) -> &[KeyPart] {
        &self.parts
    }

    /// Whether the index refuses duplicates.
    pub fn is_unique(&self) -> bool {
        self.unique
    }
}

/// A column of a key or index, and its direction: [`asc`], [`desc`], or a bare name, which ascends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPart {
    pub(super) column: String,
    pub(super) descending: bool,
}

impl KeyPart {
    /// The column's name.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// Whether the largest value comes first.
    pub fn is_descending(&self) -> bool {
        self.descending
    }
}

/// A key part with the smallest value first, and NULL before that.
pub fn asc(column: impl Into<String>) -> KeyPart {
    KeyPart { column: column.into(), descending: false }
}

/// A key part with the largest value first, and NULL last.
pub fn desc(column: impl Into<String>) -> KeyPart {
    KeyPart { column: column.into(), descending: true }
}

impl<T: AsRef<str>> From<T> for KeyPart {
    fn from(column: T) -> KeyPart {
        asc(column.as_ref())
    }
}

impl From<&KeyPart> for KeyPart {
    fn from(part: &KeyPart) -> KeyPart {
        part.clone()
    }
}
