//! Reads HCL 1 and its JSON form. The CLI configuration is the one file in which the engines still
//! use that language, which allows much that the HCL of modules does not.
//!
//! It makes no difference between `a "b" { c = 1 }`, `a { b { c = 1 } }` and `a = { b = { c = 1 } }`,
//! so all three give the same tree.

use super::tokens::{self, Located, Token};
use serde::{Deserialize, Deserializer};

const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub struct Item {
    pub key: String,
    pub value: Value,
    /// JSON has no lines to tell, so there it is 1.
    pub line: usize,
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    /// A number, a boolean or `null`, as it was written.
    Literal(String),
    List(Vec<Value>),
    /// In order. A key may come more than once.
    Object(Vec<Item>),
}

pub struct SyntaxError {
    /// The words that start the block with the error, such as `credentials` and a host.
    pub keys: Vec<String>,
    pub line: usize,
    pub why: String,
}

impl Value {
    /// The members of an object, or of all the objects in a list.
    pub fn items(&self) -> Option<Vec<&Item>> {
        match self {
            Self::Object(items) => Some(items.iter().collect()),
            Self::List(values) => {
                Some(values.iter().map(Self::items).collect::<Option<Vec<_>>>()?.concat())
            }
            Self::Text(_) | Self::Literal(_) => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A list of strings, in which a number counts as one.
    pub fn texts(&self) -> Option<Vec<String>> {
        let Self::List(values) = self else { return None };
        let text = |value: &Self| match value {
            Self::Text(text) | Self::Literal(text) => Some(text.clone()),
            _ => None,
        };
        values.iter().map(text).collect()
    }
}

/// The items that can be read, and the errors in the others. The content decides the syntax,
/// whatever the file is called.
pub fn parse(text: &str) -> (Vec<Item>, Vec<SyntaxError>) {
    if !text.trim_start().starts_with('{') {
        return Parser { tokens: &tokens::split(text), next: 0 }.file();
    }
    match serde_json::from_str(text) {
        Ok(Value::Object(items)) => (items, Vec::new()),
        other => {
            let line = other.err().map_or(1, |error| error.line());
            let why = "it is not valid JSON".to_owned();
            (Vec::new(), vec![SyntaxError { keys: Vec::new(), line, why }])
        }
    }
}

struct Parser<'a> {
    tokens: &'a [Located],
    next: usize,
}

type Parsed<T> = Result<T, &'static str>;

impl Parser<'_> {
    fn file(&mut self) -> (Vec<Item>, Vec<SyntaxError>) {
        let (mut items, mut errors) = (Vec::new(), Vec::new());
        while self.peek().is_some() {
            let start = self.next;
            match self.item(0) {
                Ok(item) => items.push(item),
                Err(why) => {
                    let why = if let Some(Token::Invalid(own)) = self.peek() { own } else { why };
                    let (line, why) = (self.line(), why.to_owned());
                    self.next = start;
                    errors.push(SyntaxError { keys: self.keys(), line, why });
                    self.skip_to_block_after(start);
                }
            }
        }
        (items, errors)
    }

    /// Goes on at the next line that starts one of the blocks that matter to us.
    fn skip_to_block_after(&mut self, start: usize) {
        let is_block = |located: &Located| match &located.token {
            Token::Word(word) => located.starts_line && super::Block::named(word).is_some(),
            _ => false,
        };
        let rest = &self.tokens[start + 1..];
        self.next = start + 1 + rest.iter().position(is_block).unwrap_or(rest.len());
    }

    fn item(&mut self, depth: usize) -> Parsed<Item> {
        let line = self.line();
        let mut keys = self.keys();
        let Some(key) = keys.pop() else { return Err("a name is missing") };
        let is_attribute = keys.is_empty() && self.take('=');
        if !is_attribute && self.peek() != Some(&Token::Mark('{')) {
            return Err("= or { is missing");
        }
        let mut item = Item { key, value: self.value(depth + keys.len())?, line };
        while let Some(key) = keys.pop() {
            item = Item { key, value: Value::Object(vec![item]), line };
        }
        self.take(',');
        Ok(item)
    }

    fn keys(&mut self) -> Vec<String> {
        let mut keys = Vec::new();
        while let Some(Token::Word(key) | Token::Text(key)) = self.peek() {
            keys.push(key.clone());
            self.next += 1;
        }
        keys
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply");
        }
        if self.take('{') {
            let mut items = Vec::new();
            while !self.take('}') {
                self.peek().ok_or("} is missing")?;
                items.push(self.item(depth + 1)?);
            }
            return Ok(Value::Object(items));
        }
        if self.take('[') {
            let mut values = Vec::new();
            while !self.take(']') {
                if !self.take(',') {
                    values.push(self.value(depth + 1)?);
                }
            }
            return Ok(Value::List(values));
        }
        let value = match self.peek() {
            Some(Token::Text(text)) => Value::Text(text.clone()),
            Some(Token::Literal(text)) => Value::Literal(text.clone()),
            _ => return Err("a value is missing, or a string lacks its double quotes"),
        };
        self.next += 1;
        Ok(value)
    }

    fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.next).map(|located| &located.token)
    }

    fn take(&mut self, mark: char) -> bool {
        let is_next = self.peek() == Some(&Token::Mark(mark));
        self.next += usize::from(is_next);
        is_next
    }

    fn line(&self) -> usize {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |located| located.line)
    }
}

/// Unlike `serde_json::Value`, this keeps the order of an object, which is that of the mirrors.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Json {
            Text(String),
            List(Vec<Value>),
            Object(tf_base::json::Members<Value>),
            Literal(serde_json::Value),
        }
        let item = |(key, value)| Item { key, value, line: 1 };
        Ok(match Json::deserialize(deserializer)? {
            Json::Text(text) => Self::Text(text),
            Json::List(values) => Self::List(values),
            Json::Object(members) => Self::Object(members.0.into_iter().map(item).collect()),
            Json::Literal(other) => Self::Literal(other.to_string()),
        })
    }
}
