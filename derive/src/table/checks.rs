//! What only the compiler can tell of a field's type. Each check fails at that type.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::attributes::Part;
use super::model::{Column, Table};

pub fn all(table: &Table<'_>) -> TokenStream {
    let (options, mut checks) = (&table.options, Vec::new());
    for column in &table.columns {
        let ty = column.storable();
        if column.options.auto.is_some() {
            checks.push(quote_spanned!(column.span()=> const _: () = ::rowlock::__derive::require_auto::<#ty>();));
        }
        if column.options.max_len.is_some() {
            checks.push(require(column, quote!(has_length), "`max_len` is for text and bytes"));
        }
        if column.options.precision.is_some() || column.options.scale.is_some() {
            checks.push(require(column, quote!(is_decimal), "`precision` and `scale` are for decimals"));
        }
    }
    let mut each = |parts: &mut dyn Iterator<Item = &Part>, test: TokenStream, fault| {
        checks.extend(parts.map(|part| require(table.column(part), test.clone(), fault)));
    };
    each(&mut table.key().iter(), quote!(is_required), "a field of the key cannot be an `Option`");
    let mut folded = options.indexes.iter().flat_map(|index| &index.parts).filter(|part| part.ignore_case);
    each(&mut folded, quote!(is_text), "`ignore_case` is for text");
    let mut nulled = options.references.iter().filter(|key| key.sets_null()).flat_map(|key| &key.parts);
    each(&mut nulled, quote!(is_optional), "`set_null` needs a field that is an `Option`");
    quote!(#(#checks)*)
}

fn require(column: &Column<'_>, test: TokenStream, fault: &str) -> TokenStream {
    let ty = column.storable();
    quote_spanned!(column.span()=> const _: () = ::core::assert!(::rowlock::__derive::#test::<#ty>(), #fault);)
}
