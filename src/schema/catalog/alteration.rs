//! What an application says about a change to a table.

use super::{ColumnDef, ForeignKey, IndexDef, names};
use crate::schema::value::{Type, Value};

/// One change to a table's definition. Only a move rewrites rows. Each variant has a constructor, which describes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the constructors describe the variants")]
pub enum Alteration {
    AddColumn(ColumnDef),
    DropColumn(String),
    RenameColumn { from: String, to: String },
    WidenColumn { name: String, ty: Type },
    SetDefault { name: String, value: Option<Value> },
    SetVariants { name: String, variants: Vec<String> },
    AddIndex(IndexDef),
    DropIndex(String),
    RenameIndex { from: String, to: String },
    AddForeignKey(ForeignKey),
    DropForeignKey(String),
    RenameForeignKey { from: String, to: String },
    SetMetadata(Vec<u8>),
    SetTablespace(Option<String>),
}

impl Alteration {
    /// Adds a column after the others. The rows that are there have its default, or NULL, so it must allow one of those.
    pub fn add_column(column: ColumnDef) -> Alteration {
        Alteration::AddColumn(column)
    }

    /// Drops a column that no key, index or foreign key uses. A row gives up the room when it is next written.
    pub fn drop_column(name: impl Into<String>) -> Alteration {
        Alteration::DropColumn(name.into())
    }

    /// Renames a column, also in the indexes and foreign keys that use it.
    pub fn rename_column(from: impl Into<String>, to: impl Into<String>) -> Alteration {
        Alteration::RenameColumn { from: from.into(), to: to.into() }
    }

    /// Gives an integer column a type that holds all the values of its old one, or lets text or bytes be longer.
    pub fn widen_column(name: impl Into<String>, ty: Type) -> Alteration {
        Alteration::WidenColumn { name: name.into(), ty }
    }

    /// Sets or removes a column's default. No row's value changes.
    pub fn set_default(name: impl Into<String>, value: Option<Value>) -> Alteration {
        Alteration::SetDefault { name: name.into(), value }
    }

    /// Adds to an enum's variants, or reorders them. All the old ones must be there.
    ///
    /// Unless the old ones come first and in their old order, the column's indexes are built again, and a column of the
    /// primary key is refused.
    pub fn set_variants(name: impl Into<String>, variants: impl IntoIterator<Item = impl AsRef<str>>) -> Alteration {
        Alteration::SetVariants { name: name.into(), variants: names(variants) }
    }

    /// Builds an index.
    pub fn add_index(index: IndexDef) -> Alteration {
        Alteration::AddIndex(index)
    }

    /// Drops an index that no foreign key needs.
    pub fn drop_index(name: impl Into<String>) -> Alteration {
        Alteration::DropIndex(name.into())
    }

    /// Renames an index.
    pub fn rename_index(from: impl Into<String>, to: impl Into<String>) -> Alteration {
        Alteration::RenameIndex { from: from.into(), to: to.into() }
    }

    /// Adds a foreign key that every row must already keep, and an index of the same name unless its columns lead one.
    pub fn add_foreign_key(key: ForeignKey) -> Alteration {
        Alteration::AddForeignKey(key)
    }

    /// Drops a foreign key, and leaves its index.
    pub fn drop_foreign_key(name: impl Into<String>) -> Alteration {
        Alteration::DropForeignKey(name.into())
    }

    /// Renames a foreign key, but not its index.
    pub fn rename_foreign_key(from: impl Into<String>, to: impl Into<String>) -> Alteration {
        Alteration::RenameForeignKey { from: from.into(), to: to.into() }
    }

    /// Replaces the table's metadata.
    pub fn set_metadata(bytes: impl Into<Vec<u8>>) -> Alteration {
        Alteration::SetMetadata(bytes.into())
    }

    /// Moves the table into a [tablespace](crate::Txn::create_tablespace), unless it is there. It is copied as by a
    /// [shrink](crate::Txn::shrink_table), while writers go on.
    pub fn move_to_tablespace(name: impl Into<String>) -> Alteration {
        Alteration::SetTablespace(Some(name.into()))
    }

    /// Moves the table out of its tablespace, if it is in one, in the same way.
    pub fn move_to_own_files() -> Alteration {
        Alteration::SetTablespace(None)
    }
}
