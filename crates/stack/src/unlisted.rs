//! Builds the roots of `//terraform:stack`. No target depends on them, so their visibility does not matter.

use crate::graph::{Graph, RootId};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Result, problem};
use tf_member::Members;
use tf_protocol::RunfilesKey;
use tf_repo::Survey;
use tf_workspace::Bazel;

/// Builds the selected roots, and those whose outputs they take. One that cannot be built keeps its edges.
pub fn build(
    members: &mut Members,
    bazel: &Bazel,
    graph: &mut Graph,
    selected: &BTreeSet<RootId>,
) -> Result<()> {
    let sources = selected.iter().flat_map(|&id| graph.repo.sources(id));
    build_with(members, [bazel, bazel], graph, &sources.chain(selected.iter().copied()).collect())
}

/// Builds the roots of which the survey cannot tell enough, so that they can describe themselves. No provider
/// is fetched for them. `fetch_scope` is the label of the setting for that.
///
/// Terragrunt takes a while for each unit. So unless `wants_all_states`, units are asked only if that may give an edge.
pub fn build_to_describe(
    members: &mut Members,
    bazel: &Bazel,
    graph: &mut Graph,
    survey: &Survey,
    fetch_scope: &str,
    wants_all_states: bool,
) -> Result<()> {
    let wants_units =
        wants_all_states || graph.repo.ids().any(|id| !graph.repo.reads(id).doubts.is_empty());
    let mut asked = BTreeSet::new();
    for root in &survey.roots {
        if root.left_to_build.is_some() || (root.is_unit() && wants_units) {
            asked.insert(graph.repo.id(&root.label));
        }
    }
    // What is built this way cannot plan, so it must not take the place of what `bazel-bin` has.
    let apart = bazel
        .with_flags(&["--platform_suffix=described", "--experimental_convenience_symlinks=ignore"]);
    let builder = apart.with_flags(&[&format!("--{fetch_scope}=modules")]);
    build_with(members, [&builder, &apart], graph, &asked)
}

/// Builds the other roots that have `import` blocks. A run asks them which objects they import, before it
/// destroys one of the same type.
pub fn build_importers(members: &mut Members, bazel: &Bazel, graph: &mut Graph) -> Result<()> {
    let mut labels = BTreeSet::new();
    for (root, known) in graph.roots.iter().zip(graph.repo.roots()) {
        let is_untried =
            root.executable.is_none() && root.fault.is_none() && root.removed_at.is_none();
        if is_untried && !known.description.import_targets.is_empty() {
            labels.insert(root.label.clone());
        }
    }
    for (label, executable) in build_apart(members, bazel, &labels)? {
        let id = graph.repo.id(&label);
        graph.roots[id].executable = Some(executable);
    }
    Ok(())
}

/// Gives an executable for each of these binaries that can be built. The graph does not learn of them.
pub fn build_apart(
    members: &mut Members,
    bazel: &Bazel,
    labels: &BTreeSet<Label>,
) -> Result<BTreeMap<Label, RunfilesKey>> {
    build_labels(members, [bazel, bazel], labels)
}

fn build_with(
    members: &mut Members,
    bazels: [&Bazel; 2],
    graph: &mut Graph,
    ids: &BTreeSet<RootId>,
) -> Result<()> {
    let labels = ids.iter().map(|&id| graph.roots[id].label.clone()).collect();
    let mut executables = build_labels(members, bazels, &labels)?;
    for &id in ids {
        let root = &mut graph.roots[id];
        root.executable = executables.remove(&root.label);
        if root.executable.is_none() {
            root.fault = Some(problem!("it cannot be built").fix("see Bazel's messages"));
        }
    }
    Ok(())
}

/// `finder` tells where `builder` has put the executables. That command takes none of our own flags.
fn build_labels(
    members: &mut Members,
    [builder, finder]: [&Bazel; 2],
    labels: &BTreeSet<Label>,
) -> Result<BTreeMap<Label, RunfilesKey>> {
    let mut executables = BTreeMap::new();
    if labels.is_empty() {
        return Ok(executables);
    }
    for (label, program) in finder.executables(&builder.build_what_it_can(labels)?)? {
        let key = RunfilesKey::new(label.as_str());
        members.built.insert(key.clone(), program);
        executables.insert(label, key);
    }
    Ok(executables)
}
