//! Finds where an expression ends without parsing it. Nesting lives on the heap, so no input can
//! overflow the stack.

use super::PATH_FUNCTIONS;
use std::ops::Range;
use tf_base::Result;

/// What is wrong, and at which byte.
pub(super) type Flaw = (usize, String);

/// Bounds the time spent on strings inside strings.
const LONGEST_PATH: usize = 400;

static MATTERS_IN_CODE: [bool; 256] = byte_set(b"\"()[]{}<#/\n", false);
static MATTERS_IN_TEMPLATE: [bool; 256] = byte_set(b"$%\"\\\n", false);
static IN_NAME: [bool; 256] = byte_set(b"_-", true);

/// A table, because these are asked of nearly every byte. All that is not ASCII counts as a letter.
const fn byte_set(members: &[u8], with_letters_and_digits: bool) -> [bool; 256] {
    let (mut table, mut index) = ([with_letters_and_digits; 256], 0);
    while index < 128 {
        table[index] &= (index as u8).is_ascii_alphanumeric();
        index += 1;
    }
    index = 0;
    while index < members.len() {
        table[members[index] as usize] = true;
        index += 1;
    }
    table
}

enum Open<'a> {
    /// `call` is where the name starts, if these are the arguments of a function that uses a path.
    Bracket {
        closer: u8,
        call: Option<usize>,
    },
    Quote,
    Heredoc(&'a str),
    /// The whole input is a template.
    Template,
}

pub(super) struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
    pub path_uses: Vec<Range<usize>>,
    /// If present, it gathers the stretches that are neither a string's text, a comment nor a bracket.
    pub code: Option<Vec<Range<usize>>>,
    /// Most files have no `../` at all, which spares searching each string.
    may_climb: bool,
    open: Vec<(Open<'a>, usize)>,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let may_climb = memchr::memmem::find(text.as_bytes(), b"../").is_some();
        Self {
            text,
            at: 0,
            path_uses: Vec::new(),
            code: None,
            may_climb,
            open: Vec::with_capacity(16),
        }
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    #[inline(always)]
    pub fn sees(&self, text: &str) -> bool {
        self.rest().starts_with(text.as_bytes())
    }

    /// Takes a name, which is empty if none starts here.
    pub fn name(&mut self) -> &'a str {
        let start = self.at;
        self.skip_while(|byte| IN_NAME[usize::from(byte)]);
        &self.text[start..self.at]
    }

    /// Skips blanks and comments, and line ends too if `lines` is set.
    #[inline]
    pub fn skip_space(&mut self, lines: bool) -> Result<(), Flaw> {
        loop {
            self.skip_while(|byte| {
                matches!(byte, b' ' | b'\t' | b'\r') || (lines && byte == b'\n')
            });
            if !matches!(self.peek(), Some(b'#' | b'/')) || !self.skip_comment()? {
                return Ok(());
            }
        }
    }

    /// Skips a quoted string.
    pub fn skip_string(&mut self) -> Result<(), Flaw> {
        self.enter(Open::Quote, 1);
        self.finish_nested()
    }

    /// Skips the rest of the input, taking it for a template.
    pub fn skip_template(&mut self) -> Result<(), Flaw> {
        self.enter(Open::Template, 0);
        self.finish_nested()
    }

    /// Skips to the end of an attribute's value: a line end, a line comment or its block's `}`.
    pub fn skip_expression(&mut self) -> Result<(), Flaw> {
        while !matches!(self.peek(), None | Some(b'\n' | b'#' | b'}')) && !self.sees("//") {
            self.step_in_code()?;
            if !self.open.is_empty() {
                self.finish_nested()?;
            }
        }
        Ok(())
    }

    fn finish_nested(&mut self) -> Result<(), Flaw> {
        while let Some((open, start)) = self.open.last() {
            let unclosed = |what| Err((*start, format!("this {what} is never closed")));
            match (open, self.peek()) {
                (Open::Template, None) => self.leave(0),
                (Open::Bracket { .. }, None) => return unclosed("bracket"),
                (Open::Quote, None | Some(b'\n')) => return unclosed("string"),
                (Open::Heredoc(_), None) => return unclosed("heredoc"),
                (Open::Bracket { .. }, _) => self.step_in_code()?,
                (Open::Quote, Some(b'"')) => {
                    let span = *start..self.at + 1;
                    self.leave(1);
                    if self.may_climb
                        && span.len() <= LONGEST_PATH
                        && self.text[span.clone()].contains("../")
                    {
                        self.path_uses.push(span);
                    }
                }
                (Open::Quote, Some(b'\\')) => self.at = (self.at + 2).min(self.text.len()),
                (&Open::Heredoc(delimiter), Some(b'\n')) => {
                    self.at += 1;
                    let length = memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
                    let line = &self.text[self.at..self.at + length];
                    if line.trim() == delimiter {
                        self.leave(line.len());
                    }
                }
                _ => self.step_in_template(),
            }
        }
        Ok(())
    }

    fn step_in_template(&mut self) {
        if self.sees("$${") || self.sees("%%{") {
            self.at += 3;
        } else if self.sees("${") || self.sees("%{") {
            self.enter(Open::Bracket { closer: b'}', call: None }, 2);
        } else {
            self.at += 1;
            self.skip_while(|byte| !MATTERS_IN_TEMPLATE[usize::from(byte)]);
        }
    }

    #[inline(always)]
    fn step_in_code(&mut self) -> Result<(), Flaw> {
        match self.peek() {
            Some(b'"') => self.enter(Open::Quote, 1),
            Some(b'(') => self.enter(Open::Bracket { closer: b')', call: self.path_function() }, 1),
            Some(b'[') => self.enter(Open::Bracket { closer: b']', call: None }, 1),
            Some(b'{') => self.enter(Open::Bracket { closer: b'}', call: None }, 1),
            Some(byte @ (b')' | b']' | b'}')) => self.close_bracket(byte)?,
            Some(b'<') if self.sees("<<") => self.open_heredoc()?,
            Some(b'#' | b'/') if self.skip_comment()? => {}
            _ => {
                let start = self.at;
                self.at += 1;
                self.skip_while(|byte| !MATTERS_IN_CODE[usize::from(byte)]);
                if let Some(code) = &mut self.code {
                    code.push(start..self.at);
                }
            }
        }
        Ok(())
    }

    /// At a `(`, where the name before it starts if that function reads files or works on a path.
    fn path_function(&self) -> Option<usize> {
        let before = &self.text.as_bytes()[..self.at];
        let start =
            before.iter().rposition(|&byte| !IN_NAME[usize::from(byte)]).map_or(0, |at| at + 1);
        let name = self.text.get(start..self.at)?.trim_start_matches('-');
        let is_wanted =
            name.starts_with("file") || name == "templatefile" || PATH_FUNCTIONS.contains(&name);
        is_wanted.then_some(self.at - name.len())
    }

    fn close_bracket(&mut self, found: u8) -> Result<(), Flaw> {
        let found_text = char::from(found);
        match self.open.last() {
            Some(&(Open::Bracket { closer, call }, _)) if closer == found => {
                self.leave(1);
                self.path_uses.extend(call.map(|start| start..self.at));
                Ok(())
            }
            Some(&(_, start)) => {
                Err((start, format!("this bracket is still open at the next `{found_text}`")))
            }
            None => Err((self.at, format!("this `{found_text}` closes nothing"))),
        }
    }

    fn open_heredoc(&mut self) -> Result<(), Flaw> {
        let start = self.at;
        self.at += if self.sees("<<-") { 3 } else { 2 };
        let delimiter = self.name();
        if delimiter.is_empty() || !self.sees("\n") {
            return Err((
                start,
                "`<<` must be followed by a name and the end of the line".to_owned(),
            ));
        }
        self.open.push((Open::Heredoc(delimiter), start));
        Ok(())
    }

    fn skip_comment(&mut self) -> Result<bool, Flaw> {
        if self.sees("#") || self.sees("//") {
            self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
        } else if self.sees("/*") {
            let length = self.text[self.at + 2..].find("*/");
            self.at +=
                4 + length.ok_or_else(|| (self.at, "this comment is never closed".to_owned()))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn enter(&mut self, open: Open<'a>, width: usize) {
        self.open.push((open, self.at));
        self.at += width;
    }

    fn leave(&mut self, width: usize) {
        self.open.pop();
        self.at += width;
    }

    fn skip_while(&mut self, keep_going: impl Fn(u8) -> bool) {
        let rest = self.rest();
        self.at += rest.iter().position(|&byte| !keep_going(byte)).unwrap_or(rest.len());
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }
}
