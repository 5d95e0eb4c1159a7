//! Text reads the same however an editor saved it.

use crate::{Place, Problem, Result};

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

/// The content with which `new` replaces that of the file `name`: it keeps the byte order mark, and
/// the line end that most lines have. It fails if [`decode`] has lost some of `old`.
pub fn encode_like(name: &str, old: &[u8], new: &str) -> Result<Vec<u8>> {
    let bare = without_bom(old);
    let old_text = str::from_utf8(bare).map_err(|error| {
        let line = bare[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        Problem::new("this line is not UTF-8, so the file was left alone")
            .at(Place { file: name.to_owned(), line })
            .fix("save the file as UTF-8")
    })?;
    let has_crlf = 2 * old_text.matches("\r\n").count() > old_text.matches('\n').count();
    let new = if has_crlf { new.replace('\n', "\r\n") } else { new.to_owned() };
    Ok([&old[..old.len() - bare.len()], new.as_bytes()].concat())
}

/// Removes the escape sequences that colour a terminal's text.
pub fn without_colour(text: &str) -> String {
    visible_characters(text).map(|(_, character)| character).collect()
}

/// The characters outside those sequences, each with its position in `text`.
pub fn visible_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_in_sequence = false;
    text.char_indices().filter(move |(at, character)| {
        if is_in_sequence || text[*at..].starts_with("\u{1b}[") {
            is_in_sequence = !character.is_ascii_alphabetic();
            return false;
        }
        true
    })
}
