//! The type of `uuid`.

use super::{Field, Unfit, read_as};
use crate::schema::value::{ToValue, Type, Uuid, ValueRef};

impl Field for uuid::Uuid {
    const TYPE: Type = Type::Uuid;

    #[inline]
    fn store(&self) -> Result<impl ToValue, Unfit> {
        Ok(Uuid::from_bytes(self.into_bytes()))
    }

    #[inline]
    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        read_as(value).map(|stored: Uuid| uuid::Uuid::from_bytes(*stored.as_bytes()))
    }
}
