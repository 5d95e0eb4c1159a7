//! Secrets that are too short to be looked for inside other words.

use std::{collections::HashSet, ops::Range};
use tf_base::text;

#[derive(Clone, Default)]
pub(crate) struct Words {
    all: HashSet<String>,
    /// In characters.
    longest: usize,
}

impl Words {
    /// Looks for this text wherever no letter, digit or `_` continues it.
    pub fn add(&mut self, word: &str) {
        self.longest = self.longest.max(word.chars().count());
        self.all.insert(word.to_owned());
    }

    pub fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if self.all.is_empty() {
            return spans;
        }
        let characters = Vec::from_iter(text::visible_characters(text));
        let is_in_word = |position: usize| {
            characters.get(position).is_some_and(|(_, c)| c.is_alphanumeric() || *c == '_')
        };
        let is_edge = |position: usize| {
            let is_inside = position > 0 && is_in_word(position - 1) && is_in_word(position);
            !is_inside || ends_in_escape(&text[..characters[position].0])
        };
        let mut word = String::new();
        for start in (0..characters.len()).filter(|&position| is_edge(position)) {
            word.clear();
            for (position, &(at, last)) in
                characters.iter().enumerate().skip(start).take(self.longest)
            {
                word.push(last);
                if is_edge(position + 1) && self.all.contains(&word) {
                    spans.push(characters[start].0..at + last.len_utf8());
                }
            }
        }
        spans
    }
}

/// Such as `\n` or `%3A`, which look like the start of the word that follows them.
fn ends_in_escape(text: &str) -> bool {
    match text.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] => true,
        [.., b'%', first, second] => first.is_ascii_hexdigit() && second.is_ascii_hexdigit(),
        _ => false,
    }
}
