//! The values of the attributes that flow into a called module's sensitive variable or output.

use crate::Secrets;
use serde_json::Value;
use std::collections::BTreeSet;
use tf_config::MarkedAttribute;
use tf_engine::{InstanceValues, Plan, without_type};

impl Secrets {
    /// Their values are learnt from each plan and state that is added afterwards.
    pub fn watch_attributes(&mut self, attributes: BTreeSet<MarkedAttribute>) {
        self.marked_attributes.extend(attributes);
    }

    /// Whether applying the plan may bring a secret into being, which cannot be masked until then.
    pub fn awaits_secrets_of(&self, plan: &Plan) -> bool {
        plan.makes_secrets() || self.marked_values(&plan.unknown_values()).into_iter().any(has_true)
    }

    pub(crate) fn add_marked_attributes_of(&mut self, instances: &[InstanceValues]) {
        for value in self.marked_values(instances) {
            self.known.add_value(value);
        }
    }

    fn marked_values<'a>(&self, instances: &[InstanceValues<'a>]) -> Vec<&'a Value> {
        let mut found = Vec::new();
        for attribute in &self.marked_attributes {
            for instance in instances {
                if instance.resource == attribute.resource {
                    collect(instance.values, &attribute.path, &mut found);
                }
            }
        }
        found
    }
}

/// `path` has no indexes, so every item of a list counts, and every member of a map that lacks the next name.
fn collect<'a>(value: &'a Value, path: &[String], found: &mut Vec<&'a Value>) {
    match (without_type(value), path.split_first()) {
        (Value::Array(items), Some(_)) => items.iter().for_each(|item| collect(item, path, found)),
        (Value::Object(members), Some((name, rest))) => match members.get(name) {
            Some(member) => collect(member, rest, found),
            None => {
                let nested = members.values().filter(|member| member.is_object());
                nested.for_each(|member| collect(member, path, found));
            }
        },
        (value, _) => found.push(value),
    }
}

fn has_true(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_true),
        Value::Object(members) => members.values().any(has_true),
        other => *other == true,
    }
}
