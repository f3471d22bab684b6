//! What an application says about an index.

/// A secondary index of a [`TableDef`](super::TableDef).
///
/// ```
/// use rowlock::{IndexDef, ignore_case};
///
/// let by_email = IndexDef::new("by_email", [ignore_case("email")]).unique();
/// assert!(by_email.parts()[0].ignores_case());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexDef {
    pub(super) name: String,
    pub(super) parts: Vec<KeyPart>,
    pub(super) unique: bool,
    pub(super) metadata: Vec<u8>,
}

impl IndexDef {
    /// Starts an index that allows duplicates. The name `primary` is reserved for the primary key.
    pub fn new(name: impl Into<String>, parts: impl IntoIterator<Item = impl Into<KeyPart>>) -> IndexDef {
        let parts = parts.into_iter().map(Into::into).collect();
        IndexDef { name: name.into(), parts, unique: false, metadata: Vec::new() }
    }

    /// Lets no two rows have the same values, unless one of those is NULL.
    #[must_use]
    pub fn unique(mut self) -> IndexDef {
        self.unique = true;
        self
    }

    /// Sets bytes of the application's own, which are stored with the index and never interpreted.
    #[must_use]
    pub fn metadata(mut self, bytes: impl Into<Vec<u8>>) -> IndexDef {
        self.metadata = bytes.into();
        self
    }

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

    /// The bytes given to [`metadata`](Self::metadata), or none.
    pub fn metadata_bytes(&self) -> &[u8] {
        &self.metadata
    }

    pub(super) fn has_column(&self, name: &str) -> bool {
        self.parts.iter().any(|part| part.column == name)
    }

    pub(super) fn is_folded(&self) -> bool {
        self.parts.iter().any(KeyPart::ignores_case)
    }
}

/// A column of a key or index, and its order: [`asc`], [`desc`], [`ignore_case`], or a bare name, which ascends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPart {
    pub(super) column: String,
    pub(super) descending: bool,
    pub(super) folded: bool,
}

impl KeyPart {
    /// Compares text by Unicode's canonical caseless matching, so that `Straße` equals `STRASSE`, and a composed `é` a
    /// decomposed one. Accents count, and no language's own rules apply. Rows keep their text as it was given.
    ///
    /// A primary key cannot ignore case, and an index that does serves no foreign key.
    #[must_use]
    pub fn ignore_case(mut self) -> KeyPart {
        self.folded = true;
        self
    }

    /// The column's name.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// Whether the largest value comes first.
    pub fn is_descending(&self) -> bool {
        self.descending
    }

    /// Whether texts that differ only in case are equal.
    pub fn ignores_case(&self) -> bool {
        self.folded
    }
}

/// A key part with the smallest value first, and NULL before that.
pub fn asc(column: impl Into<String>) -> KeyPart {
    KeyPart { column: column.into(), descending: false, folded: false }
}

/// A key part with the largest value first, and NULL last.
pub fn desc(column: impl Into<String>) -> KeyPart {
    KeyPart { descending: true, ..asc(column) }
}

/// An ascending key part that ignores case, as [`KeyPart::ignore_case`] describes.
pub fn ignore_case(column: impl Into<String>) -> KeyPart {
    asc(column).ignore_case()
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
