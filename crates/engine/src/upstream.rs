//! Turns other roots' outputs into a target's inputs.

use crate::{
    member::Members,
    os,
    report::{self, word},
};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeMap;
use tf_manifest::{
    Manifest, OutputOf, Problem, Problems, Settings,
    member::{Outputs, Report, Task},
};

/// Drops the entries of `inputs_from` that a command does not need if it only reaches state.
pub fn keep_early(manifest: &Manifest, settings: &mut Settings) {
    settings.inputs_from.retain(|name, _| manifest.early_variables.contains(name));
}

/// Reads the outputs that `inputs_from` names from their roots' state, and adds them to `inputs`.
pub fn read(members: &Members, manifest: &Manifest, settings: &mut Settings) -> Result<()> {
    // An interrupt is to end the run in order, with its evidence.
    let mut supervisor = os::Supervisor::start()?;
    let sources = settings.inputs_from.values();
    let binaries: BTreeMap<_, _> =
        sources.map(|source| (&source.binary, &*source.executable)).collect();
    let outcomes =
        members.ask(&Vec::from_iter(binaries.values().copied()), || Task::ReadOutputs)?;
    ensure!(!supervisor.is_interrupted(), "interrupted");
    let mut upstream = BTreeMap::new();
    for (label, outcome) in binaries.into_keys().zip(outcomes) {
        match outcome {
            Ok(Report::Outputs(outputs)) => drop(upstream.insert(label.clone(), outputs)),
            other => {
                let said = other.err().unwrap_or_default();
                said.lines().for_each(|line| report::print(format_args!("{label} | {line}")));
                bail!(
                    "the outputs of {label} cannot be read\n  fix: see the message above, and try bazel run {} -- output",
                    word(label)
                );
            }
        }
    }
    Ok(supply(manifest, settings, &upstream)?)
}

/// Adds to `inputs` each output that `upstream` has, and reports the others.
pub fn supply(
    manifest: &Manifest,
    settings: &mut Settings,
    upstream: &BTreeMap<String, Outputs>,
) -> Result<(), Problems> {
    let mut problems = Vec::new();
    for (name, source) in &settings.inputs_from {
        let OutputOf { binary, output, .. } = source;
        match upstream.get(binary).and_then(|outputs| outputs.get(output)) {
            None => problems.push(
                Problem::new(format!("var.{name} takes the output {output:?} of {binary}, whose state does not have it"))
                    .fix(format!(
                        "bazel run {} -- apply\nIf that is done, check the output's name and that the root keeps its state. A null output is never stored",
                        word(binary)
                    )),
            ),
            Some(found) if found.sensitive && !manifest.sensitive_variables.contains(name) => {
                problems.push(exposure(&manifest.label, name, source));
            }
            Some(found) => drop(settings.inputs.insert(name.clone(), found.value.clone())),
        }
    }
    Problems::check(problems)
}

/// The engine would print a sensitive output that reaches a plain variable.
pub fn exposure(
    label: &str,
    variable: &str,
    OutputOf { binary, output, .. }: &OutputOf,
) -> Problem {
    Problem::new(format!(
        "the output {output:?} of {binary} is sensitive, but var.{variable} of {label} is not"
    ))
    .fix("add sensitive = true to that variable, so that plans hide its value")
}
