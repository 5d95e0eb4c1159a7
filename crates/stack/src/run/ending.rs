//! What has become of a job whose member has ended.

use super::{Run, Running};
use crate::jobs::{JobId, Outcome};
use tf_base::{Result, console::Stream, os, problem};

impl Run<'_> {
    pub(super) fn end(&mut self, id: JobId) {
        self.show_unshown(id);
        let Some(mut running) = self.running.remove(&id) else { return };
        let has_succeeded = self.wait_for(id, &mut running).unwrap_or_else(|problem| {
            self.screen.error(self.label(id), &problem);
            self.jobs.all[id].failure = Some(problem.to_string());
            false
        });
        let job = &mut self.jobs.all[id];
        job.time = Some(job.time.unwrap_or_default() + running.working_time());
        if running.has_overrun && !has_succeeded {
            job.failure = Some("it has run for longer than -timeout".to_owned());
        }
        if has_succeeded && running.has_stale_plan {
            // Only a new plan can tell whether that is because this one has been applied.
            job.is_planned_again = true;
            self.jobs.repeat(id);
            self.screen.say(
                self.label(id),
                Stream::Stderr,
                "its state has changed since the plan was saved, so it is planned again, to see what is left to do",
            );
            return;
        }
        if has_succeeded && running.is_too_early {
            self.remove_saved_plan(id);
            return self.jobs.repeat(id);
        }
        let is_preview = !job.previewed_after.is_empty();
        if is_preview && !has_succeeded && !self.is_stopping {
            return self.give_up_preview(id);
        }
        let has_failed_to_plan = !has_succeeded
            && job.planned.is_none()
            && !running.has_saved_plan
            && running.further_refusal.is_none();
        let is_cut_short = self.is_stopping || running.has_overrun;
        if has_failed_to_plan && !is_cut_short && self.jobs.defer_failure(id) {
            let text = "it may lack a state that is yet to be written. If so, it is planned again";
            return self.screen.say(self.label(id), Stream::Stderr, text);
        }
        let destroys = self.destroys(id);
        let job = &mut self.jobs.all[id];
        let mut outcome = running.refusal.unwrap_or(match (has_succeeded, &job.planned) {
            (false, _) if running.has_overrun => Outcome::TimedOut,
            (false, _) if self.is_stopping => Outcome::Interrupted,
            (false, _) => running.further_refusal.unwrap_or(Outcome::Failed),
            (true, _) if running.is_failure_ignored => Outcome::FailureIgnored,
            (true, None) if running.is_excluded => Outcome::Excluded,
            (true, None) => Outcome::Read,
            (true, Some(_)) if is_preview => Outcome::Waiting(job.previewed_after.clone()),
            (true, Some(planned)) if planned.is_vetoed() => Outcome::Vetoed,
            (true, Some(planned)) if !planned.has_changes => Outcome::Unchanged,
            (true, Some(_)) if !running.is_applying => Outcome::Planned,
            (true, Some(_)) if destroys => Outcome::Destroyed,
            (true, Some(_)) => Outcome::Applied,
        });
        // The table shows all that has been applied, in whichever round.
        if outcome == Outcome::Applied || (outcome == Outcome::Unchanged && job.applied.is_some()) {
            let applied = job.applied.get_or_insert_default();
            if let Some(overview) =
                job.planned.as_mut().and_then(|planned| planned.overview.as_mut())
            {
                *applied += overview.counts;
                overview.counts = *applied;
            }
            outcome = Outcome::Applied;
        }
        if outcome == Outcome::FailureIgnored {
            let said = job.failure.take().unwrap_or_default();
            job.failure = Some(format!("its errors block ignores the failure\n{said}"));
        }
        job.outcome = Some(outcome);
        self.settle_in_review(id);
    }

    /// Tells whether the member did all that it was asked. Fails if it did not, and has not said why.
    fn wait_for(&self, id: JobId, running: &mut Running) -> Result<bool> {
        let (status, job) = (running.child.wait()?, &self.jobs.all[id]);
        if os::exit_of(status).killed_by.is_some() && !self.is_stopping && !running.has_overrun {
            return Err(tf_member::cause_of_death(status));
        }
        if !status.success() || running.has_reported_failure {
            return Ok(false);
        }
        let has_answered = match &job.planned {
            _ if running.is_failure_ignored => true,
            Some(_) if !running.is_applying || running.has_stale_plan => true,
            Some(_) => running.has_current_outputs,
            None if running.is_excluded => true,
            None => (job.only_reads || self.is_done_in_review(id)) && running.has_current_outputs,
        };
        if !has_answered {
            return Err(problem!("it ended without reporting its result")
                .fix("run that root's own binary to see its state"));
        }
        Ok(true)
    }
}
