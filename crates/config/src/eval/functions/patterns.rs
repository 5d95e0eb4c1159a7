//! Regular expressions. The engines use Go's syntax, which regex-lite shares for the most part.

use super::Row;
use crate::eval::{
    Outcome, Typed, invalid,
    typed::{Members, check_size},
    types::Type,
    unknown,
};
use regex_lite::{Captures, Regex};
use std::{rc::Rc, sync::LazyLock};

pub const FUNCTIONS: &[Row] =
    &[("regex", 2..=2, regex), ("regexall", 2..=2, regexall), ("replace", 3..=3, replace)];

/// What Go refuses or reads in another way: flags and escapes that it lacks, a repetition of a
/// repetition, of nothing or of over 999, spaces in a count, and unusual names of groups.
const FOREIGN: &str = concat!(
    r"\(\?[imsU-]*[xuR]|\\[uU<>]|\\b\{|[*+}][*+{]|\?[*+{]|[*+?}]\?\?|\{[\d,]*(\d{4}|\s|\b0\d)",
    r"|\(\?P?<\w*[^\w>]"
);

fn compile(pattern: &str, subject: &str) -> Outcome<Regex> {
    static IS_FOREIGN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(FOREIGN).ok());
    // An escaped sign is no operator.
    let bare = [r"\\", r"\*", r"\+", r"\?", r"\{", r"\}", r"\("]
        .iter()
        .fold(pattern.to_owned(), |pattern, escaped| pattern.replace(escaped, "_"));
    // regex-lite folds the case of ASCII only, and counts a vertical tab as a space.
    let may_fold = pattern
        .split("(?")
        .skip(1)
        .any(|rest| rest.chars().take_while(|c| "imsU-".contains(*c)).any(|flag| flag == 'i'));
    let may_differ = IS_FOREIGN.as_ref().is_none_or(|foreign| foreign.is_match(&bare))
        || (may_fold && !(pattern.is_ascii() && subject.is_ascii()))
        || (pattern.contains(r"\B") && !subject.is_ascii())
        || subject.contains('\u{b}');
    let compiled = Regex::new(pattern).ok().filter(|_| !may_differ);
    compiled.ok_or_else(|| unknown("the result of this regular expression"))
}

/// The type of one match: a string, a tuple of unnamed groups or an object of named ones.
fn match_type(pattern: &Regex) -> Outcome<Type> {
    let names = Vec::from_iter(pattern.capture_names().flatten());
    Ok(match pattern.captures_len() - 1 {
        0 => Type::String,
        groups if names.is_empty() => Type::Tuple(vec![Type::String; groups].into()),
        groups if names.len() == groups => Type::Object(Rc::new(
            names.iter().map(|name| (name.to_string(), Type::String)).collect(),
        )),
        _ => return Err(invalid("either all groups must have a name, or none")),
    })
}

fn match_value(kind: &Type, found: &Captures) -> Typed {
    let text = |group: Option<regex_lite::Match>| {
        group.map_or(Typed::Null(Type::String), |group| group.as_str().into())
    };
    match kind {
        Type::Tuple(_) => Typed::Tuple(found.iter().skip(1).map(text).collect()),
        Type::Object(names) => {
            Members::from_iter(names.keys().map(|name| (name.clone(), text(found.name(name)))))
                .into()
        }
        _ => text(found.get(0)),
    }
}

fn regex(arguments: &[Typed]) -> Outcome {
    let subject = arguments[1].text()?;
    let pattern = compile(&arguments[0].text()?, &subject)?;
    let found = pattern.captures(&subject).ok_or_else(|| invalid("the pattern does not match"))?;
    Ok(match_value(&match_type(&pattern)?, &found))
}

fn regexall(arguments: &[Typed]) -> Outcome {
    let subject = arguments[1].text()?;
    let pattern = compile(&arguments[0].text()?, &subject)?;
    let kind = match_type(&pattern)?;
    let items = pattern.captures_iter(&subject).map(|found| match_value(&kind, &found)).collect();
    Ok(Typed::List(kind, items))
}

fn replace(arguments: &[Typed]) -> Outcome {
    let (subject, old, new) = (arguments[0].text()?, arguments[1].text()?, arguments[2].text()?);
    let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        check_size(subject.matches(&old).count().saturating_mul(new.len()))?;
        return Ok(subject.replace(&old, &new).into());
    };
    let (mut result, mut end) = (String::new(), 0);
    for found in compile(pattern, &subject)?.captures_iter(&subject) {
        let Some(whole) = found.get(0) else { continue };
        result += &subject[end..whole.start()];
        expand(&new, &found, &mut result)?;
        end = whole.end();
    }
    Ok((result + &subject[end..]).into())
}

/// Fills in `$1`, `$name` and `${name}` by Go's rules.
fn expand(mut template: &str, found: &Captures, result: &mut String) -> Outcome<()> {
    while let Some((literal, rest)) = template.split_once('$') {
        result.push_str(literal);
        let braced = rest.strip_prefix('{');
        let start = braced.unwrap_or(rest);
        let after = start.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let name = &start[..start.len() - after.len()];
        let after = if braced.is_some() { after.strip_prefix('}') } else { Some(after) };
        let Some(after) = after.filter(|_| !name.is_empty()) else {
            result.push('$');
            template = rest.strip_prefix('$').unwrap_or(rest);
            continue;
        };
        let number = name.parse::<usize>().ok().filter(|number| number.to_string() == name);
        let group = number.map_or_else(|| found.name(name), |number| found.get(number));
        result.push_str(group.map_or("", |group| group.as_str()));
        check_size(result.len())?;
        template = after;
    }
    result.push_str(template);
    check_size(result.len())
}
