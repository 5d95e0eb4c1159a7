//! References, attributes, indexes and splats.

use super::{Context, Outcome, Scope, Stop, Typed, types::Type, unknown};
use hcl::edit::{
    Decorated,
    expr::{Expression, Traversal, TraversalOperator},
};
use tf_base::Problem;

type Operators = [Decorated<TraversalOperator>];

impl Scope {
    pub(super) fn traversal(&self, traversal: &Traversal, context: Context) -> Outcome {
        let (start, operators) = match (&traversal.expr, &traversal.operators[..]) {
            (Expression::Variable(object), [first, rest @ ..])
                if context.names.get(object.as_str()).is_none() && !context.is_in_template =>
            {
                let name = match first.value() {
                    TraversalOperator::GetAttr(name) => name.as_str(),
                    TraversalOperator::Index(Expression::String(name)) => name.as_str(),
                    _ => return Err(unknown(object.as_str())),
                };
                (self.reference(object.as_str(), name, context)?, rest)
            }
            (start, operators) => (self.value(start, context)?, operators),
        };
        self.follow(start, operators, context)?.known()
    }

    fn follow(&self, mut value: Typed, mut operators: &Operators, context: Context) -> Outcome {
        while let [first, rest @ ..] = operators {
            operators = rest;
            value = match first.value() {
                _ if matches!(value, Typed::Unknown(_)) && !context.is_guarded => break,
                TraversalOperator::GetAttr(name) => {
                    value.members()?;
                    element(&value, &name.as_str().into())?
                }
                TraversalOperator::LegacyIndex(index) => {
                    element(&value, &(*index.value() as usize).into())?
                }
                TraversalOperator::Index(key) => element(&value, &self.value(key, context)?)?,
                TraversalOperator::FullSplat(_) => return self.splat(value, rest, context),
                // The older `.*` takes only the attributes that follow, and no index in brackets.
                TraversalOperator::AttrSplat(_) => {
                    let is_dotted = |operator: &&Decorated<TraversalOperator>| {
                        use TraversalOperator::*;
                        matches!(operator.value(), GetAttr(_) | LegacyIndex(_))
                    };
                    let (inner, after) = rest.split_at(rest.iter().take_while(is_dotted).count());
                    operators = after;
                    self.splat(value, inner, context)?
                }
            };
        }
        Ok(value)
    }

    fn splat(&self, source: Typed, operators: &Operators, context: Context) -> Outcome {
        let context = context.deeper()?;
        let each = |item: &Typed| self.follow(item.clone(), operators, context.deeper()?);
        match source.known()? {
            Typed::Null(Type::Unknown) => Err(unknown("the type of this null")),
            null @ Typed::Null(Type::Tuple(_) | Type::List(_) | Type::Set(_)) => {
                Err(null.mistyped("a list"))
            }
            Typed::Null(_) => Ok(Vec::new().into()),
            Typed::Tuple(items) => {
                Ok(Typed::Tuple(items.iter().map(each).collect::<Outcome<_>>()?))
            }
            Typed::List(kind, items) | Typed::Set(kind, items) => {
                let items: Vec<_> = items.iter().map(each).collect::<Outcome<_>>()?;
                let kind = match items.first() {
                    Some(first) => first.kind(),
                    None => type_after(kind, operators)?,
                };
                if items.iter().any(|item| item.kind() != kind && item.check_exact().is_ok()) {
                    return Ok(Typed::List(Type::Unknown, items.into()));
                }
                Ok(Typed::List(kind, items.into()))
            }
            single => Ok(vec![each(&single)?].into()),
        }
    }
}

/// The type of the elements that a splat makes of an empty list.
fn type_after(mut kind: Type, operators: &Operators) -> Outcome<Type> {
    let unsure = || unknown("this splat of an empty list");
    for operator in operators {
        kind = match (&kind, operator.value()) {
            (Type::Object(kinds), TraversalOperator::GetAttr(name)) => {
                kinds.get(name.as_str()).ok_or_else(unsure)?.clone()
            }
            (Type::Map(element), TraversalOperator::GetAttr(_)) => (**element).clone(),
            (Type::Any, TraversalOperator::GetAttr(_)) => Type::Any,
            _ => return Err(unsure()),
        };
    }
    Ok(kind)
}

fn element(collection: &Typed, key: &Typed) -> Outcome {
    let found = match collection {
        Typed::Tuple(items) | Typed::List(_, items) => {
            usize::try_from(key.whole()?).ok().and_then(|index| items.get(index))
        }
        Typed::Object(members) | Typed::Map(_, members) => members.get(&key.text()?),
        other => return Err(other.mistyped("a list or an object")),
    };
    found.cloned().ok_or_else(|| {
        let key = key.text().unwrap_or_default();
        let problem = Problem::new(format!("this value has no element {key:?}"));
        Stop::Invalid(problem.fix("add it, or use another key").into())
    })
}
