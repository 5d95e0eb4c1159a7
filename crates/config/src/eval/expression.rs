use super::{
    MAX_DEPTH, Scope, Value, from_number, functions, mistyped, to_bool, to_number, to_string,
    unknown, without_absolute_path,
};
use hcl::edit::{
    expr::{
        BinaryOp, BinaryOperator, Expression, FuncCall, ObjectKey, Traversal, TraversalOperator,
        UnaryOperator,
    },
    template::{Directive, Element, Strip, Template},
};
use tf_base::{Problem, Result};

impl Scope {
    pub(super) fn expression(&self, expression: &Expression, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(unknown("a value nested this deeply"));
        }
        let depth = depth + 1;
        let inner = |expression| self.expression(expression, depth);
        match expression {
            Expression::Null(_) => Ok(Value::Null),
            Expression::Bool(value) => Ok((**value).into()),
            Expression::Number(number) => from_number(number.as_f64().unwrap_or(f64::NAN)),
            Expression::String(text) => Ok(text.as_str().into()),
            Expression::Array(items) => items.iter().map(inner).collect(),
            Expression::Object(members) => members
                .iter()
                .map(|(key, value)| Ok((self.key(key, depth)?, inner(value.expr())?)))
                .collect(),
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => inner(&only.expr),
                _ => self.template(template, (false, false), depth).map(Value::String),
            },
            Expression::HeredocTemplate(heredoc) => {
                self.template(&heredoc.template, (false, false), depth).map(Value::String)
            }
            Expression::Parenthesis(parenthesis) => inner(parenthesis.inner()),
            Expression::Conditional(choice) => inner(if to_bool(inner(&choice.cond_expr)?)? {
                &choice.true_expr
            } else {
                &choice.false_expr
            }),
            Expression::UnaryOp(operation) => match operation.operator.value() {
                UnaryOperator::Not => Ok((!to_bool(inner(&operation.expr)?)?).into()),
                UnaryOperator::Neg => from_number(0.0 - to_number(inner(&operation.expr)?)?),
            },
            Expression::BinaryOp(operation) => self.binary(operation, depth),
            Expression::FuncCall(call) => self.call(call, depth),
            Expression::Traversal(traversal) => self.traversal(traversal, depth),
            Expression::Variable(name) => Err(unknown(name.as_str())),
            Expression::ForExpr(_) => Err(unknown("a for expression")),
        }
    }

    pub(super) fn key(&self, key: &ObjectKey, depth: usize) -> Result<String> {
        match key {
            ObjectKey::Ident(name) => Ok(name.as_str().to_owned()),
            ObjectKey::Expression(expression) => to_string(self.expression(expression, depth)?),
        }
    }

    /// `trim` is whether the enclosing directive's `~` marks trim the start and the end.
    fn template(&self, template: &Template, trim: (bool, bool), depth: usize) -> Result<String> {
        let marks = |element: &Element| match element {
            Element::Interpolation(interpolation) => {
                (interpolation.strip.strip_start(), interpolation.strip.strip_end())
            }
            Element::Directive(directive) => match &**directive {
                Directive::If(choice) => {
                    (choice.if_expr.strip.strip_start(), choice.endif_expr.strip.strip_end())
                }
                Directive::For(_) => (false, false),
            },
            Element::Literal(_) => (false, false),
        };
        let mut text = String::new();
        for (index, element) in template.iter().enumerate() {
            match element {
                Element::Literal(literal) => {
                    let before = index.checked_sub(1).and_then(|index| template.get(index));
                    let mut literal = literal.as_str();
                    if before.map_or(trim.0, |element| marks(element).1) {
                        literal = literal.trim_start();
                    }
                    if template.get(index + 1).map_or(trim.1, |element| marks(element).0) {
                        literal = literal.trim_end();
                    }
                    text.push_str(literal);
                }
                Element::Interpolation(part) => {
                    text += &to_string(self.expression(&part.expr, depth)?)?
                }
                Element::Directive(directive) => text += &self.directive(directive, depth)?,
            }
        }
        Ok(text)
    }

    fn directive(&self, directive: &Directive, depth: usize) -> Result<String> {
        let Directive::If(choice) = directive else {
            return Err(unknown("a for directive"));
        };
        let branch = |template, opener: Strip, closer: Strip| {
            self.template(template, (opener.strip_end(), closer.strip_start()), depth + 1)
        };
        let (first, end) = (&choice.if_expr, choice.endif_expr.strip);
        match (to_bool(self.expression(&first.cond_expr, depth)?)?, &choice.else_expr) {
            (true, other) => branch(
                &first.template,
                first.strip,
                other.as_ref().map_or(end, |other| other.strip),
            ),
            (false, Some(other)) => branch(&other.template, other.strip, end),
            (false, None) => Ok(String::new()),
        }
    }

    fn binary(&self, operation: &BinaryOp, depth: usize) -> Result<Value> {
        use BinaryOperator::*;
        let left = without_absolute_path(self.expression(&operation.lhs_expr, depth)?)?;
        let right = without_absolute_path(self.expression(&operation.rhs_expr, depth)?)?;
        let numbers = || Result::<_>::Ok((to_number(left.clone())?, to_number(right.clone())?));
        match operation.operator.value() {
            Eq => Ok((left == right).into()),
            NotEq => Ok((left != right).into()),
            And => Ok((to_bool(left)? & to_bool(right)?).into()),
            Or => Ok((to_bool(left)? | to_bool(right)?).into()),
            Less => numbers().map(|(a, b)| (a < b).into()),
            LessEq => numbers().map(|(a, b)| (a <= b).into()),
            Greater => numbers().map(|(a, b)| (a > b).into()),
            GreaterEq => numbers().map(|(a, b)| (a >= b).into()),
            Plus => numbers().and_then(|(a, b)| whole_number(a, b, a + b)),
            Minus => numbers().and_then(|(a, b)| whole_number(a, b, a - b)),
            Mul => numbers().and_then(|(a, b)| whole_number(a, b, a * b + 0.0)),
            Div | Mod => Err(unknown("the result of arithmetic")),
        }
    }

    fn call(&self, call: &FuncCall, depth: usize) -> Result<Value> {
        let name = call.name.name.as_str();
        if !call.name.namespace.is_empty() {
            return Err(unknown(&format!("the provider function {name}()")));
        }
        let function = functions::find(name)?;
        let mut arguments: Vec<_> =
            call.args.iter().map(|arg| self.expression(arg, depth)).collect::<Result<_>>()?;
        if call.args.expand_final() {
            match arguments.pop().unwrap_or_default() {
                Value::Array(items) => arguments.extend(items),
                other => return Err(mistyped("a list", &other)),
            }
        }
        if !matches!(name, "abspath" | "format" | "join") {
            arguments = arguments.into_iter().map(without_absolute_path).collect::<Result<_>>()?;
        }
        function(&arguments)
    }

    fn traversal(&self, traversal: &Traversal, depth: usize) -> Result<Value> {
        let mut keys = traversal.operators.iter().map(|operator| match operator.value() {
            TraversalOperator::GetAttr(name) => Ok(name.as_str().to_owned()),
            TraversalOperator::LegacyIndex(index) => Ok(index.value().to_string()),
            TraversalOperator::Index(index) => to_string(self.expression(index, depth)?),
            TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => {
                Err(unknown("a splat"))
            }
        });
        let whole = match &traversal.expr {
            Expression::Variable(object) => self.reference(
                object.as_str(),
                &keys.next().transpose()?.unwrap_or_default(),
                depth,
            )?,
            other => std::rc::Rc::new(self.expression(other, depth)?),
        };
        // Only the part that is asked for is copied.
        let mut value = &*whole;
        for key in keys {
            let key = key?;
            let element = match value {
                Value::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
                other => other.get(&key),
            };
            let missing = || {
                Problem::new(format!("this value has no element {key:?}"))
                    .fix("add it, or use another key")
            };
            value = element.ok_or_else(missing)?;
        }
        Ok(value.clone())
    }
}

/// The engines compute with more precision than a float has, so only whole numbers are exact here.
fn whole_number(left: f64, right: f64, result: f64) -> Result<Value> {
    if left.fract() != 0.0 || right.fract() != 0.0 {
        return Err(unknown("the result of arithmetic"));
    }
    from_number(result)
}
