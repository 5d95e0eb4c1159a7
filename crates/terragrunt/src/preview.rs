//! Finds out which of a unit's inputs follow from outputs that are not known yet.
//!
//! Terragrunt cannot be given an unknown. So it evaluates the unit twice, with other placeholders each time.
//! What comes out the same is known, and what differs is not. No placeholder reaches the plan, because the
//! preview takes each variable that would get one out of the module.

use crate::configuration;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::{Result, problem, text};
use tf_config::{
    MemoryTree,
    rewrite::{
        self,
        unit::{OutputUse, Target, dependency_paths},
    },
    unit::dependency_dir,
};
use tf_deploy::Root;
use tf_engine::{EngineEnv, terragrunt::Rendered};
use tf_protocol::{Unit, member::Outputs, preview::PartlyKnown};
use tf_stage::Stage;

const PLACEHOLDERS: [&str; 2] = ["not-known-yet", "unknown"];

/// By the number of each stub.
type GivenOutputs = BTreeMap<usize, Outputs>;

type UnknownInputs = BTreeMap<String, PartlyKnown>;

/// `render` evaluates the unit with the given outputs of its dependencies. Its last call is the one that counts.
pub(crate) fn evaluate(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    outputs: &GivenOutputs,
    render: &mut dyn FnMut(&GivenOutputs) -> Result<Rendered>,
) -> Result<(Rendered, UnknownInputs)> {
    if outputs.values().flat_map(Outputs::values).all(|output| output.partly_known.is_none()) {
        return Ok((render(outputs)?, UnknownInputs::new()));
    }
    let mut files = configuration::read(root, &configuration::outline(unit, stage), stage)?;
    files.files.retain(|name, content| {
        !name.ends_with(".json") && text::decode(content).contains("dependency")
    });
    let [first, second] = PLACEHOLDERS.map(|placeholder| {
        rewrite_files(&files, unit, stage, outputs, placeholder)?;
        let filled = outputs.iter().map(|(at, one)| (*at, with_placeholders(one, placeholder)));
        render(&filled.collect()).map_err(|cause| {
            cause.context("it needs an output that is not known yet for more than an input")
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

fn rewrite_files(
    tree: &MemoryTree,
    unit: &Unit,
    stage: &Stage,
    outputs: &GivenOutputs,
    placeholder: &str,
) -> Result<()> {
    let mut paths = Vec::new();
    for name in tree.files.keys() {
        for (dependency, written) in dependency_paths(tree, name)? {
            // It counts from the unit in a file that is included, and from the file in one that is read.
            let bases = [unit.dir.as_str(), path::split(name).0];
            let dirs =
                bases.into_iter().filter_map(|base| dependency_dir(&written, &stage.top, base));
            paths.extend(dirs.map(|dir| (dependency.clone(), dir)));
        }
    }
    let target_of = |used: &OutputUse| {
        let written = paths.iter().filter(|(name, _)| Some(name) == used.dependency.as_ref());
        let dirs = Vec::from_iter(written.map(|(_, dir)| dir));
        // A dependency whose path is computed may be any of them.
        let meant = outputs
            .iter()
            .filter(|(at, _)| dirs.is_empty() || dirs.contains(&&unit.dependencies[**at]));
        let targets = meant.map(|(_, outputs)| {
            let unknown = outputs
                .iter()
                .filter_map(|(name, it)| Some((name.clone(), it.partly_known.clone()?)));
            follow(&PartlyKnown::Object(unknown.collect()), &used.path)
        });
        targets.max().unwrap_or(Target::Known)
    };
    for name in tree.files.keys() {
        if let Some(new) = rewrite::unit::with_placeholders(tree, name, &target_of, placeholder)? {
            let content = text::encode_like(name, &tree.files[name], &new)?;
            configuration::replace(&stage.own_path(name)?, &content)?;
        }
    }
    Ok(())
}

fn follow(value: &PartlyKnown, path: &[Option<String>]) -> Target {
    let part = match (value, path.first()) {
        _ if !value.has_unknown() => None,
        (_, None) => return Target::HasUnknown,
        (PartlyKnown::Object(members), Some(Some(name))) => members.get(name),
        (PartlyKnown::List(items), Some(Some(index))) => {
            index.parse().ok().and_then(|index: usize| items.get(index))
        }
        _ => return Target::InsideUnknown,
    };
    part.map_or(Target::Known, |part| follow(part, &path[1..]))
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
