//! What a plan does with the real objects behind its resources.

use super::{Plan, Resource, has_unknown};
use crate::InstanceValues;
use serde_json::Value;
use std::collections::BTreeSet;
use tf_base::digest;
use tf_protocol::objects::{DISTINGUISHING, Fate, Object};

impl Plan {
    /// `import_targets` are the resources that the root's `import` blocks name, without any keys.
    pub fn objects(&self, import_targets: &BTreeSet<String>) -> Vec<Object> {
        let mut objects = Vec::new();
        for resource in self.resource_changes.iter().filter(|resource| resource.mode == "managed") {
            let (fate, change) = (resource.fate(import_targets), &resource.change);
            let values = if fate == Fate::Created { &change.after } else { &change.before };
            let is_needed = |(name, value): &(&String, &Value)| match fate {
                _ if value.is_null() || *value == "" => false,
                Fate::Created => !has_unknown(&change.after_unknown[name]),
                Fate::Dropped => true,
                _ => *name == "id" || DISTINGUISHING.contains(&name.as_str()),
            };
            let values = values.as_object().into_iter().flatten().filter(is_needed);
            objects.push(Object {
                fate,
                address: resource.address.clone(),
                kind: resource.kind.clone(),
                values: values
                    .map(|(name, value)| (name.clone(), digest::fingerprint(&[&value.to_string()])))
                    .collect(),
            });
        }
        objects
    }
}

impl Resource {
    fn fate(&self, import_targets: &BTreeSet<String>) -> Fate {
        let has = |action: &str| self.change.actions.iter().any(|own| own == action);
        let without_keys = || InstanceValues::new(&self.address, &Value::Null).resource;
        if self.change.importing.is_some() {
            if has("delete") { Fate::ImportedAndReplaced } else { Fate::Imported }
        } else if has("delete") {
            let has_no_block = ["delete_because_no_resource_config", "delete_because_no_module"]
                .contains(&self.action_reason.as_str());
            if has_no_block { Fate::Dropped } else { Fate::Destroyed }
        } else if has("forget") {
            Fate::Forgotten
        } else if has("create") {
            Fate::Created
        } else if import_targets.contains(&without_keys()) {
            Fate::ImportedBefore
        } else {
            Fate::Kept
        }
    }
}
