//! The audience of a binary: the user who has typed the command.

use super::{Audience, CheckedPlan};
use crate::{Connected, Root};
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::member::{Approval, ApprovalKind, Report};

pub(crate) struct Terminal;

impl Audience for Terminal {
    fn has_terminal(&self) -> bool {
        true
    }

    fn wants_every_plan(&self) -> bool {
        false
    }

    fn tell(&self, report: Report) {
        if let Report::Output { stream, text } = report {
            console::write(stream, &text);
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
            None => ask(connected.deployment.root, typed)?,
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

fn ask(root: &Root, typed: &Invocation) -> Result<ApprovalKind> {
    let can_ask = (!typed.has("input") || typed.is_on("input"))
        && !typed.is_on("json")
        && !matches!(root.env.get("TF_INPUT").as_deref(), Some("0" | "false"));
    if !can_ask {
        return Err(problem!("with no input, nobody can approve the plan").fix("add -auto-approve"));
    }
    console::write(
        Stream::Stderr,
        &format!("\nApply this plan to {}?\n  Only 'yes' approves: ", root.label),
    );
    let answer = console::read_answer()?;
    console::write(Stream::Stderr, "\n");
    match answer.as_deref().map(str::trim) {
        Some("yes") => Ok(ApprovalKind::Prompt),
        Some(_) => Err(problem!("the plan was not approved, and nothing is applied")),
        None => Err(problem!("there is no input to read an answer from").fix("pass -auto-approve")),
    }
}
