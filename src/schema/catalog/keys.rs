//! The keys of a table's indexes. A secondary key is its own parts, followed by the whole primary key.

use super::admit::Refusal;
use super::table::Part;
use super::{PartInfo, TableSchema, past_limit};
use crate::base::codec::{Decoder, KeyBuf, Malformed};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_KEY_BYTES;
use crate::schema::key::ENCODED_BYTES;
use crate::schema::row::Field;
use crate::schema::value::{Value, ValueRef};

impl TableSchema {
    /// Replaces `out` with a row's key in `index`. The index's `fields` must be admitted values, and `primary` is the
    /// row's encoded primary key, or empty for index 0.
    ///
    /// Returns the length of the prefix that no other row may share: the own parts of a unique secondary index, if
    /// none is NULL.
    #[inline]
    pub fn row_key(&self, index: usize, fields: &[Field], primary: &[u8], out: &mut KeyBuf) -> Result<Option<usize>> {
        debug_assert_eq!(primary.is_empty(), index == 0);
        let schema = &self.indexes[index];
        let mut unique = schema.unique && index != 0;
        out.clear();
        for part in schema.own_parts() {
            let Field::Value(value) = &fields[part.info.column] else { return Err(not_fetched()) };
            unique &= !value.is_null();
            self.encode_part(part, value, out)?;
        }
        let own_len = out.len();
        if own_len + primary.len() > MAX_KEY_BYTES {
            return Err(self.key_too_long(index, fields, own_len + primary.len()));
        }
        if !primary.is_empty() {
            out.extend_from_slice(primary);
        }
        Ok(unique.then_some(own_len))
    }

    /// Appends `values` as the parts of `index` from `skip` on, for a lookup or a bound.
    ///
    /// A value outside its column's range, length or scale sorts where it should and matches nothing. It can make
    /// `out` longer than `MAX_KEY_BYTES`, by a bounded amount.
    #[inline]
    pub fn search_key(&self, index: usize, skip: usize, values: &[ValueRef<'_>], out: &mut KeyBuf) -> Result<()> {
        let end = skip + values.len();
        let parts = self.indexes[index].parts.get(skip..end).ok_or_else(|| self.wrong_part_count(index, end))?;
        parts.iter().zip(values).try_for_each(|(part, value)| self.encode_part(part, value, out))
    }

    /// Replaces `out` with a whole primary key to look for, as `search_key` encodes it.
    #[inline]
    pub fn primary_key(&self, values: &[ValueRef<'_>], out: &mut KeyBuf) -> Result<()> {
        if values.len() != self.part_count(0) {
            return Err(self.wrong_part_count(0, values.len()));
        }
        out.clear();
        self.search_key(0, 0, values, out)
    }

    #[inline]
    fn encode_part(&self, part: &Part, value: &ValueRef<'_>, out: &mut KeyBuf) -> Result<()> {
        part.codec.encode(value, out).map_err(|_| self.refuse(part.info.column, *value, Refusal::WrongType))
    }

    /// The number of parts in a whole key of `index`, with the primary key that ends a secondary one.
    #[inline]
    pub fn part_count(&self, index: usize) -> usize {
        self.indexes[index].parts.len()
    }

    #[inline]
    pub fn part(&self, index: usize, i: usize) -> PartInfo {
        self.indexes[index].parts[i].info
    }

    /// The one byte that encodes NULL as part `i`, if that allows NULL.
    #[inline]
    pub fn null_marker(&self, index: usize, i: usize) -> Option<u8> {
        self.indexes[index].parts[i].codec.null_marker()
    }

    /// The primary key within a whole key of `index`.
    #[inline]
    pub fn primary_of<'k>(&self, index: usize, key: &'k [u8]) -> Result<&'k [u8], Malformed> {
        let mut input = Decoder(key);
        if index != 0 {
            self.indexes[index].own_parts().iter().try_for_each(|part| part.codec.skip(&mut input))?;
        }
        if input.is_empty() { Err(Malformed("a key lacks its primary key")) } else { Ok(input.0) }
    }

    /// What [`row_key`](Self::row_key) returned when it made `key`.
    pub fn unique_len(&self, index: usize, key: &[u8]) -> Result<Option<usize>, Malformed> {
        if index == 0 || !self.indexes[index].unique {
            return Ok(None);
        }
        let mut input = Decoder(key);
        for part in self.indexes[index].own_parts() {
            if part.codec.is_null(input.0) {
                return Ok(None);
            }
            part.codec.skip(&mut input)?;
        }
        Ok(Some(key.len() - input.0.len()))
    }

    /// Whether the exact value of `column` can be had from a key of `index`.
    pub fn covers(&self, index: usize, column: usize) -> bool {
        let index = &self.indexes[index];
        index.fits_body && index.parts.iter().any(|part| part.info.column == column && part.codec.is_exact())
    }

    /// Appends a body in which the columns that `index` covers are those of `key`, and the rest are placeholders.
    /// Appends nothing on an error.
    pub fn body_from_key(
        &self,
        index: usize,
        key: &[u8],
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let start = out.len();
        let parts = self.indexes[index].parts.iter().map(|part| (part.info.column, &part.codec));
        self.layouts.newest().encode_from_key(parts, key, scratch, out).inspect_err(|_| out.truncate(start))
    }

    /// The first `parts` values of a key of `index`. They come back as the key has them: floats with one zero and one
    /// NaN, and text folded if its part ignores case.
    pub fn key_values(&self, index: usize, key: &[u8], parts: usize) -> Result<Vec<Value>, Malformed> {
        let (mut input, mut scratch) = (Decoder(key), Vec::new());
        let parts = self.indexes[index].parts[..parts].iter();
        parts.map(|part| part.codec.decode(&mut input, &mut scratch).map(Value::from)).collect()
    }

    /// A whole key or its leading parts, for a message: `(7, "ann")`. A `?` stands for bytes that are no value.
    #[cold]
    pub fn describe_key(&self, index: usize, key: &[u8]) -> String {
        let (mut input, mut scratch, mut values) = (Decoder(key), Vec::new(), Vec::new());
        let mut parts = self.indexes[index].parts.iter();
        while !input.is_empty() {
            let Some(Ok(value)) = parts.next().map(|part| part.codec.decode(&mut input, &mut scratch)) else {
                values.push("?".to_owned());
                break;
            };
            values.push(value.to_string());
        }
        format!("({})", values.join(", "))
    }

    #[cold]
    fn wrong_part_count(&self, index: usize, given: usize) -> Error {
        let suffix = if index == 0 { "" } else { " (with the primary key)" };
        self.wrong_count(self.def.index_in_message(index) + suffix, self.part_count(index), given)
    }

    /// The size reported counts what was not encoded of a very long value as if it needed no escapes.
    #[cold]
    fn key_too_long(&self, index: usize, fields: &[Field<'_>], encoded: usize) -> Error {
        let left_out = self.indexes[index].columns().iter().filter_map(|&column| match fields[column] {
            Field::Value(value) => value.variable_bytes()?.len().checked_sub(ENCODED_BYTES),
            Field::Long(_) => None,
        });
        let (index, table) = (&self.indexes[index].name, self.name());
        let what = format!("the length in bytes of a key in index {index:?} of table {table:?}");
        past_limit(what, left_out.fold(encoded, usize::saturating_add), MAX_KEY_BYTES)
    }
}

#[cold]
fn not_fetched() -> Error {
    Error::misuse("a long value must be fetched before its key is made")
}
