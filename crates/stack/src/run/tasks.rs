//! What each job asks of its root, which in `apply <dir>` depends on what the review says of it.

use super::Run;
use crate::{
    jobs::{JobId, Outcome},
    review::{NewPlan, Reviewed, store},
};
use tf_base::{Result, problem};
use tf_protocol::member::{Change, Goal, Planned, StateVersion, Task};

impl Run<'_> {
    pub(super) fn task(&self, id: JobId) -> Result<Task> {
        let (job, options) = (&self.jobs.all[id], self.options);
        let root = &self.graph.roots[job.root];
        // A root that is built can give its outputs, whatever it lacks itself.
        if let Some(fault) =
            root.fault.as_ref().filter(|_| !job.only_reads || root.executable.is_none())
        {
            return Err(fault.clone());
        }
        let read_outputs = Task::ReadOutputs { finds_secrets: self.jobs.is_source(id) };
        if job.only_reads {
            return Ok(if job.is_asked_for { Task::ShowOutputs } else { read_outputs });
        }
        if let Some(review) = &self.review {
            review.refuse_changed_outputs(self.root_label(id), |instead| {
                self.jobs.used_outputs(self.graph, id, instead)
            })?;
        }
        if self.is_done_in_review(id) {
            return Ok(read_outputs);
        }
        let goal = self.goal(id)?;
        let cover = self.covers.get(&root.label).filter(|_| matches!(goal, Goal::Apply));
        Ok(Task::Change(Change {
            approved: cover.and_then(|cover| cover.clone().ok()),
            goal,
            destroy: self.destroys(id),
            counts_as: options.counts_as(self.destroys(id)),
            allows_own_plan_file: !options.may_leave_unapproved()
                && !options.engine.refresh_only
                && !self.destroys(id),
            flags: options.engine_flags(),
            tracks_state: self.review.is_some(),
            is_summarised: !options.summary_files().is_empty(),
            gives_outputs: self.jobs.is_source(id),
            gives_forecast: self.jobs.gives_forecast(id),
            lists_kept_objects: self.may_move_objects(),
            upstream: root.removed_at.is_none().then(|| self.jobs.inputs(self.graph, id)),
            applying_lock: self.members.launch.workspace().filter(|_| options.applies()),
            shared_schemas: self.shared_schemas.clone(),
        }))
    }

    fn goal(&self, id: JobId) -> Result<Goal> {
        let label = self.root_label(id);
        Ok(match (self.review.as_ref().map(|review| review.of(label)), self.out_dir()) {
            (Some(Reviewed::Failed), _) => {
                return Err(problem!("it could not be planned for the review")
                    .fix("mend that, and plan again"));
            }
            (Some(Reviewed::Saved { file, has_changes }), _)
                if !self.jobs.all[id].is_planned_again =>
            {
                Goal::ApplySaved { file, has_changes }
            }
            _ if self.options.applies() => Goal::Apply,
            _ if self.is_preview(id) => self.preview_goal(id),
            (_, Some(dir)) => Goal::Save(dir.join(store::plan_file(label))),
            (_, None) => Goal::Look,
        })
    }

    /// Whether an earlier run has applied what the review has for it, so that only its outputs are read.
    pub(super) fn is_done_in_review(&self, id: JobId) -> bool {
        self.review.as_ref().is_some_and(|review| review.is_applied(self.root_label(id)))
    }

    /// For a plan that has been made in this run. Without a review, every plan is.
    pub(super) fn is_covered_by_review(&mut self, id: JobId, planned: &Planned) -> bool {
        let &Planned { has_changes, has_empty_state, .. } = planned;
        let label = self.root_label(id);
        let Some(review) = &mut self.review else { return true };
        self.jobs.all[id].state_version.as_ref().is_some_and(|state| {
            review.admit(label, &NewPlan { has_changes, has_empty_state, state })
        })
    }

    /// Whether its plan is a saved one, and its state has been written since.
    pub(super) fn has_outdated_plan(&self, id: JobId) -> bool {
        let then = self.review.as_ref().and_then(|review| review.state_of(self.root_label(id)));
        let (Some(then), Some(now)) = (then, &self.jobs.all[id].state_version) else {
            return false;
        };
        then.serial != now.serial && self.running.get(&id).is_some_and(|job| job.has_saved_plan)
    }

    pub(super) fn note_own_state(&mut self, id: JobId, state: StateVersion) {
        let label = self.root_label(id);
        if let Some(review) = &mut self.review {
            review.note_own_state(label, state);
        }
    }

    /// Notes that a job has ended, and puts its outcome into the review's terms.
    pub(super) fn settle_in_review(&mut self, id: JobId) {
        let (label, destroys) = (self.root_label(id), self.destroys(id));
        let Some(review) = self.review.as_mut().filter(|_| !self.jobs.all[id].only_reads) else {
            return;
        };
        let job = &mut self.jobs.all[id];
        match job.outcome {
            Some(Outcome::Read) if review.has_no_changes(label) => {
                job.outcome = Some(Outcome::Unchanged)
            }
            Some(Outcome::Read) => job.outcome = Some(Outcome::AppliedBefore),
            Some(Outcome::Destroyed) => review.note_applied(label),
            Some(Outcome::Applied | Outcome::Unchanged) => {
                let state = job.state_version.clone();
                // If the run is killed before the rest of its cycle is done, the next must not pass it over.
                if destroys || self.jobs.is_settled(self.graph, id) {
                    review.note_applied(label);
                } else {
                    review.note_outdated(label, state);
                }
            }
            _ => {}
        }
    }

    /// For the roots that have ended before the rest of their cycle.
    pub(super) fn note_settled_in_review(&mut self) {
        let Some(review) = &mut self.review else { return };
        for (id, job) in self.jobs.all.iter().enumerate() {
            let label = &self.graph.roots[job.root].label;
            if self.jobs.is_settled(self.graph, id) && !review.is_applied(label) {
                review.note_applied(label);
            }
        }
    }
}
