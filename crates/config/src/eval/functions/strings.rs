//! Strings, and paths as text.

use super::{MANY, Row, format, natural, present};
use crate::eval::{Outcome, Typed, WORKING_DIRECTORY, typed::check_size, types::Type, unknown};
use unicode_segmentation::UnicodeSegmentation;

pub const FUNCTIONS: &[Row] = &[
    ("basename", 1..=1, |a| Ok(basename(&portable_path(&a[0])?).into())),
    ("chomp", 1..=1, |a| Ok(a[0].text()?.trim_end_matches(['\r', '\n']).into())),
    ("dirname", 1..=1, |a| Ok(dirname(&portable_path(&a[0])?).into())),
    ("endswith", 2..=2, |a| Ok(a[0].text()?.ends_with(&a[1].text()?).into())),
    ("formatlist", 1..=MANY, format::formatlist),
    ("indent", 2..=2, indent),
    ("lower", 1..=1, |a| {
        a[0].text()?.chars().map(lower).collect::<Outcome<String>>().map(Into::into)
    }),
    ("pathexpand", 1..=1, pathexpand),
    ("split", 2..=2, |a| Ok(split(&a[0].text()?, &a[1].text()?))),
    ("startswith", 2..=2, |a| Ok(a[0].text()?.starts_with(&a[1].text()?).into())),
    ("strcontains", 2..=2, |a| Ok(a[0].text()?.contains(&a[1].text()?).into())),
    ("strrev", 1..=1, |a| {
        Ok(String::from_iter(characters(&a[0].text()?)?.into_iter().rev()).into())
    }),
    ("substr", 3..=3, substr),
    ("title", 1..=1, title),
    ("trim", 2..=2, |a| of_two(a, |text, set| text.trim_matches(|c| set.contains(c)))),
    ("trimprefix", 2..=2, |a| of_two(a, |text, start| text.strip_prefix(start).unwrap_or(text))),
    ("trimspace", 1..=1, |a| Ok(a[0].text()?.trim().into())),
    ("trimsuffix", 2..=2, |a| of_two(a, |text, end| text.strip_suffix(end).unwrap_or(text))),
    ("upper", 1..=1, |a| {
        a[0].text()?.chars().map(upper).collect::<Outcome<String>>().map(Into::into)
    }),
];

/// These may build the absolute path of a file that is then read.
pub const OF_PATHS: &[Row] =
    &[("abspath", 1..=1, abspath), ("format", 1..=MANY, format::format), ("join", 2..=MANY, join)];

fn of_two(arguments: &[Typed], body: for<'a> fn(&'a str, &str) -> &'a str) -> Outcome {
    Ok(body(&arguments[0].text()?, &arguments[1].text()?).into())
}

/// What the engines count as characters.
pub fn characters(text: &str) -> Outcome<Vec<&str>> {
    // Unicode has changed how the letters of South and South-East Asia join.
    let may_differ = |c| matches!(c, '\u{900}'..='\u{dff}' | '\u{1000}'..='\u{109f}' | '\u{1700}'..='\u{1cff}' | '\u{a900}'..='\u{abff}' | '\u{10a00}'..='\u{11fff}');
    if text.contains(may_differ) {
        return Err(unknown("the number of characters in this script"));
    }
    Ok(text.graphemes(true).collect())
}

/// The engines turn one letter into one letter.
fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Outcome<char> {
    let is_one = letters.len() == 1;
    letters.next().filter(|_| is_one).ok_or_else(|| unknown("the other case of this letter"))
}

fn lower(letter: char) -> Outcome<char> {
    if letter == 'İ' { Ok('i') } else { only(letter.to_lowercase()) }
}

fn upper(letter: char) -> Outcome<char> {
    if letter == 'ß' { Ok(letter) } else { only(letter.to_uppercase()) }
}

fn title(arguments: &[Typed]) -> Outcome {
    let (mut result, mut starts_word) = (String::new(), true);
    for letter in arguments[0].text()?.chars() {
        // Digraphs and Georgian letters have a third case for titles.
        if starts_word && matches!(letter, 'Ǆ'..='ǌ' | 'Ǳ'..='ǳ' | '\u{10d0}'..='\u{10ff}') {
            return Err(unknown("the other case of this letter"));
        }
        result.push(if starts_word { upper(letter)? } else { letter });
        starts_word = letter.is_whitespace()
            || (letter.is_ascii() && !letter.is_ascii_alphanumeric() && letter != '_');
    }
    Ok(result.into())
}

fn indent(arguments: &[Typed]) -> Outcome {
    let (spaces, text) = (natural(&arguments[0])?, arguments[1].text()?);
    check_size(spaces.saturating_mul(1 + text.matches('\n').count()))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}

fn join(arguments: &[Typed]) -> Outcome {
    let (separator, mut parts) = (arguments[0].path()?, Vec::new());
    for list in &arguments[1..] {
        for item in present(list)?.convert(&Type::list(Type::String))?.items()? {
            parts.push(item.path()?);
        }
    }
    check_size(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.join(&separator).into())
}

fn split(separator: &str, text: &str) -> Typed {
    if separator.is_empty() {
        return Typed::strings(text.chars().map(String::from));
    }
    Typed::strings(text.split(separator))
}

fn substr(arguments: &[Typed]) -> Outcome {
    let (text, offset, length) =
        (arguments[0].text()?, arguments[1].whole()?, arguments[2].whole()?);
    let characters = characters(&text)?;
    let start = if offset < 0 { (offset + characters.len() as i64).max(0) } else { offset };
    // From a negative offset, the engines take a length of zero as no limit.
    let is_to_end = length < 0 || (length == 0 && offset < 0);
    let length = if is_to_end { usize::MAX } else { length as usize };
    Ok(String::from_iter(characters.into_iter().skip(start as usize).take(length)).into())
}

fn abspath(arguments: &[Typed]) -> Outcome {
    let path = arguments[0].path()?;
    if path.starts_with(WORKING_DIRECTORY) {
        return Ok(path.into());
    }
    Ok(if path.starts_with('/') { clean(&path) } else { format!("{WORKING_DIRECTORY}/{path}") }
        .into())
}

fn pathexpand(arguments: &[Typed]) -> Outcome {
    let path = arguments[0].text()?;
    if path.starts_with('~') { Err(unknown("the home directory")) } else { Ok(path.into()) }
}

/// On Windows the engines read and write paths with other separators.
fn portable_path(value: &Typed) -> Outcome<String> {
    let path = value.text()?;
    if std::path::MAIN_SEPARATOR != '/' && path.contains(['\\', ':']) {
        return Err(unknown("a part of this path"));
    }
    Ok(path)
}

fn basename(path: &str) -> &str {
    match path.rsplit('/').find(|name| !name.is_empty()) {
        Some(name) => name,
        None if path.is_empty() => ".",
        None => "/",
    }
}

fn dirname(path: &str) -> String {
    let dir = clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]);
    dir.replace('/', std::path::MAIN_SEPARATOR_STR)
}

/// The shortest way to write the path, as Go's `path.Clean` gives it.
pub fn clean(path: &str) -> String {
    let (is_absolute, mut names) = (path.starts_with('/'), Vec::new());
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            ".." if is_absolute => {}
            name => names.push(name),
        }
    }
    match names.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}
