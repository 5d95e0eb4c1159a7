//! Text reads the same however an editor saved it.

use crate::{Problem, Result};

pub fn without_bom(content: &[u8]) -> &[u8] {
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)
}

/// The content as text, with no byte order mark and with LF line ends. It never fails, so it suits a
/// search, or what a program printed. Use [`decode_file`] for a file that must be understood.
pub fn decode(content: &[u8]) -> String {
    String::from_utf8_lossy(without_bom(content)).replace("\r\n", "\n")
}

/// The same, but it refuses UTF-16, which Windows PowerShell writes by default.
pub fn decode_file(content: &[u8]) -> Result<String> {
    if content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff") {
        return Err(Problem::new("the file is saved as UTF-16").fix("save it as UTF-8"));
    }
    Ok(decode(content))
}

/// Removes the escape sequences that colour a terminal's text.
pub fn without_colour(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| all + part.split_once('m').map_or(part, |(_, rest)| rest))
}
