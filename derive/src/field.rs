//! `#[derive(Field)]`, for newtypes and fieldless enums.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Result, Variant};

use crate::syntax::{name_or, options, set_once, word};

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    match &input.data {
        Data::Struct(data) if data.fields.len() == 1 => Ok(newtype(input, &data.fields)),
        Data::Enum(data) if !data.variants.is_empty() => enumeration(input, data),
        _ => Err(Error::new_spanned(&input.ident, "a `Field` must be a struct of one field, or a fieldless enum")),
    }
}

fn newtype(input: &DeriveInput, fields: &Fields) -> TokenStream {
    let (member, inner) = fields.members().zip(fields).next().map(|(member, field)| (member, &field.ty)).unwrap();
    let (name, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    let bounds: Vec<_> = bounds.into_iter().flat_map(|bounds| &bounds.predicates).collect();
    let field = quote_spanned!(inner.span()=> <#inner as ::rowlock::Field>);
    let needs_field = input.generics.type_params().next().map(|_| quote!(#inner: ::rowlock::Field));
    quote! {
        #[automatically_derived]
        impl #parameters ::rowlock::Field for #name #arguments where #(#bounds,)* #needs_field {
            const TYPE: ::rowlock::Type = #field::TYPE;
            const VARIANTS: &'static [&'static ::core::primitive::str] = #field::VARIANTS;

            #[inline]
            fn store(&self) -> ::core::result::Result<impl ::rowlock::ToValue, ::rowlock::Unfit> {
                #field::store(&self.#member)
            }

            #[inline]
            fn load(__value: ::rowlock::ValueRef<'_>) -> ::core::result::Result<Self, ::rowlock::Unfit> {
                ::core::result::Result::Ok(Self { #member: #field::load(__value)? })
            }

            #[inline]
            fn reload(&mut self, __value: ::rowlock::ValueRef<'_>) -> ::core::result::Result<(), ::rowlock::Unfit> {
                #field::reload(&mut self.#member, __value)
            }
        }

        // The unused lifetime lets the bound be false, and the impl then applies to nothing.
        #[automatically_derived]
        impl #parameters ::rowlock::Auto for #name #arguments where #(#bounds,)* for<'__a> #inner: ::rowlock::Auto {
            #[inline]
            fn zero() -> Self {
                Self { #member: <#inner as ::rowlock::Auto>::zero() }
            }
        }
    }
}

fn enumeration(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let mut names = Vec::new();
    for variant in &data.variants {
        let name = stored_name(variant)?;
        if names.contains(&name) {
            return Err(Error::new_spanned(&variant.ident, format!("two variants are stored as {name:?}")));
        }
        names.push(name);
    }
    let (name, variants) = (&input.ident, Vec::from_iter(data.variants.iter().map(|variant| &variant.ident)));
    Ok(quote! {
        #[automatically_derived]
        impl ::rowlock::Field for #name {
            const TYPE: ::rowlock::Type = ::rowlock::Type::TEXT;
            const VARIANTS: &'static [&'static ::core::primitive::str] = &[#(#names),*];

            #[inline]
            fn store(&self) -> ::core::result::Result<impl ::rowlock::ToValue, ::rowlock::Unfit> {
                ::core::result::Result::Ok(match self { #(Self::#variants => #names,)* })
            }

            #[inline]
            fn load(__value: ::rowlock::ValueRef<'_>) -> ::core::result::Result<Self, ::rowlock::Unfit> {
                match __value {
                    #(::rowlock::ValueRef::Text(#names) => ::core::result::Result::Ok(Self::#variants),)*
                    _ => ::core::result::Result::Err(::rowlock::Unfit::new("it has no such variant")),
                }
            }
        }
    })
}

fn stored_name(variant: &Variant) -> Result<String> {
    if !matches!(variant.fields, Fields::Unit) {
        let reason = "a variant of a `Field` cannot have fields; store such an enum with `#[column(json)]`";
        return Err(Error::new_spanned(&variant.fields, reason));
    }
    let mut name = None;
    for attribute in variant.attrs.iter().filter(|attribute| attribute.path().is_ident("field")) {
        options(attribute, |option| match &*word(&option) {
            "name" => set_once(&mut name, &option),
            _ => Err(option.error("expected `name`")),
        })?;
    }
    Ok(name_or(name.as_ref(), &variant.ident))
}
