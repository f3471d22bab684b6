//! Any serde value, as JSON text.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Storable, Unfit, read_as};
use crate::api::typed::key::AsField;
use crate::schema::value::{ToValue, Type, ValueRef};

/// Stands for a `#[column(json)]` field of type `V` in the type of its [`Column`](crate::Column).
///
/// The column is text. JSON names its own fields, so `V` can change as far as its serde attributes allow. A value that
/// could not be read back, such as one with a NaN, is refused. But as in any JSON, `Some(None)` and `Some(f64::NAN)`
/// inside `V` are read as `None`.
pub struct Json<V>(PhantomData<V>);

fn unfit(error: serde_json::Error) -> Unfit {
    Unfit::new(error.to_string())
}

#[diagnostic::do_not_recommend]
impl<V: Serialize + DeserializeOwned + 'static> Storable for Json<V> {
    type Value = V;

    const COLUMN_TYPE: Type = Type::TEXT;

    fn encode(field: &V) -> Result<impl ToValue, Unfit> {
        let text = serde_json::to_string(field).map_err(unfit)?;
        match serde_json::from_str::<V>(&text) {
            Ok(_) => Ok(text),
            Err(error) => Err(Unfit::new(format!("its JSON could not be read back: {error}"))),
        }
    }

    fn decode(value: ValueRef<'_>) -> Result<V, Unfit> {
        serde_json::from_str(read_as(value)?).map_err(unfit)
    }
}

#[diagnostic::do_not_recommend]
impl<V: Serialize + DeserializeOwned + 'static> Storable for Option<Json<V>> {
    type Value = Option<V>;

    const COLUMN_TYPE: Type = Type::TEXT;
    const NULLABLE: bool = true;

    fn encode(field: &Option<V>) -> Result<impl ToValue, Unfit> {
        field.as_ref().map(Json::encode).transpose()
    }

    fn decode(value: ValueRef<'_>) -> Result<Option<V>, Unfit> {
        if value.is_null() { Ok(None) } else { Json::decode(value).map(Some) }
    }
}

macro_rules! forms {
    ($($form:ty => $field:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<V: Serialize + DeserializeOwned + 'static> AsField<$field> for $form {
            fn to_stored(&self) -> Result<impl ToValue, Unfit> {
                <$field>::encode(self)
            }
        }
    )+};
}

forms!(V => Json<V>, &V => Json<V>, Option<V> => Option<Json<V>>, &Option<V> => Option<Json<V>>);
