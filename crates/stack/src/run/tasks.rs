//! What each job asks of its root, which in `apply <dir>` depends on what the review says of it.

use super::{Run, Running};
use crate::{
    jobs::{JobId, Outcome},
    review::{Progress, Reviewed},
};
use tf_base::{Result, problem};
use tf_protocol::member::{Change, Task};

impl Run<'_> {
    pub(super) fn task(&self, id: JobId) -> Result<Task> {
        let (job, options) = (&self.jobs.all[id], self.options);
        if self.graph.roots[job.root].is_unbuilt {
            return Err(problem!("it cannot be built").fix("see Bazel's messages"));
        }
        if job.only_reads {
            return Ok(if job.is_asked_for { Task::ShowOutputs } else { Task::ReadOutputs });
        }
        if let Some(review) = &self.review {
            let label = &self.graph.roots[job.root].label;
            review.refuse_changed_outputs(label, &self.jobs.used_outputs(self.graph, id))?;
        }
        if self.is_done_in_review(id) {
            return Ok(Task::ReadOutputs);
        }
        let saved_plan = match self.reviewed(id) {
            Some(Reviewed::Failed) => {
                return Err(problem!("it could not be planned for the review")
                    .fix("mend that, and plan again"));
            }
            Some(Reviewed::Saved(file)) if !job.is_planned_again => Some(file),
            _ => None,
        };
        Ok(Task::Change(Change {
            destroy: options.destroys(),
            plan_flags: options.plan_flags(),
            apply_flags: options.applies().then(|| options.apply_flags()),
            save_as: self.plan_file(job.root),
            saved_plan,
            tracks_serial: self.review.is_some(),
            is_summarised: !options.summary_files().is_empty(),
            gives_outputs: self.jobs.is_source(id),
            upstream: self.jobs.inputs(self.graph, id),
        }))
    }

    fn reviewed(&self, id: JobId) -> Option<Reviewed> {
        Some(self.review.as_ref()?.of(&self.graph.roots[self.jobs.all[id].root].label))
    }

    pub(super) fn progress(&self, id: JobId) -> Option<Progress> {
        self.review.as_ref()?.progress(&self.graph.roots[self.jobs.all[id].root].label)
    }

    /// Whether the review leaves nothing to apply, so that only the root's outputs are read.
    pub(super) fn is_done_in_review(&self, id: JobId) -> bool {
        self.progress(id) == Some(Progress::Applied)
            || self.reviewed(id) == Some(Reviewed::Unchanged)
    }

    pub(super) fn note_progress(&mut self, id: JobId, progress: Progress) {
        let label = &self.graph.roots[self.jobs.all[id].root].label;
        if let Some(review) = &mut self.review {
            review.note(label, progress);
        }
    }

    pub(super) fn note_failed_apply(&mut self, id: JobId, running: &Running) {
        let label = &self.graph.roots[self.jobs.all[id].root].label;
        let Some(review) = &mut self.review else { return };
        if running.is_locked_out {
            review.take_back_start(label);
        } else if let Some(serial) = running.serial {
            review.note(label, Progress::Failed { serial });
        }
    }

    /// Whether it is this review's own apply that has made the saved plan stale, and nobody else's.
    pub(super) fn is_as_left_by_own_apply(&self, id: JobId) -> bool {
        let label = &self.graph.roots[self.jobs.all[id].root].label;
        match self.review.as_ref().and_then(|review| review.earlier_progress(label)) {
            Some(Progress::Failed { serial }) => {
                self.running.get(&id).is_some_and(|job| job.serial == Some(serial))
            }
            // It was killed, and could not tell how it left the state.
            Some(Progress::Started) => true,
            Some(Progress::Applied) | None => false,
        }
    }

    /// Notes that a job has ended, and gives its outcome in the review's terms.
    pub(super) fn settle_in_review(&mut self, id: JobId, outcome: Outcome) -> Outcome {
        let job = &self.jobs.all[id];
        if self.review.is_none() || job.only_reads {
            return outcome;
        }
        match outcome {
            Outcome::Read if self.progress(id) == Some(Progress::Applied) => Outcome::AppliedBefore,
            Outcome::Read => Outcome::Unchanged,
            Outcome::Applied | Outcome::Destroyed => {
                self.note_progress(id, Progress::Applied);
                outcome
            }
            other => other,
        }
    }
}
