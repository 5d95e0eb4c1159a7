//! The outputs of dependencies that a Terragrunt file does not just pass on, but decides something by.

use crate::{Tree, syntax::File};
use hcl::edit::{
    expr::{
        BinaryOp, BinaryOperator, Conditional, Expression, FuncCall, Traversal, TraversalOperator,
    },
    visit::{self, Visit},
};
use tf_base::{Place, Result};

/// The functions whose result tells whether their argument has a certain shape or value.
const TRYING: [&str; 2] = ["can", "try"];
const COMPARING: [&str; 6] =
    ["contains", "endswith", "index", "lookup", "startswith", "strcontains"];

pub struct TestedOutput {
    pub place: Place,
    /// The steps after `outputs`. `None` stands for any.
    pub path: Vec<Option<String>>,
    /// False if all that is tested is whether the path leads anywhere.
    pub tests_value: bool,
}

pub fn tested_outputs(tree: &dyn Tree, file: &str) -> Result<Vec<TestedOutput>> {
    let mut found = Vec::new();
    for expr in File::read(tree, file, |_, _| None)?.body.expressions() {
        if expr.text().contains("outputs") {
            let mut search = Search { place: expr.place(), tests_value: None, found: &mut found };
            search.visit_expr(&expr.parse(true)?);
        }
    }
    Ok(found)
}

struct Search<'a> {
    place: Place,
    /// Absent outside any test.
    tests_value: Option<bool>,
    found: &'a mut Vec<TestedOutput>,
}

impl Search<'_> {
    fn in_test(&mut self, tests_value: bool, work: impl FnOnce(&mut Self)) {
        let outer = self.tests_value;
        self.tests_value = Some(tests_value || outer == Some(true));
        work(self);
        self.tests_value = outer;
    }
}

impl Visit for Search<'_> {
    fn visit_conditional(&mut self, node: &Conditional) {
        self.in_test(true, |search| search.visit_expr(&node.cond_expr));
        self.visit_expr(&node.true_expr);
        self.visit_expr(&node.false_expr);
    }

    fn visit_binary_op(&mut self, node: &BinaryOp) {
        use BinaryOperator::{Div, Minus, Mul, Plus};
        if matches!(*node.operator, Plus | Minus | Mul | Div) {
            visit::visit_binary_op(self, node);
        } else {
            self.in_test(true, |search| visit::visit_binary_op(search, node));
        }
    }

    fn visit_func_call(&mut self, node: &FuncCall) {
        let name = node.name.name.as_str();
        if TRYING.contains(&name) || COMPARING.contains(&name) {
            self.in_test(COMPARING.contains(&name), |search| visit::visit_func_call(search, node));
        } else {
            visit::visit_func_call(self, node);
        }
    }

    fn visit_traversal(&mut self, node: &Traversal) {
        let steps = Vec::from_iter(node.operators.iter().map(|operator| match &**operator {
            TraversalOperator::GetAttr(name) => Some(name.to_string().trim().to_owned()),
            TraversalOperator::Index(Expression::String(key)) => Some((**key).clone()),
            _ => None,
        }));
        let outputs = steps.iter().position(|step| step.as_deref() == Some("outputs"));
        if let (Some(tests_value), Some(position)) = (self.tests_value, outputs) {
            let (place, path) = (self.place.clone(), steps[position + 1..].to_vec());
            self.found.push(TestedOutput { place, path, tests_value });
        }
        visit::visit_traversal(self, node);
    }
}
