//! Tells a template from a unit or a stack by its text.

use crate::syntax::{self, Source};
use hcl::edit::{
    expr::{Expression, ForExpr, FuncCall},
    visit::{self, Visit},
};

/// Whether a file of Terragrunt's language fails unless a stack file gives it `values`. One that cannot
/// be read is left to Terragrunt, which has more to say of it.
pub fn needs_values(name: &str, content: Vec<u8>) -> bool {
    let body = Source::decode(name, content).and_then(|it| syntax::whole_body(&it, |_, _| None));
    let mut search = Search { is_found: false };
    for expr in body.iter().flat_map(syntax::Body::expressions) {
        if expr.text().contains("values")
            && let Ok(parsed) = expr.parse(true)
        {
            search.visit_expr(&parsed);
        }
    }
    search.is_found
}

struct Search {
    is_found: bool,
}

impl Visit for Search {
    fn visit_expr(&mut self, node: &Expression) {
        self.is_found |= node.as_variable().is_some_and(|name| name.as_str() == "values");
        visit::visit_expr(self, node);
    }

    fn visit_func_call(&mut self, node: &FuncCall) {
        match node.name.name.as_str() {
            "can" => {}
            // Only the last argument has nothing to fall back on.
            "try" => node.args.iter().last().into_iter().for_each(|last| self.visit_expr(last)),
            _ => visit::visit_func_call(self, node),
        }
    }

    fn visit_for_expr(&mut self, node: &ForExpr) {
        let mut names = node.intro.key_var.iter().chain([&node.intro.value_var]);
        if names.any(|name| name.as_str() == "values") {
            self.visit_expr(&node.intro.collection_expr);
        } else {
            visit::visit_for_expr(self, node);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_use_that_would_fail_makes_a_template() {
        let needs = |value: &str| needs_values("a.hcl", format!("inputs = {value}\n").into());
        assert!(
            ["values", "{ a = \"${values.a}\" }", "try(local.a, values.a)"].into_iter().all(needs)
        );
        for other in [
            "try(values.a, 1)",
            "values(local.map)",
            "{ values = local.values }",
            "[for values in local.all : values.a]",
            "\"values.yaml\"",
        ] {
            assert!(!needs(other), "{other}");
        }
    }
}
