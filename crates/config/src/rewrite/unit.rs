//! Rewrites a file of a Terragrunt unit for a preview, in which a placeholder stands for each unknown output.
//!
//! A placeholder may only be passed on. Whatever is computed from one, such as a length or a comparison, would
//! pass for known. So each such expression is replaced with a placeholder as a whole.

use super::file::EditedFile;
use crate::{Tree, syntax::File};
use hcl::edit::{
    Span,
    expr::{Expression, ObjectKey, Traversal, TraversalOperator},
    visit::{self, Visit},
};
use std::ops::Range;
use tf_base::{Result, problem};

/// A reference such as `dependency.net.outputs.ids[0]`. `None` stands for a step that is computed, or a splat.
pub struct OutputUse {
    pub dependency: Option<String>,
    /// The steps after `outputs`.
    pub path: Vec<Option<String>>,
}

/// What a reference leads to, the worst last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Known,
    /// A placeholder, or a value that holds one.
    HasUnknown,
    /// It may go into a placeholder.
    InsideUnknown,
}

/// The name and the `config_path` of each `dependency` block whose path is written out.
pub fn dependency_paths(tree: &dyn Tree, name: &str) -> Result<Vec<(String, String)>> {
    let file = File::read(tree, name, |_, _| None)?;
    let named = file.body.blocks_of("dependency").filter_map(|block| {
        Some((block.label().to_owned(), block.get("config_path")?.plain_string()?.to_owned()))
    });
    Ok(named.collect())
}

/// `None` if the file needs no change.
pub fn with_placeholders(
    tree: &dyn Tree,
    name: &str,
    target_of: &dyn Fn(&OutputUse) -> Target,
    placeholder: &str,
) -> Result<Option<String>> {
    let file = File::read(tree, name, |_, _| None)?;
    let mut edited = EditedFile::new(file.source.clone());
    for expr in file.body.expressions().iter().filter(|expr| expr.text().contains("outputs")) {
        let mut search = Search { target_of, computed: Vec::new() };
        search.pass_on(&expr.parse(true)?);
        for span in search.computed {
            let span = expr.span_in_file(
                span.ok_or_else(|| problem!("this cannot be rewritten").at(expr.place()))?,
            );
            edited.replace(span.clone(), format!("\"{placeholder}{}{placeholder}\"", span.start));
        }
    }
    Ok(edited.finish())
}

struct Search<'a> {
    target_of: &'a dyn Fn(&OutputUse) -> Target,
    /// The expressions to replace.
    computed: Vec<Option<Range<usize>>>,
}

impl Search<'_> {
    /// For an expression whose value is passed on as it is.
    fn pass_on(&mut self, expression: &Expression) {
        match expression {
            _ if self.worst_in(expression) == Target::Known => {}
            Expression::Array(items) => items.iter().for_each(|item| self.pass_on(item)),
            Expression::Object(members) if members.iter().all(|(key, _)| self.is_known(key)) => {
                members.iter().for_each(|(_, value)| self.pass_on(value.expr()));
            }
            Expression::Parenthesis(inner) => self.pass_on(inner.inner()),
            Expression::FuncCall(call) if call.name.name.as_str() == "merge" => {
                call.args.iter().for_each(|argument| self.pass_on(argument));
            }
            _ if self.is_plain_reference(expression) => {}
            _ => self.computed.push(expression.span()),
        }
    }

    fn is_known(&self, key: &ObjectKey) -> bool {
        key.as_expr().is_none_or(|key| self.worst_in(key) == Target::Known)
    }

    fn is_plain_reference(&self, expression: &Expression) -> bool {
        let used =
            expression.as_traversal().filter(|it| it.expr.is_variable()).and_then(output_use);
        used.is_some_and(|used| {
            used.path.iter().all(Option::is_some) && (self.target_of)(&used) == Target::HasUnknown
        })
    }

    fn worst_in(&self, expression: &Expression) -> Target {
        let mut uses = Uses(Vec::new());
        uses.visit_expr(expression);
        uses.0.iter().map(self.target_of).max().unwrap_or(Target::Known)
    }
}

struct Uses(Vec<OutputUse>);

impl Visit for Uses {
    fn visit_traversal(&mut self, node: &Traversal) {
        self.0.extend(output_use(node));
        visit::visit_traversal(self, node);
    }
}

fn output_use(traversal: &Traversal) -> Option<OutputUse> {
    let steps = Vec::from_iter(traversal.operators.iter().map(|operator| match &**operator {
        TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
        TraversalOperator::Index(Expression::String(key)) => Some((**key).clone()),
        TraversalOperator::Index(Expression::Number(index)) => Some((**index).to_string()),
        _ => None,
    }));
    let position = steps.iter().position(|step| step.as_deref() == Some("outputs"))?;
    Some(OutputUse {
        dependency: steps[..position].last().cloned().flatten(),
        path: steps[position + 1..].to_vec(),
    })
}
