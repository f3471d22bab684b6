//! The attributes of a table's struct and of its fields, as they are written.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::token::Paren;
use syn::{Attribute, Error, Expr, Ident, LitInt, LitStr, Path, Result, Token, parenthesized};

use crate::syntax::{constant_of, options, set_once, word};

/// What the attributes say of the table as a whole, with what those of its fields add.
#[derive(Default)]
pub struct TableOptions {
    pub name: Option<LitStr>,
    pub was: Option<LitStr>,
    pub temporary: bool,
    pub tablespace: Option<LitStr>,
    pub key: Vec<Part>,
    pub indexes: Vec<Index>,
    pub references: Vec<Reference>,
}

#[derive(Default)]
pub struct ColumnOptions {
    pub name: Option<LitStr>,
    pub was: Option<LitStr>,
    /// With no expression, it is the type's `Default`.
    pub default: Option<Option<Expr>>,
    pub max_len: Option<LitInt>,
    pub precision: Option<LitInt>,
    pub scale: Option<LitInt>,
    pub json: bool,
    pub auto: Option<Span>,
    pub start: Option<Expr>,
    pub stride: Option<Expr>,
}

#[derive(Clone)]
pub struct Part {
    pub field: Ident,
    pub descending: bool,
    pub ignore_case: bool,
}

/// The names of an index or a foreign key.
#[derive(Clone)]
pub struct Names {
    pub constant: Ident,
    pub stored: String,
}

pub struct Index {
    pub names: Names,
    pub parts: Vec<Part>,
    pub unique: bool,
}

pub struct Reference {
    pub names: Names,
    pub parts: Vec<Part>,
    pub parent: Path,
    /// The constant of the parent's unique index, unless its key is meant.
    pub index: Option<Ident>,
    pub on_delete: Option<Action>,
    pub on_update: Option<Action>,
    pub deferred: bool,
}

/// A variant of `rowlock::Action`.
pub struct Action(pub Ident);

impl TableOptions {
    pub fn parse(attributes: &[Attribute]) -> Result<TableOptions> {
        let mut table = TableOptions::default();
        for attribute in attributes {
            if ["key", "index", "unique", "references", "column"].iter().any(|name| attribute.path().is_ident(name)) {
                return Err(Error::new_spanned(attribute, "this goes on a field; the struct takes `#[table(..)]`"));
            }
            if attribute.path().is_ident("table") {
                options(attribute, |option| table.read_option(&option))?;
            }
        }
        Ok(table)
    }

    fn read_option(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        match &*word(option) {
            "name" => set_once(&mut self.name, option)?,
            "was" => set_once(&mut self.was, option)?,
            "tablespace" => set_once(&mut self.tablespace, option)?,
            "temporary" => self.temporary = true,
            "key" | "primary_key" if self.key.is_empty() => {
                option.input.parse::<Option<Token![=]>>()?;
                self.key = parts(option.input)?;
            }
            kind @ ("index" | "unique") => {
                let content;
                parenthesized!(content in option.input);
                for (names, parts) in content.parse_terminated(named_parts, Token![,])? {
                    self.indexes.push(Index { names, parts, unique: kind == "unique" });
                }
            }
            "references" | "foreign_key" => {
                let content;
                parenthesized!(content in option.input);
                let (names, parts) = named_parts(&content)?;
                content.parse::<Token![,]>()?;
                self.references.push(Reference::parse(&content, names, parts)?);
            }
            _ => {
                let expected =
                    "expected `name`, `was`, `temporary`, `tablespace`, `index`, `unique`, `references` or one `key`";
                return Err(option.error(expected));
            }
        }
        Ok(())
    }

    /// Reads a field's attributes, and adds its keys and indexes to the table's.
    pub fn read_field(&mut self, field: &Ident, attributes: &[Attribute]) -> Result<ColumnOptions> {
        let mut column = ColumnOptions::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("column")) {
            options(attribute, |option| column.read_option(&option))?;
        }
        let names = Names { constant: constant_of(field), stored: crate::syntax::name_or(column.name.as_ref(), field) };
        for attribute in attributes {
            let (names, part) = (names.clone(), Part::of(field.clone()));
            match attribute.path().get_ident().map(Ident::to_string).as_deref() {
                Some("key") => self.key.push(column.read_key(attribute, part)?),
                Some(kind @ ("index" | "unique")) => {
                    self.indexes.push(Index { names, parts: vec![part], unique: kind == "unique" }.with(attribute)?);
                }
                Some("references") => {
                    let parse = |input: ParseStream<'_>| Reference::parse(input, names, vec![part]);
                    self.references.push(attribute.parse_args_with(parse)?);
                }
                Some("table") => return Err(Error::new_spanned(attribute, "this goes on the struct")),
                _ => {}
            }
        }
        Ok(column)
    }
}

impl ColumnOptions {
    fn read_option(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        match &*word(option) {
            "name" => set_once(&mut self.name, option)?,
            "was" => set_once(&mut self.was, option)?,
            "default" if option.input.peek(Token![=]) => set_once(self.default.get_or_insert(None), option)?,
            "default" => self.default = Some(None),
            "max_len" | "max_length" | "max_chars" => set_once(&mut self.max_len, option)?,
            "precision" => set_once(&mut self.precision, option)?,
            "scale" => set_once(&mut self.scale, option)?,
            "json" | "serde" => self.json = true,
            _ => {
                return Err(
                    option.error("expected `name`, `was`, `default`, `max_len`, `precision`, `scale` or `json`")
                );
            }
        }
        Ok(())
    }

    fn read_key(&mut self, attribute: &Attribute, mut part: Part) -> Result<Part> {
        options(attribute, |option| {
            match &*word(&option) {
                "auto" => self.auto = Some(part.field.span()),
                "start" => set_once(&mut self.start, &option)?,
                "stride" => set_once(&mut self.stride, &option)?,
                word @ ("asc" | "desc") => part.descending = word == "desc",
                _ => return Err(option.error("expected `auto`, `start`, `stride` or `desc`")),
            }
            Ok(())
        })?;
        match self.start.as_ref().or(self.stride.as_ref()) {
            Some(number) if self.auto.is_none() => Err(Error::new_spanned(number, "this needs `#[key(auto, ..)]`")),
            _ => Ok(part),
        }
    }
}

impl Index {
    /// Applies the options of a field's `#[index]` or `#[unique]`.
    fn with(mut self, attribute: &Attribute) -> Result<Index> {
        options(attribute, |option| {
            match &*word(&option) {
                "name" => self.names.stored = option.value()?.parse::<LitStr>()?.value(),
                "unique" => self.unique = true,
                word if self.parts[0].modify(word) => {}
                _ => return Err(option.error("expected `desc`, `ignore_case` or `name`")),
            }
            Ok(())
        })?;
        Ok(self)
    }
}

impl Part {
    fn of(field: Ident) -> Part {
        Part { field, descending: false, ignore_case: false }
    }

    /// Returns whether `word` is a modifier.
    fn modify(&mut self, word: &str) -> bool {
        match word {
            "asc" | "desc" => self.descending = word == "desc",
            "ignore_case" => self.ignore_case = true,
            _ => return false,
        }
        true
    }
}

/// A field, with modifiers around it as in `desc(placed)`, or after it as in `placed desc`.
impl Parse for Part {
    fn parse(input: ParseStream<'_>) -> Result<Part> {
        let (first, mut modifiers) = (input.parse()?, Vec::<Ident>::new());
        let mut part = if input.peek(Paren) {
            let content;
            parenthesized!(content in input);
            modifiers.push(first);
            content.parse()?
        } else {
            Part::of(first)
        };
        while input.peek(Ident) {
            modifiers.push(input.parse()?);
        }
        match modifiers.iter().find(|word| !part.modify(&word.to_string())) {
            Some(word) => Err(Error::new_spanned(word, "expected `asc`, `desc` or `ignore_case`")),
            None => Ok(part),
        }
    }
}

/// One part, or several in parentheses.
fn parts(input: ParseStream<'_>) -> Result<Vec<Part>> {
    if !input.peek(Paren) {
        return Ok(vec![input.parse()?]);
    }
    let content;
    parenthesized!(content in input);
    if content.is_empty() {
        return Err(content.error("expected a field"));
    }
    Ok(content.parse_terminated(Part::parse, Token![,])?.into_iter().collect())
}

/// `NAME = (a, b)`.
fn named_parts(input: ParseStream<'_>) -> Result<(Names, Vec<Part>)> {
    if !input.peek2(Token![=]) {
        return Err(input.error("expected `NAME = (field, ..)`"));
    }
    let name: Ident = input.parse()?;
    input.parse::<Token![=]>()?;
    Ok((Names { constant: constant_of(&name), stored: name.unraw().to_string().to_lowercase() }, parts(input)?))
}

impl Reference {
    /// The parent, and then options.
    fn parse(input: ParseStream<'_>, names: Names, parts: Vec<Part>) -> Result<Reference> {
        let parent = input.parse()?;
        let mut it = Reference { names, parts, parent, index: None, on_delete: None, on_update: None, deferred: false };
        if input.parse::<Option<Token![,]>>()?.is_some() {
            let options = syn::meta::parser(|option| {
                match &*word(&option) {
                    "name" => it.names.stored = option.value()?.parse::<LitStr>()?.value(),
                    "index" => set_once(&mut it.index, &option)?,
                    "on_delete" => set_once(&mut it.on_delete, &option)?,
                    "on_update" => set_once(&mut it.on_update, &option)?,
                    "deferred" => it.deferred = true,
                    _ => return Err(option.error("expected `on_delete`, `on_update`, `deferred`, `index` or `name`")),
                }
                Ok(())
            });
            syn::parse::Parser::parse2(options, input.parse()?)?;
        }
        Ok(it)
    }

    pub fn sets_null(&self) -> bool {
        self.on_delete.iter().chain(&self.on_update).any(|Action(variant)| variant == "SetNull")
    }
}

impl Parse for Action {
    fn parse(input: ParseStream<'_>) -> Result<Action> {
        let word: Ident = input.parse()?;
        let variant = match &*word.to_string() {
            "cascade" => "Cascade",
            "set_null" => "SetNull",
            "restrict" => "Restrict",
            _ => return Err(Error::new_spanned(word, "expected `cascade`, `set_null` or `restrict`")),
        };
        Ok(Action(Ident::new(variant, Span::call_site())))
    }
}
