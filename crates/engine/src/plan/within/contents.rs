//! Reads the parts of a plan that are compared, and finds what we do not model in them.

use super::{Difference, Plan, json::Json};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The members that we know in one kind of object.
pub struct Members {
    /// The comparison reads these.
    pub compared: &'static [&'static str],
    /// These follow from the others, or say nothing about what the plan will do.
    pub ignored: &'static [&'static str],
}

pub const RESOURCE: Members = Members {
    compared: &["address", "change", "deposed", "previous_address", "provider_name", "type"],
    ignored: &["action_reason", "index", "mode", "module_address", "name"],
};

pub const CHANGE: Members = Members {
    compared: &["actions", "after", "after_unknown", "before", "before_identity", "importing"],
    ignored: &["after_identity", "after_sensitive", "before_sensitive", "replace_paths"],
};

pub const INVOCATION: Members = Members {
    compared: &[
        "address",
        "config_unknown",
        "config_values",
        "invoke_action_trigger",
        "lifecycle_action_trigger",
        "provider_name",
        "type",
    ],
    ignored: &["config_sensitive", "name"],
};

impl Members {
    /// The names of the other members of `object` that hold something.
    pub fn unmodelled<'a>(&self, object: &'a Json) -> Vec<&'a str> {
        let filled = object.members().filter(|(_, member)| !member.is_empty());
        let names = filled.map(|(name, _)| name.as_str());
        names.filter(|name| !self.compared.contains(name) && !self.ignored.contains(name)).collect()
    }
}

/// What the `actions` of a change amount to.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Nothing,
    Create,
    Update,
    Replace,
    Delete,
    Forget,
    Unmodelled,
}

pub fn actions(change: &Json) -> Vec<&str> {
    change.get("actions").items().iter().map(Json::text).collect()
}

pub fn step(change: &Json) -> Step {
    match actions(change)[..] {
        ["no-op"] => Step::Nothing,
        ["create"] => Step::Create,
        ["update"] => Step::Update,
        ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Step::Replace,
        ["delete"] => Step::Delete,
        ["forget"] => Step::Forget,
        _ => Step::Unmodelled,
    }
}

/// Whether the plan neither changes, imports nor moves this resource.
pub fn is_left_alone(resource: &Json) -> bool {
    let change = resource.get("change");
    step(change) == Step::Nothing
        && *change.get("importing") == Json::Null
        && *resource.get("previous_address") == Json::Null
}

/// The address, with the key of a deposed object. No two changes of a plan have the same label.
pub fn label(resource: &Json) -> String {
    let address = resource.get("address").text();
    match resource.get("deposed").text() {
        "" => address.to_owned(),
        key => format!("{address} (deposed object {key})"),
    }
}

#[derive(Default)]
pub struct Contents {
    /// The resource changes, without those of data and ephemeral resources.
    pub resources: Vec<Json>,
    pub invocations: Vec<Json>,
    /// Each output's change, by its name.
    pub outputs: Json,
    /// Each output's planned value, by its name. One that is wholly known has a `type`.
    pub planned_outputs: Json,
    pub variables: Json,
    pub unknown_parts: Vec<String>,
}

type RawMembers<'a> = BTreeMap<String, &'a RawValue>;

impl Contents {
    pub fn read(plan: &Plan) -> Option<Self> {
        let parts: RawMembers = serde_json::from_str(&plan.json).ok()?;
        let planned_values: RawMembers = match parts.get("planned_values") {
            Some(raw) => serde_json::from_str(raw.get()).unwrap_or_default(),
            None => RawMembers::new(),
        };
        let read = |members: &RawMembers, name: &str| match members.get(name) {
            Some(raw) => Json::parse(raw),
            None => Some(Json::Null),
        };
        let read_array = |name: &str| match read(&parts, name)? {
            Json::Array(items) => Some(items),
            Json::Null => Some(Vec::new()),
            _ => None,
        };
        let mut resources = read_array("resource_changes")?;
        resources.retain(|resource| !matches!(resource.get("mode").text(), "data" | "ephemeral"));
        Some(Self {
            resources,
            invocations: read_array("action_invocations")?,
            outputs: read(&parts, "output_changes")?,
            planned_outputs: read(&planned_values, "outputs")?,
            variables: read(&parts, "variables")?,
            unknown_parts: plan.unknown_parts.clone(),
        })
    }

    pub fn changing_resources(&self) -> impl Iterator<Item = &Json> {
        self.resources.iter().filter(|resource| !is_left_alone(resource))
    }

    pub fn changing_outputs(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.outputs.members().filter(|(_, change)| step(change) != Step::Nothing)
    }

    pub fn has_changes(&self) -> bool {
        self.changing_resources().next().is_some()
            || self.changing_outputs().next().is_some()
            || !self.invocations.is_empty()
    }

    /// A difference for each thing in this plan that we do not model. `side` names the plan.
    pub fn unmodelled(&self, side: &str) -> Vec<Difference> {
        let mut differences = Vec::new();
        for name in &self.unknown_parts {
            let text = format!("it has `{name}`, which cannot be compared");
            differences.push(Difference::new(side, text));
        }
        let mut report = |address: &str, names: Vec<&str>| {
            for name in names {
                let text = format!("{side} has `{name}` for it, which cannot be compared");
                differences.push(Difference::new(address, text));
            }
        };
        let changes_of_resources =
            self.resources.iter().map(|resource| (label(resource), resource.get("change")));
        let changes_of_outputs =
            self.outputs.members().map(|(name, change)| (format!("output.{name}"), change));
        for (address, change) in changes_of_resources.chain(changes_of_outputs) {
            report(&address, CHANGE.unmodelled(change));
            if step(change) == Step::Unmodelled {
                report(&address, vec![&format!("[{}]", actions(change).join(", "))]);
            }
        }
        for resource in &self.resources {
            report(&label(resource), RESOURCE.unmodelled(resource));
        }
        for invocation in &self.invocations {
            report(invocation.get("address").text(), INVOCATION.unmodelled(invocation));
        }
        differences
    }
}
