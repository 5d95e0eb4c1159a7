//! Whether the data sources still give what the approved plan has read.
//!
//! One unknown hides a whole string, and with it any value of a data source that stands beside it. A saved
//! plan would keep that value, so a new plan must not bring in another.

use super::{Difference, Plan};
use crate::RemoteRead;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use tf_protocol::member::OutputNames;

/// The attributes of each data source that a plan has read, by its address. Users store this.
pub type Readings = BTreeMap<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parts {
    /// What the engine finds that the plan's changes are made from.
    relevant_attributes: Vec<Relevant>,
}

#[derive(Deserialize)]
struct Relevant {
    resource: String,
    attribute: Option<Vec<Value>>,
}

impl Plan {
    pub fn readings(&self) -> Readings {
        let mut readings = Readings::new();
        for resource in self.prior_state.values.root_module.all_resources() {
            if resource.kind == RemoteRead::TYPE {
                // Its settings may hold credentials, which change from one job to the next.
                let outputs = serde_json::json!({"outputs": resource.values["outputs"]});
                readings.insert(resource.address.clone(), outputs);
            } else if resource.mode == "data" {
                readings.insert(resource.address.clone(), resource.values.clone());
            }
        }
        readings
    }

    /// Only what the changes are made from counts, so a token for a provider may differ. Of a remote state, only
    /// the `used` outputs count.
    pub fn changed_readings(
        &self,
        approved: &Readings,
        used: &OutputNames,
    ) -> serde_json::Result<Vec<Difference>> {
        let Parts { relevant_attributes } = serde_json::from_str(&self.json)?;
        let mut differences = Vec::new();
        for (address, now) in self.readings() {
            let Some(then) = approved.get(&address) else { continue };
            let [then, now] = [then.clone(), now].map(|mut values| {
                if address.contains(RemoteRead::TYPE)
                    && let Some(Value::Object(outputs)) = values.get_mut("outputs")
                {
                    outputs.retain(|name, _| used.contains(name));
                }
                values
            });
            let has_changed = |relevant: &Relevant| {
                let rest = address.strip_prefix(&relevant.resource);
                let path = relevant.attribute.as_deref().unwrap_or_default();
                match rest {
                    Some("") => part_of(&then, path) != part_of(&now, path),
                    // It names all instances.
                    Some(key) => key.starts_with('[') && then != now,
                    None => false,
                }
            };
            if relevant_attributes.iter().any(has_changed) {
                differences.push(Difference::new(
                    address,
                    "it gives other values than it did for the review",
                ));
            }
        }
        Ok(differences)
    }
}

/// Where a step leads nowhere, this gives all that it has come to.
fn part_of<'a>(mut value: &'a Value, path: &[Value]) -> &'a Value {
    for step in path {
        let next = match step {
            Value::String(name) => value.get(name),
            index => index.as_u64().and_then(|index| value.get(index as usize)),
        };
        let Some(next) = next else { break };
        value = next;
    }
    value
}
