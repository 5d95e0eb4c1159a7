//! The outputs that a job takes from others.

use super::{Goal, Job, JobId, Jobs, Outcome};
use crate::graph::{Graph, RootId};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, digest};
use tf_protocol::member::{Absence, OutputNames, OutputValue, Outputs};

/// For each upstream, a digest of those of its outputs that a root uses.
pub type UsedOutputs = BTreeMap<Label, String>;

impl Jobs {
    /// The roots whose outputs are absent or about to change, so that a plan would be untrue.
    pub(super) fn awaited(&self, graph: &Graph, job: &Job) -> BTreeSet<RootId> {
        let mut awaited = BTreeSet::new();
        if !matches!(self.goal, Goal::Plan | Goal::Drift) || job.only_reads {
            return awaited;
        }
        let root = &graph.repo.roots()[job.root];
        for (variable, source) in &root.upstreams.inputs_from {
            let giver = &self.all[job.sources[&graph.repo.id(&source.binary)]];
            let is_awaited = match &giver.planned {
                // An absent output that no plan would create is null or an error, which the root reports.
                Some(planned) if self.goal == Goal::Plan => {
                    planned.changing_outputs.contains(&source.output)
                }
                None if matches!(giver.outcome, Some(Outcome::Waiting(_))) => true,
                _ => giver.output(&source.output).is_none_or(|output| {
                    output.absence.is_some()
                        && !root.description.optional_variables.contains(variable)
                }),
            };
            if is_awaited {
                awaited.insert(giver.root);
            }
        }
        for (&writer, used) in job.reads.iter().filter(|(writer, _)| job.needs.contains(writer)) {
            if self.goal == Goal::Plan && self.all[writer].may_change(used) {
                awaited.insert(self.all[writer].root);
            }
        }
        awaited
    }

    /// It leaves out sensitive values, which could be guessed from their digest.
    /// `instead` stands for the outputs that it uses of each upstream's state.
    pub fn used_outputs(
        &self,
        graph: &Graph,
        id: JobId,
        instead: Option<&OutputNames>,
    ) -> UsedOutputs {
        let (job, mut used) = (&self.all[id], UsedOutputs::new());
        for &need in &job.needs {
            let (upstream, read) = (&self.all[need], instead.or(job.reads.get(&need)));
            let label = &graph.roots[upstream.root].label;
            let taken = self.taken(graph, id, need);
            let is_used = |name: &String| {
                taken.contains(name) || read.is_some_and(|names| names.contains(name))
            };
            let Some(outputs) = &upstream.outputs else { continue };
            let mut parts = Vec::new();
            for (name, output) in outputs {
                if is_used(name) && output.absence.is_none() && !output.sensitive {
                    parts.extend([name.as_str(), output.value.as_str()]);
                }
            }
            used.insert(label.clone(), digest::fingerprint(&parts));
        }
        used
    }

    /// The outputs of `giver` that a job's `inputs_from` names.
    pub(super) fn taken(&self, graph: &Graph, id: JobId, giver: JobId) -> OutputNames {
        let all = graph.repo.roots()[self.all[id].root].upstreams.inputs_from.values();
        let taken = all.filter(|taken| taken.binary == *graph.repo.label(self.all[giver].root));
        OutputNames::Only(taken.map(|taken| taken.output.clone()).collect())
    }

    /// Whether another job takes outputs from this one.
    pub fn is_source(&self, id: JobId) -> bool {
        self.all.iter().any(|job| job.sources.values().any(|&source| source == id))
    }

    /// The outputs that a job takes and no others, by their root's label.
    pub fn inputs(&self, graph: &Graph, id: JobId) -> BTreeMap<Label, Outputs> {
        let (job, mut inputs) = (&self.all[id], BTreeMap::<_, Outputs>::new());
        for source in graph.repo.roots()[job.root].upstreams.inputs_from.values() {
            let giver = graph.repo.id(&source.binary);
            let found =
                match self.coming_outputs(giver).filter(|_| job.previewed_after.contains(&giver)) {
                    Some(coming) => coming
                        .get(&source.output)
                        .cloned()
                        .or(Some(OutputValue::absent(Absence::IsNull))),
                    None => self.all[job.sources[&giver]].output(&source.output),
                };
            inputs
                .entry(source.binary.clone())
                .or_default()
                .extend(found.map(|output| (source.output.clone(), output)));
        }
        inputs
    }
}

impl Job {
    /// For a job that only plans: whether applying the root may change any of these outputs.
    pub(super) fn may_change(&self, used: &OutputNames) -> bool {
        let mut changing = self.planned.iter().flat_map(|planned| &planned.changing_outputs);
        changing.any(|name| used.contains(name))
            || (self.planned.is_none() && matches!(self.outcome, Some(Outcome::Waiting(_))))
    }

    /// An output that the root declares.
    fn output(&self, name: &str) -> Option<OutputValue> {
        if let Some(output) = self.outputs.as_ref()?.get(name) {
            return Some(output.clone());
        }
        // State that is up to date lacks only what is null.
        let is_settled = self.outcome == Some(Outcome::Applied)
            || !self.planned.as_ref()?.changing_outputs.contains(name);
        if is_settled { Some(OutputValue::absent(Absence::IsNull)) } else { None }
    }
}
