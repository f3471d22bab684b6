//! A module imports only from the layers below it, and from the modules to its right in its own layer.
//!
//! The order is the first table of `docs/architecture.md`. A layer's own `mod.rs` may use all of the layer's modules.
//! They may use what it defines, but what it re-exports counts as coming from where it is defined.
//!
//! Sources are read as tokens, so paths in macros count, and those in comments and strings do not.

use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path from the crate root, without the leading `crate`.
type Segments = Vec<String>;

/// One path that a source names.
struct Import {
    target: Segments,
    /// The name that a `use` of it binds: its alias, its last segment, or `*`.
    name: String,
}

struct Source {
    file: String,
    module: Segments,
    imports: Vec<Import>,
}

impl Source {
    /// `file` is relative to `src`, with forward slashes.
    fn parse(file: &str, text: &str) -> Source {
        let segments = file.trim_end_matches(".rs").split('/').filter(|&segment| segment != "mod");
        let module: Segments = segments.map(String::from).collect();
        let mut imports = Vec::new();
        find_imports(text.parse().unwrap_or_else(|error| panic!("{file}: {error}")), &module, &mut imports);
        Source { file: file.to_owned(), module, imports }
    }
}

fn is_exempt(file: &str) -> bool {
    file == "lib.rs" || file.split('/').any(|segment| segment == "tests" || segment == "tests.rs")
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punct(token: &TokenTree, punct: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == punct)
}

fn after_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    tokens.split_at_checked(2).filter(|(two, _)| two.iter().all(|token| is_punct(token, ':'))).map(|(_, rest)| rest)
}

/// Collects every `use`, and every other path that starts with `crate`, `super` or `self`. A `use` of another crate
/// passes for one of the module's own items, which no rule forbids.
fn find_imports(stream: TokenStream, module: &[String], imports: &mut Vec<Import>) {
    let tokens = Vec::from_iter(stream);
    let mut rest = &tokens[..];
    while let [first, tail @ ..] = rest {
        let starts_path = ["crate", "super", "self"].iter().any(|word| is_word(first, word));
        rest = match rest {
            [_, TokenTree::Ident(name), TokenTree::Group(body), after @ ..] if is_word(first, "mod") => {
                find_imports(body.stream(), &[module, &[name.to_string()]].concat(), imports);
                after
            }
            // `pub(in path)` imports nothing.
            [_, TokenTree::Group(scope), after @ ..]
                if is_word(first, "pub") && scope.stream().into_iter().any(|token| is_word(&token, "in")) =>
            {
                after
            }
            [TokenTree::Group(group), ..] => {
                find_imports(group.stream(), module, imports);
                tail
            }
            _ if is_word(first, "use") => read_path(tail, module.to_vec(), imports),
            _ if starts_path && after_separator(tail).is_some() => read_path(rest, module.to_vec(), imports),
            _ => tail,
        };
    }
}

/// Reads a path or a `use` tree that continues `target`, and returns the tokens after it.
fn read_path<'a>(tokens: &'a [TokenTree], mut target: Segments, imports: &mut Vec<Import>) -> &'a [TokenTree] {
    match tokens {
        [TokenTree::Group(group), rest @ ..] if group.delimiter() == Delimiter::Brace => {
            for branch in Vec::from_iter(group.stream()).split(|token| is_punct(token, ',')) {
                read_path(branch, target.clone(), imports);
            }
            rest
        }
        [star, rest @ ..] if is_punct(star, '*') => {
            imports.push(Import { target, name: "*".to_owned() });
            rest
        }
        [TokenTree::Ident(segment), rest @ ..] => {
            match segment.to_string().trim_start_matches("r#") {
                "crate" => target.clear(),
                "super" => drop(target.pop()),
                "self" => {}
                name => target.push(name.to_owned()),
            }
            let name = match (after_separator(rest), rest) {
                (Some(more @ [next, ..]), _) if !is_punct(next, '<') && !is_punct(next, '$') => {
                    return read_path(more, target, imports);
                }
                (_, [word, alias, ..]) if is_word(word, "as") => alias.to_string(),
                _ => target.last().cloned().unwrap_or_default(),
            };
            imports.push(Import { target, name });
            rest
        }
        _ => tokens,
    }
}

struct Layer {
    name: String,
    modules: Vec<String>,
}

/// The layers of the first table in `document`, top first. Only names in backquotes count.
fn parse_layers(document: &str) -> Vec<Layer> {
    let is_row = |line: &&str| line.starts_with('|');
    let layer = |row: &str| {
        let names = |cell: &str| cell.split('`').skip(1).step_by(2).map(String::from).collect::<Vec<_>>();
        let mut cells = row.split('|').skip(1).map(names);
        Some(Layer { name: cells.next()?.pop()?, modules: cells.next()? })
    };
    document.lines().skip_while(|line| !is_row(line)).take_while(is_row).skip(2).filter_map(layer).collect()
}

struct Checker {
    layers: Vec<Layer>,
    sources: Vec<Source>,
}

impl Checker {
    fn row(&self, path: &[String]) -> Option<usize> {
        self.layers.iter().position(|layer| Some(&layer.name) == path.first())
    }

    fn column(&self, path: &[String]) -> Option<usize> {
        self.layers[self.row(path)?].modules.iter().position(|module| Some(module) == path.get(1))
    }

    fn violations(&self, source: &Source) -> Vec<String> {
        let Source { file, module, imports } = source;
        if self.row(module).is_none() || module.len() > 1 && self.column(module).is_none() {
            return vec![format!("{file}: the table lacks {}", module[..module.len().min(2)].join("::"))];
        }
        let describe = |Import { target, .. }: &Import| {
            let path: String = target.iter().map(|segment| format!("::{segment}")).collect();
            self.fault(module, target).map(|fault| format!("{file}: crate{path} {fault}"))
        };
        imports.iter().filter_map(describe).collect()
    }

    fn fault(&self, module: &[String], target: &[String]) -> Option<&'static str> {
        let (Some(row), own_row) = (self.row(target), self.row(module)?) else {
            return Some("comes through the crate root");
        };
        if row != own_row {
            return (row < own_row).then_some("is in a layer above");
        }
        let own_column = self.column(module)?;
        let is_left =
            |path: &[String]| self.row(path) == Some(row) && self.column(path).is_some_and(|c| c < own_column);
        if target.len() == 1 {
            Some("is the whole layer; name one of its modules")
        } else if is_left(target) {
            Some("is in a module to the left")
        } else if self.column(target).is_none() && self.origins(&target[0], &target[1]).any(is_left) {
            Some("is re-exported from a module to the left")
        } else {
            None
        }
    }

    /// Where a layer's `mod.rs` may have `name` from: its imports of that name, or failing those its globs.
    fn origins<'a>(&'a self, layer: &'a str, name: &'a str) -> impl Iterator<Item = &'a [String]> {
        let imports = self.sources.iter().filter(move |source| source.module == [layer]).flat_map(|root| &root.imports);
        let name = if imports.clone().any(|import| import.name == name) { name } else { "*" };
        imports.filter(move |import| import.name == name).map(|import| &import.target[..])
    }
}

fn check(document: &str, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Vec<String> {
    let files = files.iter().map(|(file, text)| (file.as_ref(), text.as_ref())).filter(|(file, _)| !is_exempt(file));
    let sources = files.map(|(file, text)| Source::parse(file, text)).collect();
    let checker = Checker { layers: parse_layers(document), sources };
    checker.sources.iter().flat_map(|source| checker.violations(source)).collect()
}

fn read_sources(dir: &Path, prefix: &str, files: &mut Vec<(String, String)>) {
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let file = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_sources(&entry.path(), &format!("{file}/"), files);
        } else if file.ends_with(".rs") {
            files.push((file, fs::read_to_string(entry.path()).unwrap()));
        }
    }
}

#[test]
fn modules_import_only_downward_and_rightward() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = Vec::new();
    read_sources(&root.join("src"), "", &mut files);
    files.sort();
    assert!(files.iter().any(|(file, _)| !is_exempt(file)));
    let violations = check(&fs::read_to_string(root.join("docs/architecture.md")).unwrap(), &files);
    assert!(violations.is_empty(), "against the order in docs/architecture.md:\n{}", violations.join("\n"));
}

const SAMPLE_DOCUMENT: &str = "
# Sample

| layer | modules | owns |
|---|---|---|
| `top` | handles, `api` | `prose` |
| `mid` | `left`, `centre`, `right` | |
| `low` | `ids` | |

| layer | modules |
|---|---|
| `late` | `table` |
";

fn check_one(file: &str, text: &str) -> Vec<String> {
    check(SAMPLE_DOCUMENT, &[(file, text)])
}

#[test]
fn imports_from_below_the_right_and_the_same_module_pass() {
    let text = "
        //! See [`crate::top::api`].
        use std::{fmt, io::{self, Read}};
        use crate::{low::{self, ids::*}, mid::right::A};
        use super::{sibling::B, super::right::C};
        pub(in crate::mid) fn f(&self) -> impl Sized + use<> { self.g(\"crate::top\"); /* crate::top */ }
        mod inner { use super::super::*; }";
    assert_eq!(check_one("mid/centre/part.rs", text), [""; 0]);
    assert_eq!(check_one("mid/mod.rs", "pub use left::A; use self::right::B; use super::low::ids;"), [""; 0]);
}

#[test]
fn imports_from_above_fail_however_they_are_written() {
    for text in [
        "use crate::top::api::A;",
        "pub(crate) use crate::{low::ids, top::{api::{A as B},},};",
        "use {std::fmt, crate::top::api::A};",
        "use super::super::top::api::A;",
        "mod inner { use super::super::super::top::api::A; }",
        "fn f() { let _ = vec![crate::top::api::A::<u8>::new()]; }",
        "struct S { field:crate::top::api::A }",
        "struct S(pub (u8, crate::top::api::A));",
        "macro_rules! m { () => { $crate::top::api::A } }",
    ] {
        assert_eq!(check_one("mid/left.rs", text), ["mid/left.rs: crate::top::api::A is in a layer above"], "{text}");
    }
}

#[test]
fn imports_from_the_left_fail() {
    for (file, text) in [
        ("mid/centre.rs", "use super::{right::B, left::A};"),
        ("mid/centre/mod.rs", "use super::left::A;"),
        ("mid/right/deep/part.rs", "fn f(_: super::super::super::left::A) {}"),
    ] {
        assert_eq!(check_one(file, text), [format!("{file}: crate::mid::left::A is in a module to the left")]);
    }
}

#[test]
fn imports_through_the_crate_root_fail() {
    assert_eq!(check_one("top/api.rs", "use crate::Error;"), ["top/api.rs: crate::Error comes through the crate root"]);
    assert_eq!(check_one("top/mod.rs", "use super::*;"), ["top/mod.rs: crate comes through the crate root"]);
}

#[test]
fn a_layers_own_re_exports_hide_nothing() {
    let faults = |root, text| check(SAMPLE_DOCUMENT, &[("mid/mod.rs", root), ("mid/centre.rs", text)]).len();
    let root = "pub use left::{A, B as C}; pub use right::B; pub struct Own;";
    assert_eq!(faults(root, "use super::{B, Own};"), 0);
    assert_eq!(faults(root, "use super::{A, C};"), 2);
    assert_eq!(faults(root, "use super::*; use crate::mid;"), 2);
    assert_eq!(faults("pub use left::*; pub use right::B;", "use super::{A, B};"), 1);
}

#[test]
fn modules_that_the_table_lacks_fail() {
    assert_eq!(check_one("top/prose/part.rs", ""), ["top/prose/part.rs: the table lacks top::prose"]);
    assert_eq!(check_one("late/mod.rs", ""), ["late/mod.rs: the table lacks late"]);
}

#[test]
fn tests_and_the_crate_root_are_exempt() {
    for file in ["lib.rs", "low/tests.rs", "low/ids/tests/part.rs"] {
        assert_eq!(check_one(file, "use crate::top::api::A;"), [""; 0]);
    }
}
