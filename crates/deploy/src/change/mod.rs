//! The one way to change infrastructure: plan, check, approve and apply, with a file for each.
//!
//! Each step takes what the one before has made: a [`MadePlan`], a [`CheckedPlan`], and then an
//! `ApprovedPlan`, which is all that can be applied. A binary, a stack's member and a Terragrunt unit
//! all come through [`Connected::carry_out`], and differ only in their [`Audience`] and their driver.
//! What a driver wants beyond that one plan takes the same steps, as `further.rs` tells.

mod again;
mod apply;
mod approve;
mod check;
mod further;
mod hooks;
mod last_resort;
mod other_roots;
mod plan;
mod terminal;

pub use check::CheckedPlan;
pub use further::{Overseer, Oversight};
pub use plan::{MadePlan, PlanForm};
pub(crate) use terminal::Terminal;

use crate::{Connected, Mode, Root, StateNow, hcp, unused_state::UnusedStates};
use approve::ApprovedPlan;
use tf_base::{Result, console::Stream};
use tf_engine::Invocation;
use tf_protocol::member::{Approval, Report};

/// Whoever watches a change, and approves it: the user at a terminal, or a stack.
pub trait Audience: Sync {
    /// Whether the engine may talk to the user itself. If not, it gets no input, and what it prints
    /// is masked and passed to [`Self::tell`].
    fn has_terminal(&self) -> bool;

    /// Whether it wants the JSON even of a plan with no changes, which takes time to get.
    fn wants_every_plan(&self) -> bool;

    fn tell(&self, report: Report);

    /// Called for each plan that has succeeded, whether or not it is to be applied.
    fn see(&self, connected: &mut Connected, plan: &CheckedPlan) -> Result<()>;

    fn decide(&self, connected: &Connected, plan: &CheckedPlan) -> Result<Approval>;
}

pub enum Ending {
    /// With the exit code of the plan, or 0 if that was turned down.
    NotApplied(i32),
    /// The engine has refused a saved plan untouched, because state has changed since it was made.
    Stale,
    /// The apply has failed before it began, because somebody else holds the lock.
    LockedOut,
    /// With the state afterwards, unless nobody needs that.
    Applied { code: i32, state: Option<Result<StateNow>> },
}

impl Ending {
    pub fn exit_code(&self) -> i32 {
        match self {
            Self::NotApplied(code) | Self::Applied { code, .. } => *code,
            Self::Stale | Self::LockedOut => 1,
        }
    }
}

/// Whether `command` is carried out as a plan of ours and then the apply of that plan. The engine cannot
/// be stopped between the two, so that is the only way for a check or a stack to come in between.
pub fn is_in_two_steps(root: &Root, mode: Mode, command: &Invocation) -> bool {
    let is_overseen = mode == Mode::Stack || !root.settings.plan_checks.is_empty();
    is_overseen && command.applies() && command.applied_plan().is_none()
}

impl Connected<'_, '_> {
    /// Carries out the deployment's `plan`, `apply`, `destroy` or `refresh`.
    pub fn carry_out(&mut self, audience: &dyn Audience) -> Result<Ending> {
        let (unused, typed) = (self.unused_states()?, &self.deployment.invocation);
        if typed.applies() && terminal::given_approval(typed).is_some() {
            unused.refuse_unasked_apply()?;
        }
        if let Some(text) = Some(unused.warnings()).filter(|text| !text.is_empty()) {
            audience.tell(Report::Output { stream: Stream::Stderr, text });
        }
        if let Some(approved) = ApprovedPlan::left_to_engine(self.deployment, audience) {
            return self.apply(approved, audience);
        }
        audience.tell(Report::Step("planning".to_owned()));
        let made = self.plan(audience.has_terminal())?;
        let mut warning = hcp::warning_if_abandoned(&made);
        let ending = self.check_and_apply(made, audience, &unused, &mut warning);
        if let Some(text) = warning
            && matches!(ending, Err(_) | Ok(Ending::NotApplied(_)))
        {
            audience.tell(Report::Output { stream: Stream::Stderr, text });
        }
        ending
    }

    /// Takes back the `warning` about an abandoned plan if the user has one that can be applied later.
    fn check_and_apply(
        &mut self,
        mut made: MadePlan,
        audience: &dyn Audience,
        unused: &UnusedStates,
        warning: &mut Option<String>,
    ) -> Result<Ending> {
        audience.tell(Report::Step("reading the plan".to_owned()));
        self.read(&mut made, audience.wants_every_plan())?;
        self.show(&made, audience);
        let code = made.printed.code;
        if !made.has_succeeded() {
            return Ok(Ending::NotApplied(code));
        }
        self.save(&made)?;

        audience.tell(Report::Step("checking".to_owned()));
        let checked = self.check(made)?;
        audience.tell(Report::Output { stream: Stream::Stderr, text: checked.report() });
        let command = &self.deployment.invocation;
        let is_in_users_file = !command.applies() || command.applied_plan().is_some();
        let is_kept = is_in_users_file && checked.refuse_if_vetoed().is_ok();
        *warning = hcp::warning_if_abandoned(checked.made()).filter(|_| !is_kept);
        audience.see(self, &checked)?;
        if !self.deployment.invocation.applies() {
            return Ok(Ending::NotApplied(code));
        }
        match self.approve(checked, audience, unused)? {
            Some(approved) => self.apply(approved, audience),
            None => Ok(Ending::NotApplied(0)),
        }
    }
}
