//! The type of `rust_decimal`.

use super::plain::DECIMAL;
use super::{Field, Unfit, read_as};
use crate::schema::value::{Decimal, ToValue, Type, ValueRef};

impl Field for rust_decimal::Decimal {
    const TYPE: Type = DECIMAL;

    fn store(&self) -> Result<impl ToValue, Unfit> {
        Ok(Decimal::new(self.mantissa(), self.scale() as u8))
    }

    /// It has the column's scale, or fewer trailing zeros if 96 bits are too few for those.
    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        let stored: Decimal = read_as(value)?;
        let mut forms = (0..=stored.scale()).rev().map_while(|scale| stored.rescale(scale));
        let convert = |form: Decimal| Self::try_from_i128_with_scale(form.units(), form.scale().into()).ok();
        forms.find_map(convert).ok_or_else(|| Unfit::new("it has too many digits"))
    }
}
