//! Values as the engines hold them: with types, and perhaps with parts that cannot be known.

use super::{
    Outcome, Stop, Value, WORKING_DIRECTORY, invalid, number::Number, types::Type, unknown,
};
use icu_normalizer::ComposingNormalizerBorrowed;
use std::{collections::BTreeMap, rc::Rc};
use tf_base::Problem;

/// Far above real use. They stop a value from overflowing the memory or the stack.
pub const MAX_SIZE: usize = 1 << 20;
pub const MAX_NESTING: usize = 64;

pub type Members = BTreeMap<String, Typed>;

/// Cheap to clone. Two are equal only if their types are, as in the engines.
#[derive(Clone, PartialEq)]
pub enum Typed {
    Null(Type),
    Bool(bool),
    Number(Number),
    String(Rc<str>),
    Tuple(Rc<[Typed]>),
    /// Each collection has the type of its elements.
    List(Type, Rc<[Typed]>),
    /// In the engines' order. No part of a set is unknown.
    Set(Type, Rc<[Typed]>),
    Object(Rc<Members>),
    Map(Type, Rc<Members>),
    /// A part of a larger value, with the reason. Whatever is sensitive is unknown too.
    Unknown(Rc<Problem>),
}

impl From<&str> for Typed {
    /// The engines bring every string into Unicode's composed form.
    fn from(text: &str) -> Self {
        if text.is_ascii() {
            return Self::String(text.into());
        }
        Self::String(ComposingNormalizerBorrowed::new_nfc().normalize(text).into())
    }
}

impl From<String> for Typed {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<bool> for Typed {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<Number> for Typed {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<usize> for Typed {
    fn from(count: usize) -> Self {
        Self::Number((count as i64).into())
    }
}

impl From<Vec<Typed>> for Typed {
    fn from(items: Vec<Typed>) -> Self {
        Self::Tuple(items.into())
    }
}

impl From<Members> for Typed {
    fn from(members: Members) -> Self {
        Self::Object(members.into())
    }
}

impl Typed {
    pub const NULL: Self = Self::Null(Type::Any);

    pub fn strings<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(Type::String, items.into_iter().map(Into::into).collect())
    }

    /// The name that a member gets for this text.
    pub fn name(text: &str) -> String {
        ComposingNormalizerBorrowed::new_nfc().normalize(text).into_owned()
    }

    pub fn kind(&self) -> Type {
        match self {
            Self::Null(kind) => kind.clone(),
            Self::Bool(_) => Type::Bool,
            Self::Number(_) => Type::Number,
            Self::String(_) => Type::String,
            Self::Tuple(items) => Type::Tuple(items.iter().map(Self::kind).collect()),
            Self::List(element, _) => Type::list(element.clone()),
            Self::Set(element, _) => Type::set(element.clone()),
            Self::Object(members) => {
                let kinds = members.iter().map(|(name, value)| (name.clone(), value.kind()));
                Type::Object(Rc::new(kinds.collect()))
            }
            Self::Map(element, _) => Type::map(element.clone()),
            Self::Unknown(_) => Type::Unknown,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null(_))
    }

    /// Stops if the value as a whole is unknown. Its parts may still be.
    pub fn known(self) -> Outcome<Self> {
        match self {
            Self::Unknown(why) => Err(Stop::Unknown(why)),
            other => Ok(other),
        }
    }

    /// Stops unless every part and its type are known exactly.
    pub fn check_exact(&self) -> Outcome<()> {
        self.check_known()?;
        self.each_part(&mut |part, _| match part {
            Self::String(text) if text.contains(WORKING_DIRECTORY) => {
                Err(unknown("an absolute path"))
            }
            Self::Number(number) if number.is_rounded() => number.text().map(drop),
            Self::Null(kind) | Self::List(kind, _) | Self::Map(kind, _)
                if kind.has(&Type::Unknown) =>
            {
                Err(unknown("the type of this value"))
            }
            _ => Ok(()),
        })
    }

    /// Stops with the reason of the first part that is unknown.
    pub fn check_known(&self) -> Outcome<()> {
        self.each_part(&mut |part, _| match part {
            Self::Unknown(why) => Err(Stop::Unknown(why.clone())),
            _ => Ok(()),
        })
    }

    /// Roughly the length of its text. Stops if it is too large.
    pub fn size(&self) -> Outcome<usize> {
        let mut size = 0;
        self.each_part(&mut |part, depth| {
            size += match part {
                Self::String(text) => 1 + text.len(),
                Self::Object(members) | Self::Map(_, members) => {
                    1 + members.keys().map(String::len).sum::<usize>()
                }
                _ => 1,
            };
            if depth > MAX_NESTING {
                return Err(unknown("a value nested this deeply"));
            }
            check_size(size)
        })?;
        Ok(size)
    }

    /// Visits the value and all that is in it, each with its depth.
    fn each_part(&self, visit: &mut impl FnMut(&Self, usize) -> Outcome<()>) -> Outcome<()> {
        let mut pending = vec![(self, 0)];
        while let Some((part, depth)) = pending.pop() {
            visit(part, depth)?;
            match part {
                Self::Tuple(items) | Self::List(_, items) | Self::Set(_, items) => {
                    pending.extend(items.iter().rev().map(|item| (item, depth + 1)));
                }
                Self::Object(members) | Self::Map(_, members) => {
                    pending.extend(members.values().rev().map(|member| (member, depth + 1)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn mistyped(&self, wanted: &str) -> Stop {
        let found = match self {
            Self::Unknown(why) => return Stop::Unknown(why.clone()),
            Self::Null(_) => "null",
            Self::Bool(_) => "a bool",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Tuple(_) | Self::List(..) => "a list",
            Self::Set(..) => "a set",
            Self::Object(_) | Self::Map(..) => "an object",
        };
        let problem = Problem::new(format!("expected {wanted}, found {found}"));
        Stop::Invalid(problem.fix(format!("give {wanted} here")).into())
    }

    /// The text, which may start with [`WORKING_DIRECTORY`].
    pub fn path(&self) -> Outcome<String> {
        match self {
            Self::String(text) => Ok(text.to_string()),
            Self::Bool(value) => Ok(value.to_string()),
            Self::Number(number) => number.text(),
            other => Err(other.mistyped("a string")),
        }
    }

    pub fn text(&self) -> Outcome<String> {
        let text = self.path()?;
        if text.contains(WORKING_DIRECTORY) { Err(unknown("an absolute path")) } else { Ok(text) }
    }

    pub fn number(&self) -> Outcome<Number> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::String(text) => Number::parse(text),
            other => Err(other.mistyped("a number")),
        }
    }

    pub fn whole(&self) -> Outcome<i64> {
        self.number()?.whole()?.try_into().map_err(|_| invalid("this number is too large"))
    }

    pub fn bool(&self) -> Outcome<bool> {
        match self {
            Self::Bool(value) => Ok(*value),
            Self::String(text) if matches!(&**text, "true" | "1") => Ok(true),
            Self::String(text) if matches!(&**text, "false" | "0") => Ok(false),
            other => Err(other.mistyped("a bool")),
        }
    }

    /// The elements of a tuple, a list or a set.
    pub fn items(&self) -> Outcome<&[Self]> {
        match self {
            Self::Set(_, items) => Ok(items),
            other => other.ordered_items(),
        }
    }

    /// The elements of a tuple or a list.
    pub fn ordered_items(&self) -> Outcome<&[Self]> {
        match self {
            Self::Tuple(items) | Self::List(_, items) => Ok(items),
            other => Err(other.mistyped("a list")),
        }
    }

    pub fn members(&self) -> Outcome<&Members> {
        match self {
            Self::Object(members) | Self::Map(_, members) => Ok(members),
            other => Err(other.mistyped("an object")),
        }
    }

    /// The keys and values that a `for` gives.
    pub fn pairs(&self) -> Outcome<Vec<(Self, Self)>> {
        Ok(match self {
            Self::Set(_, items) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
            Self::Tuple(items) | Self::List(_, items) => {
                items.iter().enumerate().map(|(index, item)| (index.into(), item.clone())).collect()
            }
            Self::Object(members) | Self::Map(_, members) => {
                members.iter().map(|(name, value)| (name.as_str().into(), value.clone())).collect()
            }
            other => return Err(other.mistyped("a collection")),
        })
    }

    /// What `==` gives.
    pub fn equals(&self, other: &Self) -> Outcome<bool> {
        if self.is_null() || other.is_null() {
            return Ok(self.clone().known()?.is_null() == other.clone().known()?.is_null());
        }
        if let (Self::Number(left), Self::Number(right)) = (self, other) {
            return Ok(left.compare(*right)?.is_eq());
        }
        self.check_exact()?;
        other.check_exact()?;
        Ok(self == other)
    }

    pub fn to_json(&self) -> Outcome<Value> {
        self.to_json_with(&Err)
    }

    /// `instead` decides what stands for a part that JSON cannot hold.
    pub fn to_json_with(&self, instead: &impl Fn(Stop) -> Outcome<Value>) -> Outcome<Value> {
        match self {
            Self::Null(_) => Ok(Value::Null),
            Self::Bool(value) => Ok((*value).into()),
            Self::Number(number) => json_number(*number).or_else(instead),
            Self::String(_) | Self::Unknown(_) => self.text().map(Value::from).or_else(instead),
            Self::Tuple(items) | Self::List(_, items) | Self::Set(_, items) => {
                items.iter().map(|item| item.to_json_with(instead)).collect()
            }
            Self::Object(members) | Self::Map(_, members) => (members.iter())
                .map(|(name, value)| Ok((name.clone(), value.to_json_with(instead)?)))
                .collect(),
        }
    }
}

fn json_number(number: Number) -> Outcome<Value> {
    let text = number.text()?;
    let whole = text.parse::<i64>().map(Value::from).or(text.parse::<u64>().map(Value::from));
    let float = || text.parse::<f64>().ok().filter(|float| float.to_string() == text);
    let value = whole.ok().or_else(|| float().map(Value::from));
    value.ok_or_else(|| unknown("a number with this many digits"))
}

pub fn check_size(size: usize) -> Outcome<()> {
    if size > MAX_SIZE { Err(unknown("a value of more than 1 MiB")) } else { Ok(()) }
}
