//! What the derives share: reading structs and attributes, and naming things.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::{Attribute, Data, DeriveInput, Error, Field, Fields, Ident, LitStr, Meta, Result};

/// The named fields of a struct that has no generic parameters. `what` is the derive's name.
pub fn named_fields<'a>(input: &'a DeriveInput, what: &str) -> Result<Vec<(&'a Ident, &'a Field)>> {
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(&input.generics, format!("a `{what}` cannot have generic parameters")));
    }
    match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Named(_)) && !data.fields.is_empty() => {
            Ok(data.fields.iter().filter_map(|field| Some((field.ident.as_ref()?, field))).collect())
        }
        _ => Err(Error::new_spanned(&input.ident, format!("a `{what}` must be a struct with named fields"))),
    }
}

/// Visits the options of an attribute, which has none if it is a bare word.
pub fn options(attribute: &Attribute, visit: impl FnMut(ParseNestedMeta<'_>) -> Result<()>) -> Result<()> {
    if let Meta::Path(_) = attribute.meta { Ok(()) } else { attribute.parse_nested_meta(visit) }
}

/// The name of an option.
pub fn word(option: &ParseNestedMeta<'_>) -> String {
    option.path.to_token_stream().to_string()
}

/// Fills `slot` with what follows the option's `=`.
pub fn set_once<T: Parse>(slot: &mut Option<T>, option: &ParseNestedMeta<'_>) -> Result<()> {
    match slot.replace(option.value()?.parse()?) {
        Some(_) => Err(option.error(format!("`{}` is given twice", word(option)))),
        None => Ok(()),
    }
}

/// The name that was given, or else the identifier's.
pub fn name_or(given: Option<&LitStr>, ident: &Ident) -> String {
    given.map_or_else(|| ident.unraw().to_string(), LitStr::value)
}

/// The name of a field's constant.
pub fn constant_of(field: &Ident) -> Ident {
    Ident::new(&field.unraw().to_string().to_uppercase(), generated_at(field.span()))
}

/// A span at which errors show in the user's code, but which lints know to be generated.
pub fn generated_at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The one item alone, or else a tuple.
pub fn one_or_tuple(items: &[TokenStream]) -> TokenStream {
    if let [one] = items { one.clone() } else { quote::quote!((#(#items,)*)) }
}
