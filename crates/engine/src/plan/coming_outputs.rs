//! A root's outputs as they will be once its plan is applied.

use super::{Plan, has_unknown};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use std::collections::BTreeMap;
use tf_protocol::{
    member::{OutputValue, Outputs},
    preview::PartlyKnown,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parts {
    planned_values: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    outputs: BTreeMap<String, Typed>,
}

/// The engines give the type and the value only of an output that is wholly known.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Typed {
    #[serde(rename = "type")]
    kind: Value,
    value: Option<Box<RawValue>>,
}

impl Plan {
    /// `stored` are the outputs in its state now.
    pub fn coming_outputs(&self, stored: &Outputs) -> serde_json::Result<Outputs> {
        let Parts { planned_values } = serde_json::from_str(&self.json)?;
        let mut outputs = Outputs::new();
        for (name, change) in &self.output_changes {
            let mut output = OutputValue {
                sensitive: change.after_sensitive == true,
                kind: json!("dynamic").to_string(),
                value: change.after.to_string(),
                absence: None,
                secrets: Vec::new(),
                partly_known: None,
            };
            if has_unknown(&change.after_unknown) {
                let old_kind = stored.get(name).map(|old| serde_json::from_str(&old.kind));
                let old = (&change.before, &old_kind.transpose()?.unwrap_or_default());
                output.partly_known = Some(split(&change.after, &change.after_unknown, old));
            } else if change.after.is_null() {
                continue;
            } else if let Some(Typed { kind, value: Some(value) }) =
                planned_values.outputs.get(name)
            {
                (output.kind, output.value) = (kind.to_string(), value.get().to_owned());
            }
            outputs.insert(name.clone(), output);
        }
        Ok(outputs)
    }
}

/// `old` is the value that it had, with its type. A part that stays as it was keeps that type. Otherwise a map
/// would turn into an object, and a reader would plan a change that is none.
fn split(value: &Value, unknown: &Value, old: (&Value, &Value)) -> PartlyKnown {
    let (old_value, old_kind) = old;
    if !has_unknown(unknown) {
        if value == old_value && !old_kind.is_null() {
            return PartlyKnown::Known { kind: old_kind.to_string(), value: value.to_string() };
        }
        return PartlyKnown::untyped(value);
    }
    // A type is written as `["map", element]` or `["object", {name: type}]`, and likewise for the others.
    let is_uniform = matches!(old_kind[0].as_str(), Some("list" | "map"));
    let inner = &old_kind[1];
    match unknown {
        // Neither its order nor its size can be told.
        _ if old_kind[0] == "set" => PartlyKnown::Unknown,
        Value::Array(marks) => {
            let item = |(index, marks): (usize, _)| {
                let kind = if is_uniform { inner } else { &inner[index] };
                split(&value[index], marks, (&old_value[index], kind))
            };
            PartlyKnown::List(marks.iter().enumerate().map(item).collect())
        }
        Value::Object(marks) => {
            // The value lacks the members that are unknown, and the marks lack some that are not.
            let known = value.as_object().into_iter().flat_map(|members| members.keys());
            let member = |name: &String| {
                let kind = if is_uniform { inner } else { &inner[name] };
                (name.clone(), split(&value[name], &unknown[name], (&old_value[name], kind)))
            };
            PartlyKnown::Object(known.chain(marks.keys()).map(member).collect())
        }
        _ => PartlyKnown::Unknown,
    }
}
