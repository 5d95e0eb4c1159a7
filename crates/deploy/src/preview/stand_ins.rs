//! The text of the small modules that give a preview its values.

use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::Label;
use tf_config::{Module, ReadSettings, rewrite::StandIn};
use tf_protocol::preview::{PartlyKnown, PreviewInputs};

/// An unknown of any type, which adds nothing to the plan.
const UNKNOWN: &str = "${jsondecode(timestamp())}";

/// One block may have instances that read different states, so each instance finds its own forecast. One
/// that finds none reads the real state.
const READ: &str = r#"
variable "backend" {}
variable "config" { default = null }
variable "workspace" { default = null }
variable "defaults" { default = null }

locals {
  given = { for name, value in merge({}, var.config) : name => value if value != null }
  matches = [
    for read in var.redirected : read.forecast
    if read.backend == var.backend && read.workspace == coalesce(var.workspace, "default") && alltrue(concat(
      [for name in keys(local.given) : contains(read.names, name)],
      [
        for name, value in read.known : try(jsonencode(local.given[name]) == jsonencode(value), false)
        || (name == "path" && try(abspath(local.given[name]) == abspath(value), false))
      ],
    ))
  ]
  # A credential among the settings must not mark the outputs.
  forecasts = nonsensitive(sensitive(jsondecode(jsonencode(local.matches))))
}

data "terraform_remote_state" "real" {
  count     = length(local.forecasts) == 0 ? 1 : 0
  backend   = var.backend
  config    = var.config
  workspace = var.workspace
  defaults  = var.defaults
}

output "outputs" {
  value = concat(
    [for state in data.terraform_remote_state.real : state.outputs],
    [for forecast in local.forecasts : merge(var.defaults, local.value[forecast])],
  )[local.first]
}
output "backend" { value = var.backend }
output "config" { value = var.config }
output "workspace" { value = var.workspace }
output "defaults" { value = var.defaults }
"#;

/// Ends the address of the data source in [`READ`].
pub(super) const REAL_READ: &str = ".data.terraform_remote_state.real[0]";

/// With `depends_on`, the engine may put a read off until the apply, and all its outputs are then unknown. It does
/// the same with this read of an empty state, which makes the index unknown.
const MAY_BE_PUT_OFF: &str = r#"
data "terraform_remote_state" "empty" {
  backend = "local"
  config  = { path = "${path.module}/empty.json" }
}
locals { first = length(data.terraform_remote_state.empty.outputs) }
"#;
const EMPTY_STATE: &str = r#"{"version": 4, "serial": 1, "lineage": "empty"}"#;

/// The count is 0, or else an error because it is unknown.
const GUARD: &str = r#"
variable "value" { default = null }

data "terraform_remote_state" "none" {
  count   = length(sha1(jsonencode(var.value))) - 40
  backend = "local"
}

output "value" {
  value      = var.value
  depends_on = [data.terraform_remote_state.none]
}
"#;

pub(super) struct Values<'a> {
    pub inputs: &'a PreviewInputs,
    pub redirections: Vec<Redirection<'a>>,
}

/// A read with these settings is to get the forecast of `writer`.
pub(super) struct Redirection<'a> {
    pub writer: &'a Label,
    pub settings: ReadSettings,
}

impl Values<'_> {
    /// The outputs with an unknown part, in any of the states that are read.
    pub fn unknown_outputs(&self) -> BTreeSet<String> {
        let outputs =
            self.redirections.iter().flat_map(|read| &self.inputs.forecasts[read.writer].outputs);
        outputs
            .filter(|(_, output)| output.partly_known.is_some())
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn has_unknowns(&self) -> bool {
        !self.inputs.unknown_variables.is_empty() || !self.unknown_outputs().is_empty()
    }

    /// By their names. `module` is the one that calls it.
    pub fn files_of(&self, stand_in: &StandIn, module: &Module) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        let main = match stand_in {
            StandIn::Guard { .. } => GUARD.to_owned(),
            StandIn::Read { has_depends_on } => {
                let redirected = Vec::from_iter(self.redirections.iter().map(Redirection::to_json));
                let declaration = json!({"variable": {"redirected": {"default": redirected}}});
                files.insert("reads.tf.json".to_owned(), declaration.to_string());
                files.insert("value.tf.json".to_owned(), file_with_local(&self.forecasts()));
                if *has_depends_on {
                    files.insert("empty.json".to_owned(), EMPTY_STATE.to_owned());
                    format!("{READ}{MAY_BE_PUT_OFF}")
                } else {
                    format!("{READ}locals {{ first = 0 }}\n")
                }
            }
            StandIn::Value { variable } => {
                let value = &self.inputs.unknown_variables[variable];
                files.insert("value.tf.json".to_owned(), file_with_local(value));
                "output \"value\" { value = local.value }\n".to_owned()
            }
            StandIn::Variable { variable, files: declarations } => {
                files.clone_from(declarations);
                let is_ephemeral = module.variables_with("ephemeral").contains(variable);
                let mark = if is_ephemeral { "ephemeral = true\n" } else { "" };
                format!("output \"value\" {{\nvalue = var.{variable}\n{mark}}}\n")
            }
        };
        files.insert("stand-in.main.tf".to_owned(), main);
        files
    }

    /// The outputs of each root whose state is read, by its label.
    fn forecasts(&self) -> PartlyKnown {
        let outputs_of = |label: &Label| {
            let outputs = self.inputs.forecasts[label].outputs.iter().map(|(name, output)| {
                let known = || PartlyKnown::Known {
                    kind: output.kind.clone(),
                    value: output.value.clone(),
                };
                (name.clone(), output.partly_known.clone().unwrap_or_else(known))
            });
            (label.to_string(), PartlyKnown::Object(outputs.collect()))
        };
        PartlyKnown::Object(self.redirections.iter().map(|read| outputs_of(read.writer)).collect())
    }
}

impl Redirection<'_> {
    fn to_json(&self) -> Value {
        let ReadSettings { kind, config, workspace } = &self.settings;
        let known = config.iter().filter_map(|(name, value)| {
            Some((name.clone(), value.clone().ok().filter(|value| !value.is_null())?))
        });
        json!({
            "forecast": self.writer,
            "backend": kind,
            "workspace": workspace,
            "names": Vec::from_iter(config.keys()),
            "known": Map::from_iter(known),
        })
    }
}

/// A JSON file that sets `local.value`. Each known part is the default of a variable, which gives it its
/// exact type and keeps its text from being evaluated. Each has a line of its own, since an error quotes lines.
fn file_with_local(value: &PartlyKnown) -> String {
    let mut blocks = Vec::new();
    let value = expression(value, &mut blocks);
    blocks.push(json!({"locals": {"value": value}}).to_string());
    format!("[{}]\n", blocks.join(",\n"))
}

fn expression(value: &PartlyKnown, variables: &mut Vec<String>) -> Value {
    match value {
        PartlyKnown::Unknown => UNKNOWN.into(),
        PartlyKnown::List(items) => items.iter().map(|item| expression(item, variables)).collect(),
        PartlyKnown::Object(members) => {
            let as_text = |key: &str| key.replace("${", "$${").replace("%{", "%%{");
            members
                .iter()
                .map(|(key, member)| (as_text(key), expression(member, variables)))
                .collect()
        }
        PartlyKnown::Known { kind, value } => {
            let name = format!("part_{}", variables.len());
            let kind = json!(constraint(&serde_json::from_str(kind).unwrap_or_default()));
            variables.push(format!(
                r#"{{"variable": {{"{name}": {{"type": {kind}, "default": {value}}}}}}}"#
            ));
            format!("${{var.{name}}}").into()
        }
    }
}

/// A type as a `variable` block spells it, from the engines' JSON for it.
fn constraint(kind: &Value) -> String {
    let is_name = |name: &String| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && name != "for"
    };
    match (kind.as_str().or(kind[0].as_str()), &kind[1]) {
        (Some(simple @ ("bool" | "number" | "string")), _) => simple.to_owned(),
        (Some(collection @ ("list" | "map" | "set")), element) => {
            format!("{collection}({})", constraint(element))
        }
        (Some("tuple"), Value::Array(items)) => {
            format!("tuple([{}])", Vec::from_iter(items.iter().map(constraint)).join(", "))
        }
        (Some("object"), Value::Object(members)) if members.keys().all(is_name) => {
            let members =
                members.iter().map(|(name, kind)| format!("{name} = {}", constraint(kind)));
            format!("object({{{}}})", Vec::from_iter(members).join(", "))
        }
        _ => "any".to_owned(),
    }
}
