use rowlock::prelude::*;

#[derive(Table)]
struct Parent {
    #[key]
    id: u64,
}

#[derive(Table)]
struct Unstorable {
    list: Vec<u32>,
}

#[derive(Table)]
struct Nested {
    nested: Option<Option<u8>>,
}

#[derive(Table)]
struct Child {
    #[key(auto)]
    name: String,
    #[key]
    optional: Option<u8>,
    #[references(Parent)]
    narrow: u32,
    #[references(Parent, on_delete = set_null)]
    required: u64,
    #[unique(ignore_case)]
    folded: i8,
    #[column(max_len = 3)]
    short: bool,
    #[column(default = "none")]
    count: u16,
}

#[derive(Projection)]
#[projection(Parent)]
struct WrongType {
    id: u32,
}

#[derive(Projection)]
#[projection(Parent)]
struct WrongName {
    key: u64,
}

fn main() {}
