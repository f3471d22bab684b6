//! The derive macros of rowlock, which re-exports and documents them. Depend on `rowlock`, not on this crate.
//!
//! What they generate names a struct's fields and their types. It knows nothing of how rows are stored.

mod field;
mod projection;
mod syntax;
mod table;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, parse_macro_input};

/// The macro is defined in `rowlock-derive`.
#[proc_macro_derive(Table, attributes(table, key, index, unique, references, column))]
pub fn derive_table(input: TokenStream) -> TokenStream {
    table::derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

/// The macro is defined in `rowlock-derive`.
#[proc_macro_derive(Projection, attributes(projection))]
pub fn derive_projection(input: TokenStream) -> TokenStream {
    projection::derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

/// The macro is defined in `rowlock-derive`.
#[proc_macro_derive(Field, attributes(field))]
pub fn derive_field(input: TokenStream) -> TokenStream {
    field::derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}
