//! Which outputs of other roots a module uses, and without which of them its plan would fail.
//!
//! This follows each `terraform_remote_state` and `tfe_outputs` through indexes, splats, locals and loops.
//! Where one goes somewhere else, such as into a function or a module, any of its outputs may be used.

use super::{Names, Scope, Typed, template};
use crate::{
    Expr,
    syntax::{Block, Body},
};
use hcl::edit::{
    expr::{
        BinaryOperator, Conditional, Expression, ForExpr, FuncCall, Traversal, TraversalOperator,
    },
    template::{Directive, Element},
    visit::{self, Visit},
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::Place;
use tf_protocol::member::OutputNames;

/// The attributes in which the two data sources give the outputs.
const OUTPUT_ATTRIBUTES: [&str; 3] = ["outputs", "values", "nonsensitive_values"];

/// Loops are followed element by element until this many have been, and then once for all elements.
const MOST_ELEMENTS: usize = 10_000;

#[derive(Clone, Default)]
pub struct OutputUses {
    pub names: OutputNames,
    /// Those that nothing covers if they are missing, each with a place that uses it.
    pub required: BTreeMap<String, Place>,
}

/// All uses in one instance of a module.
pub(super) struct Uses(Vec<Use>);

struct Use {
    read: Read,
    /// `None` stands for any.
    output: Option<String>,
    /// Absent if the plan goes on without it.
    required_at: Option<Place>,
}

/// Some instances of a data source.
#[derive(Clone)]
struct Read {
    /// Its position among the module's.
    block: usize,
    key: Key,
}

#[derive(Clone)]
enum Key {
    All,
    Only(String),
    Unknown,
}

/// What an expression stands for.
#[derive(Clone)]
enum Held {
    /// The list or map that `count` or `for_each` makes of a data source.
    Instances(usize),
    Instance(Read),
    Outputs(Read),
    /// The instances in an order that we do not work out.
    Values(usize),
    /// A local that may tell whether an output is there.
    Test,
}

#[derive(Clone, Default)]
struct Surroundings {
    names: Names,
    /// By a loop's variable, or by a name such as `each.value` or `local.net`.
    held: BTreeMap<String, Held>,
    /// Whether an error here would be caught, or never come about.
    is_covered: bool,
}

struct Finder<'a> {
    scope: &'a Scope,
    around: Surroundings,
    place: Option<Place>,
    elements: usize,
    /// How often something has been seen that may tell whether an output is there.
    tests: usize,
    found: Vec<Use>,
}

impl Scope {
    pub(super) fn output_uses(&self) -> Uses {
        let mut finder = Finder {
            scope: self,
            around: Surroundings::default(),
            place: None,
            elements: 0,
            tests: 0,
            found: Vec::new(),
        };
        // One local may name another, in any order.
        loop {
            let known = finder.around.held.len();
            finder.found.clear();
            for (name, expr) in &self.module.locals {
                let tests = finder.tests;
                let held = finder.attribute(expr);
                if let Some(held) = held.or((finder.tests > tests).then_some(Held::Test)) {
                    finder.around.held.insert(format!("local.{name}"), held);
                }
            }
            if finder.around.held.len() == known {
                break;
            }
        }
        for block in self.module.whole_body().blocks.iter().filter(|block| block.kind != "locals") {
            finder.block(block);
        }
        Uses(finder.found)
    }

    /// Whether a read's `defaults` give this output, or may.
    pub(super) fn has_default(&self, block: &Block, names: &Names, output: &str) -> bool {
        block.get("defaults").is_some_and(|defaults| match self.evaluate_with(defaults, names) {
            Ok(value) if value.is_null() => false,
            Ok(value) => value.members().map_or(true, |members| members.contains_key(output)),
            Err(_) => true,
        })
    }
}

impl OutputUses {
    pub(super) fn any() -> Self {
        Self { names: OutputNames::Any, required: BTreeMap::new() }
    }
}

impl Uses {
    /// Those of one instance of a data source. `key` is absent if it stands for all, and `is_alone` if it has no other.
    pub fn of(&self, block: usize, key: Option<&str>, is_alone: bool) -> OutputUses {
        let mut uses = OutputUses::default();
        // Should a use be spelled in some way that we do not see, that must not pass for none.
        if self.0.iter().all(|one| one.read.block != block) {
            uses.names = OutputNames::Any;
        }
        for Use { read, output, required_at } in self.0.iter().filter(|one| one.read.block == block)
        {
            let is_certain = match (&read.key, key) {
                (Key::All, _) => true,
                (Key::Only(used), Some(own)) if used == own => true,
                (Key::Only(_), Some(_)) => continue,
                (Key::Unknown, Some(_)) => is_alone,
                (_, None) => false,
            };
            uses.names.add(
                &output
                    .clone()
                    .map_or(OutputNames::Any, |name| OutputNames::Only(BTreeSet::from([name]))),
            );
            if let (Some(name), Some(place), true) = (output, required_at, is_certain) {
                uses.required.entry(name.clone()).or_insert_with(|| place.clone());
            }
        }
        uses
    }
}

impl Finder<'_> {
    fn block(&mut self, block: &Block) {
        let outer = self.around.clone();
        let (tests, found) = (self.tests, self.found.len());
        let count = block.get("count").and_then(|count| self.attribute(count));
        self.use_any(count);
        let is_guarded = self.found.len() > found;
        let iterator = match block.get("iterator") {
            _ if block.kind != "dynamic" => "each".to_owned(),
            Some(name) => name.reference().concat(),
            None => block.label().to_owned(),
        };
        match block.get("for_each").and_then(|for_each| self.attribute(for_each)) {
            Some(Held::Instances(block) | Held::Values(block)) => {
                self.around.held.insert(
                    format!("{iterator}.value"),
                    Held::Instance(Read { block, key: Key::All }),
                );
            }
            other => self.use_any(other),
        }
        self.around.is_covered |= is_guarded || self.tests > tests;

        if block.kind == "dynamic" {
            let elements = block
                .get("for_each")
                .map(|expr| self.scope.evaluate_with(expr, &self.around.names));
            self.around.is_covered |=
                matches!(elements.map(|value| value?.pairs()), Some(Ok(pairs)) if pairs.is_empty());
            self.body(&block.body);
        } else if block.get("count").or(block.get("for_each")).is_none() {
            self.body(&block.body);
        } else if block.body.expressions().iter().any(|expr| self.may_hold_a_read(expr)) {
            let instances = self.scope.instances(&block.body.attributes);
            if instances.is_empty() {
                self.around.is_covered = true;
                self.body(&block.body);
            }
            for instance in instances {
                self.around.names = instance.names;
                self.body(&block.body);
            }
        }
        self.around = outer;
    }

    fn body(&mut self, body: &Body) {
        for (name, expr) in &body.attributes {
            if !["count", "depends_on", "for_each"].contains(&name.as_str()) {
                let held = self.attribute(expr);
                self.use_any(held);
            }
        }
        body.blocks.iter().for_each(|block| self.block(block));
    }

    /// Spares parsing most of a module.
    fn may_hold_a_read(&self, expr: &Expr) -> bool {
        let types = self.scope.module.state_readers.iter().map(Block::label);
        let names = self.around.held.keys().filter_map(|name| name.rsplit('.').next());
        types.chain(names).any(|word| expr.text().contains(word))
    }

    fn attribute(&mut self, expr: &Expr) -> Option<Held> {
        if !self.may_hold_a_read(expr) {
            return None;
        }
        self.place = Some(expr.place());
        let Ok(parsed) = template::parse(expr, true) else {
            for block in 0..self.scope.module.state_readers.len() {
                self.use_any(Some(Held::Instances(block)));
            }
            return None;
        };
        self.follow(&parsed)
    }

    /// Notes the uses inside an expression. If it stands for a read itself, the caller has to deal with that.
    fn follow(&mut self, expression: &Expression) -> Option<Held> {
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

    fn use_any(&mut self, held: Option<Held>) {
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
