//! The code that builds a struct's `TableDef`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::attributes::{Action, ColumnOptions, Index, Part, Reference, TableOptions};
use super::model::{Column, Table};
use crate::syntax::{generated_at, one_or_tuple};

pub fn body(table: &Table<'_>) -> TokenStream {
    let (name, TableOptions { was, temporary, tablespace, key, indexes, references, .. }) =
        (&table.name, &table.options);
    let (was, tablespace, temporary) = (was.iter(), tablespace.iter(), temporary.then(|| quote!(.temporary())));
    let columns = table.columns.iter().map(column);
    let key = (!key.is_empty()).then(|| parts(table, key)).into_iter();
    let indexes = indexes.iter().map(|it| index(table, it));
    let references = references.iter().map(|it| reference(table, it));
    quote! {
        ::core::result::Result::Ok(
            ::rowlock::TableDef::new(#name)
                #(.was(#was))*
                #temporary
                #(.tablespace(#tablespace))*
                #(.with_column(#columns))*
                #(.primary_key(#key))*
                #(.with_index(#indexes))*
                #(.foreign_key(#references))*
        )
    }
}

fn column(column: &Column<'_>) -> TokenStream {
    let (Column { name, ty: field, options, .. }, ty) = (column, column.storable());
    let ColumnOptions { was, default, max_len, precision, scale, auto, start, stride, .. } = options;
    let [max_len, precision, scale] = [max_len, precision, scale].map(|number| match number {
        Some(number) => quote!(::core::option::Option::Some(#number)),
        None => quote!(::core::option::Option::None),
    });
    let [start, stride] = [start, stride].map(|number| number.as_ref().map_or(quote!(1), |number| quote!(#number)));
    let (was, auto) = (was.iter(), auto.map(|_| quote!(.auto_increment(#start, #stride))));
    let [column_type, nullable, variants] = ["COLUMN_TYPE", "NULLABLE", "NAMES"].map(|item| column.item(item));
    let size = quote!(::rowlock::__derive::Size { max_len: #max_len, precision: #precision, scale: #scale });
    let def =
        quote!(::rowlock::__derive::column(#name, #column_type, #size, #nullable, #variants) #(.was(#was))* #auto);
    let value = match default {
        None => return def,
        Some(None) => quote_spanned!(column.span()=> <#field as ::core::default::Default>::default()),
        // It would have several forms of the field's type to choose from.
        Some(Some(Expr::MethodCall(call))) if call.method == "into" => {
            quote!(::core::convert::identity::<#field>(#call))
        }
        Some(Some(value)) => quote!(#value),
    };
    quote_spanned!(column.span()=> ::rowlock::__derive::with_default::<Self, #ty>(#def, #value)?)
}

fn parts(table: &Table<'_>, parts: &[Part]) -> TokenStream {
    let parts = parts.iter().map(|part| {
        let (name, folded) = (&table.column(part).name, part.ignore_case.then(|| quote!(.ignore_case())));
        if part.descending { quote!(::rowlock::desc(#name) #folded) } else { quote!(::rowlock::asc(#name) #folded) }
    });
    quote!([#(#parts),*])
}

fn index(table: &Table<'_>, index: &Index) -> TokenStream {
    let (name, parts, unique) =
        (&index.names.stored, parts(table, &index.parts), index.unique.then(|| quote!(.unique())));
    quote!(::rowlock::IndexDef::new(#name, #parts) #unique)
}

fn reference(table: &Table<'_>, reference: &Reference) -> TokenStream {
    let Reference { names, parts, parent, index, on_delete, on_update, deferred } = reference;
    let (name, columns) = (&names.stored, parts.iter().map(|part| &table.column(part).name));
    let target = match index {
        Some(index) => quote!(<#parent>::#index),
        None => quote_spanned!(generated_at(parent.span())=> <#parent as ::rowlock::Table>::PRIMARY),
    };
    let types = one_or_tuple(&table.types(parts));
    let [on_delete, on_update] = [on_delete, on_update].map(|action| action.iter().map(|Action(variant)| variant));
    let deferred = deferred.then(|| quote!(.deferred()));
    quote_spanned! {table.column(&parts[0]).span()=>
        ::rowlock::__derive::foreign_key::<#types, _, _, _, _>(#name, &[#(#columns),*], #target)
            #(.on_delete(::rowlock::Action::#on_delete))*
            #(.on_update(::rowlock::Action::#on_update))*
            #deferred
    }
}
