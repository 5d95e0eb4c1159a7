//! A type as it is written, in a variable's `type` or in a call of `convert`.

use super::{Outcome, Scope, Typed, typed::Members, types::Type, unknown};
use hcl::edit::expr::Expression;
use std::{collections::BTreeMap, rc::Rc};

/// Converts `value` to the type, and gives its optional attributes their defaults.
pub fn apply(written: &Expression, value: &Typed) -> Outcome<Typed> {
    let kind = parse(written)?;
    with_defaults(written, value)?.convert(&kind)
}

/// The name and the arguments of `list(string)` and the like.
fn constructor(written: &Expression) -> Option<(&str, &Expression, Option<&Expression>)> {
    let call = written.as_func_call()?;
    Some((call.name.name.as_str(), call.args.get(0)?, call.args.get(1)))
}

fn parse(written: &Expression) -> Outcome<Type> {
    let unreadable = || unknown("a value of this type");
    if let Expression::Variable(name) = written {
        return match name.as_str() {
            "any" => Ok(Type::Any),
            "bool" => Ok(Type::Bool),
            "number" => Ok(Type::Number),
            "string" => Ok(Type::String),
            "list" => Ok(Type::list(Type::Any)),
            "map" => Ok(Type::map(Type::Any)),
            _ => Err(unreadable()),
        };
    }
    match constructor(written).ok_or_else(unreadable)? {
        ("optional", inner, _) => parse(inner),
        ("list", inner, _) => parse(inner).map(Type::list),
        ("set", inner, _) => parse(inner).map(Type::set),
        ("map", inner, _) => parse(inner).map(Type::map),
        ("tuple", Expression::Array(items), _) => {
            Ok(Type::Tuple(items.iter().map(parse).collect::<Outcome<_>>()?))
        }
        ("object", Expression::Object(attributes), _) => {
            let mut kinds = BTreeMap::new();
            for (key, kind) in attributes {
                kinds.insert(Scope::constant_key(key)?, parse(kind.expr())?);
            }
            Ok(Type::Object(Rc::new(kinds)))
        }
        _ => Err(unreadable()),
    }
}

fn with_defaults(written: &Expression, value: &Typed) -> Outcome<Typed> {
    let Some((name, inner, default)) = constructor(written) else { return Ok(value.clone()) };
    if name == "optional" {
        return match default {
            Some(default) if value.is_null() => {
                apply(inner, &Scope::empty().expression(default, 0)?)
            }
            _ => with_defaults(inner, value),
        };
    }
    Ok(match (name, inner, value.members(), value.items()) {
        ("object", Expression::Object(attributes), Ok(members), _) => {
            let mut members = members.clone();
            for (key, kind) in attributes {
                let name = Scope::constant_key(key)?;
                let is_optional = matches!(constructor(kind.expr()), Some(("optional", ..)));
                if let Some(value) = members.remove(&name).or(is_optional.then_some(Typed::NULL)) {
                    members.insert(name, with_defaults(kind.expr(), &value)?);
                }
            }
            members.into()
        }
        // Without a constructor inside, there is no default, and a collection keeps its own type.
        ("map", Expression::FuncCall(_), Ok(members), _) => {
            let member =
                |(name, value): (&String, _)| Ok((name.clone(), with_defaults(inner, value)?));
            members.iter().map(member).collect::<Outcome<Members>>()?.into()
        }
        ("list" | "set", Expression::FuncCall(_), _, Ok(items)) => Typed::Tuple(
            items.iter().map(|item| with_defaults(inner, item)).collect::<Outcome<_>>()?,
        ),
        ("tuple", Expression::Array(kinds), _, Ok(items))
            if matches!(value, Typed::Tuple(_)) && kinds.len() == items.len() =>
        {
            let items = kinds.iter().zip(items).map(|(kind, item)| with_defaults(kind, item));
            Typed::Tuple(items.collect::<Outcome<_>>()?)
        }
        _ => value.clone(),
    })
}
