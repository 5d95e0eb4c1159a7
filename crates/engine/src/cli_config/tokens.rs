//! Splits HCL 1 into tokens. Line breaks mean nothing in it.

#[derive(Clone, PartialEq)]
pub enum Token {
    /// A name without quotes.
    Word(String),
    /// A quoted string or a heredoc.
    Text(String),
    /// A number, `true` or `false`.
    Literal(String),
    /// One of `{}[]=,`.
    Mark(char),
    /// Why the text here is no token. It never quotes the text, which may be a secret.
    Invalid(&'static str),
}

pub struct Located {
    pub token: Token,
    pub line: usize,
    /// Whether nothing stands before it on its line, not even a space.
    pub starts_line: bool,
}

/// After invalid text it goes on with the next line.
pub fn split(text: &str) -> Vec<Located> {
    let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1);
    while let Some(first) = rest.chars().next() {
        let (token, length) = next(first, rest).unwrap_or_else(|why| {
            (Some(Token::Invalid(why)), rest.find('\n').unwrap_or(rest.len()))
        });
        if let Some(token) = token {
            let before = &text[..text.len() - rest.len()];
            let starts_line = before.is_empty() || before.ends_with('\n');
            tokens.push(Located { token, line, starts_line });
        }
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    tokens
}

/// The token at the start of `rest`, unless that is a space or a comment, and its length.
fn next(first: char, rest: &str) -> Result<(Option<Token>, usize), &'static str> {
    if first.is_ascii_whitespace() {
        return Ok((None, 1));
    }
    if first == '#' || rest.starts_with("//") {
        return Ok((None, rest.find('\n').unwrap_or(rest.len())));
    }
    if let Some(comment) = rest.strip_prefix("/*") {
        return Ok((None, comment.find("*/").ok_or("a comment has no end")? + 4));
    }
    let (token, length) = match first {
        '{' | '}' | '[' | ']' | '=' | ',' => (Token::Mark(first), 1),
        '"' => quoted(rest)?,
        '<' => heredoc(rest)?,
        _ => word(first, rest)?,
    };
    Ok((Some(token), length))
}

fn word(first: char, rest: &str) -> Result<(Token, usize), &'static str> {
    let length = rest.find(|c: char| !c.is_alphanumeric() && !"_-.+".contains(c));
    let word = &rest[..length.unwrap_or(rest.len())];
    let token = if word == "true" || word == "false" {
        Token::Literal(word.to_owned())
    } else if first.is_alphabetic() || first == '_' {
        Token::Word(word.to_owned())
    } else if word.parse::<f64>().is_ok() || word.to_ascii_lowercase().starts_with("0x") {
        Token::Literal(word.to_owned())
    } else {
        return Err("there is a stray character, or a string without double quotes");
    };
    Ok((token, word.len()))
}

/// Between `${` and its `}`, everything stays as written, quotes included.
fn quoted(rest: &str) -> Result<(Token, usize), &'static str> {
    let (mut text, mut braces, mut at) = (String::new(), 0, 1);
    while let Some(next) = rest[at..].chars().next() {
        at += next.len_utf8();
        match next {
            '"' if braces == 0 => return Ok((Token::Text(text), at)),
            '\n' if braces == 0 => break,
            '\\' if braces == 0 => {
                let (meant, length) = escape(&rest[at..])
                    .ok_or("a string has an unknown escape; write a backslash as \\\\")?;
                text.push(meant);
                at += length;
                continue;
            }
            '{' if braces > 0 || rest[..at].ends_with("${") => braces += 1,
            '}' if braces > 0 => braces -= 1,
            _ => {}
        }
        text.push(next);
    }
    Err("a string has no closing quote")
}

/// What the text after a backslash stands for, and how much of it belongs to the escape.
fn escape(rest: &str) -> Option<(char, usize)> {
    let number = |start, end, radix| {
        let code = u32::from_str_radix(rest.get(start..end)?, radix).ok()?;
        Some((char::from_u32(code)?, end))
    };
    match rest.chars().next()? {
        'x' => number(1, 3, 16),
        'u' => number(1, 5, 16),
        'U' => number(1, 9, 16),
        '0'..='7' => number(0, 3, 8),
        letter => {
            let index = "abfnrtv\\\"".find(letter)?;
            Some(("\x07\x08\x0c\n\r\t\x0b\\\"".chars().nth(index)?, 1))
        }
    }
}

fn heredoc(rest: &str) -> Result<(Token, usize), &'static str> {
    let (head, body) = rest.split_once('\n').ok_or("a heredoc has no end")?;
    let marker = head.strip_prefix("<<").ok_or("there is a stray <")?;
    let (mut lines, mut length) = (Vec::new(), head.len() + 1);
    for line in body.split_inclusive('\n') {
        length += line.len();
        let end = line.trim_end_matches('\n').strip_suffix(marker.trim_start_matches('-'));
        match end {
            Some(indent) if indent.trim().is_empty() => {
                let indent = if marker.starts_with('-') { indent } else { "" };
                let unindent =
                    |line: &&'_ str| line.strip_prefix(indent).unwrap_or(line).to_owned();
                return Ok((Token::Text(lines.iter().map(unindent).collect()), length));
            }
            _ => lines.push(line),
        }
    }
    Err("a heredoc has no end")
}
