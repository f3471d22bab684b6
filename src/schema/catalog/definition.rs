//! What an application says about a table.

use std::iter;

use super::{ColumnDef, ForeignKey, IndexDef, KeyPart};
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
    /// It has no parts if the rows have a hidden id.
    pub(super) key: IndexDef,
    pub(super) indexes: Vec<IndexDef>,
    pub(super) foreign_keys: Vec<ForeignKey>,
    pub(super) temporary: bool,
    pub(super) tablespace: Option<String>,
    pub(super) former_names: Vec<String>,
    pub(super) metadata: Vec<u8>,
}

impl TableDef {
    /// Starts a table with no columns. Names of tables, columns and indexes are case-sensitive.
    pub fn new(name: impl Into<String>) -> TableDef {
        TableDef {
            name: name.into(),
            columns: Vec::new(),
            key: IndexDef::new(PRIMARY, iter::empty::<KeyPart>()).unique(),
            indexes: Vec::new(),
            foreign_keys: Vec::new(),
            temporary: false,
            tablespace: None,
            former_names: Vec::new(),
            metadata: Vec::new(),
        }
    }

    /// Adds a column that refuses NULL.
    #[must_use]
    pub fn column(self, name: impl Into<String>, ty: Type) -> TableDef {
        self.with_column(ColumnDef::new(name, ty))
    }

    /// Adds a column that allows NULL.
    #[must_use]
    pub fn nullable(self, name: impl Into<String>, ty: Type) -> TableDef {
        self.with_column(ColumnDef::new(name, ty).nullable())
    }

    /// Adds a column of any kind.
    #[must_use]
    pub fn with_column(mut self, column: ColumnDef) -> TableDef {
        self.columns.push(column);
        self
    }

    /// Sets the primary key, which orders the rows. Its columns must refuse NULL.
    ///
    /// In a table that is created without one, the first unique index of required, case-sensitive columns becomes the
    /// primary key. If there is none, each row gets a hidden `u64` id.
    #[must_use]
    pub fn primary_key(mut self, parts: impl IntoIterator<Item = impl Into<KeyPart>>) -> TableDef {
        self.key = IndexDef::new(PRIMARY, parts).unique();
        self
    }

    /// Adds an index. NULL comes first in an ascending part. The name `primary` is reserved for the primary key.
    #[must_use]
    pub fn index(self, name: impl Into<String>, parts: impl IntoIterator<Item = impl Into<KeyPart>>) -> TableDef {
        self.with_index(IndexDef::new(name, parts))
    }

    /// Adds an index in which no two rows have the same values, unless one of those is NULL.
    #[must_use]
    pub fn unique_index(
        self,
        name: impl Into<String>,
        parts: impl IntoIterator<Item = impl Into<KeyPart>>,
    ) -> TableDef {
        self.with_index(IndexDef::new(name, parts).unique())
    }

    /// Adds an index of any kind.
    #[must_use]
    pub fn with_index(mut self, index: IndexDef) -> TableDef {
        self.indexes.push(index);
        self
    }

    /// Adds a foreign key. Unless its columns, in order, lead the primary key or an index, the table also gets an index
    /// on them, named after the key.
    #[must_use]
    pub fn foreign_key(mut self, key: ForeignKey) -> TableDef {
        self.foreign_keys.push(key);
        self
    }

    /// Makes the table temporary: its changes are never logged, and it is gone when the database closes. No foreign key
    /// joins a temporary table to a lasting one.
    #[must_use]
    pub fn temporary(mut self) -> TableDef {
        self.temporary = true;
        self
    }

    /// Keeps the table's rows and indexes in a [tablespace](crate::Txn::create_tablespace), whose file it shares with
    /// other tables. Otherwise the rows and each index have a file of their own.
    #[must_use]
    pub fn tablespace(mut self, name: impl Into<String>) -> TableDef {
        self.tablespace = Some(name.into());
        self
    }

    /// Gives a name that the table has had, once for each. A stored table of that name is renamed when a database is
    /// opened with this definition.
    #[must_use]
    pub fn was(mut self, old_name: impl Into<String>) -> TableDef {
        self.former_names.push(old_name.into());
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

    /// The parts of the primary key, or none if the table has no primary key.
    pub fn key(&self) -> &[KeyPart] {
        &self.key.parts
    }

    /// The name of the unique index that became the primary key, in a table that was created without one.
    pub fn key_name(&self) -> Option<&str> {
        Some(self.key.name()).filter(|&name| name != PRIMARY)
    }

    /// Whether the table is gone when the database closes.
    pub fn is_temporary(&self) -> bool {
        self.temporary
    }

    /// The name given to [`tablespace`](Self::tablespace).
    pub fn tablespace_name(&self) -> Option<&str> {
        self.tablespace.as_deref()
    }

    /// The names given to [`was`](Self::was). A stored definition has none.
    pub fn former_names(&self) -> &[String] {
        &self.former_names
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

    /// The definition as a new table has it: a unique index promoted if there is no primary key, an index for each
    /// foreign key, and no former names.
    #[must_use]
    pub(crate) fn normalized(mut self) -> TableDef {
        if self.has_row_id()
            && let Some(index) = self.indexes.iter().position(|index| self.can_promote(index))
        {
            self.key = self.indexes.remove(index);
        }
        for key in &self.foreign_keys {
            self.indexes.extend(self.index_needed_by(key));
        }
        self.former_names.clear();
        self.columns.iter_mut().for_each(|column| column.former_names.clear());
        self
    }

    fn can_promote(&self, index: &IndexDef) -> bool {
        let is_required = |part: &KeyPart| self.column_named(&part.column).is_some_and(|column| !column.nullable);
        // An index that is not valid stays where validation will find it.
        let is_valid = index.name != PRIMARY && !index.parts.is_empty();
        is_valid && index.unique && !index.is_folded() && index.parts.iter().all(is_required)
    }

    #[inline]
    pub(super) fn has_row_id(&self) -> bool {
        self.key.parts.is_empty()
    }

    pub(super) fn column_named(&self, name: &str) -> Option<&ColumnDef> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The primary key, and then the secondary indexes.
    pub(super) fn all_indexes(&self) -> impl Iterator<Item = &IndexDef> {
        iter::once(&self.key).chain(&self.indexes)
    }

    pub(super) fn index_named(&self, name: &str) -> Option<usize> {
        if name == PRIMARY { Some(0) } else { self.all_indexes().position(|index| index.name == name) }
    }

    pub(super) fn index_in_message(&self, index: usize) -> String {
        if index == 0 { "the primary key".to_owned() } else { format!("index {:?}", self.indexes[index - 1].name) }
    }
}
