use hcl::edit::{
    expr::{Array, Expression, Object, ObjectKey, ObjectValue},
    parser,
    template::StringTemplate,
};
use serde_json::Value;
use std::{cell::OnceCell, ops::Range, rc::Rc};
use tf_base::{Place, Problem, Result, text};

/// A file's text, the same however it was saved.
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    pub is_json: bool,
    /// Above 1 for a fragment of a file.
    first_line: usize,
    newlines: OnceCell<Vec<usize>>,
}

impl Source {
    pub fn decode(name: &str, bytes: Vec<u8>) -> Result<Rc<Self>, Problem> {
        let place = Place { file: name.to_owned(), line: 1 };
        let text = text::decode_file(&bytes).map_err(|problem| problem.at(place.clone()))?;
        if !text.contains('\n') && text.contains('\r') && !name.ends_with(".json") {
            return Err(Problem::new("the file's lines end in a bare CR")
                .at(place)
                .fix("save it with LF or CRLF line endings"));
        }
        Ok(Self::new(place, text, name.ends_with(".json")))
    }

    pub fn new(start: Place, text: String, is_json: bool) -> Rc<Self> {
        Rc::new(Self {
            name: start.file,
            text,
            is_json,
            first_line: start.line,
            newlines: OnceCell::new(),
        })
    }

    pub fn place(&self, offset: usize) -> Place {
        let newlines = self
            .newlines
            .get_or_init(|| memchr::memchr_iter(b'\n', self.text.as_bytes()).collect());
        Place {
            file: self.name.clone(),
            line: self.first_line + newlines.partition_point(|&at| at < offset),
        }
    }

    pub fn uses_absolute_path(&self) -> bool {
        self.mentions("abspath") || self.mentions("path.cwd")
    }

    pub fn uses_workspace(&self) -> bool {
        self.mentions("terraform.workspace")
    }

    pub fn runs_commands(&self) -> bool {
        self.mentions("local-exec")
    }

    /// These belong to providers that otherwise start no program.
    pub fn runs_commands_in_plans(&self) -> bool {
        self.mentions("local_command") || self.mentions("postrender")
    }

    /// Only the text is searched, so a mention in a comment counts too.
    fn mentions(&self, word: &str) -> bool {
        memchr::memmem::find(self.text.as_bytes(), word.as_bytes()).is_some()
    }

    pub fn expr(self: &Rc<Self>, span: Range<usize>) -> Expr {
        Expr { source: Rc::clone(self), span }
    }
}

pub(super) fn syntax_error(place: Place, what: &str) -> Problem {
    Problem::new(format!("syntax error: {what}"))
        .at(place)
        .fix("mend the file there, then run the command again")
}

/// Stands before a native expression while it is parsed.
const ASSIGNMENT: &str = "x = ";

/// An expression that has been found but not parsed.
#[derive(Clone)]
pub struct Expr {
    pub(crate) source: Rc<Source>,
    pub(crate) span: Range<usize>,
}

impl Expr {
    /// An expression given outside any file, such as in a variable's value.
    pub fn from_text(place: Place, text: &str) -> Self {
        Source::new(place, text.to_owned(), false).expr(0..text.len())
    }

    /// The same for a value that is JSON.
    pub fn from_json(place: Place, text: &str) -> Self {
        Source::new(place, text.to_owned(), true).expr(0..text.len())
    }

    pub fn place(&self) -> Place {
        self.source.place(self.span.start)
    }

    pub fn text(&self) -> &str {
        self.source.text[self.span.clone()].trim()
    }

    /// The value of a quoted string with nothing to evaluate or unescape. Most are.
    pub fn plain_string(&self) -> Option<&str> {
        plain_string(self.text())
    }

    /// The names in a reference such as `module.a["k"].b`, bare or quoted, without its indexes.
    pub(crate) fn reference(&self) -> Vec<String> {
        let mut depth = 0_usize;
        let outside_brackets = self.text().chars().filter(|&c| {
            let before = depth;
            depth = (depth + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
            before == 0 && (c.is_alphanumeric() || "_-.".contains(c))
        });
        outside_brackets.collect::<String>().split('.').map(str::to_owned).collect()
    }

    /// Where a part of what [`Self::parse`] has given lies in a native file.
    pub(crate) fn span_in_file(&self, parsed: Range<usize>) -> Range<usize> {
        let start = self.span.end - self.source.text[self.span.clone()].trim_start().len();
        start + parsed.start - ASSIGNMENT.len()..start + parsed.end - ASSIGNMENT.len()
    }

    /// `templates` is whether JSON strings may interpolate, which those in variable values may not.
    pub(crate) fn parse(&self, templates: bool) -> Result<Expression, Problem> {
        let parsed = if self.source.is_json {
            let value = serde_json::from_str(self.text()).map_err(|error| error.to_string());
            value.and_then(|value| from_json(value, templates))
        } else {
            // Only inside a body does a heredoc have the newline that ends it.
            parser::parse_body(&format!("{ASSIGNMENT}{}\n", self.text()))
                .map_err(|error| error.message().to_owned())
                .and_then(|mut body| Ok(body.remove_attribute("x").ok_or("it is empty")?.value))
        };
        parsed.map_err(|why| {
            Problem::new(format!("this expression cannot be read: {why}"))
                .at(self.place())
                .fix("mend it, or write it more simply")
        })
    }
}

pub(super) fn plain_string(quoted: &str) -> Option<&str> {
    let inner = quoted.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.bytes().any(|byte| matches!(byte, b'"' | b'\\' | b'$' | b'%'))).then_some(inner)
}

pub(crate) fn from_json(value: Value, templates: bool) -> Result<Expression, String> {
    Ok(match value {
        Value::Null => Expression::null(),
        Value::Bool(value) => value.into(),
        Value::Number(number) => {
            parser::parse_expr(&number.to_string()).map_err(|error| error.to_string())?
        }
        Value::String(text) if templates => {
            let template =
                parser::parse_template(&text).map_err(|error| error.message().to_owned())?;
            template.into_iter().collect::<StringTemplate>().into()
        }
        Value::String(text) => text.into(),
        Value::Array(items) => items
            .into_iter()
            .map(|item| from_json(item, templates))
            .collect::<Result<Array, _>>()?
            .into(),
        Value::Object(members) => {
            let member = |(key, value)| {
                let key = ObjectKey::Expression(from_json(Value::String(key), templates)?);
                Ok((key, ObjectValue::new(from_json(value, templates)?)))
            };
            members.into_iter().map(member).collect::<Result<Object, String>>()?.into()
        }
    })
}
