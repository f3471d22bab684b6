//! The traits through which a struct's rows are read and written.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};

use super::attributes::Part;
use super::model::{Column, Table};
use crate::projection;
use crate::syntax::one_or_tuple;

pub fn impls(table: &Table<'_>, definition: &TokenStream) -> TokenStream {
    let (Table { ident, name, .. }, key, key_parts) = (table, table.key_type(), table.parts_type(&[]));
    let (shape, with_values, key_from) = (shape(table), with_values(table), key_from(table));
    let keyed = (!table.key().is_empty()).then(|| quote!(#[automatically_derived] impl ::rowlock::Keyed for #ident {}));
    let sources = Vec::from_iter(table.columns.iter().map(|column| (column.ident, constant(column))));
    let projection = projection::implement(ident, &quote!(Self), &sources);
    quote! {
        #[automatically_derived]
        impl ::rowlock::Table for #ident {
            type Key = #key;
            type KeyParts = #key_parts;
            const TABLE_NAME: &'static ::core::primitive::str = #name;
            const SHAPE: &'static ::rowlock::__derive::Shape = &#shape;

            fn definition() -> ::rowlock::Result<::rowlock::TableDef> {
                #definition
            }

            #[inline(always)]
            fn with_values<__R>(
                &self,
                __use: impl ::core::ops::FnOnce(&mut [::rowlock::ValueRef<'_>]) -> ::rowlock::Result<__R>,
            ) -> ::rowlock::Result<__R> {
                #with_values
            }

            #[inline(always)]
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

/// The column's constant, spelled out so that an error about its type shows at the field.
fn constant(column: &Column<'_>) -> TokenStream {
    let (number, ty) = (column.number, column.storable());
    quote_spanned!(column.span()=> ::rowlock::Column::<Self, #ty>::new(#number))
}

fn shape(table: &Table<'_>) -> TokenStream {
    let columns = table.columns.iter().map(|column| {
        let (name, ty) = (&column.name, column.storable());
        quote_spanned!(column.span()=> (#name, <#ty as ::rowlock::Storable>::COLUMN_TYPE))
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
    let is_promoted = table.promoted.is_some();
    quote! {
        ::rowlock::__derive::Shape {
            columns: &[#(#columns),*],
            indexes: &[#key, #(#indexes),*],
            auto: #auto,
            is_promoted: #is_promoted,
        }
    }
}

fn with_values(table: &Table<'_>) -> TokenStream {
    let locals = Vec::from_iter(table.columns.iter().map(|column| format_ident!("__value{}", column.number)));
    let stores = table.columns.iter().map(|column| {
        let (Column { number, ident, .. }, ty) = (column, column.storable());
        quote_spanned!(column.span()=> ::rowlock::__derive::store::<Self, #ty>(#number, &self.#ident)?)
    });
    quote! {
        #(let #locals = #stores;)*
        __use(&mut [#(::rowlock::ToValue::to_value(&#locals)),*])
    }
}

fn key_from(table: &Table<'_>) -> TokenStream {
    if table.key().is_empty() {
        return quote!(::rowlock::__derive::row_id::<Self>(__generated)?);
    }
    let parts = table.key().iter().map(|part| table.column(part)).map(|column| {
        let (number, ty) = (column.number, column.storable());
        quote_spanned!(column.span()=> ::rowlock::__derive::key_part::<Self, #ty>(#number, __values, __generated)?)
    });
    one_or_tuple(&Vec::from_iter(parts))
}
