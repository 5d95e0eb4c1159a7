//! A plan stores the values of its variables, and the login of a later run may give others.

use super::VARIABLE_PREFIX;
use crate::{
    Deployment, Root,
    change::{MadePlan, PlanForm},
};
use serde_json::Value;
use tf_base::Result;

impl Root<'_> {
    /// The variable that `name` in the environment sets, unless a plan does not store it.
    pub(super) fn stored_variable<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (variable, module) = (name.strip_prefix(VARIABLE_PREFIX)?, self.module());
        let is_stored = module.variables.contains_key(variable)
            && !module.variables_with("ephemeral").contains(variable);
        is_stored.then_some(variable)
    }

    /// Whether the engine takes the variable's text in the environment as it is, if the result is a string.
    fn takes_plain_text(&self, variable: &str) -> bool {
        let module = self.module();
        let kind = module.variables.get(variable).and_then(|declared| declared.get("type"));
        kind.is_none_or(|kind| kind.text().trim_matches('"') != "any")
    }
}

impl Deployment<'_> {
    /// The stored variables that the login has set or removed, and the sensitive inputs of a unit, which
    /// may be made of its values in any way.
    fn variables_of_login(&self) -> Vec<String> {
        let Some(login) = &self.root.login else { return Vec::new() };
        let sensitive = self.root.manifest.sensitive_variables.iter();
        let inputs = sensitive.map(|variable| format!("{VARIABLE_PREFIX}{variable}"));
        let inputs = inputs.filter(|name| self.input_of_driver(name).is_some());
        let names = login.variables.keys().cloned().chain(inputs);
        names.filter_map(|name| self.root.stored_variable(&name).map(str::to_owned)).collect()
    }

    /// The plan's values are applied, whatever the login gives now. Terraform does that by itself, but
    /// OpenTofu refuses another value, or takes it in place of a default.
    pub(crate) fn keep_planned_values(&mut self, saved: &mut MadePlan) -> Result<()> {
        let (root, variables) = (self.root, self.variables_of_login());
        if variables.is_empty() || saved.form != PlanForm::Local {
            return Ok(());
        }
        let plan = saved.details.take().map_or_else(|| self.read_plan(&saved.file), Ok)?;
        let planned = saved.details.insert(plan).variable_values();
        for variable in variables.iter().map(String::as_str) {
            let (name, value) = (format!("{VARIABLE_PREFIX}{variable}"), planned.get(variable));
            match value {
                Some(Value::String(text)) if root.takes_plain_text(variable) => {
                    self.runner.overrides.set(&name, text);
                }
                // The engine may need it to open the plan.
                _ if root.manifest.early_variables.contains(variable) => {}
                _ => self.runner.overrides.remove(&name),
            }
        }
        Ok(())
    }
}
