//! GitHub's `${{ }}`, as far as the workflows use it. All else fails the case, and so does a name that is unknown.

use regex_lite::{Captures, Regex};
use serde_json::Value;
use std::{collections::VecDeque, sync::LazyLock};

/// Below these, a name that is missing is null.
const OPEN_OBJECTS: [&str; 4] = ["vars", "secrets", "outputs", "event"];

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"'[^']*'|&&|\|\||[=!]=|[\w.-]+(\(\))?|\S").unwrap());
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{\{(.*?)\}\}").unwrap());

#[derive(Clone)]
pub struct Scope {
    /// `github`, `steps` and the rest, by name.
    pub contexts: Value,
    /// Whether all earlier steps have succeeded, or all jobs that this one needs.
    pub is_successful: bool,
    pub is_cancelled: bool,
}

impl Scope {
    /// A value of the YAML as text, with its expressions filled in.
    pub fn text(&self, value: &Value) -> String {
        let fill = |found: &Captures| as_text(&self.evaluate(&found[1]));
        EMBEDDED.replace_all(&as_text(value), fill).into_owned()
    }

    /// The same for each value of a mapping, which may be absent.
    pub fn texts(&self, mapping: &Value) -> Value {
        entries(mapping).map(|(name, value)| (name.clone(), self.text(value))).collect()
    }

    /// Whether a job or a step with this `if` runs.
    pub fn allows(&self, condition: &Value) -> bool {
        let Some(condition) = condition.as_str() else { return self.is_successful };
        let condition = condition.trim_start_matches("${{").trim_end_matches("}}");
        let asks_for_status = condition.contains("always()") || condition.contains("cancelled()");
        is_true(&self.evaluate(condition)) && (asks_for_status || self.is_successful)
    }

    fn evaluate(&self, expression: &str) -> Value {
        let mut tokens = TOKEN.find_iter(expression).map(|token| token.as_str()).collect();
        let value = self.either(&mut tokens);
        assert!(tokens.is_empty(), "cannot evaluate `{expression}`");
        value
    }

    fn either(&self, tokens: &mut VecDeque<&str>) -> Value {
        let left = self.both(tokens);
        if !take(tokens, "||") {
            return left;
        }
        let right = self.either(tokens);
        if is_true(&left) { left } else { right }
    }

    fn both(&self, tokens: &mut VecDeque<&str>) -> Value {
        let left = self.comparison(tokens);
        if !take(tokens, "&&") {
            return left;
        }
        let right = self.both(tokens);
        if is_true(&left) { right } else { left }
    }

    fn comparison(&self, tokens: &mut VecDeque<&str>) -> Value {
        let left = self.operand(tokens);
        for (operator, if_equal) in [("==", true), ("!=", false)] {
            if take(tokens, operator) {
                let right = self.operand(tokens);
                // Between other types, GitHub compares numbers.
                assert!([&left, &right].iter().all(|side| side.is_string() || side.is_null()));
                return (as_text(&left).eq_ignore_ascii_case(&as_text(&right)) == if_equal).into();
            }
        }
        left
    }

    fn operand(&self, tokens: &mut VecDeque<&str>) -> Value {
        match tokens.pop_front().unwrap() {
            "!" => (!is_true(&self.operand(tokens))).into(),
            "(" => {
                let inner = self.either(tokens);
                assert!(take(tokens, ")"), "a bracket is not closed");
                inner
            }
            "always()" => true.into(),
            "cancelled()" => self.is_cancelled.into(),
            literal if literal.starts_with('\'') => literal.trim_matches('\'').into(),
            path => self.look_up(path),
        }
    }

    fn look_up(&self, path: &str) -> Value {
        let (mut value, mut is_open) = (&self.contexts, false);
        for name in path.split('.') {
            assert!(is_open || value.get(name).is_some(), "`{path}` is not known here");
            is_open |= OPEN_OBJECTS.contains(&name);
            value = &value[name];
        }
        value.clone()
    }
}

fn take(tokens: &mut VecDeque<&str>, wanted: &str) -> bool {
    let is_next = tokens.front() == Some(&wanted);
    if is_next {
        tokens.pop_front();
    }
    is_next
}

fn is_true(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == "" || *value == 0)
}

pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Of a mapping that may be absent.
pub fn entries(mapping: &Value) -> impl Iterator<Item = (&String, &Value)> {
    mapping.as_object().into_iter().flatten()
}

/// Fails on a key that the runner would otherwise pass over. `known` has spaces between its words.
#[track_caller]
pub fn require_known_keys(mapping: &Value, known: &str) {
    for (key, _) in entries(mapping) {
        assert!(known.split(' ').any(|word| word == key), "`{key}` is not known in {mapping}");
    }
}
