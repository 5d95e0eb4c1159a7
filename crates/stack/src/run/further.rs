//! Decides on a change beside a root's own plan: a hook's, or the new plan of an apply that is tried again.

use super::Run;
use crate::{
    jobs::{JobId, Outcome},
    new_state,
};
use tf_protocol::member::{Approval, ApprovalKind, FurtherChange, Planned, Status, Verdict};

impl Run<'_> {
    pub(super) fn consider_further_change(&mut self, id: JobId, change: FurtherChange) {
        let Some(job) = self.running.get_mut(&id) else { return };
        job.further = Some(change.clone());
        let (has_begun, has_overrun) = (job.has_begun, job.has_overrun);
        let root = &self.graph.roots[self.jobs.all[id].root];
        // No plan of the root itself has told yet whether its objects would be created a second time.
        let may_create_again =
            !has_begun && !root.left_states.is_empty() && !new_state::is_confirmed(&root.label);
        if !self.options.applies() {
            let reason =
                "a stack's plan changes nothing. Have the hook run only for apply or destroy";
            self.refuse_further_change(id, Outcome::Failed, reason);
        } else if self.is_stopping {
            self.refuse(id, Outcome::Interrupted);
        } else if has_overrun {
            self.refuse(id, Outcome::TimedOut);
        } else if change.is_vetoed {
            self.refuse(id, Outcome::Vetoed);
        } else if !self.holds_only_reviewed_work(id) {
            let reason = "the review is stale, since somebody else may have changed this root. Plan and review again";
            self.refuse_further_change(id, Outcome::Stale, reason);
        } else if change.is_within_approval() && !may_create_again {
            self.approve(id, ApprovalKind::WithinReview);
        } else if self.options.auto_approve && !change.needs_person && !may_create_again {
            self.approve(id, ApprovalKind::AutoApprove);
        } else if self.options.can_ask() || !(self.options.auto_approve || self.is_unattended()) {
            self.queue_question(id);
        } else {
            let remedy = if may_create_again {
                new_state::notice(&root.left_states)
            } else {
                change.remedy().to_owned()
            };
            let reason = format!("nobody has approved it; {remedy}");
            self.refuse_further_change(id, Outcome::Declined, &reason);
        }
    }

    /// Whether nobody else has written the root's state since the review, if there is one.
    fn holds_only_reviewed_work(&mut self, id: JobId) -> bool {
        match self.running.get(&id) {
            Some(job) if job.has_saved_plan => !self.has_outdated_plan(id),
            Some(job) if job.has_begun => true,
            _ => {
                self.is_covered_by_review(id, &Planned { has_changes: true, ..Planned::default() })
            }
        }
    }

    pub(super) fn further_question(&self, id: JobId) -> Option<String> {
        let change = self.running.get(&id)?.further.as_ref()?;
        let size = match change.counts {
            Some(counts) => format!("It has {counts}."),
            None => "It has no plan.".to_owned(),
        };
        let mut question =
            format!("\nGo on with {}, for {}? {size}\n", change.what, self.label(id));
        let left_states = &self.graph.roots[self.jobs.all[id].root].left_states;
        if !left_states.is_empty() {
            question += &format!("  Take care: {}.\n", new_state::notice(left_states));
        }
        Some(question)
    }

    pub(super) fn take_further_change(&mut self, id: JobId) -> Option<FurtherChange> {
        self.running.get_mut(&id)?.further.take()
    }

    /// For the table. What is a part of a plan that has been counted does not count again.
    pub(super) fn count_further_change(&mut self, id: JobId, change: &FurtherChange) {
        let job = &mut self.jobs.all[id];
        let is_counted =
            change.is_rest_of_own_plan || (job.planned.is_some() && change.is_within_approval());
        if let Some(counts) = change.counts.filter(|_| !is_counted) {
            *job.applied.get_or_insert_default() += counts;
        }
    }

    /// A hook may go on without it, so `outcome` counts only if the member fails.
    pub(super) fn refuse_further_change(&mut self, id: JobId, outcome: Outcome, reason: &str) {
        self.show_unshown(id);
        let verdict = Verdict { status: Status::NotApplied, reason: reason.to_owned() };
        self.tell(id, &Approval::Refuse(verdict));
        let Some(job) = self.running.get_mut(&id) else { return };
        // Any other outcome would say that nothing has been applied.
        job.further_refusal = Some(if job.has_begun { Outcome::Failed } else { outcome });
        if let Some(change) = job.further.take() {
            self.jobs.all[id].failure = Some(format!("{} is refused: {reason}", change.what));
        }
    }
}
