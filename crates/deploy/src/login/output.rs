//! Reads what the program has printed. No message may quote that.

use serde_json::{Value, error::Category};
use std::collections::BTreeMap;
use tf_base::{Label, Problem, Result, json::Members, problem, text};
use tf_engine::EngineEnv;

/// `None` removes a variable.
pub(super) type Variables = BTreeMap<String, Option<String>>;

/// The error ends the sentence "it must print one JSON object of strings, but".
pub(super) fn parse(printed: &str) -> Result<Variables, String> {
    let printed = text::decode(printed.as_bytes());
    if printed.trim().is_empty() {
        return Err("it has printed nothing".to_owned());
    }
    if printed.contains(char::REPLACEMENT_CHARACTER) {
        return Err("its output is not UTF-8".to_owned());
    }
    let Members::<Value>(members) = serde_json::from_str(&printed).map_err(|error| match error
        .classify()
    {
        Category::Data => "its output is no object".to_owned(),
        _ => format!("its output is no JSON at line {}, column {}", error.line(), error.column()),
    })?;

    let mut variables = Variables::new();
    for ((name, value), position) in members.into_iter().zip(1..) {
        let fault = |what| Err(format!("member {position} {what}"));
        if name.is_empty() || name.contains(|c: char| c == '=' || c == '\0' || c.is_whitespace()) {
            return fault("has a name that no variable can have");
        }
        let value = match value {
            Value::String(text) if text.contains('\0') => return fault("holds a NUL character"),
            Value::String(text) => Some(text),
            Value::Null => None,
            _ => return fault("is neither a string nor null"),
        };
        if variables.insert(name, value).is_some() {
            return fault("has the name of an earlier one");
        }
    }
    Ok(variables)
}

/// Fails if the variables would change one in `env` that has been acted on before the program ran.
pub(super) fn refuse_reserved(
    variables: &Variables,
    env: &EngineEnv,
    program: &Label,
) -> Result<()> {
    let mut problems = Vec::new();
    for (name, value) in variables {
        let remedy = match name.as_str() {
            _ if env.get(name).unwrap_or_default() == value.as_deref().unwrap_or("") => continue,
            "TF_WORKSPACE" => "set the target's workspace instead",
            _ if name.starts_with("TF_CLI_ARGS") => {
                "set it in the target's env. For a secret, print TF_VAR_<name> or the backend's own variable"
            }
            _ if name.starts_with("RULES_TERRAFORM_") => "set it where you call Bazel",
            _ if EngineEnv::relocates(name) => {
                "leave it out, since the build installs the providers and modules"
            }
            _ => continue,
        };
        problems
            .push(problem!("{program} changes {name}, which an env_from cannot do").fix(remedy));
    }
    Problem::check(problems)
}

pub(super) fn apply(variables: &Variables, env: &mut EngineEnv) {
    for (name, value) in variables {
        match value {
            Some(value) => env.set(name, value),
            None => env.remove(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_reads_the_same_with_a_bom_and_crlf() {
        let expected = [("A".to_owned(), Some("é\r\n".to_owned())), ("B".to_owned(), None)];
        for printed in [
            r#"{"A":"é\r\n","B":null}"#,
            "\u{feff}{\r\n\"A\": \"é\\r\\n\",\r\n\"B\": null\r\n}\r\n",
        ] {
            assert_eq!(parse(printed), Ok(expected.clone().into()));
        }
    }

    #[test]
    fn a_fault_is_told_by_its_place_and_never_quoted() {
        for (printed, fault) in [
            (" \n", "it has printed nothing"),
            ("A=hunter2", "its output is no JSON at line 1, column 1"),
            ("{}\nhunter2", "its output is no JSON at line 2, column 1"),
            (r#"{"A": "hunter2"#, "its output is no JSON at line 1, column 14"),
            (r#""hunter2""#, "its output is no object"),
            ("{\"A\": \"hunter\u{fffd}\"}", "its output is not UTF-8"),
            (r#"{"A": "", "B": 1}"#, "member 2 is neither a string nor null"),
            (r#"{"A": {"B": "hunter2"}}"#, "member 1 is neither a string nor null"),
            (r#"{"A=hunter2": ""}"#, "member 1 has a name that no variable can have"),
            (r#"{"A": "hunter\u0000"}"#, "member 1 holds a NUL character"),
            (r#"{"A": "1", "A": "2"}"#, "member 2 has the name of an earlier one"),
        ] {
            assert_eq!(parse(printed), Err(fault.to_owned()), "{printed}");
        }
    }
}
