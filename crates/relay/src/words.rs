//! The words of some texts, among which is the name of every type that they use.
//!
//! With words, no kind of block that names a type can be overlooked, in either syntax or in state. A
//! word too many costs almost nothing.

use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// The engines suggest a type that is this close to a name which they do not know.
const MOST_TYPOS: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct Words(HashSet<String>);

impl Words {
    pub fn add(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text);
        self.add_as_written(&text);
        if text.contains("\\u") || text.contains("\\U") {
            self.add_as_written(&without_escapes(&text));
        }
    }

    pub fn contains(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    /// Whether the texts may name this type. One whose name is no single word cannot be looked for.
    pub(crate) fn may_name(&self, type_name: &str) -> bool {
        self.contains(type_name) || type_name.contains(is_separator)
    }

    pub(crate) fn by_length(&self) -> ByLength<'_> {
        let mut words = Vec::from_iter(self.0.iter().map(String::as_bytes));
        words.sort_unstable_by_key(|word| word.len());
        ByLength(words)
    }

    fn add_as_written(&mut self, text: &str) {
        for word in text.split(is_separator) {
            if !word.is_empty() && !self.0.contains(word) {
                self.0.insert(word.to_owned());
            }
        }
    }
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric() && character != '_' && character != '-'
}

/// HCL and JSON can spell any character as `\u0061`, and HCL also as `\U00000061`.
fn without_escapes(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = match part.chars().next() {
            Some('u') => 5,
            Some('U') => 9,
            _ => 0,
        };
        let code = part.get(1..end).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        match code.and_then(char::from_u32) {
            Some(character) => {
                plain.push(character);
                plain += &part[end..];
            }
            None => {
                plain.push('\\');
                plain += part;
            }
        }
    }
    plain
}

/// Words, with the shortest first.
pub(crate) struct ByLength<'a>(Vec<&'a [u8]>);

impl ByLength<'_> {
    /// Whether the engine's "Did you mean" could offer this type for one of them.
    pub fn could_mean(&self, type_name: &str) -> bool {
        let name = type_name.as_bytes();
        let start = self.0.partition_point(|word| word.len() + MOST_TYPOS < name.len());
        let end = self.0.partition_point(|word| word.len() <= name.len() + MOST_TYPOS);
        self.0[start..end].iter().any(|word| is_within(word, name, MOST_TYPOS))
    }
}

/// This gives up early. Working out the whole edit distance of a million pairs would take a second.
fn is_within(one: &[u8], other: &[u8], edits: usize) -> bool {
    if one.len().abs_diff(other.len()) > edits {
        return false;
    }
    let same = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let (one, other) = (&one[same..], &other[same..]);
    if one.is_empty() || other.is_empty() {
        return true;
    }
    edits > 0
        && (is_within(&one[1..], &other[1..], edits - 1)
            || is_within(&one[1..], other, edits - 1)
            || is_within(one, &other[1..], edits - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_however_it_is_spelled() {
        let mut words = Words::default();
        words.add(b"\xef\xbb\xbfresource a_one \"x\" {}\r\n{\"a_\\u0074wo\": \xff 1}");
        words.add("to = module.m[\"é\"].a_three.x \"a\\U0000005ffour\" \\u12 \\ué \\".as_bytes());
        for name in ["resource", "a_one", "a_two", "a_three", "a_four", "a.b"] {
            assert!(words.may_name(name), "{name}");
        }
        assert!(!words.may_name("a_five") && !words.may_name("a_on"));
    }

    #[test]
    fn two_typos_are_close_enough() {
        let could_be_meant = |word: &str, name| ByLength(vec![word.as_bytes()]).could_mean(name);
        for word in
            ["aws_vpc", "aws_vcp", "was_vpc", "aws_vpcss", "ws_vp", "xaws_vp", "aws_v", "awsvpc"]
        {
            assert!(could_be_meant(word, "aws_vpc"), "{word}");
        }
        for word in ["aws_", "was_vp", "aws_vpc_id", "aws_kms"] {
            assert!(!could_be_meant(word, "aws_vpc"), "{word}");
        }
    }
}
