//! The audience of a binary: the user who has typed the command.

use super::{Audience, CheckedPlan, Overseer};
use crate::{Connected, Deployment, Root};
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::member::{Approval, ApprovalKind, FurtherChange, Report};

pub(crate) struct Terminal;

impl Audience for Terminal {
    fn has_terminal(&self) -> bool {
        true
    }

    fn wants_every_plan(&self) -> bool {
        false
    }

    fn tell(&self, report: Report) {
        match report {
            Report::Output { stream, text } => console::write(stream, &text),
            Report::Failed(problem) => console::error(&problem),
            _ => {}
        }
    }

    fn see(&self, _: &mut Connected, _: &CheckedPlan) -> Result<()> {
        Ok(())
    }

    fn decide(&self, connected: &Connected, plan: &CheckedPlan) -> Result<Approval> {
        plan.refuse_if_vetoed()?;
        let typed = &connected.deployment.invocation;
        Ok(Approval::Apply(match given_approval(typed) {
            Some(how) => how,
            None if !plan.made().has_changes() => ApprovalKind::NoChanges,
            None => {
                let root = connected.deployment.root;
                ask(root, typed, &format!("Apply this plan to {}?", root.label))?
            }
        }))
    }
}

impl Overseer for Terminal {
    fn tell(&self, report: Report) {
        Audience::tell(self, report);
    }

    fn decide(&self, deployment: &Deployment, change: FurtherChange) -> Result<Approval> {
        let (root, typed, what) = (deployment.root, &deployment.invocation, &change.what);
        Ok(Approval::Apply(if change.is_vetoed {
            return Err(problem!("{what} is vetoed"));
        } else if change.is_within_approval() {
            ApprovalKind::WithinReview
        } else if typed.is_on("auto-approve") && !change.needs_person {
            ApprovalKind::AutoApprove
        } else {
            ask(root, typed, &format!("Go on with {what}, for {}?", root.label)).map_err(
                |cause| {
                    let remedy = if typed.applies() {
                        change.remedy()
                    } else {
                        "approve it on a terminal, or have the hook run only for apply"
                    };
                    problem!("{what} is refused: {}", cause.text()).fix(remedy)
                },
            )?
        }))
    }
}

/// The approval that lies in the command itself, so that the engine would not ask either.
pub(super) fn given_approval(typed: &Invocation) -> Option<ApprovalKind> {
    if typed.applied_plan().is_some() {
        return Some(ApprovalKind::SavedPlan);
    }
    let needs_no_answer = typed.is_on("auto-approve") || typed.command() == EngineCommand::Refresh;
    needs_no_answer.then_some(ApprovalKind::AutoApprove)
}

fn ask(root: &Root, typed: &Invocation, question: &str) -> Result<ApprovalKind> {
    let can_ask = (!typed.has("input") || typed.is_on("input"))
        && !typed.is_on("json")
        && !matches!(root.env.get("TF_INPUT").as_deref(), Some("0" | "false"));
    if !can_ask {
        return Err(problem!("with no input, nobody can approve the plan").fix("add -auto-approve"));
    }
    console::write(Stream::Stderr, &format!("\n{question}\n  Only 'yes' approves: "));
    let answer = console::read_answer()?;
    console::write(Stream::Stderr, "\n");
    match answer.as_deref().map(str::trim) {
        Some("yes") => Ok(ApprovalKind::Prompt),
        Some(_) => Err(problem!("the plan was not approved, and nothing is applied")),
        None => Err(problem!("there is no input to read an answer from").fix("pass -auto-approve")),
    }
}
