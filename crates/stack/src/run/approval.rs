//! Decides for each plan whether it is applied, and asks the user about one at a time.

use super::{Run, events};
use crate::{
    graph::RootId,
    jobs::{JobId, Outcome},
    new_state, table,
};
use std::{collections::BTreeSet, time::Instant};
use tf_base::{Problem, console::Stream, os, problem};
use tf_protocol::member::{Approval, ApprovalKind, Planned};

impl Run<'_> {
    pub(super) fn consider_plan(&mut self, id: JobId) {
        let job = &self.jobs.all[id];
        let (root, planned) = (job.root, job.planned.clone().unwrap_or_default());
        let has_saved_plan = self.running.get(&id).is_some_and(|job| job.has_saved_plan);
        // The engine may have resolved an address that the files alone do not tell.
        if planned.state.is_some() {
            self.states[root].clone_from(&planned.state);
        }
        let awaited = if has_saved_plan {
            BTreeSet::new()
        } else {
            self.learn_reads(id, &planned.states_read)
        };
        if let Some(problem) = self.graph.repo.shared_states(&self.states, &[root].into()).pop() {
            self.reject(id, Outcome::SharesState, &problem);
        } else if let Some(problem) = self.broken_promise(id, &planned) {
            self.reject(id, Outcome::Failed, &problem);
        } else if !awaited.is_empty() {
            self.put_off(
                id,
                awaited,
                "its plan is dropped, because it has turned out to depend on",
            );
        } else if let Err(problem) = self.check_outside_importers(id, &planned) {
            self.reject(id, Outcome::Failed, &problem);
        } else if !self.options.applies() {
            self.show_unshown(id);
        } else if self.is_stopping {
            self.refuse(id, Outcome::Interrupted);
        } else if self.running.get(&id).is_some_and(|job| job.has_overrun) {
            self.refuse(id, Outcome::TimedOut);
        } else if planned.is_vetoed() {
            self.refuse(id, Outcome::Vetoed);
        } else {
            match self.find_importers(id, &planned) {
                Ok(first) if first.is_empty() => self.seek_approval(id, &planned, has_saved_plan),
                Ok(first) => {
                    self.put_off(id, first, "what it lets go of may be imported, so it comes after")
                }
                Err(problem) => self.reject(id, Outcome::Failed, &problem),
            }
        }
    }

    /// For a plan with which nothing is wrong.
    fn seek_approval(&mut self, id: JobId, planned: &Planned, has_saved_plan: bool) {
        let is_within = !has_saved_plan && planned.has_changes && self.is_within_review(id);
        let is_covered = has_saved_plan || self.is_covered_by_review(id, planned);
        if !is_covered && !is_within {
            // Not even `-auto-approve` meant this plan.
            self.refuse(id, Outcome::Stale);
            self.screen.error(
                self.label(id),
                &problem!("the review is stale, and nothing is applied: somebody else may have changed this root since")
                    .fix("plan and review again"),
            );
        } else if !planned.has_changes {
            // The engine may still write state, as it does to take up a new encryption key.
            self.approve(id, ApprovalKind::NoChanges);
        } else if self.jobs.is_last_round() {
            self.refuse(id, Outcome::Unsettled);
        } else if self.leaves_state_behind(id, planned) {
            self.have_new_state_confirmed(id);
        } else if has_saved_plan && self.may_have_lost_state(id) {
            let problem =
                problem!("an apply of it has begun since the review, and has left no new state")
                    .fix("if that job has rescued a state, push it. Then plan and review again");
            self.reject(id, Outcome::Stale, &problem);
        } else if has_saved_plan {
            self.approve(id, ApprovalKind::SavedPlan);
        } else if is_within {
            self.approve(id, ApprovalKind::WithinReview);
        } else if self.options.auto_approve {
            self.approve(id, ApprovalKind::AutoApprove);
        } else if self.is_unattended() {
            self.refuse(id, Outcome::Left);
        } else {
            self.queue_question(id);
        }
    }

    /// The engine would then take the saved plan for a fresh one, and create its objects a second time.
    fn may_have_lost_state(&self, id: JobId) -> bool {
        let (Some(recording), Some(review)) = (&self.recording, &self.review) else { return false };
        recording.is_unfinished_since(self.root_label(id), review.planned_at())
            && !self.has_outdated_plan(id)
    }

    /// Also says so, or says where the plan goes beyond what was approved.
    fn is_within_review(&mut self, id: JobId) -> bool {
        let cover = self.covers.get(self.root_label(id));
        let Some(planned) = &mut self.jobs.all[id].planned else { return false };
        if let Some(Err(reasons)) = cover {
            planned.beyond_approval = Some(reasons.clone());
        }
        let Some(differences) = planned.beyond_approval.clone() else { return false };
        let text = if differences.is_empty() {
            "this plan is within the review".to_owned()
        } else {
            format!("this plan goes beyond the review:\n  {}", differences.join("\n  "))
        };
        self.pass_on(id, Stream::Stderr, text);
        differences.is_empty()
    }

    /// Whether a plan that needs approval is left for later, because nobody is there to give it.
    pub(super) fn is_unattended(&self) -> bool {
        self.options.may_leave_unapproved() && !self.options.can_ask()
    }

    /// Has the job start again once these roots have ended. `why` is followed by their labels.
    fn put_off(&mut self, id: JobId, awaited: BTreeSet<RootId>, why: &str) {
        let labels =
            Vec::from_iter(awaited.iter().map(|&root| self.graph.roots[root].label.as_str()));
        self.screen.say(self.label(id), Stream::Stderr, &format!("{why} {}", labels.join(", ")));
        self.running.entry(id).and_modify(|job| (job.unshown, job.is_too_early) = (None, true));
        self.refuse(id, Outcome::Waiting(awaited));
    }

    /// Turns down a plan that must not be applied, now or from a review.
    fn reject(&mut self, id: JobId, outcome: Outcome, problem: &Problem) {
        self.refuse(id, outcome);
        self.screen.error(self.label(id), problem);
        self.jobs.all[id].failure = Some(problem.to_string());
        self.remove_saved_plan(id);
    }

    /// Whether the plan would create again what another state holds, and the user has not said that it may.
    fn leaves_state_behind(&self, id: JobId, planned: &Planned) -> bool {
        let root = &self.graph.roots[self.jobs.all[id].root];
        new_state::may_create_again(planned, &root.left_states)
            && !new_state::is_confirmed(&root.label)
            // The state has been moved since the review. The engine refuses the plan, and a new one is made.
            && !self.has_outdated_plan(id)
    }

    fn have_new_state_confirmed(&mut self, id: JobId) {
        if !self.options.auto_approve && !self.is_unattended() {
            return self.queue_question(id);
        }
        self.refuse(id, Outcome::LeavesState);
        let root = &self.graph.roots[self.jobs.all[id].root];
        self.screen.error(self.label(id), &new_state::refusal(&root.label, &root.left_states));
    }

    pub(super) fn queue_question(&mut self, id: JobId) {
        self.running.entry(id).and_modify(|job| {
            (job.step, job.is_waiting_since) =
                ("awaiting approval of".to_owned(), Some(Instant::now()))
        });
        self.asking.push_back(id);
        if self.asking.len() == 1 {
            self.ask();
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
        let question = self.further_question(id).unwrap_or_else(|| self.question_about_plan(id));
        self.screen.ask(&(question + "  Only 'yes' approves: "));
        events::listen_for_answer(self.events.clone());
    }

    fn question_about_plan(&self, id: JobId) -> String {
        let job = &self.jobs.all[id];
        let planned = job.planned.clone().unwrap_or_default();
        let size = match &planned.overview {
            Some(overview) => format!("It has {}.", overview.counts),
            None => "Its changes could not be counted.".to_owned(),
        };
        let state =
            self.states[job.root].as_ref().map_or("goes with the run", |state| &state.shown);
        let mut question =
            format!("\nApply this plan to {}? {size}\n  State: {state}\n", self.label(id));
        if self.leaves_state_behind(id, &planned) {
            let notice = new_state::notice(&self.graph.roots[job.root].left_states);
            question += &format!("  Take care: {notice}.\n");
        } else if planned.has_empty_state {
            question += &format!("  This state is empty. {}\n", table::IF_STATE_IS_EMPTY);
        }
        let doubt = self.doubt_about_importers(&planned);
        for warning in self.graph.roots[job.root].warnings.iter().chain(&doubt) {
            question += &format!("  Take care: {warning}.\n");
        }
        if planned.is_made_again {
            question += "  The backend cannot save this plan, so a new one is made and applied.\n";
        }
        question
    }

    pub(super) fn take_answer(&mut self, answer: Option<&str>) {
        let Some(id) = self.asking.pop_front() else { return };
        self.screen.end_question();
        if answer.is_none() {
            let problem =
                problem!("there is no input to read an answer from").fix("pass -auto-approve");
            self.screen.error(self.label(id), &problem);
        }
        if answer.map(str::trim) == Some("yes") {
            self.approve(id, ApprovalKind::Prompt);
        } else {
            self.refuse(id, Outcome::Declined);
        }
        self.ask();
    }

    pub(super) fn approve(&mut self, id: JobId, how: ApprovalKind) {
        self.show_unshown(id);
        if let Some(recording) = self.recording.as_mut().filter(|_| how != ApprovalKind::NoChanges)
            && !os::has_been_interrupted()
            && let Err(problem) = recording.begin(self.graph, self.jobs.all[id].root)
            && !os::has_been_interrupted()
        {
            return self.reject(id, Outcome::Failed, &problem.context("nothing is applied"));
        }
        // Writing the record takes a while, in which no event is seen.
        if os::has_been_interrupted() {
            return self.refuse(id, Outcome::Interrupted);
        }
        self.tell(id, &Approval::Apply(how));
        self.running.entry(id).and_modify(|job| job.has_begun = true);
        if let Some(change) = self.take_further_change(id) {
            return self.count_further_change(id, &change);
        }
        // The outputs that it has reported are those from before the apply.
        self.running
            .entry(id)
            .and_modify(|job| (job.is_applying, job.has_current_outputs) = (true, false));
    }

    pub(super) fn refuse(&mut self, id: JobId, outcome: Outcome) {
        if self.running.get(&id).is_some_and(|job| job.further.is_some()) {
            let reason = table::describe(self.graph, &outcome);
            return self.refuse_further_change(id, outcome, &reason);
        }
        self.show_unshown(id);
        self.tell(id, &Approval::Refuse(table::verdict(self.graph, &outcome)));
        self.running.entry(id).and_modify(|job| job.refusal = Some(outcome));
    }

    pub(super) fn tell(&mut self, id: JobId, approval: &Approval) {
        if let Some(job) = self.running.get_mut(&id) {
            job.waited +=
                job.is_waiting_since.take().map(|since| since.elapsed()).unwrap_or_default();
            tf_member::tell(&mut job.child, approval);
        }
    }
}
