//! Secrets in a command line that the engine refuses, such as `-var name value`. Its error quotes them.

use std::collections::BTreeSet;
use tf_engine::{Argument, Invocation};

const SEPARATORS: [char; 3] = [' ', '=', ':'];

/// Whatever may have been meant as the value of one of the sensitive variables `names`.
pub(crate) fn values(invocation: &Invocation, names: &BTreeSet<String>) -> Vec<String> {
    let mut values = Vec::new();
    if !names.is_empty() {
        let without_name = |value: &&str| !value.contains('=') && !names.contains(*value);
        values.extend(invocation.values("var").filter(without_name).map(str::to_owned));
    }
    let words: Vec<_> = invocation.arguments().iter().flat_map(Argument::words).collect();
    for (index, word) in words.iter().enumerate() {
        match after_name(word, names) {
            Some("") => values.extend(words[index + 1..].iter().find(|next| *next != "=").cloned()),
            Some(value) => values.push(value.to_owned()),
            None => {}
        }
    }
    values
}

/// What follows the first of `names` in the word, if it has one.
fn after_name<'a>(word: &'a str, names: &BTreeSet<String>) -> Option<&'a str> {
    let mut rest = word.trim_start_matches('-');
    while !rest.is_empty() {
        let (part, after) = rest.split_once(SEPARATORS).unwrap_or((rest, ""));
        if names.contains(part) {
            return Some(after.trim_start_matches(SEPARATORS));
        }
        rest = after;
    }
    None
}
