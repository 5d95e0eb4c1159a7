//! A plan, as `show -json` prints it.

mod coming_outputs;
mod objects;
mod overview;
mod sensitive;
pub mod within;

pub use overview::printed_overview;

use crate::{StateSource, state::StoredOutput};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use std::collections::{BTreeMap, BTreeSet};
use tf_protocol::overview::Action;

/// The exit code of `plan -detailed-exitcode` for a plan with changes.
pub const EXIT_HAS_CHANGES: i32 = 2;

/// The members of a plan that we either model, or know to say nothing about what it will do.
const KNOWN_PARTS: [&str; 15] = [
    "action_invocations",
    "applyable",
    "checks",
    "complete",
    "configuration",
    "format_version",
    "output_changes",
    "planned_values",
    "prior_state",
    "relevant_attributes",
    "resource_changes",
    "resource_drift",
    "terraform_version",
    "timestamp",
    "variables",
];

#[derive(Deserialize)]
pub struct Plan {
    /// Required, so that other JSON does not pass for a plan with no changes.
    #[serde(rename = "format_version")]
    _format_version: String,
    /// Only Terraform tells.
    applyable: Option<bool>,
    #[serde(default)]
    variables: BTreeMap<String, Variable>,
    #[serde(default)]
    resource_changes: Vec<Resource>,
    #[serde(default)]
    resource_drift: Vec<Resource>,
    #[serde(default)]
    output_changes: BTreeMap<String, Change>,
    #[serde(default)]
    action_invocations: Vec<Invoked>,
    #[serde(default)]
    prior_state: PriorState,
    #[serde(default)]
    checks: Vec<Check>,
    /// The names of the other members that hold something.
    #[serde(skip)]
    unknown_parts: Vec<String>,
    /// All of it, as the engine has printed it.
    #[serde(skip)]
    pub json: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorState {
    values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues {
    outputs: BTreeMap<String, StoredOutput>,
    root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateResource {
    address: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    values: Value,
    sensitive_values: Value,
}

impl StateModule {
    /// Its own and those of all modules below it.
    fn all_resources(&self) -> Vec<&StateResource> {
        let below = self.child_modules.iter().flat_map(Self::all_resources);
        self.resources.iter().chain(below).collect()
    }
}

/// A `check` block or a condition. It has the same form as each of its instances.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Check {
    address: Value,
    status: String,
    instances: Vec<Check>,
    problems: Vec<Value>,
}

#[derive(Deserialize)]
struct Invoked {
    #[serde(default)]
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    value: Value,
}

#[derive(Deserialize)]
struct Resource {
    address: String,
    previous_address: Option<String>,
    deposed: Option<String>,
    /// `managed`, `data` or `ephemeral`.
    #[serde(default)]
    mode: String,
    #[serde(default, rename = "type")]
    kind: String,
    change: Change,
    #[serde(default)]
    action_reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
    before_sensitive: Value,
    after_sensitive: Value,
    replace_paths: Vec<Vec<Value>>,
    importing: Option<Value>,
}

impl Plan {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let mut plan: Self = serde_json::from_str(json)?;
        for (name, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(json)? {
            if !KNOWN_PARTS.contains(&&*name)
                && !matches!(value.get(), "[]" | "{}" | "null" | "false")
            {
                plan.unknown_parts.push(name);
            }
        }
        json.clone_into(&mut plan.json);
        Ok(plan)
    }

    /// Whether the plan creates something, and its state holds no resource yet.
    pub fn starts_from_nothing(&self) -> bool {
        let counts = self.overview(false).counts;
        // This is state as the plan has refreshed it: with what it imports, and without what has vanished.
        let resources = self.prior_state.values.root_module.all_resources();
        let in_state = resources.iter().filter(|resource| resource.mode == "managed").count();
        counts.added > 0 && in_state <= counts.imported && self.resource_drift.is_empty()
    }

    /// Whether it is a refresh that has found nothing, and that Terraform refuses to apply. Such a plan
    /// lists an output as changing whose resource is yet to be created.
    pub fn is_void(&self) -> bool {
        self.applyable == Some(false)
            && self.unknown_parts.is_empty()
            && !self.changing_outputs().is_empty()
            && self.resource_changes.iter().all(|resource| resource.action().is_none())
    }

    /// Whether it deletes something and keeps nothing, as a plan with `-destroy` does.
    pub fn only_destroys(&self) -> bool {
        let mut managed =
            self.resource_changes.iter().filter(|resource| resource.mode == "managed").peekable();
        managed.peek().is_some() && managed.all(|resource| resource.change.actions == ["delete"])
    }

    /// The address of a resource that the plan gives a value with `text` in it.
    pub fn resource_given(&self, text: &str) -> Option<&str> {
        let mut changing =
            self.resource_changes.iter().filter(|resource| !resource.change.is_no_op());
        let found = changing.find(|resource| holds(&resource.change.after, text))?;
        Some(&found.address)
    }

    /// The address of a resource that the plan replaces.
    pub fn replaced_resource(&self) -> Option<&str> {
        let found = self
            .resource_changes
            .iter()
            .find(|resource| resource.action() == Some(Action::Replace))?;
        Some(&found.address)
    }

    /// One line for each assertion of the configuration that has failed, or could not be evaluated.
    pub fn failed_checks(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for instance in self.checks.iter().flat_map(|check| &check.instances) {
            let name = instance.address["to_display"].as_str().unwrap_or("a check");
            let messages =
                instance.problems.iter().filter_map(|problem| problem["message"].as_str());
            match instance.status.as_str() {
                "fail" => {
                    lines.push(format!("{name} has failed: {}", Vec::from_iter(messages).join(" ")))
                }
                "error" => lines.push(format!("{name} cannot be evaluated")),
                _ => {}
            }
        }
        lines
    }

    /// The states that it has read, and those that its apply will read. `None` stands for one that only
    /// the apply can tell.
    pub fn states_read(&self) -> Vec<Option<StateSource>> {
        let mut sources = Vec::new();
        for resource in self.prior_state.values.root_module.all_resources() {
            let source = StateSource::read_by(&resource.kind, |name| &resource.values[name]);
            sources.extend(source.map(Some));
        }
        for Resource { kind, change, .. } in &self.resource_changes {
            if change.actions == ["read"]
                && let Some(source) = StateSource::read_by(kind, |name| &change.after[name])
            {
                let is_known = ["backend", "config", "organization", "workspace"]
                    .iter()
                    .all(|name| !has_unknown(&change.after_unknown[name]));
                sources.push(is_known.then_some(source));
            }
        }
        sources
    }

    /// The states that it has read already, each with the name of the data source that has.
    pub fn named_reads(&self) -> Vec<(&str, StateSource)> {
        let mut reads = Vec::new();
        for resource in self.prior_state.values.root_module.all_resources() {
            let source = StateSource::read_by(&resource.kind, |name| &resource.values[name]);
            reads.extend(source.map(|source| (resource.name.as_str(), source)));
        }
        reads
    }

    pub fn changing_outputs(&self) -> BTreeSet<String> {
        let changing = self.output_changes.iter().filter(|(_, change)| !change.is_no_op());
        changing.map(|(name, _)| name.clone()).collect()
    }
}

impl Change {
    fn is_no_op(&self) -> bool {
        self.actions == ["no-op"]
    }
}

/// `marks` has `true` for each part of a value that only the apply can tell.
fn has_unknown(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(members) => members.values().any(has_unknown),
        mark => *mark == true,
    }
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(own) => own.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(members) => {
            members.iter().any(|(name, member)| name.contains(text) || holds(member, text))
        }
        _ => false,
    }
}
