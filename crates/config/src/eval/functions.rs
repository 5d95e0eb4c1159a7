//! The built-in functions that static evaluation knows.

use super::{Value, WORKING_DIRECTORY, mistyped, to_number, to_string, unknown, within_size};
use tf_base::{Problem, Result};

type Function = fn(&[Value]) -> Result<Value>;

const FUNCTIONS: [(&str, Function); 8] = [
    ("abspath", abspath),
    ("format", format),
    ("join", join),
    ("lookup", lookup),
    ("lower", |arguments| Ok(text(arguments, 0)?.to_lowercase().into())),
    ("merge", merge),
    ("replace", replace),
    ("upper", |arguments| Ok(text(arguments, 0)?.to_uppercase().into())),
];

pub(super) fn find(name: &str) -> Result<Function> {
    let found = FUNCTIONS.iter().find(|(known, _)| *known == name);
    found.map(|(_, function)| *function).ok_or_else(|| {
        let known = FUNCTIONS.map(|(name, _)| name)[1..].join(", ");
        Problem::new(format!("the result of {name}() cannot be known before the engine runs"))
            .fix(format!("write the value out, or use only these functions: {known}"))
    })
}

fn argument(arguments: &[Value], index: usize) -> Result<Value> {
    let missing = || Problem::new("this call has too few arguments").fix("add the missing ones");
    arguments.get(index).cloned().ok_or_else(missing)
}

fn text(arguments: &[Value], index: usize) -> Result<String> {
    to_string(argument(arguments, index)?)
}

/// Only a file read can use the result, so messages do not offer this function.
fn abspath(arguments: &[Value]) -> Result<Value> {
    let path = text(arguments, 0)?;
    let is_absolute = path.starts_with('/') || path.starts_with(WORKING_DIRECTORY);
    Ok(if is_absolute { path } else { format!("{WORKING_DIRECTORY}/{path}") }.into())
}

fn join(arguments: &[Value]) -> Result<Value> {
    let separator = text(arguments, 0)?;
    let mut parts = Vec::new();
    for list in &arguments[1..] {
        for item in list.as_array().ok_or_else(|| mistyped("a list", list))? {
            parts.push(to_string(item.clone())?);
        }
    }
    within_size(parts.join(&separator).into())
}

fn lookup(arguments: &[Value]) -> Result<Value> {
    let (map, key) = (argument(arguments, 0)?, text(arguments, 1)?);
    let found =
        map.as_object().ok_or_else(|| mistyped("a map", &map))?.get(&key).or(arguments.get(2));
    found.cloned().ok_or_else(|| {
        Problem::new(format!("the map has no key {key:?}")).fix("give lookup() a default")
    })
}

fn merge(arguments: &[Value]) -> Result<Value> {
    let mut members = Vec::new();
    for map in arguments.iter().filter(|map| !map.is_null()) {
        members.extend(map.as_object().ok_or_else(|| mistyped("a map", map))?.clone());
    }
    within_size(Value::Object(members.into_iter().collect()))
}

fn replace(arguments: &[Value]) -> Result<Value> {
    let (subject, old, new) = (text(arguments, 0)?, text(arguments, 1)?, text(arguments, 2)?);
    let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        return within_size(subject.replace(&old, &new).into());
    };
    let pattern =
        regex_lite::Regex::new(pattern).map_err(|_| unknown("this regular expression"))?;
    within_size(pattern.replace_all(&subject, new).into())
}

/// Knows `%s`, `%v`, `%d` and `%%`, with an optional width.
fn format(arguments: &[Value]) -> Result<Value> {
    let template = text(arguments, 0)?;
    let (mut rest, mut result, mut next) = (template.as_str(), String::new(), 1);
    while let Some((literal, directive)) = rest.split_once('%') {
        result.push_str(literal);
        let after_width = directive.trim_start_matches(|c: char| c.is_ascii_digit());
        let width_text = &directive[..directive.len() - after_width.len()];
        let width = if width_text.is_empty() {
            Some(0)
        } else {
            width_text.parse::<u8>().ok().map(usize::from)
        };
        let unsupported = || unknown("this format() verb");
        let width = width.ok_or_else(unsupported)?;
        let value = match after_width.as_bytes().first() {
            Some(b'%') => "%".to_owned(),
            Some(b's' | b'v') => text(arguments, next)?,
            Some(b'd') => match to_number(argument(arguments, next)?)? {
                whole if whole.fract() == 0.0 && whole >= 0.0 => whole.to_string(),
                _ => return Err(unsupported()),
            },
            _ => return Err(unsupported()),
        };
        next += usize::from(!after_width.starts_with('%'));
        result += &if width_text.starts_with('0') {
            format!("{value:0>width$}")
        } else {
            format!("{value:>width$}")
        };
        rest = &after_width[1..];
    }
    within_size((result + rest).into())
}
