//! Text reads the same however an editor saved it.

pub fn without_bom(content: &[u8]) -> &[u8] {
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)
}

/// The content as text, with no byte order mark and with LF line ends.
pub fn decode(content: &[u8]) -> String {
    String::from_utf8_lossy(without_bom(content)).replace("\r\n", "\n")
}

/// Removes the escape sequences that colour a terminal's text.
pub fn without_colour(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| all + part.split_once('m').map_or(part, |(_, rest)| rest))
}
