//! Finds secrets in text, however an engine has wrapped, indented or coloured it.

use std::{
    collections::{BTreeSet, HashSet},
    ops::{Bound, Range},
};

const MASK: &str = "(redacted)";

/// Masking `1` or `on` everywhere would leave no plan readable.
pub(crate) const SHORTEST: usize = 4;

/// A longer secret is looked for in pieces. That bounds the work at each place in a text, and also
/// finds a secret of which only a part is printed.
const LONGEST: usize = 256;

/// The pieces are searched in their sorted set. An automaton for them would be faster, but takes
/// fifty times their size in memory, and a secret may be a whole archive.
pub struct Redactor {
    pieces: BTreeSet<Vec<u8>>,
    /// How each piece starts, which rules out most places at once.
    starts: HashSet<Vec<u8>>,
}

/// A text without its white space, the engines' margin and colours.
struct Squeezed {
    bytes: Vec<u8>,
    /// For each byte, where the character or the escape that it comes from starts, and its length.
    origins: Vec<(usize, u8)>,
}

/// What to look for in order to find `secret`.
pub(crate) fn pieces(secret: &str) -> Vec<Vec<u8>> {
    let mut bytes = Vec::new();
    squeeze(secret, false, |byte, _, _| bytes.push(byte));
    if bytes.len() < SHORTEST {
        return Vec::new();
    }
    let mut pieces: Vec<_> = bytes.chunks_exact(LONGEST).map(<[u8]>::to_vec).collect();
    pieces.push(bytes[bytes.len().saturating_sub(LONGEST)..].to_vec());
    pieces
}

impl Redactor {
    pub(crate) fn new(pieces: BTreeSet<Vec<u8>>) -> Self {
        Self { starts: pieces.iter().map(|piece| piece[..SHORTEST].to_vec()).collect(), pieces }
    }

    pub fn finds(&self, text: &str) -> bool {
        !self.spans(text).is_empty()
    }

    pub fn redact(&self, text: &str) -> String {
        let (mut clean, mut done) = (String::new(), None);
        for span in self.spans(text) {
            if done.is_none_or(|done| span.start > done) {
                clean += &text[done.unwrap_or(0)..span.start];
                clean += MASK;
            }
            done = done.max(Some(span.end));
        }
        clean + &text[done.unwrap_or(0)..]
    }

    /// Where the secrets are in `text`, in order of their starts. They may overlap.
    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if self.pieces.is_empty() {
            return spans;
        }
        self.search(&Squeezed::of(text, false), &mut spans);
        if text.contains('%') {
            self.search(&Squeezed::of(text, true), &mut spans);
            spans.sort_by_key(|span| span.start);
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
        squeeze(text, decodes_percent, |byte, at, width| {
            squeezed.bytes.push(byte);
            squeezed.origins.push((at, width));
        });
        squeezed
    }
}

/// Gives `keep` each byte that is no layout, with the start and length of what it comes from.
fn squeeze(text: &str, decodes_percent: bool, mut keep: impl FnMut(u8, usize, u8)) {
    let (mut characters, mut is_in_colour) = (text.char_indices(), false);
    while let Some((at, character)) = characters.next() {
        if is_in_colour || text[at..].starts_with("\u{1b}[") {
            is_in_colour = !character.is_ascii_alphabetic();
        } else if decodes_percent
            && character == '%'
            && let Some(byte) = escaped_byte(&text[at + 1..])
        {
            characters.nth(1);
            if !byte.is_ascii_whitespace() {
                keep(byte, at, 3);
            }
        } else if !character.is_whitespace() && character != '│' {
            let width = character.len_utf8();
            text.as_bytes()[at..at + width].iter().for_each(|byte| keep(*byte, at, width as u8));
        }
    }
}

fn escaped_byte(after_percent: &str) -> Option<u8> {
    let digits = after_percent
        .get(..2)
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    u8::from_str_radix(digits, 16).ok()
}
