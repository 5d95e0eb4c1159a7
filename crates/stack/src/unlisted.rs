//! The roots of `//terraform:stack`. No target depends on them, so their visibility does not matter:
//! Bazel builds each by itself, and each says what comes before it.

use crate::graph::{Graph, Root};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use tf_base::{Label, Result, console, problem};
use tf_member::Members;
use tf_protocol::{RootRequest, RunfilesKey};
use tf_repo::Universe;
use tf_workspace::Bazel;

#[derive(Deserialize)]
struct BinaryRequest {
    root: RootRequest,
}

/// Clears `is_whole` if a package cannot be loaded.
pub fn find(bazel: &Bazel, universe: &Universe, is_whole: &mut bool) -> Result<BTreeSet<Label>> {
    let answer = bazel.query(&universe.binaries()?, &["--output=label"])?;
    let labels: BTreeSet<_> = answer.stdout.lines().map(Label::from_canonical).collect();
    if let Some(errors) = answer.errors {
        console::error(&problem!(
            "some roots may be missing, because not all targets can be loaded\n{errors}"
        ));
        *is_whole = false;
    } else if labels.is_empty() {
        return Err(problem!("there is no terraform_binary or tofu_binary among these targets")
            .fix("name all that is in a directory as //dir/..., or run bazel run @rules_terraform//terraform:generate"));
    }
    Ok(labels)
}

/// Builds the roots that `only` leaves, and their upstreams. One that cannot be built stays in the graph.
pub fn build(
    members: &mut Members,
    bazel: &Bazel,
    mut listed: BTreeSet<Label>,
    only: &[String],
) -> Result<Graph> {
    listed.retain(|label| only.is_empty() || only.iter().any(|pattern| label.matches(pattern)));
    let mut roots = BTreeMap::new();
    let mut pending = listed.clone();
    while !pending.is_empty() {
        let built = bazel.build_what_it_can(&pending)?;
        let outputs = bazel.output("info", &["bazel-bin"])?;
        for label in std::mem::take(&mut pending) {
            let mut root = Root::new(label.clone(), listed.contains(&label));
            root.is_unbuilt = !built.contains(&label);
            if !root.is_unbuilt {
                let program = executable_of(Path::new(outputs.trim_end()), &label)?;
                let BinaryRequest { root: request } = members.launch.other(&program).request()?;
                root.executable = RunfilesKey::new(label.as_str());
                (root.inputs_from, root.after) =
                    (request.settings.inputs_from, request.settings.after);
                members.built.insert(root.executable.clone(), program);
            }
            pending.extend(root.declared_upstreams().cloned());
            roots.insert(label, root);
        }
        pending.retain(|label| !roots.contains_key(label));
    }
    Ok(Vec::from_iter(roots.into_values()).into())
}

fn executable_of(outputs: &Path, label: &Label) -> Result<PathBuf> {
    let mut dir = fs_err::canonicalize(outputs)?;
    if !label.is_in_workspace() {
        dir = dir.join("external").join(label.repository());
    }
    Ok(dir.join(label.file_path() + std::env::consts::EXE_SUFFIX))
}
