//! The engines' types, and the one type that several values are given when they must share one.

use super::{Outcome, invalid, unknown};
use std::{collections::BTreeMap, rc::Rc};

#[derive(Clone, PartialEq)]
pub enum Type {
    /// `any`, which is also the type of a bare `null`.
    Any,
    /// The engine will know it, and we do not.
    Unknown,
    Bool,
    Number,
    String,
    Tuple(Rc<[Type]>),
    List(Rc<Type>),
    Set(Rc<Type>),
    Object(Rc<BTreeMap<String, Type>>),
    Map(Rc<Type>),
}

impl Type {
    pub fn list(element: Self) -> Self {
        Self::List(element.into())
    }

    pub fn set(element: Self) -> Self {
        Self::Set(element.into())
    }

    pub fn map(element: Self) -> Self {
        Self::Map(element.into())
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// The types of its elements or attributes.
    pub fn parts(&self) -> Vec<Self> {
        match self {
            Self::Tuple(items) => items.to_vec(),
            Self::Object(members) => members.values().cloned().collect(),
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                vec![(**element).clone()]
            }
            _ => Vec::new(),
        }
    }

    pub fn has(&self, part: &Self) -> bool {
        self == part || self.parts().iter().any(|inner| inner.has(part))
    }

    /// Whether some values of this type can be converted to `to`.
    pub fn may_become(&self, to: &Self) -> bool {
        use Type::*;
        match (self, to) {
            (Any | Unknown, _) | (_, Any | Unknown) => true,
            (Bool, Bool | String) | (Number, Number | String) => true,
            (String, Bool | Number | String) => true,
            (Tuple(_) | List(_) | Set(_), List(element) | Set(element))
            | (Object(_) | Map(_), Map(element)) => {
                self.parts().iter().all(|part| part.may_become(element))
            }
            (Tuple(from), Tuple(to)) => {
                from.len() == to.len() && from.iter().zip(&**to).all(|(a, b)| a.may_become(b))
            }
            (Object(from), Object(to)) => {
                to.iter().all(|(name, to)| from.get(name).is_some_and(|from| from.may_become(to)))
            }
            (Map(element), Object(to)) => to.values().all(|to| element.may_become(to)),
            _ => false,
        }
    }

    /// The type that the results of a conditional get, or the elements of a list.
    pub fn unify(types: &[Self]) -> Outcome<Self> {
        use Type::*;
        let Some(first) = types.first() else { return Ok(Any) };
        if types.iter().all(|other| other == first) {
            return Ok(first.clone());
        }
        let all = |is_kind: fn(&Self) -> bool| types.iter().all(is_kind);
        let of_parts = || Self::unify(&Vec::from_iter(types.iter().flat_map(Self::parts)));
        // Whatever an unknown type is, the engine either chooses a string too or fails.
        if types.contains(&String) && all(|t| t.is_primitive() || matches!(t, Any | Unknown)) {
            return Ok(String);
        }
        if types.contains(&Unknown) {
            return Ok(Unknown);
        }
        if types.contains(&Any) {
            let others = Vec::from_iter(types.iter().filter(|kind| **kind != Any));
            if others[0].is_primitive() && others.iter().all(|other| *other == others[0]) {
                return Ok(others[0].clone());
            }
            return Err(unknown("the type that these values share with null"));
        }
        if let Some(same_shape) = Self::unify_by_position(types) {
            return same_shape;
        }
        if all(|t| matches!(t, Tuple(_))) || all(|t| matches!(t, List(_))) {
            of_parts().map(Self::list)
        } else if all(|t| matches!(t, Object(_))) || all(|t| matches!(t, Map(_))) {
            of_parts().map(Self::map)
        } else if all(|t| matches!(t, Set(_))) {
            of_parts().map(Self::set)
        } else if all(|t| matches!(t, Tuple(_) | List(_) | Set(_)))
            || all(|t| matches!(t, Object(_) | Map(_)))
        {
            Self::unify_mixed(types)
        } else if types.iter().any(|kind| kind.has(&Unknown)) {
            Err(unknown("the type that these values share"))
        } else {
            Err(invalid("these values must have one type, and cannot be given one"))
        }
    }

    /// For tuples of one length, and for objects with the same attributes.
    fn unify_by_position(types: &[Self]) -> Option<Outcome<Self>> {
        let has_same_shape = |other: &Self| match (&types[0], other) {
            (Self::Tuple(first), Self::Tuple(other)) => first.len() == other.len(),
            (Self::Object(first), Self::Object(other)) => first.keys().eq(other.keys()),
            _ => false,
        };
        if !types.iter().all(has_same_shape) {
            return None;
        }
        let rows = Vec::from_iter(types.iter().map(Self::parts));
        let column =
            |at: usize| Self::unify(&Vec::from_iter(rows.iter().map(|row| row[at].clone())));
        let columns: Outcome<Vec<_>> = (0..rows[0].len()).map(column).collect();
        Some(columns.map(|columns| match &types[0] {
            Self::Object(first) => {
                Self::Object(Rc::new(first.keys().cloned().zip(columns).collect()))
            }
            _ => Self::Tuple(columns.into()),
        }))
    }

    /// For collections among tuples, objects or collections of another kind.
    fn unify_mixed(types: &[Self]) -> Outcome<Self> {
        let (literals, mut collections): (Vec<_>, Vec<_>) = (types.iter().cloned())
            .partition(|kind| matches!(kind, Self::Tuple(_) | Self::Object(_)));
        collections.dedup();
        let parts = Vec::from_iter(literals.iter().flat_map(Self::parts));
        let unsure = || unknown("the type that these values share");
        if !parts.is_empty() && !collections.iter().any(|kind| matches!(kind, Self::Set(_))) {
            let wrap = if matches!(literals[0], Self::Tuple(_)) { Self::list } else { Self::map };
            let own = wrap(Self::unify(&parts).map_err(|_| unsure())?);
            collections.push(own.clone());
            let shared = Self::unify(&collections).map_err(|_| unsure())?;
            // The engines may fail if the elements of a tuple or an object need two conversions.
            let is_simple = shared == own || parts.iter().all(|part| *part == parts[0]);
            return if is_simple { Ok(shared) } else { Err(unsure()) };
        }
        // The engines then take a type that all others can become, and prefer a list to a set.
        collections.retain(|kind| types.iter().all(|other| other.may_become(kind)));
        if collections.iter().any(|kind| matches!(kind, Self::List(_))) {
            collections.retain(|kind| matches!(kind, Self::List(_)));
        }
        match &collections[..] {
            [only] => Ok(only.clone()),
            _ => Err(unsure()),
        }
    }
}
