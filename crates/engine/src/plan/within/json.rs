//! JSON that keeps every digit of its numbers, and can have unknown parts.
//!
//! The engines' numbers have any precision. `serde_json::Value` would round them, and two long
//! numbers that differ would then compare as equal.

use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The same limit as `serde_json` has. It keeps our recursion from overflowing the stack.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    /// As the engine has printed it.
    Number(String),
    Text(String),
    Array(Vec<Json>),
    Object(BTreeMap<String, Json>),
    /// Only the apply can tell. Only [`Json::with_unknowns`] makes this.
    Unknown,
}

impl Json {
    /// `None` if it is nested too deeply, or has a string that is not valid.
    pub fn parse(raw: &RawValue) -> Option<Self> {
        Self::parse_at(raw, 0)
    }

    fn parse_at(raw: &RawValue, depth: usize) -> Option<Self> {
        if depth > MAX_DEPTH {
            return None;
        }
        let text = raw.get();
        Some(match text.as_bytes().first()? {
            b'n' => Self::Null,
            b't' => Self::Bool(true),
            b'f' => Self::Bool(false),
            b'"' => Self::Text(serde_json::from_str(text).ok()?),
            b'[' => {
                let mut items = Vec::new();
                for item in serde_json::from_str::<Vec<&RawValue>>(text).ok()? {
                    items.push(Self::parse_at(item, depth + 1)?);
                }
                Self::Array(items)
            }
            b'{' => {
                let raw_members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
                let mut members = BTreeMap::new();
                for (name, member) in raw_members {
                    members.insert(name, Self::parse_at(member, depth + 1)?);
                }
                Self::Object(members)
            }
            _ => Self::Number(text.to_owned()),
        })
    }

    pub fn member(&self, name: &str) -> Option<&Json> {
        match self {
            Self::Object(members) => members.get(name),
            _ => None,
        }
    }

    /// The member of this name, or null if there is none.
    pub fn get(&self, name: &str) -> &Json {
        self.member(name).unwrap_or(&Self::Null)
    }

    /// Nothing, unless it is an object.
    pub fn members(&self) -> impl Iterator<Item = (&String, &Json)> {
        let members = match self {
            Self::Object(members) => Some(members),
            _ => None,
        };
        members.into_iter().flatten()
    }

    /// Nothing, unless it is an array.
    pub fn items(&self) -> &[Json] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    /// Empty, unless it is a string.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            _ => "",
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null | Self::Bool(false) => true,
            Self::Text(text) => text.is_empty(),
            Self::Array(items) => items.is_empty(),
            Self::Object(members) => members.is_empty(),
            Self::Bool(true) | Self::Number(_) | Self::Unknown => false,
        }
    }

    /// Joins a value such as `after` with its marks, such as `after_unknown`.
    ///
    /// The marks have `true` for each unknown part. The value leaves out an unknown member of an
    /// object, and has null for an unknown item of an array. Gives `None` if the marks call a part
    /// unknown for which the value has no place.
    pub fn with_unknowns(&self, marks: &Json) -> Option<Json> {
        if !marks.has_mark() {
            return Some(self.clone());
        }
        match (self, marks) {
            (_, Self::Bool(true)) => Some(Self::Unknown),
            (Self::Array(items), Self::Array(marks)) if items.len() == marks.len() => {
                let joined = items.iter().zip(marks).map(|(item, mark)| item.with_unknowns(mark));
                Some(Self::Array(joined.collect::<Option<_>>()?))
            }
            (Self::Object(members), Self::Object(marks)) => {
                let mut joined = members.clone();
                for (name, mark) in marks.iter().filter(|(_, mark)| mark.has_mark()) {
                    joined.insert(name.clone(), self.get(name).with_unknowns(mark)?);
                }
                Some(Self::Object(joined))
            }
            _ => None,
        }
    }

    fn has_mark(&self) -> bool {
        match self {
            Self::Array(items) => items.iter().any(Self::has_mark),
            Self::Object(members) => members.values().any(Self::has_mark),
            mark => *mark == Self::Bool(true),
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null | Self::Unknown => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Number(digits) => {
                RawValue::from_string(digits.clone()).map_err(Error::custom)?.serialize(serializer)
            }
            Self::Text(text) => text.serialize(serializer),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(members) => members.serialize(serializer),
        }
    }
}
