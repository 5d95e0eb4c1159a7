//! Which waiting roots can be previewed, and what they are told for that.

use super::{Goal, Job, JobId, Jobs, Outcome};
use crate::graph::{Graph, RootId};
use std::collections::BTreeSet;
use tf_protocol::member::{Outputs, Planned};

impl Jobs {
    /// A root's outputs as its plan or its preview will leave them.
    pub fn coming_outputs(&self, root: RootId) -> Option<&Outputs> {
        self.all[self.of_root(root)?].planned.as_ref()?.coming_outputs.as_ref()
    }

    pub(super) fn can_preview_after(&self, awaited: &BTreeSet<RootId>) -> bool {
        self.goal == Goal::Plan && awaited.iter().all(|&root| self.coming_outputs(root).is_some())
    }

    /// For a root that waits on these, and is not started. `None` if this run makes no previews.
    pub fn why_no_preview(&self, graph: &Graph, awaited: &BTreeSet<RootId>) -> Option<String> {
        let root = *awaited.iter().find(|&&root| self.coming_outputs(root).is_none())?;
        let why = match self.of_root(root).map(|id| &self.all[id]) {
            None => "lacks an output, and is not in this run",
            Some(job) if job.planned.is_none() => "has neither a plan nor a preview",
            Some(_) => "has a plan that does not tell its outputs",
        };
        (self.goal == Goal::Plan).then(|| format!("{} {why}", graph.roots[root].label))
    }

    /// Whether another job may be previewed from this one's plan.
    pub fn gives_forecast(&self, id: JobId) -> bool {
        let may_read = |job: &Job| job.reads.contains_key(&id) || job.may_read.contains(&id);
        self.goal == Goal::Plan && (self.is_source(id) || self.all.iter().any(may_read))
    }
}

impl Job {
    /// Present once it has ended with one.
    pub fn preview(&self) -> Option<&Planned> {
        let is_waiting = matches!(self.outcome, Some(Outcome::Waiting(_)));
        self.planned.as_ref().filter(|_| is_waiting && !self.previewed_after.is_empty())
    }
}
