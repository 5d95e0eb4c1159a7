//! Converts a value to a type, as the engines do for a variable, an argument or a conditional.

use super::{Outcome, Typed, invalid, typed::Members, types::Type, unknown};
use std::{cmp::Ordering, rc::Rc};

impl Typed {
    pub fn convert(&self, to: &Type) -> Outcome<Self> {
        Ok(match (self, to) {
            (Self::Unknown(_), _) | (_, Type::Any) => self.clone(),
            (_, Type::Unknown) => self.with_unknown_type(),
            (Self::Null(from), _) => Self::Null(type_without_values(from, to)?),
            (_, Type::String) => Self::String(self.path()?.into()),
            (_, Type::Number) => self.number()?.into(),
            (_, Type::Bool) => self.bool()?.into(),
            (_, Type::List(element)) => {
                let (element, items) = self.convert_elements(self.items()?, element)?;
                Self::List(element, items.into())
            }
            (_, Type::Set(element)) => {
                let (element, items) = self.convert_elements(self.items()?, element)?;
                Self::set(element, items)?
            }
            (_, Type::Map(element)) => {
                let members = self.members()?;
                let values = Vec::from_iter(members.values().cloned());
                let (element, values) = self.convert_elements(&values, element)?;
                Self::Map(element, Rc::new(members.keys().cloned().zip(values).collect()))
            }
            (Self::Tuple(items), Type::Tuple(kinds)) if items.len() == kinds.len() => {
                let converted = items.iter().zip(&**kinds).map(|(item, kind)| item.convert(kind));
                Self::Tuple(converted.collect::<Outcome<_>>()?)
            }
            (_, Type::Tuple(kinds)) => {
                return Err(self.mistyped(&format!("a tuple of {} elements", kinds.len())));
            }
            (_, Type::Object(kinds)) => {
                let members = self.members()?;
                let attribute = |(name, kind): (&String, &Type)| match members.get(name) {
                    Some(value) => Ok((name.clone(), value.convert(kind)?)),
                    None => Err(invalid(format!("this object lacks the attribute {name:?}"))),
                };
                kinds.iter().map(attribute).collect::<Outcome<Members>>()?.into()
            }
        })
    }

    /// Gives `items`, which are this value's own, one type. That is `to`, with each `any` decided.
    fn convert_elements(&self, items: &[Self], to: &Type) -> Outcome<(Type, Vec<Self>)> {
        let convert_all = |items: &[Self], to: &Type| -> Outcome<Vec<Self>> {
            items.iter().map(|item| item.convert(to)).collect()
        };
        let mut element = to.clone();
        if let Self::List(from, _) | Self::Set(from, _) | Self::Map(from, _) = self
            && (items.is_empty() || *to == Type::Any)
        {
            element = type_without_values(from, to)?;
        }
        let items = convert_all(items, &element)?;
        if !element.has(&Type::Any) || items.is_empty() {
            return Ok((element, items));
        }
        let element = Type::unify(&Vec::from_iter(items.iter().map(Self::kind)))?;
        let items = convert_all(&items, &element)?;
        let is_settled = |item: &Self| item.kind() == element || item.check_exact().is_err();
        if !items.iter().all(is_settled) {
            return Err(unknown("the type that these values share"));
        }
        Ok((element, items))
    }

    /// What is left when a value must share a type with one that is unknown. A number might become a
    /// string, and a list a set. But a string stays as it is, and an object keeps its names.
    fn with_unknown_type(&self) -> Self {
        match self {
            Self::String(_) | Self::Unknown(_) => self.clone(),
            Self::Null(_) => Self::Null(Type::Unknown),
            Self::Object(members) | Self::Map(_, members) => {
                let members =
                    members.iter().map(|(name, value)| (name.clone(), value.with_unknown_type()));
                Self::Map(Type::Unknown, Rc::new(members.collect()))
            }
            Self::Tuple(items) | Self::List(_, items) | Self::Set(_, items) if items.is_empty() => {
                Self::List(Type::Unknown, items.clone())
            }
            _ => unknown("the type that this value shares with an unknown one").into_part(),
        }
    }

    /// Sorts the items, which have the type `element`, and drops the repeated ones.
    pub fn set(element: Type, items: Vec<Self>) -> Outcome<Self> {
        let mut keyed = Vec::new();
        for item in items {
            item.check_exact()?;
            keyed.push((SetOrder::of(&item)?, item));
        }
        keyed.sort_by(|(a, _), (b, _)| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        keyed.dedup_by(|(_, a), (_, b)| a == b);
        if keyed.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(unknown("the order of this set"));
        }
        Ok(Self::Set(element, keyed.into_iter().map(|(_, item)| item).collect()))
    }
}

/// The type that a null or the elements of an empty collection get.
fn type_without_values(from: &Type, to: &Type) -> Outcome<Type> {
    if !from.may_become(to) {
        return Err(invalid("this value cannot be given the type that is needed"));
    }
    match (from, to) {
        (_, Type::Any) => Ok(from.clone()),
        _ if *from == Type::Any || from == to || !to.has(&Type::Any) => Ok(to.clone()),
        (Type::Tuple(_) | Type::Object(_), Type::List(_) | Type::Set(_) | Type::Map(_)) => {
            Err(unknown("the type that these values share"))
        }
        _ => Ok(Type::Unknown),
    }
}

/// The engines sort strings, numbers and bools as one expects, and all else by a text of their own.
#[derive(PartialEq, PartialOrd)]
enum SetOrder {
    Number(f64),
    Text(String),
    Null,
}

impl SetOrder {
    fn of(item: &Typed) -> Outcome<Self> {
        Ok(match item {
            Typed::Null(_) => Self::Null,
            Typed::Number(number) => Self::Number(number.float()),
            Typed::String(text) => Self::Text(text.to_string()),
            other => Self::Text(Self::text(other)?),
        })
    }

    fn text(value: &Typed) -> Outcome<String> {
        let unsure = || unknown("the order of this set");
        let each = |items: &mut dyn Iterator<Item = &Typed>| -> Outcome<String> {
            items.map(|item| Ok(Self::text(item)? + ";")).collect()
        };
        Ok(match value {
            Typed::Null(_) => "~".to_owned(),
            Typed::Bool(value) => if *value { "T" } else { "F" }.to_owned(),
            Typed::Number(number) => {
                // A longer number would be rounded, or get an exponent.
                let text = number.text()?;
                if text.len() > 10 || text.contains("0.0000") {
                    return Err(unsure());
                }
                text
            }
            Typed::String(text) => {
                let is_usual =
                    |c: char| c.is_alphanumeric() || c.is_ascii_graphic() || " \t\r\n".contains(c);
                if !text.chars().all(is_usual) {
                    return Err(unsure());
                }
                serde_json::Value::from(&**text).to_string()
            }
            Typed::Tuple(items) => format!("<{}>", each(&mut items.iter())?),
            Typed::Object(members) => format!("<{}>", each(&mut members.values())?),
            Typed::List(_, items) | Typed::Set(_, items) => {
                format!("[{}]", each(&mut items.iter())?)
            }
            Typed::Map(..) => {
                let pair = |(name, value): (Typed, Typed)| {
                    Ok(format!("{}:{};", Self::text(&name)?, Self::text(&value)?))
                };
                format!(
                    "{{{}}}",
                    value.pairs()?.into_iter().map(pair).collect::<Outcome<String>>()?
                )
            }
            Typed::Unknown(_) => return Err(unsure()),
        })
    }
}
