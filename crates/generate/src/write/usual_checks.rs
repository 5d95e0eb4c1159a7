//! Writes a module's usual checks as one call of the macro that declares them all.
//!
//! A check stays a target of its own if the user has changed it or mapped its kind. The macro then skips it.

use crate::rule::{Rule, Value, role_of};
use tf_workspace::{
    Directives,
    starlark::{self, Piece},
};

/// The name and the role of each target that the macro can declare, and the argument that asks for it.
const DECLARED: [(&str, &str, &str); 8] = [
    ("docs", "docs_test", "docs"),
    ("docs.update", "docs", "docs"),
    ("fmt", "fmt_test", ""),
    ("lint", "lint_test", "lint"),
    ("providers_lock", "providers_lock_test", "hub"),
    ("providers_lock.update", "providers_lock", "hub"),
    ("test", "test", "test"),
    ("validate", "validate_test", ""),
];

/// `existing` are the statements of the BUILD file as it is.
pub fn fold(rules: &[Rule], existing: &[Piece], directives: &Directives) -> Vec<Rule> {
    let Some(module) = rules.first().filter(|rule| rule.kind.ends_with("_module")) else {
        return rules.to_vec();
    };
    let find = |name: &str| rules.iter().find(|rule| rule.name == name);
    let hub = find("providers_lock").and_then(|rule| rule.get("lock"));
    let hub = hub.filter(|lock| matches!(lock, Value::Text(label) if label.starts_with('@')));

    let mut folded = Vec::new();
    for (name, role, argument) in DECLARED {
        let Some(rule) = find(name).filter(|rule| role_of(&rule.kind, directives) == Some(role))
        else {
            continue;
        };
        let old = existing.iter().find(|statement| {
            statement.name().as_deref() == Some(name) && !is_macro(statement, directives)
        });
        if !directives.mapped_kinds.contains_key(&rule.kind)
            && (argument != "hub" || hub.is_some())
            && !matches!(rule.get("test_directory"), Some(Value::Text(_)))
            && old.is_none_or(|old| is_untouched(old, rule, directives))
        {
            folded.push((name, argument));
        }
    }
    if folded.is_empty() {
        return rules.to_vec();
    }

    let asks =
        |argument: &str| argument.is_empty() || folded.iter().any(|(_, other)| *other == argument);
    let is_folded = |name: &str| folded.iter().any(|(other, _)| *other == name);
    let skipped = DECLARED.iter().filter(|(name, _, argument)| asks(argument) && !is_folded(name));
    let docs_data = find("docs.update").and_then(|rule| rule.get("data")).filter(|_| asks("docs"));
    let call = Rule {
        kind: module.kind.replace("_module", "_checks"),
        name: "checks".to_owned(),
        attributes: vec![
            ("docs", Value::flag(asks("docs"))),
            ("docs_data", docs_data.cloned().unwrap_or(Value::Absent)),
            ("hub", hub.filter(|_| asks("hub")).cloned().unwrap_or(Value::Absent)),
            ("lint", Value::flag(asks("lint"))),
            ("skip", Value::list(skipped.map(|(name, ..)| name.to_string()))),
            ("target", Value::Text(format!(":{}", module.name))),
            ("test", Value::flag(asks("test"))),
        ],
        visibility: Vec::new(),
        declares: folded.iter().map(|(name, _)| name.to_string()).collect(),
    };
    let mut rules: Vec<_> = rules.iter().filter(|rule| !is_folded(&rule.name)).cloned().collect();
    let exports = rules.iter().position(|rule| rule.kind == "filegroup").unwrap_or(rules.len());
    rules.insert(exports, call);
    rules
}

pub fn is_macro(statement: &Piece, directives: &Directives) -> bool {
    statement.as_call().is_some_and(|(function, _)| role_of(function, directives) == Some("checks"))
}

/// Whether a statement says nothing that the planned rule does not.
fn is_untouched(old: &Piece, rule: &Rule, directives: &Directives) -> bool {
    let Some((function, arguments)) = old.as_call() else { return false };
    let is_planned = |argument: &Piece| match argument
        .as_keyword()
        .map(|(name, code)| (name, rule.get(name), code))
    {
        Some(("name", ..)) => true,
        Some((_, Some(Value::Text(text)), code)) => starlark::unquote(code).as_ref() == Some(text),
        Some((_, Some(Value::True), code)) => code == "True",
        // The updater names its lock until `discover` takes the directory in.
        Some(("output", Some(Value::Absent), _)) => true,
        _ => false,
    };
    let has_comments = old.above.contains('#') || old.code.contains('#') || !old.after.is_empty();
    role_of(function, directives) == role_of(&rule.kind, directives)
        && !has_comments
        && arguments.iter().all(is_planned)
}
