//! Splits Starlark into statements and arguments, keeping each one's text and comments as written.

/// A statement or an argument.
#[derive(Clone, Default)]
pub struct Piece {
    /// The comment lines and blank lines above it.
    pub above: String,
    pub code: String,
    /// The comment at the end of its last line.
    pub after: String,
}

impl Piece {
    pub fn of(code: String) -> Self {
        Self { code, ..Self::default() }
    }

    pub fn is_kept(&self) -> bool {
        let is_keep = |line: &str| {
            line.trim()
                .strip_prefix('#')
                .is_some_and(|text| text.trim() == "keep" || text.trim().starts_with("keep:"))
        };
        let on_first_line =
            self.code.lines().next().and_then(|line| Some(&line[line.rfind('#')?..]));
        self.above
            .lines()
            .next_back()
            .into_iter()
            .chain([self.after.as_str()])
            .chain(on_first_line)
            .any(is_keep)
    }

    /// Whether it has the comment that tells formatters to leave a list in its order.
    pub fn forbids_sorting(&self) -> bool {
        let mut all =
            [&self.above, &self.code, &self.after].into_iter().flat_map(|text| comments(text));
        all.any(|comment| comment.text.to_lowercase().contains("do not sort"))
    }

    /// The function and arguments, if this is one call.
    pub fn as_call(&self) -> Option<(&str, Vec<Piece>)> {
        let (function, rest) = self.code.split_once('(')?;
        let is_name = function.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
        Some((function, split(rest.strip_suffix(')').filter(|_| is_name)?, ',')?))
    }

    /// The name and value, if this is a keyword argument.
    pub fn as_keyword(&self) -> Option<(&str, &str)> {
        let (name, value) = self.code.split_once('=')?;
        name.trim()
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_')
            .then(|| (name.trim(), value.trim()))
    }

    /// The value of a call's keyword argument, as written.
    pub fn argument(&self, wanted: &str) -> Option<String> {
        self.as_call()?.1.iter().find_map(|argument| {
            argument
                .as_keyword()
                .filter(|(name, _)| *name == wanted)
                .map(|(_, value)| value.to_owned())
        })
    }

    pub fn name(&self) -> Option<String> {
        unquote(&self.argument("name")?)
    }
}

/// Splits at each `separator` outside brackets, strings and comments. Gives `None` if those do not
/// close. Comments after the last piece make one with no code.
pub fn split(text: &str, separator: char) -> Option<Vec<Piece>> {
    let (mut pieces, mut piece, mut depth) = (Vec::<Piece>::new(), Piece::default(), 0_usize);
    let (mut rest, mut is_same_line) = (text, false);
    while let Some(next) = rest.chars().next() {
        let length = match next {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => string_length(rest)?,
            _ => next.len_utf8(),
        };
        let token = &rest[..length];
        rest = &rest[length..];
        let has_code = !piece.code.is_empty();
        match next {
            '#' if depth == 0 && has_code => piece.after = token.to_owned(),
            '#' if is_same_line && !has_code => pieces.last_mut()?.after = token.to_owned(),
            '\n' if is_same_line && !has_code => is_same_line = false,
            '#' | '\n' if !has_code => piece.above += token,
            _ if next == separator && depth == 0 && !(next == '\n' && goes_on(rest)) => {
                piece.code.truncate(piece.code.trim_end().len());
                pieces.push(std::mem::take(&mut piece));
                is_same_line = separator != '\n';
            }
            _ if next.is_whitespace() && !has_code => {}
            _ => {
                depth = (depth + usize::from("([{".contains(next)))
                    .checked_sub(usize::from(")]}".contains(next)))?;
                piece.code += token;
            }
        }
    }
    piece.code.truncate(piece.code.trim_end().len());
    pieces.extend((!piece.code.is_empty() || !piece.above.trim().is_empty()).then_some(piece));
    (depth == 0).then_some(pieces)
}

/// Whether the first line of `rest` is indented code, which belongs to the statement above it.
fn goes_on(rest: &str) -> bool {
    let code = rest.trim_start_matches([' ', '\t']);
    code.len() < rest.len() && !code.is_empty() && !code.starts_with(['#', '\n'])
}

pub struct Comment<'a> {
    /// What follows the `#`.
    pub text: &'a str,
    pub line: usize,
    pub is_in_brackets: bool,
}

/// Every comment, wherever it stands. It also works on a file that does not parse.
pub fn comments(text: &str) -> Vec<Comment<'_>> {
    let (mut found, mut rest, mut line, mut depth) = (Vec::new(), text, 1, 0_usize);
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        match next {
            '#' => {
                length = rest.find('\n').unwrap_or(rest.len());
                found.push(Comment { text: &rest[1..length], line, is_in_brackets: depth > 0 });
            }
            '"' | '\'' => length = string_length(rest).unwrap_or(1),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    found
}

/// The first line in which more follows a carriage return outside strings. Bazel ends no line there.
pub fn line_with_lone_return(text: &str) -> Option<usize> {
    let ends_no_line =
        |at: usize| text[at..].split('\n').next().is_some_and(|rest| !rest.trim().is_empty());
    let is_in_string =
        |at: usize| tokens(text).iter().any(|token| (token.start..token.end()).contains(&at));
    let (at, _) =
        text.match_indices('\r').find(|(at, _)| ends_no_line(*at) && !is_in_string(*at))?;
    Some(text[..at].matches('\n').count() + 1)
}

fn string_length(text: &str) -> Option<usize> {
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| text.starts_with(quote))?;
    let mut at = quote.len();
    while !text.as_bytes().get(at..)?.starts_with(quote.as_bytes()) {
        at += if *text.as_bytes().get(at)? == b'\\' { 2 } else { 1 };
    }
    Some(at + quote.len())
}

/// The quoted strings in `code`, comments aside.
pub fn literals(code: &str) -> Vec<&str> {
    let (mut found, mut rest) = (Vec::new(), code);
    while let Some(start) = rest.find(['"', '\'', '#']) {
        rest = &rest[start..];
        let length = if rest.starts_with('#') { rest.find('\n') } else { string_length(rest) }
            .unwrap_or(rest.len());
        found.extend((!rest.starts_with('#')).then_some(&rest[..length]));
        rest = &rest[length..];
    }
    found
}

pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub fn unquote(code: &str) -> Option<String> {
    let inner = code
        .get(1..code.len().checked_sub(1)?)
        .filter(|_| string_length(code) == Some(code.len()))?;
    Some(inner.replace("\\\"", "\"").replace("\\\\", "\\"))
}

/// Whether the expression is one list that is written out.
pub fn is_list(code: &str) -> bool {
    leading_list(code).is_some_and(|(_, rest)| rest.is_empty())
}

/// A list that is written out and what is added to it, if the expression's value always starts with that list.
pub fn leading_list(code: &str) -> Option<(&str, &str)> {
    let tokens = tokens(code);
    let close = tokens.iter().skip(1).find(|token| token.depth == 0)?;
    let (list, rest) = code.split_at(close.end());
    let leaves_doubt = |token: &Token| match token.text {
        "for" => token.depth == 1 && token.start < close.start,
        "if" | "and" | "or" => token.depth == 0,
        _ => false,
    };
    let is_sum = rest.is_empty() || rest.trim_start().starts_with('+');
    (code.starts_with('[') && is_sum && !tokens.iter().any(leaves_doubt)).then_some((list, rest))
}

/// A word, a string or one other character.
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    /// How many brackets are around it. A bracket does not count itself.
    pub depth: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// All but comments and spaces. It also works on a file that does not parse.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut found, mut rest, mut depth) = (Vec::new(), text, 0_usize);
    while let Some(next) = rest.chars().next() {
        let length = match next {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => string_length(rest).unwrap_or(1),
            _ if is_in_word(next) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            _ => next.len_utf8(),
        };
        depth = depth.saturating_sub(usize::from(")]}".contains(next)));
        if next != '#' && !next.is_whitespace() {
            found.push(Token { text: &rest[..length], start: text.len() - rest.len(), depth });
        }
        depth += usize::from("([{".contains(next));
        rest = &rest[length..];
    }
    found
}

/// The items of a list that is written out.
pub fn items(code: &str) -> Vec<Piece> {
    code.strip_prefix('[').and_then(|rest| split(rest.strip_suffix(']')?, ',')).unwrap_or_default()
}

/// Pieces between brackets, one to a line, as buildifier lays them out at this indentation.
pub fn block(open: &str, pieces: &[Piece], close: &str, indent: usize) -> String {
    let (outer, inner) = (" ".repeat(indent), " ".repeat(indent + 4));
    let mut text = format!("{open}\n");
    for Piece { above, code, after } in pieces {
        text.extend(
            above.lines().filter(|line| !line.is_empty()).map(|line| format!("{inner}{line}\n")),
        );
        if !code.is_empty() {
            text += &format!("{inner}{code},{}{after}\n", if after.is_empty() { "" } else { "  " });
        }
    }
    format!("{text}{outer}{close}")
}

/// A list of strings, sorted as buildifier sorts them.
pub fn list(mut pieces: Vec<Piece>, indent: usize) -> String {
    pieces.sort_by_cached_key(|piece| {
        let text = unquote(&piece.code).unwrap_or_default();
        let kind = [":", "//", "@"].iter().position(|start| text.starts_with(start));
        (kind, text.split(['.', ':']).map(str::to_owned).collect::<Vec<_>>())
    });
    unsorted_list(&pieces, indent)
}

pub fn unsorted_list(pieces: &[Piece], indent: usize) -> String {
    match pieces {
        [] => "[]".to_owned(),
        [only] if only.after.is_empty() && only.above.trim().is_empty() => {
            format!("[{}]", only.code)
        }
        _ => block("[", pieces, "]", indent),
    }
}

pub fn strings<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<Piece> {
    texts.into_iter().map(|text| Piece::of(quote(text))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_stay_with_their_piece_and_strings_hide_everything() {
        let statements = split("# One.\n\nX = \"\"\"a\n(\"\"\"  # after\n\n# keep\nf(\n    name = 'a,#',  # why\n    # above\n    l = [1, 2],\n)\n", '\n').unwrap();
        assert_eq!(
            (statements[0].above.as_str(), statements[0].after.as_str()),
            ("# One.\n\n", "# after")
        );
        assert!(statements[1].is_kept() && !statements[0].is_kept());
        assert_eq!(statements[1].name().unwrap(), "a,#");
        let (function, arguments) = statements[1].as_call().unwrap();
        assert_eq!(block(&format!("{function}("), &arguments, ")", 0), statements[1].code);
        assert!(split("f(", '\n').is_none() && split("'open", '\n').is_none());
    }
}
