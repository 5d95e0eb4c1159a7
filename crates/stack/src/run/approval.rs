//! Decides for each plan whether it is applied, and asks the user about one at a time.

use super::{Run, events};
use crate::{
    jobs::{JobId, Outcome},
    preflight, summary,
};
use tf_base::{Problem, console::Stream, files, problem};
use tf_deploy::members;
use tf_protocol::member::{Approval, Counts};

impl Run<'_> {
    pub(super) fn consider_plan(&mut self, id: JobId) {
        let job = &self.jobs.all[id];
        let (root, planned) = (job.root, job.planned.clone().unwrap_or_default());
        // The engine may have resolved an address that the files alone do not tell.
        if planned.state.is_some() {
            self.states[root] = planned.state;
        }
        if let Some(problem) =
            preflight::shared_states(self.graph, &self.states, &[root].into()).pop()
        {
            self.show_unshown(id);
            self.screen.error(self.label(id), &problem);
            self.answer(id, Some(Outcome::SharesState));
            if let Some(file) = self.plan_file(root)
                && let Err(error) = files::remove(&file)
            {
                self.screen.error(
                    self.label(id),
                    &Problem::from(error).fix("remove that plan, and do not apply it"),
                );
            }
        } else if !planned.has_changes || !self.options.applies() {
            self.show_unshown(id);
        } else if self.is_stopping {
            self.answer(id, Some(Outcome::Interrupted));
        } else if self.options.auto_approve {
            self.answer(id, None);
        } else {
            self.asking.push_back(id);
            if self.asking.len() == 1 {
                self.ask();
            }
        }
    }

    pub(super) fn show_unshown(&mut self, id: JobId) {
        for (stream, text) in
            self.running.get_mut(&id).and_then(|job| job.unshown.take()).unwrap_or_default()
        {
            self.screen.say(self.label(id), stream, &text);
        }
    }

    fn ask(&mut self) {
        let Some(&id) = self.asking.front() else { return };
        self.show_unshown(id);
        let job = &self.jobs.all[id];
        let planned = job.planned.clone().unwrap_or_default();
        let size = match planned.counts {
            Some(Counts { added, changed, destroyed }) => {
                format!("It has {added} to add, {changed} to change and {destroyed} to destroy.")
            }
            None => "Its changes could not be counted.".to_owned(),
        };
        let state =
            self.states[job.root].as_ref().map_or("goes with the run", |state| &state.shown);
        let mut question =
            format!("\nApply this plan to {}? {size}\n  State: {state}\n", self.label(id));
        if planned.has_empty_state {
            question += &format!("  This state is empty. {}\n", summary::IF_STATE_IS_EMPTY);
        }
        if planned.is_made_again {
            question += "  The backend cannot save this plan, so a new one is made and applied.\n";
        }
        self.screen.ask(&(question + "  Only 'yes' approves: "));
        events::listen_for_answer(self.events.clone());
    }

    pub(super) fn take_answer(&mut self, answer: Option<&str>) {
        let Some(id) = self.asking.pop_front() else { return };
        self.screen.end_question();
        if answer.is_none() {
            let problem =
                problem!("there is no input to read an answer from").fix("pass -auto-approve");
            self.screen.error(self.label(id), &problem);
        }
        let is_approved = answer.map(str::trim) == Some("yes");
        self.answer(id, if is_approved { None } else { Some(Outcome::Declined) });
        self.ask();
    }

    /// Approves the job's plan, unless there is a `refusal`.
    fn answer(&mut self, id: JobId, refusal: Option<Outcome>) {
        if let Some(job) = self.running.get_mut(&id) {
            let approval = match &refusal {
                Some(outcome) => Approval::Refuse(summary::verdict(self.graph, outcome)),
                None => Approval::Apply,
            };
            members::tell(&mut job.child, &approval);
            // The outputs that it has reported are those from before the apply.
            job.has_current_outputs &= refusal.is_some();
            (job.is_applying, job.refusal) = (refusal.is_none(), refusal);
        }
    }

    pub(super) fn stop(&mut self) {
        self.screen.end_question();
        if !std::mem::replace(&mut self.is_stopping, true) {
            self.screen.say("rules_terraform", Stream::Stderr, "stopping: no more roots start, and those that run save their state. A second interrupt aborts them");
        }
        while let Some(id) = self.asking.pop_front() {
            self.answer(id, Some(Outcome::Interrupted));
        }
    }
}
