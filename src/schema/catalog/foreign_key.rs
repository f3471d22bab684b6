//! What an application says about a foreign key.

use super::names;

/// Requires each row of a table, the child, to match a row of the parent table. A row with NULL in any of the key's
/// columns needs no match.
///
/// ```
/// use rowlock::{Action, ForeignKey, TableDef, Type};
///
/// let lines = TableDef::new("lines")
///     .column("id", Type::U64)
///     .column("order", Type::U64)
///     .primary_key(["id"])
///     .foreign_key(ForeignKey::new("of_order", ["order"], "orders").on_delete(Action::Cascade));
/// assert_eq!(lines.foreign_keys()[0].update_action(), Action::Restrict);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignKey {
    pub(super) name: String,
    pub(super) columns: Vec<String>,
    pub(super) parent: String,
    pub(super) parent_columns: Vec<String>,
    pub(super) on_delete: Action,
    pub(super) on_update: Action,
    pub(super) deferred: bool,
}

/// What happens to a parent row's children when it is deleted, or when the values that they refer to change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// The change is refused.
    #[default]
    Restrict,
    /// The children are deleted too, or take the new values.
    Cascade,
    /// The key's columns become NULL in the children. All of those columns must allow it.
    SetNull,
}

impl ForeignKey {
    /// Starts a key from the child's `columns` to the primary key of `parent`, which may be the child itself.
    pub fn new(
        name: impl Into<String>,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        parent: impl Into<String>,
    ) -> ForeignKey {
        ForeignKey {
            name: name.into(),
            columns: names(columns),
            parent: parent.into(),
            parent_columns: Vec::new(),
            on_delete: Action::Restrict,
            on_update: Action::Restrict,
            deferred: false,
        }
    }

    /// Names the parent's columns. They must be all those of its primary key or of a unique index, in order.
    ///
    /// Each has the same type as the child's column, but for an integer's width and sign, a maximum length, or a
    /// decimal's precision and scale.
    #[must_use]
    pub fn references(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> ForeignKey {
        self.parent_columns = names(columns);
        self
    }

    /// Sets what deleting a parent row does. The default is [`Action::Restrict`].
    #[must_use]
    pub fn on_delete(mut self, action: Action) -> ForeignKey {
        self.on_delete = action;
        self
    }

    /// Sets what changing the values that children refer to does. The default is [`Action::Restrict`].
    #[must_use]
    pub fn on_update(mut self, action: Action) -> ForeignKey {
        self.on_update = action;
        self
    }

    /// Checks the key at commit instead of at each write, so that rows which refer to each other can be inserted.
    #[must_use]
    pub fn deferred(mut self) -> ForeignKey {
        self.deferred = true;
        self
    }

    /// The key's name, which is unique within the child table.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The child's columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The name of the parent table.
    pub fn parent(&self) -> &str {
        &self.parent
    }

    /// The columns given to [`references`](Self::references). If there are none, the parent's primary key is meant.
    pub fn parent_columns(&self) -> &[String] {
        &self.parent_columns
    }

    /// What deleting a parent row does.
    pub fn delete_action(&self) -> Action {
        self.on_delete
    }

    /// What changing the values that children refer to does.
    pub fn update_action(&self) -> Action {
        self.on_update
    }

    /// Whether the key is checked at commit.
    pub fn is_deferred(&self) -> bool {
        self.deferred
    }
}
