//! The third step. Every way to get an [`ApprovedPlan`] is in this file.

use super::{Audience, CheckedPlan, MadePlan, is_in_two_steps};
use crate::{Connected, Deployment, unused_state::UnusedStates};
use std::time::Instant;
use tf_base::{Result, console::Stream};
use tf_protocol::member::{Approval, ApprovalKind, FurtherChange, Report};

/// `None` stands for the plan that the engine is about to make, and to ask about itself.
pub(super) struct ApprovedPlan(Option<(CheckedPlan, ApprovalKind)>);

impl ApprovedPlan {
    /// With no check and no stack to come in between, an apply is exactly the native one.
    pub fn left_to_engine(deployment: &Deployment, audience: &dyn Audience) -> Option<Self> {
        let command = &deployment.invocation;
        let is_left_to_engine = audience.has_terminal()
            && command.applies()
            && command.applied_plan().is_none()
            && !is_in_two_steps(deployment.root, deployment.mode, command);
        is_left_to_engine.then_some(Self(None))
    }

    pub fn plan(&self) -> Option<&MadePlan> {
        self.0.as_ref().map(|(checked, _)| checked.made())
    }

    pub fn how(&self) -> Option<ApprovalKind> {
        self.0.as_ref().map(|(_, how)| *how)
    }
}

impl Connected<'_, '_> {
    /// `None` if the audience turns the plan down. Nobody can approve one that a check has vetoed.
    pub(super) fn approve(
        &mut self,
        checked: CheckedPlan,
        audience: &dyn Audience,
        unused: &UnusedStates,
    ) -> Result<Option<ApprovedPlan>> {
        let asked = Instant::now();
        match audience.decide(self, &checked)? {
            Approval::Apply(how) => {
                checked.refuse_if_vetoed()?;
                if how != ApprovalKind::Prompt {
                    unused.refuse_unasked_apply()?;
                }
                self.deployment.renew_login(asked.elapsed())?;
                if self.deployment.driver.is_a_program() {
                    self.deployment.oversight.note_approved(checked.made());
                }
                Ok(Some(ApprovedPlan(Some((checked, how)))))
            }
            Approval::Refuse(verdict) => {
                self.deployment.runner.recorder.verdict = Some(verdict);
                Ok(None)
            }
        }
    }

    /// Checks the plan of a further change, which has been shown, and fails unless it is approved.
    pub(super) fn approve_further(
        &mut self,
        made: MadePlan,
        mut change: FurtherChange,
    ) -> Result<ApprovedPlan> {
        let overseer = self.deployment.oversight.require_overseer(&change.what)?;
        let checked = self.check(made)?;
        overseer.tell(Report::Output { stream: Stream::Stderr, text: checked.report() });
        let (made, veto) = (checked.made(), checked.refuse_if_vetoed());
        change.counts = made.details.as_ref().map(|plan| plan.overview(made.has_changes()).counts);
        change.is_vetoed = veto.is_err();
        let asked = Instant::now();
        let how = self.have_approved(change);
        let how = veto.and(how)?;
        self.deployment.renew_login(asked.elapsed())?;
        Ok(ApprovedPlan(Some((checked, how))))
    }
}
