//! What `plan -out` notes of each root, so that `apply <dir>` can tell what has changed since.

use super::{
    store::{self, RECORD_FORMAT, Record, RootRecord},
    summary::Summary,
    written_by_stack,
};
use crate::{
    graph::{Graph, RootId},
    jobs::{Jobs, Outcome},
    options::Options,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_base::{Label, Result, os, random};
use tf_member::Members;
use tf_protocol::member::{Basis, Report, StateVersion, Task};

pub type Bases = BTreeMap<Label, Basis>;

/// A root that cannot say is left out. It cannot be planned either, and will tell why then.
pub fn record_bases(
    members: &Members,
    graph: &Graph,
    selected: &BTreeSet<RootId>,
    dir: &Path,
    options: &Options,
) -> Result<Bases> {
    let roots: Vec<_> =
        selected.iter().map(|&id| &graph.roots[id]).filter(|root| !root.is_unbuilt).collect();
    let ignored = written_by_stack(members, dir, options);
    let executables: Vec<_> = roots.iter().map(|root| &root.executable).collect();
    let answers = members.ask(&executables, |_| Task::RecordBasis { ignored: ignored.clone() })?;
    let mut bases = Bases::new();
    for (root, answer) in roots.into_iter().zip(answers) {
        if let Ok(Some(Report::Basis(basis))) = answer.result {
            bases.insert(root.label.clone(), basis);
        }
    }
    Ok(bases)
}

/// Makes the directory a review, once its plans and summaries are there.
pub fn finish(
    members: &Members,
    graph: &Graph,
    jobs: &Jobs,
    summary: &Summary,
    mut bases: Bases,
    dir: &Path,
    options: &Options,
) -> Result<()> {
    let (mut used_outputs, mut states) =
        (jobs.all_used_outputs(graph), state_versions(members, graph, jobs)?);
    let mut roots = BTreeMap::new();
    for root in &summary.roots {
        let record = RootRecord {
            status: root.status,
            plan_sha256: root.plan.as_ref().map(|plan| plan.sha256.clone()),
            basis: bases.remove(&root.label),
            used_outputs: used_outputs.remove(&root.label).unwrap_or_default(),
            state: states.remove(&root.label),
            left_states: graph.roots[graph.id(&root.label)].left_states.clone(),
        };
        roots.insert(root.label.clone(), record);
    }
    let record = Record {
        format: RECORD_FORMAT,
        id: random::hex(16)?,
        destroy: options.destroys(),
        refresh: options.engine.refresh,
        refresh_only: options.engine.refresh_only,
        has_variable_files: !options.var_file.is_empty(),
        roots,
    };
    store::finish(dir, &record)
}

/// A root that was planned has told its own. Those that are to be planned later are asked now.
fn state_versions(
    members: &Members,
    graph: &Graph,
    jobs: &Jobs,
) -> Result<BTreeMap<Label, StateVersion>> {
    let (mut versions, mut unplanned) = (BTreeMap::new(), Vec::new());
    for job in jobs.all.iter().filter(|job| job.is_asked_for) {
        let root = &graph.roots[job.root];
        versions.extend(job.state_version.clone().map(|version| (root.label.clone(), version)));
        let is_planned_later = matches!(job.outcome, Some(Outcome::Waiting(_) | Outcome::Excluded));
        if is_planned_later && !root.is_unbuilt && !os::has_been_interrupted() {
            unplanned.push(root);
        }
    }
    let executables: Vec<_> = unplanned.iter().map(|root| &root.executable).collect();
    for (root, answer) in
        unplanned.iter().zip(members.ask(&executables, |_| Task::ReadStateVersion)?)
    {
        // One that cannot tell may have a backend that does not exist yet.
        if let Ok(Some(Report::StateVersion(version))) = answer.result {
            versions.insert(root.label.clone(), version);
        }
    }
    Ok(versions)
}
