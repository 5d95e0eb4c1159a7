//! Lists and maps.

use super::{MANY, Row, natural, present, strings::characters, texts};
use crate::eval::{Outcome, Stop, Typed, invalid, typed::Members, types::Type, unknown};
use std::{collections::BTreeMap, rc::Rc};

pub const OF_SHAPES: &[Row] = &[
    ("coalescelist", 1..=MANY, coalescelist),
    ("element", 2..=2, element),
    ("ephemeralasnull", 1..=1, |a| a[0].check_known().map(|()| a[0].clone())),
    ("flatten", 1..=1, |a| flatten(&a[0]).map(Typed::from)),
    ("keys", 1..=1, keys),
    ("length", 1..=1, length),
    ("merge", 0..=MANY, merge),
    ("one", 1..=1, one),
    ("reverse", 1..=1, |a| Ok(like(&a[0], a[0].items()?.iter().rev().cloned().collect()))),
    ("slice", 3..=3, slice),
    ("values", 1..=1, |a| Ok(like(&a[0], a[0].members()?.values().cloned().collect()))),
    ("zipmap", 2..=2, zipmap),
];

pub const CONVERTING: &[Row] = &[
    ("coalesce", 1..=MANY, coalesce),
    ("concat", 1..=MANY, concat),
    ("lookup", 2..=3, lookup),
    ("tolist", 1..=1, |a| a[0].convert(&Type::list(Type::Any))),
    ("tomap", 1..=1, |a| a[0].convert(&Type::map(Type::Any))),
];

pub const OF_VALUES: &[Row] = &[
    ("alltrue", 1..=1, |a| Ok(bools(&a[0])?.iter().all(|value| *value).into())),
    ("anytrue", 1..=1, |a| Ok(bools(&a[0])?.iter().any(|value| *value).into())),
    ("chunklist", 2..=2, chunklist),
    ("compact", 1..=1, compact),
    ("contains", 2..=2, contains),
    ("distinct", 1..=1, distinct),
    ("index", 2..=2, index),
    // A value with a sensitive part is unknown, and never gets here.
    ("issensitive", 1..=1, |_| Ok(false.into())),
    ("matchkeys", 3..=3, matchkeys),
    ("sort", 1..=1, sort),
    ("tobool", 1..=1, |a| a[0].convert(&Type::Bool)),
    ("tonumber", 1..=1, |a| a[0].convert(&Type::Number)),
    ("tostring", 1..=1, |a| a[0].convert(&Type::String)),
    ("transpose", 1..=1, transpose),
];

/// A list if `source` is a collection, and a tuple if it is a tuple or an object.
fn like(source: &Typed, items: Vec<Typed>) -> Typed {
    match source {
        Typed::List(kind, _) | Typed::Set(kind, _) | Typed::Map(kind, _) => {
            Typed::List(kind.clone(), items.into())
        }
        _ => items.into(),
    }
}

fn as_list(value: &Typed) -> Outcome {
    present(value)?.convert(&Type::list(Type::Any))
}

fn bools(list: &Typed) -> Outcome<Vec<bool>> {
    let list = present(list)?.convert(&Type::list(Type::Bool))?;
    Ok(list.items()?.iter().map(|item| *item == true.into()).collect())
}

fn chunklist(arguments: &[Typed]) -> Outcome {
    let (list, size) = (as_list(&arguments[0])?, natural(&arguments[1])?);
    let chunks = list.items()?.chunks(if size == 0 { usize::MAX } else { size });
    Ok(Typed::List(list.kind(), chunks.map(|chunk| like(&list, chunk.to_vec())).collect()))
}

fn coalesce(arguments: &[Typed]) -> Outcome {
    // Beside a bare null, the engines convert no list or object.
    let types = Vec::from_iter(arguments.iter().map(Typed::kind));
    let others = Vec::from_iter(types.iter().filter(|kind| **kind != Type::Any));
    let is_unconverted = others.len() < types.len()
        && (others.iter().all(|kind| matches!(kind, Type::Tuple(_)))
            || others.iter().all(|kind| matches!(kind, Type::Object(_))));
    let kind = if is_unconverted { Type::Any } else { Type::unify(&types)? };
    for argument in arguments {
        let value = argument.convert(&kind)?.known()?;
        if !value.is_null() && value != "".into() {
            return Ok(value);
        }
    }
    Err(invalid("every argument of coalesce() is null or empty"))
}

fn coalescelist(arguments: &[Typed]) -> Outcome {
    let mut found = None;
    for argument in arguments {
        if !matches!(argument, Typed::Null(Type::List(_) | Type::Tuple(_)))
            && !argument.ordered_items()?.is_empty()
        {
            found.get_or_insert(argument);
        }
    }
    found.cloned().ok_or_else(|| invalid("every argument of coalescelist() is empty"))
}

fn compact(arguments: &[Typed]) -> Outcome {
    let list = present(&arguments[0])?.convert(&Type::list(Type::String))?;
    let kept = list.items()?.iter().filter(|item| !item.is_null() && **item != "".into());
    Ok(Typed::strings(kept.cloned()))
}

fn concat(arguments: &[Typed]) -> Outcome {
    let mut items = Vec::new();
    for argument in arguments {
        items.extend_from_slice(argument.ordered_items()?);
    }
    if !arguments.iter().all(|argument| matches!(argument, Typed::List(..))) {
        return Ok(items.into());
    }
    match Type::unify(&Vec::from_iter(arguments.iter().map(Typed::kind))) {
        Ok(kind) => Typed::from(items).convert(&kind),
        Err(Stop::Invalid(_)) => Ok(items.into()),
        Err(unsure) => Err(unsure),
    }
}

fn position(items: &[Typed], wanted: &Typed) -> Outcome<Option<usize>> {
    if wanted.is_null() {
        return Err(unknown("a search for null"));
    }
    Ok(items.iter().position(|item| item == wanted))
}

fn contains(arguments: &[Typed]) -> Outcome {
    Ok(position(arguments[0].items()?, &arguments[1])?.is_some().into())
}

fn index(arguments: &[Typed]) -> Outcome {
    let found = position(arguments[0].ordered_items()?, &arguments[1])?;
    found.map(Typed::from).ok_or_else(|| invalid("the list has no such element"))
}

fn distinct(arguments: &[Typed]) -> Outcome {
    let list = as_list(&arguments[0])?;
    let mut kept = Vec::new();
    for item in list.items()? {
        if !kept.contains(item) {
            kept.push(item.clone());
        }
        if kept.len() > 10_000 {
            return Err(unknown("distinct() of a list this long"));
        }
    }
    Ok(like(&list, kept))
}

fn element(arguments: &[Typed]) -> Outcome {
    let (items, index) = (arguments[0].ordered_items()?, arguments[1].whole()?);
    let index = index.checked_rem_euclid(items.len() as i64);
    Ok(items[index.ok_or_else(|| invalid("the list is empty"))? as usize].clone())
}

fn flatten(list: &Typed) -> Outcome<Vec<Typed>> {
    let mut flat = Vec::new();
    for item in list.items()? {
        match item {
            Typed::Tuple(_) | Typed::List(..) | Typed::Set(..) | Typed::Unknown(_) => {
                flat.extend(flatten(item)?);
            }
            other => flat.push(other.clone()),
        }
    }
    Ok(flat)
}

fn keys(arguments: &[Typed]) -> Outcome {
    let names = arguments[0].members()?.keys().map(|name| Typed::from(name.as_str()));
    Ok(match &arguments[0] {
        Typed::Map(Type::Unknown, _) => Typed::List(Type::Unknown, names.collect()),
        Typed::Map(..) => Typed::strings(names),
        _ => Typed::Tuple(names.collect()),
    })
}

fn length(arguments: &[Typed]) -> Outcome {
    Ok(match &arguments[0] {
        text @ Typed::String(_) => characters(&text.text()?)?.len().into(),
        Typed::Object(members) | Typed::Map(_, members) => members.len().into(),
        other => other.items()?.len().into(),
    })
}

fn lookup(arguments: &[Typed]) -> Outcome {
    let (map, key) = (&arguments[0], arguments[1].text()?);
    let found = map.members()?.get(&key).cloned();
    let default = match (map, arguments.get(2)) {
        (Typed::Map(kind, _), Some(default)) => Some(default.convert(kind)?),
        (_, default) => default.cloned(),
    };
    found.or(default).ok_or_else(|| invalid(format!("the map has no key {key:?}")))
}

fn matchkeys(arguments: &[Typed]) -> Outcome {
    let (values, keys, wanted) =
        (as_list(&arguments[0])?, as_list(&arguments[1])?, as_list(&arguments[2])?);
    let kind = Type::unify(&[keys.kind(), wanted.kind()])?;
    let (keys, wanted) = (keys.convert(&kind)?, wanted.convert(&kind)?);
    if keys.items()?.len() != values.items()?.len() {
        return Err(invalid("there must be as many keys as values"));
    }
    let mut kept = Vec::new();
    for (key, value) in keys.items()?.iter().zip(values.items()?) {
        kept.extend(position(wanted.items()?, key)?.map(|_| value.clone()));
    }
    Ok(like(&values, kept))
}

fn merge(arguments: &[Typed]) -> Outcome {
    let mut members = Members::new();
    for argument in arguments {
        match argument {
            Typed::Null(Type::Any | Type::Unknown | Type::Map(_) | Type::Object(_)) => {}
            Typed::Null(_) => return Err(unknown("merge() of this null")),
            other => members.extend(other.members()?.clone()),
        }
    }
    let types = Vec::from_iter(arguments.iter().map(Typed::kind));
    let is_uniform = types.iter().all(|kind| *kind == types[0]);
    let may_be_map = |kind: &Type| matches!(kind, Type::Map(_) | Type::Unknown);
    Ok(match types.first() {
        Some(Type::Map(kind)) if is_uniform => Typed::Map((**kind).clone(), members.into()),
        Some(Type::Object(_)) if is_uniform && arguments.iter().all(Typed::is_null) => {
            return Err(unknown("merge() of this null"));
        }
        _ if types.iter().all(may_be_map) && types.iter().any(|kind| kind.has(&Type::Unknown)) => {
            Typed::Map(Type::Unknown, members.into())
        }
        _ => members.into(),
    })
}

fn one(arguments: &[Typed]) -> Outcome {
    match (arguments[0].items()?, &arguments[0]) {
        ([], Typed::List(kind, _) | Typed::Set(kind, _)) => Ok(Typed::Null(kind.clone())),
        ([], _) => Ok(Typed::NULL),
        ([only], _) => Ok(only.clone()),
        _ => Err(invalid("the list has more than one element")),
    }
}

fn slice(arguments: &[Typed]) -> Outcome {
    let items = arguments[0].ordered_items()?.get(natural(&arguments[1])?..natural(&arguments[2])?);
    Ok(like(&arguments[0], items.ok_or_else(|| invalid("the list has no such slice"))?.to_vec()))
}

fn sort(arguments: &[Typed]) -> Outcome {
    let mut items = texts(&present(&arguments[0])?.convert(&Type::list(Type::String))?)?;
    items.sort();
    Ok(Typed::strings(items))
}

fn transpose(arguments: &[Typed]) -> Outcome {
    let map = present(&arguments[0])?.convert(&Type::map(Type::list(Type::String)))?;
    let mut turned = BTreeMap::<String, Vec<&str>>::new();
    for (name, list) in map.members()? {
        for text in texts(list)? {
            turned.entry(text).or_default().push(name);
        }
    }
    let members = turned.into_iter().map(|(name, list)| (name, Typed::strings(list)));
    Ok(Typed::Map(Type::list(Type::String), Rc::new(members.collect())))
}

fn zipmap(arguments: &[Typed]) -> Outcome {
    let (names, values) = (texts(&arguments[0])?, arguments[1].ordered_items()?);
    if names.len() != values.len() {
        return Err(invalid("there must be as many keys as values"));
    }
    let members = Rc::new(names.into_iter().zip(values.iter().cloned()).collect());
    Ok(match &arguments[1] {
        Typed::List(kind, _) => Typed::Map(kind.clone(), members),
        _ => Typed::Object(members),
    })
}
