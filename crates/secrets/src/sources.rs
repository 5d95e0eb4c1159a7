//! Every place from which a secret can be learnt.

use crate::{Secrets, mistyped};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Place, Result};
use tf_config::{Expr, Scope};
use tf_engine::{CliConfig, Invocation, Plan, State, find_last_resort_state};
use tf_protocol::member::Outputs;

impl Secrets {
    /// The credentials among a backend's settings, or any other object of named values.
    pub fn add_settings(&mut self, settings: &Value) {
        self.known.add_settings(settings);
    }

    pub fn add_environment(&mut self, variables: &BTreeMap<String, String>) {
        self.known.add_settings(&json!(variables));
    }

    /// One variable that a target's `env_from` has printed. It is secret whatever its name is.
    pub fn add_login_value(&mut self, name: &str, text: &str) {
        self.known.add_settings(&json!({ name: text }));
        if is_everywhere(name, text) {
            return;
        }
        let value = Value::from(text);
        self.known.add_part(&value);
        self.known.add_decoded(&value);
        // A variable of a complex type is given as an expression, and printed member by member.
        let expression = Expr::from_text(Place { file: name.to_owned(), line: 1 }, text);
        if text.trim_start().starts_with(['{', '['])
            && let Ok(members) = Scope::constant(&expression)
        {
            self.known.add_value(&members);
        }
    }

    pub fn add_tokens(&mut self, config: &Result<CliConfig>) {
        match config.as_ref().map(CliConfig::tokens) {
            Ok(Ok(tokens)) => tokens.into_iter().for_each(|token| self.known.add(token)),
            _ => self.mark_incomplete(),
        }
    }

    /// The backend settings of a command line, and what may be a sensitive variable in the wrong form.
    pub fn add_command(&mut self, command: &Invocation, sensitive_variables: &BTreeSet<String>) {
        for (name, value) in
            command.values("backend-config").filter_map(|flag| flag.split_once('='))
        {
            self.known.add_settings(&json!({ name: value }));
        }
        for value in mistyped::values(command, sensitive_variables) {
            self.known.add(&value);
        }
    }

    /// What the root's files and this run's variables tell before any engine runs.
    pub fn add_variables(&mut self, root: &Scope) {
        let Ok(found) = root.sensitive_values() else { return self.mark_incomplete() };
        found.values.iter().for_each(|value| self.known.add_value(value));
        self.is_incomplete |= !found.is_complete;
        self.has_unset_variable = found.has_unset_variable;
    }

    /// One call of a module below the root.
    pub fn add_called_module(&mut self, module: &Scope) {
        module.sensitive_arguments().iter().for_each(|value| self.known.add_value(value));
    }

    /// This root's outputs, or another's that it takes.
    pub fn add_outputs(&mut self, outputs: &Outputs) {
        for output in outputs.values() {
            if output.sensitive {
                self.known.add_json(&output.value);
                self.known.add_decoded(&serde_json::from_str(&output.value).unwrap_or_default());
            }
            output.secrets.iter().for_each(|secret| self.known.add_of_any_length(secret));
        }
    }

    pub fn add_state(&mut self, state: &State) {
        state.sensitive_values().into_iter().for_each(|value| self.known.add_value(value));
        self.add_marked_attributes_of(&state.instances());
        state.remote_reads().into_iter().for_each(|read| self.add_remote_read(read));
    }

    pub fn add_plan(&mut self, plan: &Plan, sensitive_variables: &BTreeSet<String>) {
        for value in plan.sensitive_values(sensitive_variables) {
            self.known.add_value(value);
        }
        self.add_marked_attributes_of(&plan.instances());
        plan.remote_reads().into_iter().for_each(|read| self.add_remote_read(read));
        self.awaited.extend(plan.awaited_secrets().map(|(name, old)| (name.clone(), old.clone())));
    }

    /// An apply that fails may have made and printed a secret, and never stored the output that marks it.
    pub fn allow_for_failed_apply(&mut self, stored: &Outputs) {
        let is_stored = |(name, old): (&String, &Value)| {
            let now = stored.get(name).map(|output| serde_json::from_str::<Value>(&output.value));
            matches!(now, Some(Ok(now)) if now != *old)
        };
        self.is_incomplete |= !self.awaited.iter().all(is_stored);
    }

    /// One start of the engine, with its stdout and stderr.
    pub fn add_step(&mut self, command: &Invocation, [stdout, stderr]: [&str; 2]) {
        self.known.add_found_in(stdout);
        self.known.add_found_in(stderr);
        // We do not see what is typed at the engine's prompt.
        self.is_incomplete |= self.has_unset_variable && command.may_ask_for_variables();
        // Such a state holds secrets that the backend never got, and that no query can tell us.
        self.is_incomplete |= find_last_resort_state(stderr).is_some();
    }
}

/// Whether it is a switch, a small number or a region. Any plan is full of these.
fn is_everywhere(name: &str, text: &str) -> bool {
    let is_region = name.to_lowercase().ends_with("_region")
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let is_small_number = text.len() <= 2 && text.bytes().all(|byte| byte.is_ascii_digit());
    is_region || is_small_number || matches!(text, "true" | "false")
}
