//! Sets.

use super::{MANY, Row, present};
use crate::eval::{Outcome, Typed, typed::check_size, types::Type};

pub const FUNCTIONS: &[Row] = &[
    ("setintersection", 1..=MANY, |a| combine(a, |kept, next| retain(kept, next, true))),
    ("setproduct", 2..=MANY, setproduct),
    ("setsubtract", 2..=2, |a| combine(a, |kept, next| retain(kept, next, false))),
    ("setunion", 1..=MANY, |a| combine(a, |kept, next| Ok([&kept, next].concat()))),
    ("toset", 1..=1, |a| a[0].convert(&Type::set(Type::Any))),
];

fn retain(mut kept: Vec<Typed>, next: &[Typed], if_shared: bool) -> Outcome<Vec<Typed>> {
    check_size(kept.len().saturating_mul(next.len()) / 100)?;
    kept.retain(|item| next.contains(item) == if_shared);
    Ok(kept)
}

/// Gives the sets one type, and takes them together from the left.
fn combine(arguments: &[Typed], step: fn(Vec<Typed>, &[Typed]) -> Outcome<Vec<Typed>>) -> Outcome {
    let sets = arguments.iter().map(|set| present(set)?.convert(&Type::set(Type::Any)));
    let sets = sets.collect::<Outcome<Vec<_>>>()?;
    let has_type = |set: &&Typed| **set != Typed::Set(Type::Any, [].into());
    let types = sets.iter().filter(has_type).flat_map(|set| set.kind().parts());
    let element = Type::unify(&Vec::from_iter(types))?;
    let kind = Type::set(element.clone());
    let mut kept = sets[0].convert(&kind)?.items()?.to_vec();
    for next in &sets[1..] {
        kept = step(kept, next.convert(&kind)?.items()?)?;
    }
    Typed::set(element, kept)
}

fn setproduct(arguments: &[Typed]) -> Outcome {
    let (mut rows, mut types) = (vec![Vec::new()], Vec::new());
    for argument in arguments {
        let list = present(argument)?.convert(&Type::list(Type::Any))?;
        let items = list.items()?;
        check_size(rows.len().saturating_mul(items.len()).saturating_mul(arguments.len()))?;
        let longer = |row: &Vec<Typed>| {
            Vec::from_iter(items.iter().map(|item| [row, std::slice::from_ref(item)].concat()))
        };
        rows = rows.iter().flat_map(longer).collect();
        types.extend(list.kind().parts());
    }
    let (element, rows) = (Type::Tuple(types.into()), rows.into_iter().map(Typed::from));
    let product = Typed::List(element.clone(), rows.collect());
    product.size()?;
    if arguments.iter().any(|argument| matches!(argument, Typed::Set(..))) {
        return Typed::set(element, product.items()?.to_vec());
    }
    Ok(product)
}
