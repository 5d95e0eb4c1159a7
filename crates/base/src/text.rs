//! Text reads the same however an editor saved it.

pub fn without_bom(content: &[u8]) -> &[u8] {
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)
}

/// The content as text, with no byte order mark and with LF line ends.
pub fn decode(content: &[u8]) -> String {
    String::from_utf8_lossy(without_bom(content)).replace("\r\n", "\n")
}
