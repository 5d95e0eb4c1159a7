//! Finds out which of a unit's inputs follow from outputs that are not known yet.
//!
//! Terragrunt cannot be given an unknown. So it evaluates the unit twice, with other placeholders each time.
//! What comes out the same is known, and what differs is not. No placeholder reaches the plan, because the
//! preview takes each variable that would get one out of the module.

use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use tf_base::{Result, problem};
use tf_config::{DiskTree, TestedOutput, tested_outputs};
use tf_deploy::Root;
use tf_engine::{EngineEnv, terragrunt::Rendered};
use tf_protocol::{member::Outputs, names::LOCK_FILE, preview::PartlyKnown};
use tf_stage::Stage;

/// They differ in their length, their first and last letters, their parts, and where they sort.
const PLACEHOLDERS: [&str; 2] = ["~not/known:yet,in.a_preview-x", "0unknown"];

type UnknownInputs = BTreeMap<String, PartlyKnown>;

/// `render` evaluates the unit with the given outputs of its dependencies. Its last call is the one that counts.
pub(crate) fn evaluate(
    root: &Root,
    stage: &Stage,
    outputs: &[Outputs],
    render: &mut dyn FnMut(&[Outputs]) -> Result<Rendered>,
) -> Result<(Rendered, UnknownInputs)> {
    if outputs.iter().flat_map(Outputs::values).all(|output| output.partly_known.is_none()) {
        return Ok((render(outputs)?, UnknownInputs::new()));
    }
    refuse_tests(root, stage, outputs)?;
    let [first, second] = PLACEHOLDERS.map(|placeholder| {
        let filled = outputs.iter().map(|one| with_placeholders(one, placeholder));
        render(&Vec::from_iter(filled)).map_err(|cause| {
            cause.context("its configuration looks into an output that is not known yet")
        })
    });
    let (first, second) = (first?, second?);
    for (part, value) in second.whole.as_object().into_iter().flatten() {
        if !["dependency", "inputs", "locals"].contains(&part.as_str())
            && first.whole[part] != *value
        {
            return Err(problem!("its {part} block depends on an output that is not known yet"));
        }
    }
    let mut unknown = UnknownInputs::new();
    for name in first.inputs.iter().chain(&second.inputs).flat_map(BTreeMap::keys) {
        let value = common_part(&first.whole["inputs"][name], &second.whole["inputs"][name]);
        if value.has_unknown() {
            unknown.insert(name.clone(), value);
        }
    }
    Ok((second, unknown))
}

/// `root` is the module that Terragrunt has made, and `added` what it adds to the engine's environment.
pub(crate) fn add_unknown_inputs(root: &mut Root, inputs: UnknownInputs, added: &EngineEnv) {
    let module = root.module();
    for (name, mut value) in inputs {
        let Some(declared) = module.variables.get(&name) else { continue };
        // Without a type, a variable gets its value as one string of JSON.
        if !declared.contains_key("type") {
            value = PartlyKnown::Unknown;
        }
        if added.variables().contains_key(&format!("TF_VAR_{name}")) {
            root.settings.preview.get_or_insert_default().unknown_variables.insert(name, value);
        }
    }
}

/// A comparison comes out the same for both placeholders, and would pass for known.
fn refuse_tests(root: &Root, stage: &Stage, outputs: &[Outputs]) -> Result<()> {
    let all = outputs
        .iter()
        .flatten()
        .filter_map(|(name, it)| Some((name.clone(), it.partly_known.clone()?)));
    let all = Vec::from_iter(all.map(|output| PartlyKnown::Object([output].into())));
    let names = root
        .manifest
        .files
        .keys()
        .filter(|name| name.ends_with(".hcl") && !name.ends_with(LOCK_FILE));
    for name in names {
        for TestedOutput { place, path, tests_value } in
            tested_outputs(&DiskTree(stage.top.clone()), name)?
        {
            if all.iter().any(|outputs| meets_unknown(outputs, &path, tests_value)) {
                return Err(problem!("this tests an output that is not known yet").at(place));
            }
        }
    }
    Ok(())
}

/// Whether the path leads into an unknown. With `counts_end`, also whether there is one where it ends.
fn meets_unknown(value: &PartlyKnown, path: &[Option<String>], counts_end: bool) -> bool {
    let Some((step, rest)) = path.split_first() else { return counts_end && value.has_unknown() };
    match value {
        PartlyKnown::Known { .. } => false,
        PartlyKnown::Unknown => true,
        PartlyKnown::List(items) => items.iter().any(|item| meets_unknown(item, rest, counts_end)),
        PartlyKnown::Object(members) => members.iter().any(|(name, member)| {
            step.as_ref().is_none_or(|step| step == name) && meets_unknown(member, rest, counts_end)
        }),
    }
}

fn with_placeholders(outputs: &Outputs, placeholder: &str) -> Outputs {
    let (mut outputs, mut count) = (outputs.clone(), 0);
    for output in outputs.values_mut() {
        if let Some(partly_known) = &output.partly_known {
            let value = fill(partly_known, placeholder, &mut count);
            (output.kind, output.value) = (type_of(&value).to_string(), value.to_string());
        }
    }
    outputs
}

/// No two unknowns get the same text, or a set of them would shrink.
fn fill(value: &PartlyKnown, placeholder: &str, count: &mut usize) -> Value {
    match value {
        PartlyKnown::Known { value, .. } => serde_json::from_str(value).unwrap_or_default(),
        PartlyKnown::Unknown => {
            *count += 1;
            format!("{placeholder}{count}{placeholder}").into()
        }
        PartlyKnown::List(items) => {
            items.iter().map(|item| fill(item, placeholder, count)).collect()
        }
        PartlyKnown::Object(members) => {
            members.iter().map(|(name, member)| (name, fill(member, placeholder, count))).collect()
        }
    }
}

fn type_of(value: &Value) -> Value {
    match value {
        Value::Null => json!("dynamic"),
        Value::Bool(_) => json!("bool"),
        Value::Number(_) => json!("number"),
        Value::String(_) => json!("string"),
        Value::Array(items) => json!(["tuple", Vec::from_iter(items.iter().map(type_of))]),
        Value::Object(members) => {
            let types = members.iter().map(|(name, member)| (name.clone(), type_of(member)));
            json!(["object", Map::from_iter(types)])
        }
    }
}

fn common_part(first: &Value, second: &Value) -> PartlyKnown {
    match (first, second) {
        _ if first == second => PartlyKnown::untyped(first),
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => PartlyKnown::List(
            one.iter().zip(other).map(|(one, other)| common_part(one, other)).collect(),
        ),
        (Value::Object(one), Value::Object(other)) if one.keys().eq(other.keys()) => {
            let member =
                |(name, value): (&String, _)| (name.clone(), common_part(value, &other[name]));
            PartlyKnown::Object(one.iter().map(member).collect())
        }
        _ => PartlyKnown::Unknown,
    }
}
