//! A saved plan can be applied only once. So when a driver tries an apply again, or one of its hooks has
//! changed the state, the apply goes on from a new plan.

use super::{Audience, MadePlan, approve::ApprovedPlan};
use crate::Connected;
use tf_base::{Result, console::Stream, problem};
use tf_engine::Invocation;
use tf_protocol::member::{FurtherChange, Report};

impl Connected<'_, '_> {
    /// `earlier` is the plan that can no longer be applied. `has_begun` says whether a part of it may have been.
    pub(super) fn plan_again(
        &mut self,
        earlier: &MadePlan,
        has_begun: bool,
        audience: &dyn Audience,
    ) -> Result<ApprovedPlan> {
        self.deployment.runner.process.is_cleaning_up = false;
        let text = "rules_terraform: planning again, to see what is left to do\n".to_owned();
        audience.tell(Report::Output { stream: Stream::Stderr, text });
        audience.tell(Report::Step("planning".to_owned()));
        // The new plan is about to take the place of its file.
        let approved = self.deployment.approved_plan()?;
        let destroys =
            earlier.destroys.or(approved.map(|plan| plan.only_destroys())).unwrap_or(false);
        let command = self.command_to_plan_again(destroys)?;
        let mut made = self.deployment.plan_quietly(command)?;
        made.destroys = Some(destroys);
        if made.has_succeeded() {
            let plan = made.details.insert(self.deployment.read_plan(&made.file)?);
            let sensitive = &self.deployment.root.manifest.sensitive_variables;
            self.deployment.runner.secrets.add_plan(plan, sensitive);
        } else {
            self.read(&mut made, true)?;
        }
        self.show(&made, audience);
        if !made.has_succeeded() {
            return Err(problem!("the new plan has failed").fix("see the engine's message above"));
        }

        let change = FurtherChange {
            what: "the new plan".to_owned(),
            is_rest_of_own_plan: true,
            // A saved plan may have been made with flags such as `-target`, which this run does not know.
            needs_person: self.deployment.invocation.applied_plan().is_some(),
            beyond_approval: self.deployment.beyond_approval(&made, has_begun)?,
            ..FurtherChange::default()
        };
        let is_beyond = !change.is_within_approval();
        let approved = self.approve_further(made, change)?;
        if let Some(made) = approved.plan().filter(|_| is_beyond) {
            self.deployment.oversight.note_approved(made);
        }
        Ok(approved)
    }

    fn command_to_plan_again(&mut self, destroys: bool) -> Result<Invocation> {
        let mut command = self.deployment.invocation.plan_step()?;
        if let Some(values) = self.deployment.flag_for_planned_values()? {
            command = command.with_words(&[values]);
        }
        Ok(if destroys && !command.destroys() {
            command.with_words(&["-destroy"])
        } else {
            command
        })
    }
}
