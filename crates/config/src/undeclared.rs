//! The names that a module uses but does not declare, so that files from elsewhere must be added to it.

use crate::{
    Expr, Module,
    syntax::{Block, Body},
};
use hcl::edit::{
    expr::{Traversal, TraversalOperator},
    visit::{self, Visit},
};
use std::collections::BTreeSet;

/// Each name is spelt as a reference is, such as `var.region`. A provider's is `provider.aws.west`.
impl Module {
    pub fn declared_names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::from_iter(self.locals.keys().map(|name| format!("local.{name}")));
        for block in &self.whole_body().blocks {
            let labels = block.labels.join(".");
            names.extend(match block.kind.as_str() {
                "variable" => Some(format!("var.{labels}")),
                "resource" => Some(labels),
                "data" | "ephemeral" | "module" => Some(format!("{}.{labels}", block.kind)),
                "provider" => (block.get("alias").and_then(Expr::plain_string))
                    .map(|alias| format!("provider.{labels}.{alias}")),
                _ => None,
            });
        }
        let aliases = self.configuration_aliases.iter();
        names.extend(aliases.map(|(name, alias)| format!("provider.{name}.{alias}")));
        names
    }

    /// It also holds some names that need no declaration, such as `each.key`.
    pub fn undeclared_names(&self) -> BTreeSet<String> {
        let mut uses = Uses { names: BTreeSet::new(), prefix: "" };
        uses.add_body(self.whole_body(), false);
        &uses.names - &self.declared_names()
    }
}

struct Uses {
    names: BTreeSet<String>,
    prefix: &'static str,
}

impl Uses {
    fn add_body(&mut self, body: &Body, names_providers: bool) {
        for (name, expr) in &body.attributes {
            let is_provider = names_providers && matches!(name.as_str(), "provider" | "providers");
            self.prefix = if is_provider { "provider." } else { "" };
            if is_provider && expr.plain_string().is_some() {
                self.names.insert(format!("provider.{}", expr.reference().join(".")));
            } else if let Ok(parsed) = expr.parse(true) {
                self.visit_expr(&parsed);
            }
        }
        // These two name what is gone.
        let uses_names = |block: &&Block| !matches!(block.kind.as_str(), "moved" | "removed");
        for block in body.blocks.iter().filter(uses_names) {
            self.add_body(&block.body, block.kind != "locals");
        }
    }
}

impl Visit for Uses {
    fn visit_traversal(&mut self, node: &Traversal) {
        if let Some(start) = node.expr.as_variable().map(|name| name.as_str()) {
            let steps = node.operators.iter().map_while(|operator| match &**operator {
                TraversalOperator::GetAttr(name) => Some(name.as_str()),
                _ => None,
            });
            let count = if matches!(start, "data" | "ephemeral") { 2 } else { 1 };
            let rest = Vec::from_iter(steps.take(count)).join(".");
            self.names.insert(format!("{}{start}.{rest}", self.prefix));
        }
        visit::visit_traversal(self, node);
    }
}
