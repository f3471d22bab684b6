//! Tokens with which a later scan goes on where one left off.

use super::{Origin, Scan};
use crate::base::codec::{Decoder, put_varint};
use crate::base::error::Error;

const EDGE: u8 = 0;
const AFTER: u8 = 1;
const SEEK: u8 = 2;

/// A place in an index, for [`Scan::after`]. Its bytes contain the last row's key, so they are no secret from whoever
/// holds them. A made-up one cannot take a scan outside its bounds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position(Vec<u8>);

impl Position {
    /// The token's bytes, to store or to send.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Takes back what [`as_bytes`](Self::as_bytes) gave. The scan that gets it checks it.
    pub fn from_bytes(bytes: &[u8]) -> Position {
        Position(bytes.to_owned())
    }
}

impl Scan {
    /// Goes on after a [`position`](Self::position) of a scan of the same index, within this scan's own bounds.
    pub fn after(self, position: &Position) -> Scan {
        self.adjust(|scan| {
            let mut token = Decoder(&position.0);
            let is_ours = token.varint() == Ok(scan.table.schema.indexes()[scan.index].place.tree.0);
            scan.origin = match (token.byte(), token.0) {
                (Ok(EDGE), []) if is_ours => Origin::Edge,
                (Ok(AFTER), key) if is_ours => Origin::After(key.into()),
                (Ok(SEEK), key) if is_ours => Origin::Seek(key.into()),
                _ => return Err(Error::misuse("the position is not from a scan of this index")),
            };
            Ok(())
        })
    }

    /// A token for the place after the last row yielded. It can be stored, and used in any later transaction.
    ///
    /// ```
    /// # use rowlock::{Db, TableDef, Type};
    /// # let db = Db::in_memory()?;
    /// # let books = db.create_table(TableDef::new("book").column("id", Type::U32).primary_key(["id"]))?;
    /// # db.write(|tx| (1..=25).try_for_each(|id| books.insert(tx, id)))?;
    /// let mut scan = books.scan(&db.snapshot()).limit(10);
    /// let first_page = scan.by_ref().collect::<rowlock::Result<Vec<_>>>()?;
    /// let second_page = books.scan(&db.snapshot()).after(&scan.position()).limit(10);
    /// assert_eq!((first_page.len(), second_page.first()?.unwrap().get("id")?), (10, 11));
    /// # Ok::<(), rowlock::Error>(())
    /// ```
    pub fn position(&self) -> Position {
        let last = self.walk.last_key().map(Origin::After);
        let (tag, key) = match last.as_ref().unwrap_or(&self.origin) {
            Origin::Edge => (EDGE, &[][..]),
            Origin::After(key) => (AFTER, &key[..]),
            Origin::Seek(key) => (SEEK, &key[..]),
        };
        let mut token = Vec::new();
        put_varint(&mut token, self.table.schema.indexes()[self.index].place.tree.0);
        token.push(tag);
        token.extend_from_slice(key);
        Position(token)
    }
}
