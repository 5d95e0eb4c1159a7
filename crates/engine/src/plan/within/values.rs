//! Whether a final value is one that an approved value allows.

use super::{json::Json, types::Shape};
use std::collections::BTreeSet;

/// Whether all that is known in `approved` is equal, and still known, in `value`.
pub fn fits(value: &Json, approved: &Json, shape: &Shape) -> bool {
    match (value, approved) {
        (_, Json::Unknown) => true,
        (Json::Object(_), Json::Object(_)) => {
            differing_attributes(value, approved, shape).is_empty()
        }
        (Json::Array(items), Json::Array(approved)) if shape.is_set() => {
            // The first test saves comparing each member with each other one.
            items == approved || set_fits(items, approved, shape.item(0))
        }
        (Json::Array(items), Json::Array(approved)) => {
            let mut pairs = items.iter().zip(approved).enumerate();
            items.len() == approved.len()
                && pairs.all(|(index, (item, approved))| fits(item, approved, shape.item(index)))
        }
        _ => value == approved,
    }
}

/// The engines' own rule. Members that were partly unknown may sort anew, or turn out equal and
/// merge, so a set may shrink but not grow.
fn set_fits(members: &[Json], approved: &[Json], shape: &Shape) -> bool {
    if members.len() > approved.len() {
        return false;
    }
    let mut is_fitted = vec![false; approved.len()];
    for member in members {
        let mut fits_any = false;
        for (approved, is_fitted) in approved.iter().zip(&mut is_fitted) {
            if fits(member, approved, shape) {
                fits_any = true;
                *is_fitted = true;
            }
        }
        if !fits_any {
            return false;
        }
    }
    !is_fitted.contains(&false)
}

/// The members that do not fit, or that only one side has. Nothing, unless both are objects.
pub fn differing_attributes<'a>(
    value: &'a Json,
    approved: &'a Json,
    shape: &Shape,
) -> Vec<&'a str> {
    let (Json::Object(members), Json::Object(approved)) = (value, approved) else {
        return Vec::new();
    };
    let names: BTreeSet<_> = members.keys().chain(approved.keys()).map(String::as_str).collect();
    let differs = |name: &&str| match (members.get(*name), approved.get(*name)) {
        (Some(member), Some(approved)) => !fits(member, approved, shape.member(name)),
        _ => true,
    };
    names.into_iter().filter(differs).collect()
}
