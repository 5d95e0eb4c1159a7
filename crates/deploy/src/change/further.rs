//! A change beside a run's own plan: what a hook asks of the engine, or the new plan of an apply that is
//! tried again. It is checked and approved like any other.

use super::{MadePlan, PlanForm};
use crate::{Connected, Deployment};
use std::path::PathBuf;
use tf_base::{Result, console::Stream, files, problem};
use tf_engine::Plan;
use tf_protocol::{
    member::{Approval, ApprovalKind, FurtherChange, Report},
    preview::Approved,
};

/// The audience as a further change meets it, which may be in the middle of any step.
pub trait Overseer {
    fn tell(&self, report: Report);

    fn decide(&self, deployment: &Deployment, change: FurtherChange) -> Result<Approval>;
}

#[derive(Default)]
pub struct Oversight {
    /// Without one, as in a preview or a test, no further change is made.
    pub overseer: Option<&'static dyn Overseer>,
    /// What a review shows of the root, unless that is the plan which the run applies.
    pub reviewed: Option<Approved>,
    /// The plan that was approved in this run.
    approved: Option<ApprovedFile>,
}

struct ApprovedFile {
    file: PathBuf,
    /// Its JSON, once that has been read.
    json: Option<String>,
}

impl Oversight {
    pub(super) fn note_approved(&mut self, made: &MadePlan) {
        let json = made.details.as_ref().map(|plan| plan.json.clone());
        self.approved = Some(ApprovedFile { file: made.file.clone(), json });
    }

    pub(super) fn require_overseer(&self, what: &str) -> Result<&'static dyn Overseer> {
        self.overseer.ok_or_else(|| {
            problem!("{what} is refused, because this run only looks and nobody can approve it")
                .fix("have the hook run only for apply or destroy")
        })
    }
}

impl Deployment<'_> {
    /// `None` if no plan has been approved yet.
    pub(super) fn approved_plan(&mut self) -> Result<Option<Plan>> {
        let Some(ApprovedFile { file, json }) = self.oversight.approved.take() else {
            return Ok(None);
        };
        let plan = match json {
            Some(json) => Ok(Plan::parse(&json)?),
            None => self.read_plan(&file),
        };
        let json = plan.as_ref().ok().map(|plan| plan.json.clone());
        self.oversight.approved = Some(ApprovedFile { file, json });
        plan.map(Some)
    }

    /// A run that applies a saved plan is not given the variables of that plan. This flag gives them to a new one.
    pub(super) fn flag_for_planned_values(&mut self) -> Result<Option<String>> {
        if self.invocation.applied_plan().is_none() {
            return Ok(None);
        }
        let Some(plan) = self.approved_plan()? else { return Ok(None) };
        let (mut values, file) =
            (plan.variable_values(), self.stage.scratch("planned.tfvars.json"));
        if self.root.manifest.has_ephemeral_variables {
            values.retain(|_, value| !value.is_null());
        }
        files::write_secret(&file, &serde_json::to_vec(&values)?)?;
        Ok(Some(format!("-var-file={}", file.display())))
    }

    /// How a plan of this root goes beyond what was approved. `None` if nothing was.
    /// `has_begun` says that the apply of the approved plan has.
    pub(super) fn beyond_approval(
        &mut self,
        made: &MadePlan,
        has_begun: bool,
    ) -> Result<Option<Vec<String>>> {
        let plan = made.details.as_ref().filter(|_| made.form != PlanForm::Speculative);
        let Some(plan) = plan else { return Ok(None) };
        if let Some(approved) = self.approved_plan()? {
            let differences = self.differences_between(plan, &approved, has_begun)?;
            // That plan need not be a review's.
            let lines = differences
                .iter()
                .map(|line| line.to_string().replace("the review", "the approved plan"));
            return Ok(Some(lines.map(|line| self.mask(&line)).collect()));
        }
        let reviewed = self.oversight.reviewed.clone();
        Ok(reviewed.map(|reviewed| self.differences_from(&reviewed, made)))
    }
}

impl Connected<'_, '_> {
    /// Fails unless the overseer approves.
    pub(super) fn have_approved(&mut self, change: FurtherChange) -> Result<ApprovalKind> {
        let what = change.what.clone();
        let overseer = self.deployment.oversight.require_overseer(&what)?;
        if let Some(differences) = &change.beyond_approval {
            let text = if differences.is_empty() {
                "this plan is within the approved one\n".to_owned()
            } else {
                format!("this plan goes beyond the approved one:\n  {}\n", differences.join("\n  "))
            };
            overseer.tell(Report::Output { stream: Stream::Stderr, text });
        }
        match overseer.decide(self.deployment, change)? {
            Approval::Apply(ApprovalKind::Prompt) => Ok(ApprovalKind::Prompt),
            Approval::Apply(how) => self.unused_states()?.refuse_unasked_apply().map(|()| how),
            Approval::Refuse(verdict) => Err(problem!("{what} is refused: {}", verdict.reason)),
        }
    }
}
