//! All that an expression may be.

use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

/// Stands for any text that stays below the directory before it.
pub const GAP: char = '\u{e000}';

/// Stands for any text at all. It is made from something that has `..` in it.
pub const CLIMBING_GAP: char = '\u{e001}';

/// With more ways than this to combine its parts, a value counts as unknown.
const MOST_COMBINATIONS: usize = 256;

#[derive(Clone, PartialEq)]
pub enum Possible {
    /// Null, a bool or a number.
    Scalar(Value),
    /// It may have gaps.
    Text(Rc<str>),
    /// A list, a tuple or a set.
    List(Rc<[Possible]>),
    Map(Rc<BTreeMap<String, Possible>>),
    /// A collection of unknown size, with what its keys and its elements may be.
    Many(Rc<(Possible, Possible)>),
    /// None of them is another `OneOf`. With none at all, the engine fails here.
    OneOf(Rc<[Possible]>),
    /// With the texts that it is made from, as far as they look like paths.
    Unknown(Rc<BTreeSet<Rc<str>>>),
}

impl From<Value> for Possible {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::text(&text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(members) => Self::map(members.into_iter().map(|(k, v)| (k, v.into()))),
            scalar => Self::Scalar(scalar),
        }
    }
}

pub fn has_gap(text: &str) -> bool {
    text.contains([GAP, CLIMBING_GAP])
}

/// Each way to take one item from each list. `None` if there are too many.
pub fn combinations<T: Clone>(lists: &[Vec<T>]) -> Option<Vec<Vec<T>>> {
    let mut all = vec![Vec::new()];
    for list in lists {
        if let [only] = &list[..] {
            all.iter_mut().for_each(|start| start.push(only.clone()));
            continue;
        }
        if all.len() * list.len() > MOST_COMBINATIONS {
            return None;
        }
        let longer = |start: &Vec<T>| {
            Vec::from_iter(list.iter().map(|item| [start, std::slice::from_ref(item)].concat()))
        };
        all = all.iter().flat_map(longer).collect();
    }
    Some(all)
}

impl Possible {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn map(members: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::Map(Rc::new(members.into_iter().collect()))
    }

    pub fn unknown() -> Self {
        Self::Unknown(Rc::default())
    }

    pub fn made_from(parts: &[Self]) -> Self {
        let mut texts = parts.iter().flat_map(Self::texts_inside).collect::<BTreeSet<_>>();
        texts.retain(|text| text.contains('/') || text.contains(".."));
        Self::Unknown(Rc::new(texts))
    }

    pub fn many(entries: Vec<(Self, Self)>) -> Self {
        let (keys, elements): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        Self::Many(Rc::new((Self::one_of(keys), Self::one_of(elements))))
    }

    /// A list of unknown size.
    pub fn list_of(elements: Vec<Self>) -> Self {
        Self::many(elements.into_iter().map(|element| (Self::unknown(), element)).collect())
    }

    /// A set of unknown size. Its keys are its elements.
    pub fn set_of(elements: Vec<Self>) -> Self {
        Self::many(elements.into_iter().map(|element| (element.clone(), element)).collect())
    }

    pub fn one_of(values: impl IntoIterator<Item = Self>) -> Self {
        let mut choices = Vec::new();
        for value in values {
            for choice in value.choices() {
                if !choices.contains(choice) {
                    choices.push(choice.clone());
                }
            }
        }
        match choices.len() {
            1 => choices.swap_remove(0),
            ..=MOST_COMBINATIONS => Self::OneOf(choices.into()),
            _ => Self::made_from(&choices),
        }
    }

    pub fn choices(&self) -> &[Self] {
        if let Self::OneOf(choices) = self { choices } else { std::slice::from_ref(self) }
    }

    /// The value, if all of it is known.
    pub fn exact(&self) -> Option<Value> {
        match self {
            Self::Scalar(value) => Some(value.clone()),
            Self::Text(text) if !has_gap(text) => Some((**text).into()),
            Self::List(items) => items.iter().map(Self::exact).collect(),
            Self::Map(members) => {
                members.iter().map(|(key, value)| Some((key.clone(), value.exact()?))).collect()
            }
            _ => None,
        }
    }

    pub fn exact_text(&self) -> Option<Rc<str>> {
        match &self.texts()[..] {
            [only] if !has_gap(only) && !matches!(self, Self::OneOf(_)) => Some(only.clone()),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.exact_text()?.parse().ok()
    }

    /// What it may be as a string.
    pub fn texts(&self) -> Vec<Rc<str>> {
        let text = |choice: &Self| match choice {
            Self::Text(text) => Some(text.clone()),
            Self::Scalar(value) if !value.is_null() => Some(value.to_string().into()),
            Self::Unknown(parts) => {
                let climbs = parts.iter().any(|part| part.split('/').any(|name| name == ".."));
                Some(String::from(if climbs { CLIMBING_GAP } else { GAP }).into())
            }
            _ => None,
        };
        self.choices().iter().filter_map(text).collect()
    }

    /// The strings at any depth, keys included.
    pub fn texts_inside(&self) -> Vec<Rc<str>> {
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::Text(text) => vec![text.clone()],
            Self::List(items) | Self::OneOf(items) => {
                items.iter().flat_map(Self::texts_inside).collect()
            }
            Self::Map(members) => {
                let keys = members.keys().map(|key| key.as_str().into());
                keys.chain(members.values().flat_map(Self::texts_inside)).collect()
            }
            Self::Many(entry) => [entry.0.texts_inside(), entry.1.texts_inside()].concat(),
            Self::Unknown(parts) => parts.iter().cloned().collect(),
        }
    }

    /// The keys and elements that a `for` may meet.
    pub fn entries(&self) -> Vec<(Self, Self)> {
        match self {
            Self::Scalar(_) | Self::Text(_) => Vec::new(),
            Self::List(items) => {
                // It may be a set, whose keys are its elements.
                let key = |index: usize, item: &Self| match item {
                    Self::List(_) | Self::Map(_) => Self::Scalar(index.into()),
                    _ => Self::one_of([Self::Scalar(index.into()), item.clone()]),
                };
                items.iter().enumerate().map(|(at, item)| (key(at, item), item.clone())).collect()
            }
            Self::Map(members) => {
                members.iter().map(|(key, value)| (Self::text(key), value.clone())).collect()
            }
            Self::Many(entry) => vec![(**entry).clone()],
            Self::OneOf(choices) => choices.iter().flat_map(Self::entries).collect(),
            Self::Unknown(_) => vec![(self.clone(), self.clone())],
        }
    }

    pub fn elements(&self) -> Vec<Self> {
        self.entries().into_iter().map(|(_, element)| element).collect()
    }

    pub fn get(&self, key: &Self) -> Self {
        let mut found = Vec::new();
        for choice in self.choices() {
            for key in key.texts() {
                match choice {
                    Self::List(items) if !has_gap(&key) => {
                        found.extend(key.parse().ok().and_then(|at: usize| items.get(at)).cloned());
                    }
                    Self::Map(members) if !has_gap(&key) => {
                        found.extend(members.get(&*key).cloned());
                    }
                    _ => found.extend(choice.elements()),
                }
            }
        }
        Self::one_of(found)
    }
}
