//! What `output -json` and `state pull` print.

use crate::{RemoteRead, StateSource};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use std::collections::BTreeMap;
use tf_protocol::member::{OutputValue, Outputs, StateVersion};

/// Finds the JSON in what a command printed. Some releases print warnings before or after it.
/// Gives `None` if there is none, or if it is cut short.
pub fn find_json(printed: &str) -> Option<&str> {
    let start = if printed.starts_with('{') { 0 } else { printed.find("\n{")? + 1 };
    let mut values = serde_json::Deserializer::from_str(&printed[start..]).into_iter::<&RawValue>();
    Some(values.next()?.ok()?.get())
}

/// Finds the state that an engine prints to stderr when it can store it nowhere.
pub fn find_last_resort_state(stderr: &str) -> Option<&str> {
    let starts =
        stderr.match_indices('{').filter(|(at, _)| *at == 0 || stderr[..*at].ends_with('\n'));
    starts.filter_map(|(at, _)| find_json(&stderr[at..])).find(|json| json.contains("\"lineage\""))
}

/// Reads what `output -json` prints.
pub fn parse_outputs(json: &str) -> serde_json::Result<Outputs> {
    #[derive(Deserialize)]
    struct Printed {
        sensitive: bool,
        #[serde(rename = "type")]
        kind: Value,
        value: Box<RawValue>,
    }
    let mut outputs = Outputs::new();
    for (name, printed) in serde_json::from_str::<BTreeMap<String, Printed>>(json)? {
        // A JSON string holds no raw line break, so this only removes the layout.
        let value = printed.value.get().lines().map(str::trim).collect();
        let kind = printed.kind.to_string();
        let (sensitive, secrets) = (printed.sensitive, Vec::new());
        outputs.insert(
            name,
            OutputValue { sensitive, kind, value, absence: None, secrets, partly_known: None },
        );
    }
    Ok(outputs)
}

/// The parts of a state file that we look at.
#[derive(Deserialize)]
pub struct State {
    /// Required, so that other JSON does not pass for empty state.
    #[serde(rename = "version")]
    format: u32,
    pub serial: Option<u64>,
    #[serde(default)]
    lineage: String,
    #[serde(default)]
    resources: Vec<Resource>,
    #[serde(default)]
    pub outputs: BTreeMap<String, StoredOutput>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StoredOutput {
    pub value: Value,
    pub sensitive: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    /// The address of its module's instance. It is empty for the root module.
    module: String,
    mode: String,
    name: String,
    #[serde(rename = "type")]
    kind: String,
    instances: Vec<Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    attributes: Value,
    /// Each is a path into `attributes`.
    sensitive_attributes: Vec<Vec<PathStep>>,
}

#[derive(Deserialize)]
struct PathStep {
    /// An attribute's name, a map's key or a list's index.
    value: Value,
}

/// What a state or a plan has of one instance of a resource.
pub struct InstanceValues<'a> {
    /// Its address without any keys, such as `module.db.data.local_file.key`.
    pub resource: String,
    pub values: &'a Value,
}

impl<'a> InstanceValues<'a> {
    pub(crate) fn new(address: &str, values: &'a Value) -> Self {
        let (mut resource, mut characters) = (String::new(), address.chars());
        let (mut is_in_key, mut is_in_quotes) = (false, false);
        while let Some(character) = characters.next() {
            match character {
                '\\' => drop(characters.next()),
                '"' => is_in_quotes = !is_in_quotes,
                '[' | ']' if !is_in_quotes => is_in_key = character == '[',
                _ if !is_in_key => resource.push(character),
                _ => {}
            }
        }
        Self { resource, values }
    }
}

impl State {
    pub fn instances(&self) -> Vec<InstanceValues<'_>> {
        let mut found = Vec::new();
        for Resource { module, mode, kind, name, instances } in &self.resources {
            let mode = if mode == "data" { "data." } else { "" };
            let address = format!("{module}.{mode}{kind}.{name}");
            let address = address.trim_start_matches('.');
            found.extend(instances.iter().map(|one| InstanceValues::new(address, &one.attributes)));
        }
        found
    }

    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    /// Whether it stands for anything that an apply has made. A data source is only read.
    pub fn has_managed_resources(&self) -> bool {
        self.resources.iter().any(|resource| resource.mode != "data")
    }

    /// The engines convert an older file when they read it, and we do not.
    pub fn has_known_format(&self) -> bool {
        self.format == 4
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    pub fn version(&self) -> StateVersion {
        match self.serial.unwrap_or(0) {
            // An engine that finds no state makes one up, with a new lineage each time.
            0 if self.is_empty() => StateVersion::default(),
            serial => StateVersion { lineage: self.lineage.clone(), serial },
        }
    }

    /// What each `terraform_remote_state` had read when the state was written.
    pub fn remote_reads(&self) -> Vec<RemoteRead> {
        let readers = self.resources.iter().filter(|resource| resource.kind == RemoteRead::TYPE);
        let instances = readers.flat_map(|resource| &resource.instances);
        instances
            .map(|instance| RemoteRead::new(|name| without_type(&instance.attributes[name])))
            .collect()
    }

    /// The states that its data sources had read when it was written.
    pub fn states_read(&self) -> Vec<StateSource> {
        let mut sources = Vec::new();
        for Resource { kind, instances, .. } in &self.resources {
            sources.extend(instances.iter().filter_map(|instance| {
                StateSource::read_by(kind, |name| without_type(&instance.attributes[name]))
            }));
        }
        sources
    }

    /// The values of the outputs and attributes that are marked as sensitive.
    pub fn sensitive_values(&self) -> Vec<&Value> {
        let outputs = self.outputs.values().filter(|output| output.sensitive);
        let mut values: Vec<_> = outputs.map(|output| &output.value).collect();
        for instance in self.resources.iter().flat_map(|resource| &resource.instances) {
            for path in &instance.sensitive_attributes {
                values
                    .push(path.iter().fold(&instance.attributes, |value, step| step.follow(value)));
            }
        }
        values
    }
}

impl PathStep {
    fn follow<'a>(&self, from: &'a Value) -> &'a Value {
        match without_type(&self.value) {
            Value::String(name) => without_type(&from[name]),
            index => without_type(&from[index.as_u64().map_or(usize::MAX, |index| index as usize)]),
        }
    }
}

/// State stores a value together with its type wherever the schema leaves that type open.
pub fn without_type(value: &Value) -> &Value {
    let is_wrapped = value.as_object().is_some_and(|members| members.keys().eq(["type", "value"]));
    if is_wrapped { &value["value"] } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_found_among_warnings_but_never_in_part() {
        assert_eq!(
            find_json("Warning: a {b}\n{\n  \"a\": 1\n}\n\nWarning: c"),
            Some("{\n  \"a\": 1\n}")
        );
        for printed in ["", "Warning: a", "{\n  \"a\": [\n{}"] {
            assert_eq!(find_json(printed), None, "{printed}");
        }
        assert!(serde_json::from_str::<State>("{}").is_err());
    }
}
