//! `#[derive(Projection)]`, and the same trait for a table's own struct.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::{DeriveInput, Error, Ident, Path, Result, Token};

use crate::syntax::{constant_of, named_fields};

/// A field of the struct, and the code that takes it from `__row`.
pub struct Source<'a> {
    pub field: &'a Ident,
    /// Its number in the table's struct.
    pub number: TokenStream,
    pub read: TokenStream,
    /// The same, into `self`.
    pub reread: TokenStream,
}

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let table = table_of(input)?;
    let sources = named_fields(input, "Projection")?.into_iter().map(|(field, _)| {
        let constant = constant_of(field);
        let span = constant.span();
        Source {
            field,
            number: quote_spanned!(span=> <#table>::#constant.field_number()),
            read: quote_spanned!(span=> __row.get(<#table>::#constant)?),
            reread: quote_spanned!(span=> __row.get_into(<#table>::#constant, &mut self.#field)?),
        }
    });
    Ok(implement(&input.ident, &quote!(#table), &Vec::from_iter(sources)))
}

fn table_of(input: &DeriveInput) -> Result<Path> {
    let missing = || Error::new_spanned(&input.ident, "name the table's struct with `#[projection(Table)]`");
    let attribute = input.attrs.iter().find(|attribute| attribute.path().is_ident("projection")).ok_or_else(missing)?;
    attribute.parse_args_with(|input: ParseStream<'_>| {
        if input.peek2(Token![=]) {
            let word: Ident = input.parse()?;
            if word != "of" && word != "table" {
                return Err(Error::new_spanned(word, "expected `of`"));
            }
            input.parse::<Token![=]>()?;
        }
        input.parse()
    })
}

pub fn implement(name: &Ident, table: &TokenStream, sources: &[Source<'_>]) -> TokenStream {
    let numbers = sources.iter().map(|source| &source.number);
    let reads = sources.iter().map(|Source { field, read, .. }| quote!(#field: #read));
    let rereads = sources.iter().map(|source| &source.reread);
    quote! {
        #[automatically_derived]
        impl ::rowlock::Projection for #name {
            type Table = #table;
            const FIELD_NUMBERS: &'static [::core::primitive::usize] = &[#(#numbers),*];

            #[inline(always)]
            fn read_row(__row: &::rowlock::TypedRef<'_, #table>) -> ::rowlock::Result<Self> {
                ::core::result::Result::Ok(Self { #(#reads),* })
            }

            #[inline(always)]
            fn reread_row(&mut self, __row: &::rowlock::TypedRef<'_, #table>) -> ::rowlock::Result<()> {
                #(#rereads;)*
                ::core::result::Result::Ok(())
            }
        }
    }
}
