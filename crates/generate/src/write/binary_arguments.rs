//! Makes the arguments of one binary agree with the `tf_binary` directives.
//!
//! What a directive puts there gets a mark. Only what has that mark is ever changed or removed.

use super::build_file::rank_of_argument;
use crate::{
    rule::{DIRECTIVE_MARK, Setting},
    scan::{
        binary_calls::is_from_directive,
        mentions::{Mentions, full_label, in_workspace},
    },
};
use tf_workspace::{
    BinaryKey, Checkout,
    starlark::{self, Piece},
};

/// Why an attribute cannot get what it lacks.
#[derive(Clone, Copy)]
pub enum Obstacle {
    Kept,
    NoPlainList,
    OwnValue,
    /// The call has `**`, which may bring the attribute.
    Unpacked,
}

pub fn find(arguments: &[Piece], key: BinaryKey) -> Option<&Piece> {
    arguments.iter().find(|argument| is_for(argument, key))
}

/// Whether a binary in `dir` is sure to have the setting.
pub fn has(arguments: &[Piece], setting: &Setting, dir: &str) -> bool {
    let key = setting.directive.key;
    let Some((_, code)) = find(arguments, key).and_then(Piece::as_keyword) else { return false };
    if !key.is_list() {
        return says(code, setting, dir);
    }
    let items = starlark::leading_list(code).map(|(list, _)| starlark::items(list));
    items.iter().flatten().any(|item| says(&item.code, setting, dir))
}

/// Whether the list has a `select`, and names the setting's label elsewhere than as an item of its
/// first part. Bazel refuses a label that comes twice, and our macros can only drop one from a plain list.
/// `text` is that of the BUILD file.
pub fn repeats_with_select(
    arguments: &[Piece],
    setting: &Setting,
    checkout: &Checkout,
    dir: &str,
    text: &str,
) -> bool {
    let key = setting.directive.key;
    let argument = find(arguments, key).filter(|_| key.is_list() && key.takes_labels());
    let parts = argument.and_then(|argument| starlark::leading_list(argument.as_keyword()?.1));
    let Some((list, rest)) = parts.filter(|(_, rest)| !rest.is_empty()) else { return false };
    let others = starlark::items(list).into_iter().filter(|item| !says(&item.code, setting, dir));
    let code = String::from_iter(others.map(|item| item.code + "\n")) + rest;
    let words = Mentions::of_expression(checkout, dir, text, &code).words;
    let label = |text: &str| {
        let label = full_label(text, dir);
        in_workspace(checkout, &label).unwrap_or(label)
    };
    let wanted = label(&setting.value);
    let mut strings = words.iter().filter_map(|word| starlark::unquote(word));
    words.contains("select") && strings.any(|text| label(&text).matches(wanted.as_str()))
}

/// Gives whether `arguments` have changed. `wanted` are the settings for `key`.
pub fn update(
    arguments: &mut Vec<Piece>,
    key: BinaryKey,
    wanted: &[&Setting],
    dir: &str,
) -> Result<bool, Obstacle> {
    let position = arguments.iter().position(|argument| is_for(argument, key));
    let old = position.map(|index| arguments[index].clone()).unwrap_or_default();
    if old.is_kept() {
        return Err(Obstacle::Kept);
    }
    if position.is_none() && arguments.iter().any(is_unpacked) {
        return Err(Obstacle::Unpacked);
    }
    let new = if key.is_list() {
        with_list(&old, key, wanted, dir)?
    } else {
        with_value(&old, key, wanted.last().copied(), dir)?
    };
    if new.code == old.code {
        return Ok(false);
    }
    match position {
        // A comment above it is the user's.
        Some(index) if new.code.is_empty() && !new.above.contains('#') => {
            drop(arguments.remove(index))
        }
        Some(index) => arguments[index] = new,
        None => {
            let is_later = |other: &Piece| {
                other.as_keyword().is_some() && rank_of_argument(other) > rank_of_argument(&new)
            };
            arguments.insert(arguments.iter().position(is_later).unwrap_or(arguments.len()), new);
        }
    }
    Ok(true)
}

/// The argument as it is to be. It has no code if it is to go.
fn with_value(
    old: &Piece,
    key: BinaryKey,
    wanted: Option<&Setting>,
    dir: &str,
) -> Result<Piece, Obstacle> {
    let code = old.as_keyword().map(|(_, code)| code);
    let above = old.above.clone();
    match (wanted, code) {
        (Some(setting), Some(code)) if says(code, setting, dir) => Ok(old.clone()),
        (Some(_), Some(_)) if !is_from_directive(old) => Err(Obstacle::OwnValue),
        (Some(setting), _) => {
            Ok(Piece { above, ..marked(format!("{} = {}", key.attribute(), literal(setting))) })
        }
        (None, _) if is_from_directive(old) => Ok(Piece { above, ..Piece::default() }),
        (None, _) => Ok(old.clone()),
    }
}

/// The directives' items come first and in their order, so that the binary's own win.
fn with_list(
    old: &Piece,
    key: BinaryKey,
    wanted: &[&Setting],
    dir: &str,
) -> Result<Piece, Obstacle> {
    let code = old.as_keyword().map_or("[]", |(_, code)| code);
    let (list, rest) = starlark::leading_list(code).ok_or(Obstacle::NoPlainList)?;
    let before = starlark::items(list);
    let (ours, mut items): (Vec<_>, Vec<_>) = before.iter().cloned().partition(is_from_directive);
    // The order of tags means nothing, and a `# do not sort` above the first one must stay there.
    let is_tags = key == BinaryKey::Tag;
    let mut next = if is_tags { items.len() } else { 0 };
    for setting in wanted {
        let is_it = |item: &Piece| says(&item.code, setting, dir);
        if let Some(index) = items.iter().position(is_it) {
            next = next.max(index + 1);
        } else {
            let there = ours.iter().find(|item| is_it(item)).cloned();
            items.insert(next, there.unwrap_or_else(|| marked(literal(setting))));
            next += 1;
        }
    }
    let codes = |items: &[Piece]| {
        let mut codes = Vec::from_iter(items.iter().map(|item| item.code.clone()));
        codes.retain(|code| !code.is_empty());
        if is_tags {
            codes.sort();
        }
        codes
    };
    if codes(&items) == codes(&before) {
        return Ok(old.clone());
    }
    if items.is_empty() && rest.is_empty() {
        return Ok(Piece { above: old.above.clone(), ..Piece::default() });
    }
    // Formatters sort the tags, and none of the other lists.
    let is_sorted = is_tags && !old.forbids_sorting();
    let list =
        if is_sorted { starlark::list(items, 4) } else { starlark::unsorted_list(&items, 4) };
    Ok(Piece { code: format!("{} = {list}{rest}", key.attribute()), ..old.clone() })
}

fn is_for(argument: &Piece, key: BinaryKey) -> bool {
    argument.as_keyword().is_some_and(|(name, _)| name == key.attribute())
}

fn is_unpacked(argument: &Piece) -> bool {
    argument.code.starts_with("**")
}

/// Whether `code` is the setting's value, in any spelling of a label.
fn says(code: &str, setting: &Setting, dir: &str) -> bool {
    match starlark::unquote(code) {
        Some(text) if setting.directive.key.takes_labels() => {
            full_label(&text, dir).matches(full_label(&setting.value, dir).as_str())
        }
        Some(text) => text == setting.value,
        None => code == literal(setting),
    }
}

pub fn literal(setting: &Setting) -> String {
    match setting.directive.key {
        BinaryKey::Wave => setting.value.clone(),
        _ => starlark::quote(&setting.value),
    }
}

fn marked(code: String) -> Piece {
    Piece { after: DIRECTIVE_MARK.to_owned(), ..Piece::of(code) }
}
