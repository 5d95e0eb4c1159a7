//! What `plan -out` notes of each root, so that `apply <dir>` can tell what has changed since.

use super::{
    store::{self, RECORD_FORMAT, Record, RootRecord},
    summary::Summary,
    written_by_stack,
};
use crate::{
    choice::Choice,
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
use tf_stage::seal::Recipients;

/// What the roots are planned from.
#[derive(Default)]
pub struct Bases {
    /// In milliseconds since 1970.
    time: i64,
    roots: BTreeMap<Label, Basis>,
}

/// A root that cannot say is left out. It cannot be planned either, and will tell why then.
pub fn record_bases(
    members: &Members,
    graph: &Graph,
    selected: &BTreeSet<RootId>,
    dir: &Path,
    options: &Options,
) -> Result<Bases> {
    let (ids, executables) = graph.built(selected.iter().copied());
    let ignored = written_by_stack(members, dir, options);
    let answers = members.ask(&executables, |_| Task::RecordBasis { ignored: ignored.clone() })?;
    let mut bases = Bases { time: jiff::Timestamp::now().as_millisecond(), ..Bases::default() };
    for (id, answer) in ids.into_iter().zip(answers) {
        if let Ok(Some(Report::Basis(basis))) = answer.result {
            bases.roots.insert(graph.roots[id].label.clone(), basis);
        }
    }
    Ok(bases)
}

/// Makes the directory a review, once its plans and summaries are there.
pub fn finish(
    members: &Members,
    choice: &Choice,
    jobs: &Jobs,
    summary: &Summary,
    mut bases: Bases,
    dir: &Path,
    options: &Options,
) -> Result<()> {
    let graph = &choice.graph;
    let mut states = state_versions(members, graph, jobs)?;
    let mut roots = BTreeMap::new();
    for root in &summary.roots {
        let id = graph.repo.id(&root.label);
        let job = jobs.of_root(id);
        let record = RootRecord {
            status: root.status,
            plan_sha256: root.plan.as_ref().map(|plan| plan.sha256.clone()),
            preview_sha256: (root.preview.as_ref().and_then(|preview| preview.saved.as_ref()))
                .map(|saved| saved.sha256.clone()),
            basis: bases.roots.remove(&root.label),
            used_outputs: job.map(|job| jobs.used_outputs(graph, job, None)).unwrap_or_default(),
            reads: job
                .map(|job| jobs.writers(job).map(|id| graph.roots[id].label.clone()).collect()),
            state: states.remove(&root.label),
            left_states: graph.roots[id].left_states.clone(),
            wave: graph.roots[id].wave,
            removed_at: graph.roots[id].removed_at.clone(),
            goes_after: (graph.roots[id].goes_after.iter())
                .map(|&earlier| graph.roots[earlier].label.clone())
                .collect(),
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
        planned_at: bases.time,
        pending: choice.pending.clone(),
        sealed_to: Recipients::from_environment()?,
        roots,
    };
    store::finish(dir, &record)
}

/// A root that was planned or previewed has told its own. Those that are to be planned later are asked now.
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
        if is_planned_later && job.state_version.is_none() && !os::has_been_interrupted() {
            unplanned.push(job.root);
        }
    }
    let (ids, executables) = graph.built(unplanned);
    for (id, answer) in ids.into_iter().zip(members.ask(&executables, |_| Task::ReadStateVersion)?)
    {
        // One that cannot tell may have a backend that does not exist yet.
        if let Ok(Some(Report::StateVersion(version))) = answer.result {
            versions.insert(graph.roots[id].label.clone(), version);
        }
    }
    Ok(versions)
}
