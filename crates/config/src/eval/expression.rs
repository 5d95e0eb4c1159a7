//! Evaluates a parsed expression.

use super::{
    MAX_DEPTH, Outcome, Scope, Stop, Typed, invalid, number::Number, typed::Members, unknown,
};
use hcl::edit::{
    Ident, Span,
    expr::{Expression, ForExpr, Object, ObjectKey},
    template::Element,
};
use std::{cell::Cell, collections::BTreeMap};
use tf_base::Place;

/// Far above real use. It stops loops within loops from running for minutes.
const MAX_WORK: usize = 50_000_000;
/// What one step costs, where each byte of a value that is made or read costs 1.
const STEP: usize = 20;

/// The names that a `for`, an instance (`each`, `count`) or a template's variables bind.
#[derive(Clone, Default)]
pub struct Names(Vec<(String, Typed)>);

impl Names {
    pub fn with(mut self, name: &str, value: Typed) -> Self {
        self.0.push((name.to_owned(), value));
        self
    }

    pub fn get(&self, name: &str) -> Option<&Typed> {
        self.0.iter().rfind(|(bound, _)| bound == name).map(|(_, value)| value)
    }

    /// The names within each round of `for key, value in collection`.
    pub fn rounds(
        &self,
        key: Option<&Ident>,
        value: &Ident,
        collection: &Typed,
    ) -> Outcome<impl Iterator<Item = Self>> {
        Ok(collection.pairs()?.into_iter().map(move |pair| match key {
            Some(key) => self.clone().with(key.as_str(), pair.0).with(value.as_str(), pair.1),
            None => self.clone().with(value.as_str(), pair.1),
        }))
    }
}

/// Where in an evaluation an expression stands.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub names: &'a Names,
    pub depth: usize,
    /// The work that the whole evaluation has done.
    pub work: &'a Cell<usize>,
    pub place: Option<&'a Place>,
    /// Whether it stands in `try` or `can`. What is unknown might then be an error that they catch,
    /// so it makes the whole unknown, and not only its own part.
    pub is_guarded: bool,
    /// Whether it stands in the template of `templatefile` or `templatestring`.
    pub is_in_template: bool,
}

impl<'a> Context<'a> {
    pub fn new(names: &'a Names, work: &'a Cell<usize>) -> Self {
        Self { names, depth: 0, work, place: None, is_guarded: false, is_in_template: false }
    }

    /// For the value of a local or a variable, which is the same wherever it is used.
    pub fn afresh(self, names: &'a Names) -> Self {
        Self { depth: self.depth, ..Self::new(names, self.work) }
    }

    pub fn deeper(self) -> Outcome<Self> {
        if self.depth > MAX_DEPTH {
            return Err(unknown("a value nested this deeply"));
        }
        self.spend(STEP)?;
        Ok(Self { depth: self.depth + 1, ..self })
    }

    pub fn spend(self, work: usize) -> Outcome<()> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() > MAX_WORK {
            return Err(unknown("a value that takes this much work"));
        }
        Ok(())
    }
}

impl Scope {
    pub(super) fn value(&self, expression: &Expression, context: Context) -> Outcome {
        let context = context.deeper()?;
        let made = match expression {
            Expression::Null(_) => Ok(Typed::NULL),
            Expression::Bool(value) => Ok((**value).into()),
            Expression::Number(number) => {
                let written = number.as_repr().map_or(number.to_string(), |text| text.to_string());
                Number::parse(&written.replace([' ', '\t'], ""))
                    .map(Typed::from)
                    .map_err(Stop::uncaught)
            }
            Expression::String(text) => Ok(text.as_str().into()),
            Expression::Array(items) => items
                .iter()
                .map(|item| self.part(item, context))
                .collect::<Outcome<_>>()
                .map(Typed::Tuple),
            Expression::Object(members) => self.object(members, context),
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => return self.value(&only.expr, context),
                _ => self.quoted_template(template, context),
            },
            Expression::HeredocTemplate(heredoc) => self.template(&heredoc.template, context),
            Expression::Conditional(choice) => self.conditional(choice, context),
            Expression::UnaryOp(operation) => self.unary(operation, context),
            Expression::BinaryOp(operation) => self.binary(operation, context),
            Expression::FuncCall(call) => self.call(call, context),
            Expression::ForExpr(each) => self.for_expression(each, context),
            Expression::Parenthesis(inner) => return self.value(inner.inner(), context),
            Expression::Traversal(traversal) => return self.traversal(traversal, context),
            Expression::Variable(name) => {
                let bound = context.names.get(name.as_str());
                return bound.ok_or_else(|| unknown(name.as_str()))?.clone().known();
            }
        }?;
        context.spend(made.size()?)?;
        made.known()
    }

    /// Evaluates a part of a larger value, which stays of use if this part is unknown.
    pub(super) fn part(&self, expression: &Expression, context: Context) -> Outcome {
        match (self.value(expression, context), context.place) {
            (Err(stop @ Stop::Unknown(_)), place) if !context.is_guarded => {
                // Once the work is spent, the loops around this must end too.
                context.spend(0)?;
                Ok(place.map_or(stop.clone(), |place| stop.at(place.clone())).into_part())
            }
            (other, _) => other,
        }
    }

    pub(super) fn key(&self, key: &ObjectKey, context: Context) -> Outcome<String> {
        match key {
            ObjectKey::Ident(name) => Ok(Typed::name(name.as_str())),
            ObjectKey::Expression(Expression::Null(_)) => Ok("null".to_owned()),
            ObjectKey::Expression(Expression::Traversal(reference))
                if reference.expr.is_variable() =>
            {
                Err(unknown("a key that is a reference without parentheses"))
            }
            ObjectKey::Expression(expression) => self.value(expression, context)?.text(),
        }
    }

    fn object(&self, object: &Object, context: Context) -> Outcome {
        // The last of several values for one name wins, and the parser may have reordered them.
        let mut written = Vec::from_iter(object);
        written.sort_by_key(|(_, value)| value.expr().span().map(|span| span.start));
        let mut members = Members::new();
        for (key, value) in written {
            members.insert(self.key(key, context)?, self.part(value.expr(), context)?);
        }
        Ok(members.into())
    }

    fn for_expression(&self, each: &ForExpr, context: Context) -> Outcome {
        let intro = &each.intro;
        let (key, value) = (intro.key_var.as_deref(), &*intro.value_var);
        let collection = self.value(&intro.collection_expr, context)?;
        let (mut items, mut groups) = (Vec::new(), BTreeMap::<String, Vec<Typed>>::new());
        // The engines check a condition once even if there is no element.
        if let Some(condition) = &each.cond
            && collection.pairs()?.is_empty()
        {
            let anything = unknown("an element").into_part();
            let names = (key.into_iter().chain([value]))
                .fold(context.names.clone(), |names, name| names.with(name, anything.clone()));
            let checked = self.value(&condition.expr, Context { names: &names, ..context });
            match checked.and_then(|value| value.bool()) {
                Err(stop @ Stop::Invalid(_)) => return Err(stop.uncaught()),
                Err(stop) if context.is_guarded && stop.clone().into_part() != anything => {
                    return Err(stop);
                }
                _ => {}
            }
        }
        for names in context.names.rounds(key, value, &collection)? {
            let context = Context { names: &names, ..context };
            if let Some(condition) = &each.cond
                && !self.value(&condition.expr, context)?.bool()?
            {
                continue;
            }
            let group = match &each.key_expr {
                Some(key) => groups.entry(self.value(key, context)?.text()?).or_default(),
                None => &mut items,
            };
            group.push(self.part(&each.value_expr, context)?);
        }
        if each.key_expr.is_none() {
            return Ok(items.into());
        }
        let member = |(name, mut group): (String, Vec<Typed>)| match group.len() {
            _ if each.grouping => Ok((name, group.into())),
            1 => Ok((name, group.remove(0))),
            _ => Err(invalid("this for expression gives one key twice")),
        };
        Ok(groups.into_iter().map(member).collect::<Outcome<Members>>()?.into())
    }
}
