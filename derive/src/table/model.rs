//! A table as its struct declares it, with every name resolved.

use heck::ToSnakeCase;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, GenericArgument, Ident, PathArguments, Result, Type, Visibility};

use super::attributes::{ColumnOptions, Index, Part, TableOptions};
use crate::syntax::{constant_of, generated_at, name_or, named_fields, one_or_tuple};

/// The most members of a tuple for which `rowlock` implements the traits of keys.
const MAX_PARTS: usize = 16;

pub struct Table<'a> {
    pub ident: &'a Ident,
    pub vis: &'a Visibility,
    pub name: String,
    pub columns: Vec<Column<'a>>,
    /// Its indexes include those that its foreign keys need.
    pub options: TableOptions,
    /// The unique index that stands in for a `#[key]`.
    pub promoted: Option<usize>,
}

pub struct Column<'a> {
    /// Its place in the struct.
    pub number: usize,
    pub ident: &'a Ident,
    pub vis: &'a Visibility,
    pub ty: &'a Type,
    pub name: String,
    pub options: ColumnOptions,
}

impl Column<'_> {
    /// Where an error about the field's type belongs.
    pub fn span(&self) -> Span {
        generated_at(self.ty.span())
    }

    /// An item of the field's `Storable`. Reached this one way, a type that has none gives one error, not several.
    pub fn item(&self, name: &str) -> TokenStream {
        let (ty, name) = (self.storable(), Ident::new(name, self.ty.span()));
        quote_spanned!(self.ty.span()=> <#ty as ::rowlock::Storable>::#name)
    }

    /// The type that implements `Storable` for the field.
    pub fn storable(&self) -> TokenStream {
        let ty = self.ty;
        match option_of(ty) {
            _ if !self.options.json => quote!(#ty),
            Some(inner) => quote_spanned!(self.span()=> ::core::option::Option<::rowlock::Json<#inner>>),
            None => quote_spanned!(self.span()=> ::rowlock::Json<#ty>),
        }
    }
}

impl<'a> Table<'a> {
    pub fn new(input: &'a DeriveInput) -> Result<Table<'a>> {
        let (mut options, mut columns) = (TableOptions::parse(&input.attrs)?, Vec::new());
        let listed_key = options.key.len();
        for (number, (ident, field)) in named_fields(input, "Table")?.into_iter().enumerate() {
            let options = options.read_field(ident, &field.attrs)?;
            let name = name_or(options.name.as_ref(), ident);
            columns.push(Column { number, ident, vis: &field.vis, ty: &field.ty, name, options });
        }
        if let (1.., Some(part)) = (listed_key, options.key.get(listed_key)) {
            return Err(Error::new_spanned(&part.field, "the key is already given by `#[table(key = ..)]`"));
        }
        let default_name = || input.ident.unraw().to_string().to_snake_case();
        let name = options.name.as_ref().map_or_else(default_name, |name| name.value());
        let mut table = Table { ident: &input.ident, vis: &input.vis, name, columns, options, promoted: None };
        table.index_references();
        table.validate()?;
        table.promoted = table.options.indexes.iter().position(|index| table.can_promote(index));
        Ok(table)
    }

    /// Declares the indexes that the engine would add, so that they have constants.
    fn index_references(&mut self) {
        let TableOptions { key, indexes, references, .. } = &mut self.options;
        for reference in references {
            let is_led = |parts: &Vec<Part>| {
                let same = |(part, wanted): (&Part, &Part)| !part.ignore_case && is_same(&part.field, &wanted.field);
                parts.len() >= reference.parts.len() && parts.iter().zip(&reference.parts).all(same)
            };
            if !is_led(key) && !indexes.iter().any(|index| is_led(&index.parts)) {
                indexes.push(Index { names: reference.names.clone(), parts: reference.parts.clone(), unique: false });
            }
        }
    }

    fn can_promote(&self, index: &Index) -> bool {
        let is_plain = |part: &Part| !part.ignore_case && option_of(self.column(part).ty).is_none();
        self.options.key.is_empty() && index.unique && index.parts.iter().all(is_plain)
    }

    fn validate(&self) -> Result<()> {
        let TableOptions { key, indexes, references, .. } = &self.options;
        let lists = indexes.iter().map(|index| &index.parts).chain(references.iter().map(|key| &key.parts));
        lists.chain([key]).try_for_each(|parts| self.validate_parts(parts))?;
        if let Some(part) = key.iter().find(|part| part.ignore_case) {
            return Err(Error::new_spanned(&part.field, "a key cannot ignore case; a unique index can"));
        }
        if let Some(span) = self.columns.iter().filter_map(|column| column.options.auto).nth(1) {
            return Err(Error::new(span, "only one field can be `auto`"));
        }
        distinct(self.columns.iter().map(|column| (column.name.clone(), column.ident)), "two columns are named")?;
        let names = || indexes.iter().map(|index| &index.names);
        distinct(names().map(|names| (names.stored.clone(), &names.constant)), "two indexes are named")?;
        distinct(names().map(|names| (names.constant.to_string(), &names.constant)), "two indexes have the constant")
    }

    fn validate_parts(&self, parts: &[Part]) -> Result<()> {
        for (i, Part { field, .. }) in parts.iter().enumerate() {
            let fault = match self.columns.iter().find(|column| is_same(column.ident, field)) {
                None => format!("`{}` has no field `{field}`", self.ident),
                Some(column) if column.options.json => "a `json` field cannot be in a key or an index".into(),
                _ if i == MAX_PARTS => format!("a key or an index has at most {MAX_PARTS} fields"),
                _ => continue,
            };
            return Err(Error::new_spanned(field, fault));
        }
        distinct(parts.iter().map(|part| (part.field.unraw().to_string(), &part.field)), "this repeats the field")
    }

    pub fn column(&self, part: &Part) -> &Column<'a> {
        self.columns.iter().find(|column| is_same(column.ident, &part.field)).expect("the parts are validated")
    }

    /// The column whose constant has this name.
    pub fn column_with_constant(&self, constant: &Ident) -> Option<&Column<'a>> {
        self.columns.iter().find(|column| constant_of(column.ident) == *constant)
    }

    /// The parts of the key. With none, it is a `RowId`.
    pub fn key(&self) -> &[Part] {
        self.promoted.map_or(&self.options.key, |index| &self.options.indexes[index].parts)
    }

    pub fn types(&self, parts: &[Part]) -> Vec<TokenStream> {
        parts.iter().map(|part| self.column(part).storable()).collect()
    }

    fn key_types(&self) -> Vec<TokenStream> {
        if self.key().is_empty() { vec![quote!(::rowlock::RowId)] } else { self.types(self.key()) }
    }

    pub fn key_type(&self) -> TokenStream {
        one_or_tuple(&self.key_types())
    }

    /// The tuple of what a scan's bounds can cover: the index's `own` parts, and then the key's.
    pub fn parts_type(&self, own: &[Part]) -> TokenStream {
        let types = self.types(own).into_iter().chain(self.key_types()).take(MAX_PARTS);
        quote!((#(#types,)*))
    }
}

fn is_same(a: &Ident, b: &Ident) -> bool {
    a.unraw() == b.unraw()
}

fn distinct<'a>(names: impl Iterator<Item = (String, &'a Ident)>, fault: &str) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for (name, place) in names {
        if !seen.insert(name.clone()) {
            return Err(Error::new_spanned(place, format!("{fault} `{name}`")));
        }
    }
    Ok(())
}

/// The `T` of a type that is written `Option<T>`.
fn option_of(ty: &Type) -> Option<&Type> {
    let last = match ty {
        Type::Group(group) => return option_of(&group.elem),
        Type::Path(path) => path.path.segments.last().filter(|last| last.ident == "Option")?,
        _ => return None,
    };
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    if let GenericArgument::Type(inner) = arguments.args.first()? { Some(inner) } else { None }
}
