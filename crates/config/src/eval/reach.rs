//! The paths that a module may read, generously, for deciding what to declare as its data.

use super::{Scope, WORKING_DIRECTORY, to_string};
use crate::Expr;
use hcl::edit::{expr::Expression, template::Element};
use tf_base::Place;

pub struct Reach {
    /// A file or directory, from the root module. Absent if nothing of it is known.
    pub path: Option<String>,
    /// The pattern of a `fileset`.
    pub pattern: Option<String>,
    /// Whether a function reads it. Otherwise it is only a string that looks like a path.
    pub is_read: bool,
    pub place: Place,
}

impl Scope {
    pub fn reaches(&self) -> Vec<Reach> {
        let is_source =
            |expr: &Expr| self.module.calls.iter().any(|call| call.source.text() == expr.text());
        self.module
            .path_uses
            .iter()
            .filter(|expr| !is_source(expr))
            .filter_map(|expr| self.reach(expr))
            .collect()
    }

    fn reach(&self, expr: &Expr) -> Option<Reach> {
        let (parsed, place) = (expr.parse(true).ok()?, expr.place());
        let Expression::FuncCall(call) = &parsed else {
            return Some(Reach {
                path: Some(self.known_directory(&parsed)?),
                pattern: None,
                is_read: false,
                place,
            });
        };
        let pattern = call.args.get(1).filter(|_| call.name.name.as_str() == "fileset");
        let pattern = pattern.and_then(|pattern| {
            self.known_text(pattern).or_else(|| Some(self.known_directory(pattern)? + "/**"))
        });
        Some(Reach { path: self.known_directory(call.args.get(0)?), pattern, is_read: true, place })
    }

    fn known_text(&self, expression: &Expression) -> Option<String> {
        Some(self.expression(expression, 0).and_then(to_string).ok()?.replacen(
            WORKING_DIRECTORY,
            ".",
            1,
        ))
    }

    /// The whole path if it is known, and otherwise the directory in which its known start ends.
    fn known_directory(&self, expression: &Expression) -> Option<String> {
        self.known_text(expression).or_else(|| {
            let parts =
                expression.as_string_template()?.iter().map_while(|element| match element {
                    Element::Literal(text) => Some(text.as_str().to_owned()),
                    Element::Interpolation(part) => self.known_text(&part.expr),
                    Element::Directive(_) => None,
                });
            let start = Some(parts.collect::<String>()).filter(|start| !start.is_empty())?;
            Some(start.rfind('/').map_or(".".to_owned(), |end| start[..=end].to_owned()))
        })
    }
}
