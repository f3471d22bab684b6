//! `#[derive(Table)]`: `attributes` reads what the struct says, `model` resolves it, and the rest write code.

mod attributes;
mod checks;
mod constants;
mod definition;
mod model;
mod row;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Result};

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let table = model::Table::new(input)?;
    let parts = [checks::all(&table), constants::all(&table), row::impls(&table, &definition::body(&table))];
    Ok(quote!(#(#parts)*))
}
