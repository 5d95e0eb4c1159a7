//! What the engine reports of state and plans. Each sensitive value in it is noted as a secret.

use crate::{Target, backend, invocation::Invocation, secrets::Secrets};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use std::{collections::BTreeMap, path::Path};
use tf_engine::Session;
use tf_manifest::member::{Counts, Output, Outputs, Planned};

#[derive(Deserialize)]
struct InState {
    sensitive: bool,
    #[serde(rename = "type")]
    kind: Value,
    value: Box<RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    variables: BTreeMap<String, Value>,
    resource_changes: Vec<Resource>,
    output_changes: BTreeMap<String, Change>,
}

#[derive(Deserialize)]
struct Resource {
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
}

pub fn of_state(
    target: &Target,
    session: &mut Session,
    invocation: &Invocation,
) -> Result<Outputs> {
    let state = invocation.values("state-out").last().or(invocation.values("state").last());
    let state = state.map(|file| format!("-state={file}"));
    target.findings.borrow_mut().outputs = None;
    let found: BTreeMap<String, InState> =
        query(target, session, invocation, &["output", "-json"], state)?;
    let output = |InState { sensitive, kind, value }| Output {
        sensitive,
        kind: kind.to_string(),
        value: compact(value.get()),
    };
    let outputs: Outputs = found.into_iter().map(|(name, found)| (name, output(found))).collect();

    let mut findings = target.findings.borrow_mut();
    outputs
        .values()
        .filter(|output| output.sensitive)
        .for_each(|output| findings.sensitive.add_json(&output.value));
    findings.outputs = Some(outputs.clone());
    drop(findings);
    if target.transcript.is_some() {
        let _ = resources_in_state(target, session, invocation);
    }
    Ok(outputs)
}

pub fn of_plan(
    target: &Target,
    session: &mut Session,
    invocation: &Invocation,
    file: &Path,
) -> Result<Planned> {
    let plan: Plan = query(
        target,
        session,
        invocation,
        &["show", "-json"],
        Some(file.to_string_lossy().into()),
    )?;
    let secrets = &mut target.findings.borrow_mut().sensitive;
    let variables =
        target.manifest.sensitive_variables.iter().filter_map(|name| plan.variables.get(name));
    variables.for_each(|variable| secrets.add_value(&variable["value"]));
    for change in plan
        .output_changes
        .values()
        .chain(plan.resource_changes.iter().map(|resource| &resource.change))
    {
        add_marked(secrets, &change.before, &change.before_sensitive);
        add_marked(secrets, &change.after, &change.after_sensitive);
    }
    let count = |action: &str| {
        let managed = plan.resource_changes.iter().filter(|resource| resource.mode == "managed");
        managed
            .filter(|resource| resource.change.actions.iter().any(|planned| planned == action))
            .count()
    };
    let changing = plan.output_changes.iter().filter(|(_, change)| change.actions != ["no-op"]);
    Ok(Planned {
        state: None,
        has_changes: true,
        counts: Counts {
            added: count("create"),
            changed: count("update"),
            destroyed: count("delete"),
        },
        changing_outputs: changing.map(|(name, _)| name.clone()).collect(),
    })
}

/// `marks` has the shape of `value`, with `true` for each sensitive part.
fn add_marked(secrets: &mut Secrets, value: &Value, marks: &Value) {
    match marks {
        Value::Bool(true) => secrets.add_value(value),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, marks)| add_marked(secrets, &value[index], marks)),
        Value::Object(members) => {
            members.iter().for_each(|(name, marks)| add_marked(secrets, &value[name], marks))
        }
        _ => {}
    }
}

/// How many there are.
pub fn resources_in_state(
    target: &Target,
    session: &mut Session,
    invocation: &Invocation,
) -> Result<usize> {
    fn items(list: &Value) -> &[Value] {
        list.as_array().map_or(&[], Vec::as_slice)
    }
    /// State wraps a value whose type the schema leaves open.
    fn bare(value: &Value) -> &Value {
        let is_wrapped =
            value.as_object().is_some_and(|members| members.keys().eq(["type", "value"]));
        if is_wrapped { &value["value"] } else { value }
    }
    let state: Value = query(target, session, invocation, &["state", "pull"], None)?;
    for instance in
        items(&state["resources"]).iter().flat_map(|resource| items(&resource["instances"]))
    {
        for path in items(&instance["sensitive_attributes"]) {
            let value =
                items(path).iter().fold(&instance["attributes"], |value, step| {
                    match bare(&step["value"]) {
                        Value::String(name) => bare(&value[name]),
                        index => {
                            bare(&value[index.as_u64().map_or(usize::MAX, |index| index as usize)])
                        }
                    }
                });
            target.findings.borrow_mut().sensitive.add_value(value);
        }
    }
    Ok(items(&state["resources"]).len())
}

/// Runs a command of our own choosing, which the user's `TF_CLI_ARGS` are not meant for.
fn query<T: DeserializeOwned>(
    target: &Target,
    session: &mut Session,
    invocation: &Invocation,
    words: &[&str],
    last: Option<String>,
) -> Result<T> {
    let mut command = session.command();
    for name in session.env.variables().keys().filter(|name| name.starts_with("TF_CLI_ARGS")) {
        command.env_remove(name);
    }
    let said = session.capture(
        command
            .args(words)
            .arg("-no-color")
            .args(backend::early_flags(target, invocation))
            .args(last),
    )?;
    let what = format!("{} {}", target.manifest.engine, words.join(" "));
    ensure!(said.code == 0, "{what} failed\n{}", said.stderr.trim_end());
    // Where there is no state, `state pull` prints nothing.
    let json = Some(said.stdout.trim()).filter(|json| !json.is_empty()).unwrap_or("{}");
    // A parser's message might quote a value.
    serde_json::from_str(json).ok().with_context(|| format!("{what} printed something unexpected"))
}

/// JSON on one line, with every digit of its numbers. A string in it holds no raw line break.
fn compact(json: &str) -> String {
    json.lines().map(str::trim).collect()
}
