//! What a plan tells about secrets.

use super::Plan;
use crate::{InstanceValues, RemoteRead};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

impl Plan {
    /// The values that the plan marks as sensitive, and those of `sensitive_variables`, which it
    /// does not mark.
    pub fn sensitive_values(&self, sensitive_variables: &BTreeSet<String>) -> Vec<&Value> {
        let variables = sensitive_variables.iter().filter_map(|name| self.variables.get(name));
        let mut values: Vec<_> = variables.map(|variable| &variable.value).collect();
        let resources = self.resource_changes.iter().chain(&self.resource_drift);
        for change in self.output_changes.values().chain(resources.map(|resource| &resource.change))
        {
            collect_marked(&change.before, &change.before_sensitive, &mut values);
            collect_marked(&change.after, &change.after_sensitive, &mut values);
        }
        // A data source that has been read is only there.
        let state = &self.prior_state.values;
        for resource in state.root_module.all_resources() {
            collect_marked(&resource.values, &resource.sensitive_values, &mut values);
        }
        let outputs = state.outputs.values().filter(|output| output.sensitive);
        values.extend(outputs.map(|output| &output.value));
        values
    }

    /// Each instance as it was, as it is and as it will be.
    pub fn instances(&self) -> Vec<InstanceValues<'_>> {
        let now = self.prior_state.values.root_module.all_resources().into_iter();
        let mut found =
            Vec::from_iter(now.map(|one| InstanceValues::new(&one.address, &one.values)));
        for resource in self.resource_changes.iter().chain(&self.resource_drift) {
            for values in [&resource.change.before, &resource.change.after] {
                found.push(InstanceValues::new(&resource.address, values));
            }
        }
        found
    }

    /// Each instance that changes, with `true` for the parts that only the apply can tell.
    pub fn unknown_values(&self) -> Vec<InstanceValues<'_>> {
        let changes = self.resource_changes.iter();
        changes.map(|one| InstanceValues::new(&one.address, &one.change.after_unknown)).collect()
    }

    /// What each `terraform_remote_state` has read for this plan.
    pub fn remote_reads(&self) -> Vec<RemoteRead> {
        let resources = self.prior_state.values.root_module.all_resources().into_iter();
        let readers = resources.filter(|resource| resource.kind == RemoteRead::TYPE);
        readers.map(|resource| RemoteRead::new(|name| &resource.values[name])).collect()
    }

    /// Whether applying it may bring a secret into being, which cannot be masked until then.
    pub fn makes_secrets(&self) -> bool {
        let is_read_later = |kind: &str| kind == RemoteRead::TYPE;
        let resources = self.resource_changes.iter().map(|resource| &resource.change);
        self.resource_changes.iter().any(|resource| is_read_later(&resource.kind))
            || (self.output_changes.values().chain(resources))
                .any(|change| overlap(&change.after_unknown, &change.after_sensitive))
    }

    /// The sensitive outputs that only the apply can tell, each with its value so far.
    pub fn awaited_secrets(&self) -> impl Iterator<Item = (&String, &Value)> {
        let outputs = self.output_changes.iter();
        outputs
            .filter(|(_, change)| overlap(&change.after_unknown, &change.after_sensitive))
            .map(|(name, change)| (name, &change.before))
    }

    /// Whether the plan has come as far as this output. One that has failed may not have.
    pub fn has_output(&self, name: &str) -> bool {
        self.output_changes.contains_key(name)
    }

    /// The value of each of the root's variables, as a variable file in JSON has them.
    pub fn variable_values(&self) -> BTreeMap<&str, &Value> {
        self.variables.iter().map(|(name, variable)| (name.as_str(), &variable.value)).collect()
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

/// Whether some part of a value has `true` in both sets of marks.
fn overlap(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::Bool(true), Value::Bool(true)) => true,
        (Value::Bool(true), Value::Array(_) | Value::Object(_)) => overlap(second, second),
        (Value::Array(_) | Value::Object(_), Value::Bool(true)) => overlap(first, first),
        (Value::Array(items), _) => {
            items.iter().enumerate().any(|(index, item)| overlap(item, &second[index]))
        }
        (Value::Object(members), _) => {
            members.iter().any(|(name, member)| overlap(member, &second[name]))
        }
        _ => false,
    }
}
