//! The constants of a table's columns and indexes. Where a column and an index have one name, one constant is both.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use super::attributes::Part;
use super::model::{Column, Table};
use crate::syntax::{constant_of, one_or_tuple};

pub fn all(table: &Table<'_>) -> TokenStream {
    let (name, indexes) = (table.ident, &table.options.indexes);
    // Index 0 is the key.
    let of_indexes = indexes.iter().enumerate().map(|(i, index)| match table.promoted {
        Some(promoted) if promoted == i => index_constant(table, &index.names.constant, 0, &index.parts),
        _ => index_constant(table, &index.names.constant, i + 1, &index.parts),
    });
    let of_columns = table.columns.iter().filter_map(|column| {
        let constant = constant_of(column.ident);
        match &table.options.key[..] {
            _ if indexes.iter().any(|index| index.names.constant == constant) => None,
            key @ [only] if table.column(only).number == column.number => {
                Some(index_constant(table, &constant, 0, key))
            }
            _ => Some(column_constant(column, &constant)),
        }
    });
    quote! {
        #[automatically_derived]
        impl #name {
            #(#of_indexes)*
            #(#of_columns)*
        }
    }
}

fn column_constant(column: &Column<'_>, constant: &Ident) -> TokenStream {
    let (Column { vis, number, .. }, ty) = (column, column.storable());
    let doc = format!("The column `{}`.", column.name);
    quote! {
        #[doc = #doc]
        #vis const #constant: ::rowlock::Column<Self, #ty> = ::rowlock::Column::new(#number);
    }
}

fn index_constant(table: &Table<'_>, constant: &Ident, number: usize, parts: &[Part]) -> TokenStream {
    let (vis, key) = (table.vis, one_or_tuple(&table.types(parts)));
    let all_parts = table.parts_type(if number == 0 { &[] } else { parts });
    let names = Vec::from_iter(parts.iter().map(|part| format!("`{}`", table.column(part).name))).join(", ");
    let (field, ty, also) = match table.column_with_constant(constant) {
        Some(column) => (column.number, column.storable(), format!(", and the column `{}`", column.name)),
        None => (0, quote!(()), String::new()),
    };
    let doc = format!("The index on {names}{also}.");
    quote! {
        #[doc = #doc]
        #vis const #constant: ::rowlock::Index<Self, #key, #all_parts, #ty> = ::rowlock::Index::new(#number, #field);
    }
}
