//! The traits through which a struct's rows are read and written.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::attributes::Part;
use super::model::{Column, Table};
use crate::projection::{self, Source};
use crate::syntax::one_or_tuple;

pub fn impls(table: &Table<'_>, definition: &TokenStream) -> TokenStream {
    let (Table { ident, .. }, key, key_parts) = (table, table.key_type(), table.parts_type(&[]));
    let (shape, with_values, key_from) = (shape(table), with_values(table), key_from(table));
    let keyed = (!table.key().is_empty()).then(|| quote!(#[automatically_derived] impl ::rowlock::Keyed for #ident {}));
    let projection = projection::implement(ident, &quote!(Self), &Vec::from_iter(table.columns.iter().map(source)));
    quote! {
        #[automatically_derived]
        impl ::rowlock::Table for #ident {
            type Key = #key;
            type KeyParts = #key_parts;
            const SHAPE: &'static ::rowlock::__derive::Shape = &#shape;

            fn definition() -> ::rowlock::Result<::rowlock::TableDef> {
                #definition
            }

            #[inline]
            fn with_values<__R>(
                &self,
                __use: impl ::core::ops::FnOnce(&mut [::rowlock::ValueRef<'_>]) -> ::rowlock::Result<__R>,
            ) -> ::rowlock::Result<__R> {
                #with_values
            }

            #[inline]
            fn key_from(
                __values: &[::rowlock::ValueRef<'_>],
                __generated: ::core::option::Option<::core::primitive::u64>,
            ) -> ::rowlock::Result<Self::Key> {
                let __key = #key_from;
                ::core::result::Result::Ok(__key)
            }
        }

        #keyed
        #projection
    }
}

fn source<'a>(column: &Column<'a>) -> Source<'a> {
    let (Column { number, ident, .. }, [ty, decode, decode_into]) =
        (column, ["COLUMN_TYPE", "decode", "decode_into"].map(|item| column.item(item)));
    Source {
        field: ident,
        number: quote!(#number),
        read: quote_spanned!(column.span()=> __row.read(#number, #ty, |__value| #decode(__value))?),
        reread: quote_spanned! {column.span()=>
            __row.read(#number, #ty, |__value| #decode_into(__value, &mut self.#ident))?
        },
    }
}

fn shape(table: &Table<'_>) -> TokenStream {
    let columns = table.columns.iter().map(|column| {
        let (name, ty) = (&column.name, column.item("COLUMN_TYPE"));
        quote!((#name, #ty))
    });
    let index = |name: &str, parts: &[Part]| {
        let fields = parts.iter().map(|part| table.column(part).number);
        quote!((#name, &[#(#fields),*]))
    };
    let indexes = &table.options.indexes;
    let key = index(table.promoted.map_or("primary", |index| &indexes[index].names.stored), table.key());
    let indexes = indexes.iter().map(|it| index(&it.names.stored, &it.parts));
    let auto = match table.columns.iter().position(|column| column.options.auto.is_some()) {
        Some(number) => quote!(::core::option::Option::Some(#number)),
        None => quote!(::core::option::Option::None),
    };
    let (name, is_promoted) = (&table.name, table.promoted.is_some());
    quote! {
        ::rowlock::__derive::Shape {
            name: #name,
            columns: &[#(#columns),*],
            indexes: &[#key, #(#indexes),*],
            auto: #auto,
            is_promoted: #is_promoted,
        }
    }
}

/// One expression, so that each stored form lives until the call returns.
fn with_values(table: &Table<'_>) -> TokenStream {
    let values = table.columns.iter().map(|column| {
        let (Column { number, ident, .. }, encode) = (column, column.item("encode"));
        let refuse = quote!(|__unfit| <Self as ::rowlock::Table>::SHAPE.unstorable(#number, __unfit));
        quote_spanned!(column.span()=> ::rowlock::ToValue::to_value(&#encode(&self.#ident).map_err(#refuse)?))
    });
    quote!(__use(&mut [#(#values),*]))
}

fn key_from(table: &Table<'_>) -> TokenStream {
    if table.key().is_empty() {
        return quote!(::rowlock::__derive::row_id(__generated));
    }
    let parts = table.key().iter().map(|part| table.column(part)).map(|column| {
        let (number, decode) = (column.number, column.item("decode"));
        let shape = quote!(<Self as ::rowlock::Table>::SHAPE);
        quote!(::rowlock::__derive::key_part(#shape, #number, __values, __generated, #decode)?)
    });
    one_or_tuple(&Vec::from_iter(parts))
}
