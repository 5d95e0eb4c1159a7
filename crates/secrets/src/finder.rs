//! Finds secrets in text, however an engine has wrapped, indented or coloured it.

use crate::words::Words;
use std::{
    collections::{BTreeSet, HashSet},
    ops::{Bound, Range},
};
use tf_base::{digest, text};

const MASK: &str = "(redacted)";

/// Masking `1` or `on` everywhere would leave no plan readable. A shorter secret is looked for as a word.
pub(crate) const SHORTEST: usize = 4;

/// A longer secret is looked for in pieces. That bounds the work at each place in a text, and also
/// finds a secret of which only a part is printed.
const LONGEST: usize = 256;

/// The pieces are searched in their sorted set. An automaton for them would be faster, but takes
/// fifty times their size in memory, and a secret may be a whole archive.
#[derive(Clone, Default)]
pub(crate) struct Finder {
    pieces: BTreeSet<Vec<u8>>,
    /// How each piece starts, which rules out most places at once.
    starts: HashSet<Vec<u8>>,
    /// The digests of the secrets so far. A run meets each many times, and a large one takes long to add.
    digests: HashSet<String>,
    pub words: Words,
}

/// A text without its white space, the engines' margin and colours.
struct Squeezed {
    bytes: Vec<u8>,
    /// For each byte, where the character or the escape that it comes from starts, and its length.
    origins: Vec<(usize, u8)>,
}

/// Replaces each of these parts of `text`. They may overlap, and come in any order.
pub(crate) fn mask(text: &str, mut spans: Vec<Range<usize>>) -> String {
    spans.sort_by_key(|span| span.start);
    let (mut clean, mut done) = (String::new(), None);
    for span in spans {
        if done.is_none_or(|done| span.start > done) {
            clean += &text[done.unwrap_or(0)..span.start];
            clean += MASK;
        }
        done = done.max(Some(span.end));
    }
    clean + &text[done.unwrap_or(0)..]
}

impl Finder {
    /// Notes the secret, and tells whether this is the first time.
    pub fn is_new(&mut self, secret: &str) -> bool {
        self.digests.insert(digest::hex_of_bytes(secret.as_bytes()))
    }

    /// Looks for exactly this text from now on, whatever its layout.
    pub fn add_form(&mut self, form: &str) {
        let bytes = Squeezed::of(form, false).bytes;
        if bytes.len() < SHORTEST {
            return;
        }
        let last = &bytes[bytes.len().saturating_sub(LONGEST)..];
        for piece in bytes.chunks_exact(LONGEST).chain([last]) {
            self.starts.insert(piece[..SHORTEST].to_vec());
            self.pieces.insert(piece.to_vec());
        }
    }

    /// Where the secrets are in `text`.
    pub fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = self.words.spans(text);
        if self.pieces.is_empty() {
            return spans;
        }
        self.search(&Squeezed::of(text, false), &mut spans);
        if text.contains('%') {
            self.search(&Squeezed::of(text, true), &mut spans);
        }
        spans
    }

    fn search(&self, text: &Squeezed, spans: &mut Vec<Range<usize>>) {
        for (at, start) in text.bytes.windows(SHORTEST).enumerate() {
            if self.starts.contains(start)
                && let Some(length) = self.longest_piece_at(&text.bytes[at..])
            {
                let (last, width) = text.origins[at + length - 1];
                let span = text.origins[at].0..last + usize::from(width);
                match spans.last_mut() {
                    Some(earlier) if earlier.contains(&span.start) => {
                        earlier.end = earlier.end.max(span.end)
                    }
                    _ => spans.push(span),
                }
            }
        }
    }

    /// The length of the longest piece that `text` starts with.
    fn longest_piece_at(&self, mut text: &[u8]) -> Option<usize> {
        loop {
            // Every piece that starts the text sorts before it, and the longest is the nearest.
            let before = (Bound::Unbounded, Bound::Included(text));
            let nearest = self.pieces.range::<[u8], _>(before).next_back()?;
            if text.starts_with(nearest) {
                return Some(nearest.len());
            }
            let shared = nearest.iter().zip(text).take_while(|(a, b)| a == b).count();
            text = &text[..shared];
        }
    }
}

impl Squeezed {
    fn of(text: &str, decodes_percent: bool) -> Self {
        let mut squeezed = Self { bytes: Vec::new(), origins: Vec::new() };
        let mut characters = text::visible_characters(text);
        while let Some((at, character)) = characters.next() {
            if decodes_percent
                && character == '%'
                && let Some(byte) = escaped_byte(&text[at + 1..])
            {
                characters.nth(1);
                if !byte.is_ascii_whitespace() {
                    squeezed.keep(&[byte], at, 3);
                }
            } else if !character.is_whitespace() && character != '│' {
                let width = character.len_utf8();
                squeezed.keep(&text.as_bytes()[at..at + width], at, width as u8);
            }
        }
        squeezed
    }

    fn keep(&mut self, bytes: &[u8], at: usize, width: u8) {
        self.bytes.extend(bytes);
        self.origins.resize(self.bytes.len(), (at, width));
    }
}

fn escaped_byte(after_percent: &str) -> Option<u8> {
    let digits = after_percent
        .get(..2)
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    u8::from_str_radix(digits, 16).ok()
}
