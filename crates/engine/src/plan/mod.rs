//! A plan, as `show -json` prints it.

mod markdown;

use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use tf_protocol::member::Counts;

/// The exit code of `plan -detailed-exitcode` for a plan with changes.
pub const EXIT_HAS_CHANGES: i32 = 2;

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

/// What a plan does with one resource, in the order of what a reviewer must not miss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Destroy,
    Replace,
    Forget,
    Update,
    Create,
    Import,
    Move,
    Read,
    Other,
}

impl Plan {
    /// Counts as the engines' own last line does: a replacement adds one and destroys one.
    pub fn counts(&self) -> Counts {
        let count = |action: &str| {
            let managed =
                self.resource_changes.iter().filter(|resource| resource.mode == "managed");
            managed
                .filter(|resource| resource.change.actions.iter().any(|planned| planned == action))
                .count()
        };
        Counts { added: count("create"), changed: count("update"), destroyed: count("delete") }
    }

    /// Whether the plan creates something, and its state holds no resource yet.
    pub fn starts_from_nothing(&self) -> bool {
        let was_in_state = |resource: &Resource| {
            resource.mode == "managed"
                && !resource.change.before.is_null()
                && resource.change.importing.is_none()
        };
        // A resource that was deleted outside shows as a creation, and as drift.
        let mut resources = self.resource_changes.iter().chain(&self.resource_drift);
        self.counts().added > 0 && !resources.any(was_in_state)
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

impl Resource {
    /// `None` if the plan leaves the resource alone.
    fn action(&self) -> Option<Action> {
        let actions: Vec<_> = self.change.actions.iter().map(String::as_str).collect();
        Some(match actions[..] {
            ["no-op"] if self.change.importing.is_some() => Action::Import,
            ["no-op"] if self.previous_address.is_some() => Action::Move,
            ["no-op"] => return None,
            ["delete"] => Action::Destroy,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Action::Replace,
            ["forget"] => Action::Forget,
            ["update"] => Action::Update,
            ["create"] => Action::Create,
            ["read"] => Action::Read,
            _ => Action::Other,
        })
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

/// The counts in a plan's last line, for a plan that cannot be had as JSON.
pub fn printed_counts(stdout: &str) -> Option<Counts> {
    let line = stdout.lines().rfind(|line| line.contains("Plan:") && line.contains(" to add"))?;
    let count = |verb: &str| {
        let before = line.split_once(&format!(" to {verb}"))?.0;
        before.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    Some(Counts { added: count("add")?, changed: count("change")?, destroyed: count("destroy")? })
}

/// `plan -out` ends by telling how to apply the file. That is wrong for a file that is about to vanish.
pub fn without_advice_on_applying(stdout: &str) -> &str {
    match stdout.rfind("\n─────") {
        Some(rule) if stdout[rule..].contains("Saved the plan to") => &stdout[..rule],
        _ => stdout,
    }
}
