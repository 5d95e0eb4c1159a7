//! What each kind of expression may be.

use super::{
    Context, Finder, UNKNOWN_PATH,
    possible::{Possible, combinations},
};
use crate::{Expr, Scope};
use hcl::edit::{
    expr::{BinaryOp, Expression, ForExpr, Object, ObjectKey, TraversalOperator, UnaryOp},
    template::{Directive, Element, Template},
};
use serde_json::Value;

/// Far above real use. They stop a hostile configuration from overflowing the stack, or running for ever.
const MOST_DEPTH: usize = 120;
const MOST_STEPS: usize = 2_000_000;

/// A value as an expression, so that [`Scope`] can do the sums.
pub(super) fn literal(value: Value) -> Option<Expression> {
    crate::syntax::from_json(value, false).ok()
}

pub(super) fn constant(expression: &Expression) -> Option<Possible> {
    Scope::empty().evaluate_parsed(expression).ok().map(Possible::from)
}

/// Whether the text may call a function that reads a file or runs a program.
pub(super) fn may_read(text: &str) -> bool {
    let mut before_brackets = text.split('(').rev().skip(1);
    before_brackets.any(|before| {
        let is_name = |c: char| c.is_alphanumeric() || "_:".contains(c);
        let name = before.trim_end().rsplit(|c| !is_name(c)).next().unwrap_or("");
        ["file", "template", "::", "read", "run_cmd", "find_in"].iter().any(|is| name.contains(is))
    })
}

impl Finder<'_> {
    pub(super) fn attribute(&mut self, expr: &Expr, context: &Context) -> Possible {
        if let Some(text) = expr.plain_string() {
            return Possible::text(text);
        }
        match expr.parse(true) {
            Ok(parsed) => self.expression(&parsed, &context.at(expr)),
            Err(_) => {
                if may_read(expr.text()) {
                    self.note_unbounded(&expr.place(), UNKNOWN_PATH);
                }
                Possible::made_from(&Vec::from_iter(expr.text().split('"').map(Possible::text)))
            }
        }
    }

    /// For an attribute whose value does not matter.
    pub(super) fn note_calls_in(&mut self, expr: &Expr, context: &Context) {
        if may_read(expr.text()) {
            self.attribute(expr, context);
        }
    }

    pub(super) fn expression(&mut self, expression: &Expression, context: &Context) -> Possible {
        self.steps += 1;
        if self.depth > MOST_DEPTH || self.steps > MOST_STEPS {
            self.note_unbounded(&context.place, "is too intricate to tell what it reads");
            return Possible::unknown();
        }
        self.depth += 1;
        let value = self.expression_within_limits(expression, context);
        self.depth -= 1;
        value
    }

    fn expression_within_limits(&mut self, expression: &Expression, context: &Context) -> Possible {
        match expression {
            Expression::String(text) => Possible::text(text),
            Expression::Null(_) | Expression::Bool(_) | Expression::Number(_) => {
                constant(expression).unwrap_or_else(Possible::unknown)
            }
            Expression::Array(items) => {
                Possible::List(items.iter().map(|item| self.expression(item, context)).collect())
            }
            Expression::Object(members) => self.object(members, context),
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => self.expression(&only.expr, context),
                _ => self.template(template, context),
            },
            Expression::HeredocTemplate(heredoc) => self.template(&heredoc.template, context),
            Expression::Parenthesis(inside) => self.expression(inside.inner(), context),
            Expression::Conditional(choice) => {
                let branches = match self.expression(&choice.cond_expr, context).as_bool() {
                    Some(true) => vec![&choice.true_expr],
                    Some(false) => vec![&choice.false_expr],
                    None => vec![&choice.true_expr, &choice.false_expr],
                };
                Possible::one_of(branches.into_iter().map(|is| self.expression(is, context)))
            }
            Expression::UnaryOp(operation) => self.unary(operation, context),
            Expression::BinaryOp(operation) => self.binary(operation, context),
            Expression::FuncCall(call) => self.call(call, context),
            Expression::Variable(name) => self.reference(name, &[], context),
            Expression::Traversal(traversal) => {
                let steps = Vec::from_iter(traversal.operators.iter().map(|step| step.value()));
                match &traversal.expr {
                    Expression::Variable(name) => self.reference(name, &steps, context),
                    other => {
                        let start = self.expression(other, context);
                        self.follow(start, &steps, context)
                    }
                }
            }
            Expression::ForExpr(each) => self.for_expression(each, context),
        }
    }

    fn object(&mut self, members: &Object, context: &Context) -> Possible {
        let mut entries = Vec::new();
        for (key, value) in members {
            let key = match key {
                ObjectKey::Ident(name) => Possible::text(name),
                ObjectKey::Expression(key) => self.expression(key, context),
            };
            entries.push((key, self.expression(value.expr(), context)));
        }
        map_of(entries)
    }

    fn unary(&mut self, operation: &UnaryOp, context: &Context) -> Possible {
        let operand = self.expression(&operation.expr, context).exact().and_then(literal);
        let known = operand.map(|operand| UnaryOp::new(operation.operator.clone(), operand));
        known.and_then(|known| constant(&known.into())).unwrap_or_else(Possible::unknown)
    }

    fn binary(&mut self, operation: &BinaryOp, context: &Context) -> Possible {
        let left = self.expression(&operation.lhs_expr, context).exact();
        let right = self.expression(&operation.rhs_expr, context).exact();
        let known = || {
            let (left, right) = (left?, right?);
            // We keep no types, and the engine may have converted either side.
            let is_comparable = left.is_null()
                || right.is_null()
                || (std::mem::discriminant(&left) == std::mem::discriminant(&right)
                    && !left.is_array()
                    && !left.is_object());
            if !is_comparable {
                return None;
            }
            let operator = operation.operator.clone();
            constant(&BinaryOp::new(literal(left)?, operator, literal(right)?).into())
        };
        known().unwrap_or_else(Possible::unknown)
    }

    /// Takes attributes and indexes out of `value`.
    pub(super) fn follow(
        &mut self,
        mut value: Possible,
        steps: &[&TraversalOperator],
        context: &Context,
    ) -> Possible {
        for (at, step) in steps.iter().enumerate() {
            let key = match step {
                TraversalOperator::GetAttr(name) => Possible::text(name),
                TraversalOperator::LegacyIndex(index) => Possible::Scalar((*index.value()).into()),
                TraversalOperator::Index(index) => self.expression(index, context),
                TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => {
                    // A splat makes a list of a single value. After `.*`, an index is one into the result.
                    let is_index =
                        |step: &&TraversalOperator| matches!(step, TraversalOperator::Index(_));
                    let rest = &steps[at + 1..];
                    let end = match step {
                        TraversalOperator::AttrSplat(_) => rest.iter().position(is_index),
                        _ => None,
                    };
                    let (inside, after) = rest.split_at(end.unwrap_or(rest.len()));
                    let mut elements = value.elements();
                    elements.extend(
                        value
                            .choices()
                            .iter()
                            .filter(|is| !matches!(is, Possible::List(_)))
                            .cloned(),
                    );
                    let each = self.follow(Possible::one_of(elements), inside, context);
                    return self.follow(Possible::list_of(vec![each]), after, context);
                }
            };
            value = value.get(&key);
        }
        value
    }

    fn for_expression(&mut self, each: &ForExpr, context: &Context) -> Possible {
        let collection = self.expression(&each.intro.collection_expr, context);
        let mut is_sized = matches!(collection, Possible::List(_) | Possible::Map(_));
        let mut entries = Vec::new();
        for (key, element) in collection.entries() {
            let mut inner = context.with(&each.intro.value_var, element);
            if let Some(name) = &each.intro.key_var {
                inner = inner.with(name, key);
            }
            match each.cond.as_ref().map(|cond| self.expression(&cond.expr, &inner).as_bool()) {
                Some(Some(false)) => continue,
                Some(None) => is_sized = false,
                _ => {}
            }
            let key = each.key_expr.as_ref().map(|key| self.expression(key, &inner));
            let mut value = self.expression(&each.value_expr, &inner);
            if each.grouping {
                value = Possible::list_of(vec![value]);
            }
            entries.push((key.unwrap_or_else(Possible::unknown), value));
        }
        match (is_sized && !each.grouping, &each.key_expr) {
            (true, Some(_)) => map_of(entries),
            (true, None) => Possible::List(entries.into_iter().map(|(_, value)| value).collect()),
            (false, _) => Possible::many(entries),
        }
    }

    pub(super) fn template(&mut self, template: &Template, context: &Context) -> Possible {
        let strip = |at: Option<usize>| match template.get(at?)? {
            Element::Interpolation(part) => Some(part.strip),
            _ => None,
        };
        let mut parts = Vec::new();
        for (at, element) in template.iter().enumerate() {
            parts.push(match element {
                Element::Literal(text) => {
                    let mut text = text.as_str();
                    if strip(at.checked_sub(1)).is_some_and(|strip| strip.strip_end()) {
                        text = text.trim_start();
                    }
                    if strip(Some(at + 1)).is_some_and(|strip| strip.strip_start()) {
                        text = text.trim_end();
                    }
                    Possible::text(text)
                }
                Element::Interpolation(part) => self.expression(&part.expr, context),
                Element::Directive(directive) => self.directive(directive, context),
            });
        }
        match combinations(&Vec::from_iter(parts.iter().map(Possible::texts))) {
            Some(ways) => Possible::one_of(ways.iter().map(|way| Possible::text(&way.concat()))),
            None => Possible::made_from(&parts),
        }
    }

    fn directive(&mut self, directive: &Directive, context: &Context) -> Possible {
        let mut parts = Vec::new();
        match directive {
            Directive::If(choice) => {
                self.expression(&choice.if_expr.cond_expr, context);
                parts.push(self.template(&choice.if_expr.template, context));
                parts
                    .extend(choice.else_expr.iter().map(|is| self.template(&is.template, context)));
            }
            Directive::For(each) => {
                let each = &each.for_expr;
                for (key, element) in self.expression(&each.collection_expr, context).entries() {
                    let mut inner = context.with(&each.value_var, element);
                    if let Some(name) = &each.key_var {
                        inner = inner.with(name, key);
                    }
                    parts.push(self.template(&each.template, &inner));
                }
            }
        }
        Possible::made_from(&parts)
    }
}

fn map_of(entries: Vec<(Possible, Possible)>) -> Possible {
    let named =
        entries.iter().map(|(key, value)| Some((key.exact_text()?.to_string(), value.clone())));
    match named.collect::<Option<Vec<_>>>() {
        Some(members) => Possible::map(members),
        None => Possible::many(entries),
    }
}
