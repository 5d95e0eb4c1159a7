//! Operators and conditionals.

use super::{Context, Outcome, Scope, Stop, Typed, types::Type, unknown};
use hcl::edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, TraversalOperator, UnaryOp, UnaryOperator,
};

impl Scope {
    pub(super) fn unary(&self, operation: &UnaryOp, context: Context) -> Outcome {
        let operand = self.value(&operation.expr, context)?;
        Ok(match operation.operator.value() {
            UnaryOperator::Not => (!operand.bool()?).into(),
            UnaryOperator::Neg => operand.number()?.negated()?.into(),
        })
    }

    pub(super) fn binary(&self, operation: &BinaryOp, context: Context) -> Outcome {
        use BinaryOperator::*;
        let operator = *operation.operator.value();
        if matches!(operator, And | Or) {
            return self.logical(operation, operator == Or, context).map(Typed::Bool);
        }
        let left = self.value(&operation.lhs_expr, context)?;
        let right = self.value(&operation.rhs_expr, context)?;
        if matches!(operator, Eq | NotEq) {
            context.spend(left.size()?)?;
            return Ok((left.equals(&right)? == (operator == Eq)).into());
        }
        let (left, right) = (left.number()?, right.number()?);
        Ok(match operator {
            Plus => left.plus(right)?.into(),
            Minus => left.minus(right)?.into(),
            Mul => left.times(right)?.into(),
            Div => left.divided_by(right)?.into(),
            Mod => left.remainder(right)?.into(),
            Less => left.compare(right)?.is_lt().into(),
            LessEq => left.compare(right)?.is_le().into(),
            Greater => left.compare(right)?.is_gt().into(),
            _ => left.compare(right)?.is_ge().into(),
        })
    }

    /// One side that is `decisive` settles the result, although the other fails or is unknown.
    fn logical(&self, operation: &BinaryOp, decisive: bool, context: Context) -> Outcome<bool> {
        let side = |expression| match self.value(expression, context) {
            // The engines treat a null and a value of the wrong type in ways of their own.
            Ok(value) => value.bool().map(Ok).map_err(Stop::uncaught),
            Err(stop) => Ok(Err(stop)),
        };
        let may_ignore = |expression, stop: &Stop| match stop {
            Stop::Invalid(_) => {
                matches!(self.type_without_value(expression, stop, context), Type::Any | Type::Bool)
            }
            Stop::Unknown(_) => !context.is_guarded,
        };
        match (side(&operation.lhs_expr)?, side(&operation.rhs_expr)?) {
            (Ok(left), Ok(right)) => Ok(if left == decisive { left } else { right }),
            (Ok(left), Err(stop)) if left == decisive && may_ignore(&operation.rhs_expr, &stop) => {
                Ok(left)
            }
            (Err(Stop::Unknown(_)), Ok(right)) if right == decisive && !context.is_guarded => {
                Ok(right)
            }
            (Ok(true), Err(stop)) if !decisive => Err(stop),
            (Err(stop), _) | (_, Err(stop)) => Err(stop.uncaught()),
        }
    }

    /// The result that is not chosen has a say in the type: `true ? 1 : "a"` is a string.
    pub(super) fn conditional(&self, choice: &Conditional, context: Context) -> Outcome {
        let (chosen, other) = if self.value(&choice.cond_expr, context)?.bool()? {
            (&choice.true_expr, &choice.false_expr)
        } else {
            (&choice.false_expr, &choice.true_expr)
        };
        let value = self.value(chosen, context)?;
        let other_type = match self.value(other, context) {
            Ok(other) => other.kind(),
            Err(stop) => self.type_without_value(other, &stop, context),
        };
        let shared = match (value.kind(), other_type) {
            (_, Type::Any) => return Ok(value),
            (Type::Any, other_type) => other_type,
            (own, other_type) => {
                if context.is_guarded && (own.has(&Type::Unknown) || other_type.has(&Type::Unknown))
                {
                    return Err(unknown("whether the results of this conditional fit each other"));
                }
                Type::unify(&[own, other_type])?
            }
        };
        value.convert(&shared)
    }

    /// The type that the engine gives an expression which has stopped for this reason.
    fn type_without_value(&self, expression: &Expression, stop: &Stop, context: Context) -> Type {
        use BinaryOperator::*;
        let has_failed = matches!(stop, Stop::Invalid(_));
        match expression {
            Expression::Parenthesis(inner) => self.type_without_value(inner.inner(), stop, context),
            Expression::Number(_) => Type::Number,
            Expression::StringTemplate(template) if template.len() > 1 => Type::String,
            Expression::HeredocTemplate(_) => Type::String,
            Expression::UnaryOp(operation) => match operation.operator.value() {
                UnaryOperator::Not => Type::Bool,
                UnaryOperator::Neg => Type::Number,
            },
            Expression::BinaryOp(operation) => match operation.operator.value() {
                Plus | Minus | Mul | Div | Mod => Type::Number,
                _ => Type::Bool,
            },
            Expression::FuncCall(_) if has_failed => Type::Any,
            Expression::FuncCall(call) if call.name.name.as_str() == "length" => Type::Number,
            Expression::Traversal(traversal) if has_failed && traversal.expr.is_variable() => {
                let is_plain = |operator: &TraversalOperator| match operator {
                    TraversalOperator::Index(key) => self.value(key, context).is_ok(),
                    TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_) => true,
                    _ => false,
                };
                let is_plain = traversal.operators.iter().all(|operator| is_plain(operator));
                if is_plain { Type::Any } else { Type::Unknown }
            }
            Expression::ForExpr(each) if has_failed => {
                let collection = &each.intro.collection_expr;
                match self.value(collection, context) {
                    Ok(value) if value.pairs().is_err() => Type::Any,
                    Err(stop)
                        if self.type_without_value(collection, &stop, context) == Type::Any =>
                    {
                        Type::Any
                    }
                    _ => Type::Unknown,
                }
            }
            _ => Type::Unknown,
        }
    }
}
