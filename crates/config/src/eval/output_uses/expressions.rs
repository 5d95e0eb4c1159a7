//! Follows a read through one expression.

use super::{Finder, Held, Key, Read, Use};
use crate::eval::Typed;
use hcl::edit::{
    expr::{
        BinaryOperator, Conditional, Expression, ForExpr, FuncCall, Traversal, TraversalOperator,
    },
    template::{Directive, Element},
    visit::{self, Visit},
};

/// The attributes in which the two data sources give the outputs.
const OUTPUT_ATTRIBUTES: [&str; 3] = ["outputs", "values", "nonsensitive_values"];

/// Loops are followed element by element until this many have been, and then once for all elements.
const MOST_ELEMENTS: usize = 10_000;

impl Finder<'_> {
    /// Notes the uses inside an expression. If it stands for a read itself, the caller has to deal with that.
    pub(super) fn follow(&mut self, expression: &Expression) -> Option<Held> {
        match expression {
            Expression::Variable(name) => return self.around.held.get(name.as_str()).cloned(),
            Expression::Parenthesis(inside) => return self.follow(inside.inner()),
            Expression::Traversal(traversal) => return self.traversal(traversal),
            Expression::FuncCall(call) => return self.call(call),
            Expression::Conditional(choice) => return self.conditional(choice),
            Expression::ForExpr(each) => self.for_expression(each),
            Expression::BinaryOp(both)
                if matches!(both.operator.value(), BinaryOperator::And | BinaryOperator::Or) =>
            {
                let is_guard = self.looks_at_a_read(&both.lhs_expr);
                self.covered_if(is_guard, |finder| finder.visit_expr(&both.rhs_expr));
            }
            Expression::StringTemplate(text) => match text.as_single_element() {
                Some(Element::Interpolation(only)) => return self.follow(&only.expr),
                _ => visit::visit_expr(self, expression),
            },
            _ => visit::visit_expr(self, expression),
        }
        None
    }

    fn traversal(&mut self, traversal: &Traversal) -> Option<Held> {
        let steps = Vec::from_iter(traversal.operators.iter().map(|step| step.value()));
        for step in &steps {
            if let TraversalOperator::Index(index) = step {
                self.visit_expr(index);
            }
        }
        let (mut held, taken) = self.start_of(traversal, &steps)?;
        let mut is_list = false;
        for step in &steps[taken..] {
            let is_splat =
                matches!(step, TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_));
            is_list |= is_splat;
            held = match (held.clone(), self.key_of(step)) {
                (Held::Test, _) => break,
                (Held::Instances(block) | Held::Values(block), _) if is_splat => {
                    Held::Instance(Read { block, key: Key::All })
                }
                (one, _) if is_splat => one,
                (Held::Values(block), _) => Held::Instance(Read { block, key: Key::Unknown }),
                (Held::Instances(block), key) => {
                    Held::Instance(Read { block, key: key.map_or(Key::Unknown, Key::Only) })
                }
                (Held::Instance(read), Some(name))
                    if OUTPUT_ATTRIBUTES.contains(&name.as_str()) =>
                {
                    Held::Outputs(read)
                }
                (Held::Instance(_), Some(_)) => return None,
                (Held::Instance(read) | Held::Outputs(read), output) => {
                    self.note(read, output);
                    return None;
                }
            };
        }
        if is_list {
            self.use_any(Some(held));
            return None;
        }
        Some(held)
    }

    /// What a traversal starts with, and how many of its steps name that.
    fn start_of(
        &mut self,
        traversal: &Traversal,
        steps: &[&TraversalOperator],
    ) -> Option<(Held, usize)> {
        let Some(first) = traversal
            .expr
            .as_variable()
            .filter(|name| !self.around.held.contains_key(name.as_str()))
        else {
            return Some((self.follow(&traversal.expr)?, 0));
        };
        let second = self.key_of(steps.first()?)?;
        if first.as_str() != "data" {
            return Some((
                self.around.held.get(&format!("{}.{second}", first.as_str()))?.clone(),
                1,
            ));
        }
        let (readers, labels) =
            (&self.scope.module.state_readers, [second, self.key_of(steps.get(1)?)?]);
        let block = readers.iter().position(|block| block.labels == labels)?;
        let is_repeated = readers[block].get("count").or(readers[block].get("for_each")).is_some();
        Some((
            if is_repeated {
                Held::Instances(block)
            } else {
                Held::Instance(Read { block, key: Key::All })
            },
            2,
        ))
    }

    fn call(&mut self, call: &FuncCall) -> Option<Held> {
        let arguments = Vec::from_iter(call.args.iter());
        match (call.name.name.as_str(), &arguments[..]) {
            ("nonsensitive" | "sensitive", [only]) => return self.follow(only),
            (name @ ("one" | "values"), [only]) => match self.follow(only) {
                Some(Held::Instances(block)) if name == "values" => {
                    return Some(Held::Values(block));
                }
                Some(Held::Instances(block) | Held::Values(block)) => {
                    return Some(Held::Instance(Read { block, key: Key::All }));
                }
                other => self.use_any(other),
            },
            ("try" | "can", [first, rest @ ..]) => {
                let held = self.covered_if(true, |finder| {
                    rest.iter().for_each(|argument| finder.visit_expr(argument));
                    finder.follow(first)
                });
                return held.filter(|_| call.name.name.as_str() == "try");
            }
            ("lookup", [map, key, default @ ..]) => {
                match self.follow(map) {
                    Some(Held::Outputs(read)) => {
                        let output = self.evaluate(key).and_then(|key| key.text().ok());
                        self.covered_if(!default.is_empty(), |finder| finder.note(read, output));
                    }
                    other => self.use_any(other),
                }
                arguments[1..].iter().for_each(|argument| self.visit_expr(argument));
            }
            _ => arguments.iter().for_each(|argument| self.visit_expr(argument)),
        }
        None
    }

    fn conditional(&mut self, choice: &Conditional) -> Option<Held> {
        let is_guard = self.looks_at_a_read(&choice.cond_expr);
        let (taken, other) = match self.evaluate(&choice.cond_expr) {
            Some(Typed::Bool(true)) => (&choice.true_expr, &choice.false_expr),
            Some(Typed::Bool(false)) => (&choice.false_expr, &choice.true_expr),
            _ => {
                for branch in [&choice.true_expr, &choice.false_expr] {
                    self.covered_if(is_guard, |finder| finder.visit_expr(branch));
                }
                return None;
            }
        };
        self.covered_if(true, |finder| finder.follow(other));
        self.follow(taken)
    }

    fn for_expression(&mut self, each: &ForExpr) {
        let (outer, intro) = (self.around.clone(), &each.intro);
        if let Expression::Array(items) = &intro.collection_expr
            && items.iter().any(|item| self.evaluate(item).is_none())
        {
            for item in items {
                let held = self.follow(item);
                self.around
                    .held
                    .extend(held.map(|held| (intro.value_var.as_str().to_owned(), held)));
                self.covered_if(each.cond.is_some(), |finder| finder.element(each));
                self.around = outer.clone();
            }
            return;
        }
        let (tests, mut elements) = (self.tests, None);
        match self.follow(&intro.collection_expr) {
            Some(Held::Instances(block) | Held::Values(block)) => {
                let read = Read { block, key: Key::All };
                self.around.held.insert(intro.value_var.as_str().to_owned(), Held::Instance(read));
                // We do not know which of the instances pass.
                self.around.is_covered |= each.cond.is_some();
            }
            other => {
                self.use_any(other);
                self.around.is_covered |= self.tests > tests;
                elements = self.evaluate(&intro.collection_expr).and_then(|all| all.pairs().ok());
                elements.take_if(|elements| self.elements + elements.len() > MOST_ELEMENTS);
            }
        }
        match elements {
            Some(elements) if !elements.is_empty() => {
                self.elements += elements.len();
                for (key, value) in elements {
                    self.around.names = outer.names.clone().with(intro.value_var.as_str(), value);
                    if let Some(name) = &intro.key_var {
                        self.around.names = self.around.names.clone().with(name.as_str(), key);
                    }
                    self.element(each);
                }
            }
            none => self.covered_if(none.is_some(), |finder| finder.element(each)),
        }
        self.around = outer;
    }

    fn element(&mut self, each: &ForExpr) {
        let is_left_out = each.cond.as_ref().is_some_and(|cond| {
            self.looks_at_a_read(&cond.expr)
                || matches!(self.evaluate(&cond.expr), Some(Typed::Bool(false)))
        });
        for part in each.key_expr.iter().chain([&each.value_expr]) {
            self.covered_if(is_left_out, |finder| finder.visit_expr(part));
        }
    }

    /// Notes the uses in a condition. One that has any is taken to test for what it guards.
    fn looks_at_a_read(&mut self, condition: &Expression) -> bool {
        let before = (self.found.len(), self.tests);
        self.visit_expr(condition);
        (self.found.len(), self.tests) != before
    }

    fn covered_if<T>(&mut self, is_covered: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.around.is_covered;
        self.around.is_covered |= is_covered;
        let result = work(self);
        self.around.is_covered = outer;
        result
    }

    fn key_of(&self, step: &TraversalOperator) -> Option<String> {
        match step {
            TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
            TraversalOperator::LegacyIndex(index) => Some(index.value().to_string()),
            TraversalOperator::Index(index) => self.evaluate(index)?.text().ok(),
            _ => None,
        }
    }

    fn evaluate(&self, expression: &Expression) -> Option<Typed> {
        self.scope.expression_with(expression, &self.around.names, 0).ok()
    }

    fn note(&mut self, read: Read, output: Option<String>) {
        let required_at = self.place.clone().filter(|_| !self.around.is_covered);
        self.tests += usize::from(required_at.is_none() || output.is_none());
        self.found.push(Use { read, output, required_at });
    }

    pub(super) fn use_any(&mut self, held: Option<Held>) {
        match held {
            Some(Held::Test) => self.tests += 1,
            Some(Held::Instances(block) | Held::Values(block)) => {
                self.note(Read { block, key: Key::All }, None)
            }
            Some(Held::Instance(read) | Held::Outputs(read)) => self.note(read, None),
            None => {}
        }
    }
}

/// Leads through all expressions that do nothing special with a read.
impl Visit for Finder<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        let held = self.follow(expression);
        self.use_any(held);
    }

    /// We do not work out which part of a template is used.
    fn visit_directive(&mut self, directive: &Directive) {
        self.covered_if(true, |finder| visit::visit_directive(finder, directive));
    }
}
