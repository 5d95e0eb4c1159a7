//! The secrets that can be known before an engine runs.

use super::{Assignment, Inputs, Scope, Typed, Value, variables::has_complex_type};
use tf_base::Result;

#[derive(Default)]
pub struct SensitiveValues {
    pub values: Vec<Value>,
    /// False if a sensitive variable has a value that could not be evaluated. `values` then holds
    /// its text and the strings in it, but the engine may compute and print something else.
    pub is_complete: bool,
    /// Whether a sensitive variable has no value at all, so that the engine may ask for one.
    pub has_unset_variable: bool,
    /// The sensitive outputs whose values only a plan or the state can tell.
    pub computed_outputs: Vec<String>,
}

impl Scope {
    /// Every value that is given to one of a root's sensitive variables, overridden ones included,
    /// and those of its sensitive outputs that can be evaluated.
    pub fn sensitive_values(&self) -> Result<SensitiveValues> {
        let mut found = SensitiveValues { is_complete: true, ..SensitiveValues::default() };
        let Inputs::Root(assignments) = &self.inputs else { return Ok(found) };
        if let Some(problem) = &assignments.unreadable {
            return Err(problem.clone());
        }
        // The engine quotes a line that it cannot parse, whichever root the variable is meant for.
        for assignment in assignments.values.values().flatten() {
            if let Assignment::File(expr) = assignment
                && expr.parse(false).is_err()
            {
                found.add_text(expr.text());
            }
        }
        for name in self.module.sensitive_variables() {
            let declaration = &self.module.variables[&name];
            let default = declaration.get("default").cloned().map(Assignment::File);
            found.has_unset_variable |=
                default.is_none() && !assignments.values.contains_key(&name);
            for assignment in assignments.values.get(&name).into_iter().flatten().chain(&default) {
                found.add(&name, assignment, has_complex_type(declaration));
            }
        }
        for name in self.module.sensitive_outputs() {
            let Some(expr) = self.module.outputs[&name].get("value") else { continue };
            match self.evaluate(expr) {
                Ok(value) => {
                    found.values.push(value);
                    found.add_escaped_strings(expr.text());
                }
                Err(_) => found.computed_outputs.push(name),
            }
        }
        Ok(found)
    }
}

impl Scope {
    /// What the sensitive variables of a called module get, as far as that can be evaluated. The caller
    /// may have these values without a mark.
    pub fn sensitive_arguments(&self) -> Vec<Value> {
        let Inputs::Call { caller, arguments, .. } = &self.inputs else { return Vec::new() };
        let value_of = |name: String| match arguments.get(&name) {
            Some(argument) => caller.evaluate(argument).ok(),
            None => Self::constant(self.module.variables[&name].get("default")?).ok(),
        };
        self.module.sensitive_variables().into_iter().filter_map(value_of).collect()
    }
}

impl SensitiveValues {
    fn add(&mut self, name: &str, assignment: &Assignment, is_complex: bool) {
        let text = match assignment {
            Assignment::File(expr) => expr.text(),
            Assignment::Text(text) => {
                // A string may hold JSON, whose parts are then secrets by themselves.
                self.values.push(text.as_str().into());
                self.values.extend(assignment.value(name, true));
                text
            }
        };
        self.add_escaped_strings(text);
        match assignment.value(name, is_complex) {
            Ok(value) => self.values.push(value),
            Err(_) => {
                self.add_text(text);
                self.is_complete = false;
            }
        }
    }

    /// Adds source text, and whatever stands between its quotes.
    fn add_text(&mut self, text: &str) {
        self.values.push(text.into());
        self.values.extend(quoted_strings(text).into_iter().map(Value::from));
    }

    /// An error quotes a line as it is spelled, in which `é` may be `\u00e9`, or an `e` and an accent.
    fn add_escaped_strings(&mut self, text: &str) {
        let differs = |string: &&str| string.contains('\\') || Typed::name(string) != *string;
        let escaped = quoted_strings(text).into_iter().filter(differs);
        self.values.extend(escaped.map(Value::from));
    }
}

/// What stands between the quotes of source text. The last string may lack its end.
fn quoted_strings(text: &str) -> Vec<&str> {
    let mut is_escaped = false;
    let is_quote = |character| {
        let is_quote = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_quote
    };
    text.split(is_quote).skip(1).step_by(2).collect()
}
