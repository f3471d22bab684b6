//! What an application says about a column.

use super::admit::convert;
use super::names;
use crate::base::sync::Arc;
use crate::schema::value::{Type, Value, Variants};

/// A column of a [`TableDef`](super::TableDef).
///
/// ```
/// use rowlock::{ColumnDef, TableDef, Type};
///
/// let tickets = TableDef::new("tickets")
///     .with_column(ColumnDef::new("id", Type::U64).auto_increment(1000, 1))
///     .with_column(ColumnDef::new("state", Type::TEXT).variants(["open", "closed"]).default("open"))
///     .primary_key(["id"]);
/// assert_eq!(tickets.columns()[1].variant_names(), ["open", "closed"]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDef {
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) nullable: bool,
    pub(super) default: Option<Constant>,
    pub(super) variants: Option<Arc<Variants>>,
    /// The start and the stride.
    pub(super) auto: Option<(u64, u64)>,
    pub(super) former_names: Vec<String>,
    pub(super) metadata: Vec<u8>,
}

/// A value in a definition. Floats compare by their bits, so that every definition equals itself.
#[derive(Clone, Debug)]
pub(super) struct Constant(pub Value);

impl PartialEq for Constant {
    fn eq(&self, other: &Constant) -> bool {
        match (&self.0, &other.0) {
            (Value::F32(a), Value::F32(b)) => a.to_bits() == b.to_bits(),
            (Value::F64(a), Value::F64(b)) => a.to_bits() == b.to_bits(),
            (a, b) => a == b,
        }
    }
}

impl Eq for Constant {}

impl ColumnDef {
    /// Starts a column that refuses NULL, and has no default.
    pub fn new(name: impl Into<String>, ty: Type) -> ColumnDef {
        ColumnDef {
            name: name.into(),
            ty,
            nullable: false,
            default: None,
            variants: None,
            auto: None,
            former_names: Vec::new(),
            metadata: Vec::new(),
        }
    }

    /// Allows NULL.
    #[must_use]
    pub fn nullable(mut self) -> ColumnDef {
        self.nullable = true;
        self
    }

    /// Sets what [`Value::Default`] stands for. If the column is added to a table, the rows that are there have this
    /// value from then on. A default of NULL is the same as none.
    #[must_use]
    pub fn default(mut self, value: impl Into<Value>) -> ColumnDef {
        self.set_default(value.into());
        self
    }

    /// A value that does not suit the column is kept as it is, for validation to refuse.
    pub(super) fn set_default(&mut self, value: Value) {
        let admitted = convert(self.ty, None, value.as_ref()).map(Value::from);
        self.default = (!value.is_null()).then(|| Constant(admitted.unwrap_or(value)));
    }

    /// Makes a [`Type::TEXT`] column an enum, which holds only these names. An index has them in this order.
    #[must_use]
    pub fn variants(mut self, variants: impl IntoIterator<Item = impl AsRef<str>>) -> ColumnDef {
        self.set_variants(names(variants));
        self
    }

    pub(super) fn set_variants(&mut self, names: Vec<String>) {
        self.variants = (!names.is_empty()).then(|| Arc::new(Variants::new(names)));
    }

    /// Lets [`Value::Auto`] generate `start`, `start + stride` and so on; both are at least 1. A table may have one
    /// such column, which is an integer column of its primary key.
    #[must_use]
    pub fn auto_increment(mut self, start: u64, stride: u64) -> ColumnDef {
        self.auto = Some((start, stride));
        self
    }

    /// Gives a name that the column has had, once for each. A stored column of that name is renamed when a database
    /// is opened with this definition.
    #[must_use]
    pub fn was(mut self, old_name: impl Into<String>) -> ColumnDef {
        self.former_names.push(old_name.into());
        self
    }

    /// Sets bytes of the application's own, which are stored with the column and never interpreted.
    #[must_use]
    pub fn metadata(mut self, bytes: impl Into<Vec<u8>>) -> ColumnDef {
        self.metadata = bytes.into();
        self
    }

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

    /// The default, as the column holds it. It is never NULL.
    pub fn default_value(&self) -> Option<&Value> {
        self.default.as_ref().map(|constant| &constant.0)
    }

    /// An enum's names in order, or none for any other column.
    pub fn variant_names(&self) -> &[String] {
        self.variants.as_deref().map_or(&[], Variants::names)
    }

    /// The start and stride of an auto-increment column.
    pub fn auto_start_and_stride(&self) -> Option<(u64, u64)> {
        self.auto
    }

    /// The names given to [`was`](Self::was). A stored definition has none.
    pub fn former_names(&self) -> &[String] {
        &self.former_names
    }

    /// The bytes given to [`metadata`](Self::metadata), or none.
    pub fn metadata_bytes(&self) -> &[u8] {
        &self.metadata
    }
}
