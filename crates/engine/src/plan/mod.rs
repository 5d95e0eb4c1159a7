//! A plan, as `show -json` prints it.

mod overview;

pub use overview::printed_overview;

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
    root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Deserialize)]
struct StateResource {
    mode: String,
}

impl StateModule {
    fn managed_resources(&self) -> usize {
        let own = self.resources.iter().filter(|resource| resource.mode == "managed").count();
        own + self.child_modules.iter().map(Self::managed_resources).sum::<usize>()
    }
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
    /// `managed`, or `data` for a data source.
    #[serde(default)]
    mode: String,
    change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    before: Value,
    after: Value,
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
        let in_state = self.prior_state.values.root_module.managed_resources();
        counts.added > 0 && in_state <= counts.imported && self.resource_drift.is_empty()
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

    pub fn changing_outputs(&self) -> BTreeSet<String> {
        let changing = self.output_changes.iter().filter(|(_, change)| !change.is_no_op());
        changing.map(|(name, _)| name.clone()).collect()
    }

    /// The values that the plan marks as sensitive, and those of `sensitive_variables`, which it
    /// does not mark.
    pub fn sensitive_values(&self, sensitive_variables: &BTreeSet<String>) -> Vec<&Value> {
        let variables = sensitive_variables.iter().filter_map(|name| self.variables.get(name));
        let mut values = variables.map(|variable| &variable.value).collect();
        let resources = self.resource_changes.iter().map(|resource| &resource.change);
        for change in self.output_changes.values().chain(resources) {
            collect_marked(&change.before, &change.before_sensitive, &mut values);
            collect_marked(&change.after, &change.after_sensitive, &mut values);
        }
        values
    }
}

impl Change {
    fn is_no_op(&self) -> bool {
        self.actions == ["no-op"]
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

/// `marks` has the shape of `value`, with `true` for each sensitive part.
fn collect_marked<'a>(value: &'a Value, marks: &Value, found: &mut Vec<&'a Value>) {
    match marks {
        Value::Bool(true) => found.push(value),
        Value::Array(items) => {
            for (index, marks) in items.iter().enumerate() {
                collect_marked(&value[index], marks, found);
            }
        }
        Value::Object(members) => {
            for (name, marks) in members {
                collect_marked(&value[name], marks, found);
            }
        }
        _ => {}
    }
}

/// `plan -out` ends by telling how to apply the file. That is wrong for a file that is about to vanish.
pub fn without_advice_on_applying(stdout: &str) -> &str {
    match stdout.rfind("\n─────") {
        Some(rule) if stdout[rule..].contains("Saved the plan to") => &stdout[..rule],
        _ => stdout,
    }
}

/// Whether the engine has done nothing, because somebody else holds the state's lock.
pub fn is_locked_out(stderr: &str) -> bool {
    let stderr = tf_base::text::without_colour(stderr);
    stderr
        .split_once("Error: ")
        .is_some_and(|(_, rest)| rest.starts_with("Error acquiring the state lock"))
}

/// Whether `apply` has refused a saved plan, untouched, because state has moved on since.
pub fn is_stale(stderr: &str) -> bool {
    // All but the first two are about a remote run.
    const REASONS: [&str; 7] = [
        "is stale",
        "does not match",
        "is already applied",
        "is canceled",
        "is discarded",
        "is errored",
        "cannot be applied",
    ];
    let stderr = tf_base::text::without_colour(stderr);
    // A later error may quote an engine that a provisioner has started.
    let first_error =
        stderr.split_once("Error: ").and_then(|(_, rest)| rest.strip_prefix("Saved plan "));
    first_error.is_some_and(|rest| REASONS.iter().any(|reason| rest.starts_with(reason)))
}
