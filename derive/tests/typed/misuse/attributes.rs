use rowlock::prelude::*;

#[derive(Table)]
#[table(index(BY_NAME = (id, nmae)))]
struct UnknownField {
    id: u64,
    name: String,
}

#[derive(Table)]
struct UnknownOption {
    #[key(automatic)]
    id: u64,
}

#[derive(Table)]
struct UnknownAction {
    #[references(Self, on_delete = ignore)]
    id: u64,
}

#[derive(Table)]
struct TwoAutos {
    #[key(auto)]
    a: u64,
    #[key(auto)]
    b: u64,
}

#[derive(Table)]
struct TwoIndexes {
    #[index]
    #[unique]
    email: String,
}

#[derive(Table)]
struct Unnamed(u64);

#[derive(Field)]
enum WithData {
    Circle(f64),
}

#[derive(Projection)]
struct OfNothing {
    id: u64,
}

fn main() {}
