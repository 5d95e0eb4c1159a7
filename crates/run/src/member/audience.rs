//! A stack as the audience of a change: what it is told about a plan, and how it answers.

use super::{receive, send, warn};
use tf_base::{Result, console::Stream, problem};
use tf_deploy::{
    Connected, Deployment,
    change::{Audience, CheckedPlan, MadePlan, Overseer, PlanForm},
};
use tf_engine::{Plan, printed, printed_overview};
use tf_protocol::{
    member::{
        Approval, Change, FurtherChange, Goal, Outputs, Planned, Report, StatesRead, Status,
        Verdict,
    },
    objects::{Fate, Object},
};

pub struct Stack<'a> {
    pub change: &'a Change,
    /// Whether the root reads other states. Only its plan can confirm which.
    pub reads_state: bool,
    /// Those in its state before the plan.
    pub outputs: &'a Outputs,
}

impl Audience for Stack<'_> {
    fn has_terminal(&self) -> bool {
        false
    }

    fn wants_every_plan(&self) -> bool {
        self.change.is_summarised || self.change.lists_kept_objects || self.reads_state
    }

    fn tell(&self, report: Report) {
        send(&report);
    }

    fn see(&self, connected: &mut Connected, plan: &CheckedPlan) -> Result<()> {
        let (change, made) = (self.change, plan.made());
        let has_changes = self.has_changes(connected, made);
        let mut planned = match &made.details {
            Some(details) => describe(connected, details, has_changes),
            None if has_changes => assume_the_most(connected, made)?,
            None => Planned::without_changes(),
        };
        planned.checks = plan.results().to_vec();
        let deployment = &mut *connected.deployment;
        planned.mocked_dependencies.clone_from(&deployment.root.mocked_dependencies);
        let mut text = made.printed.stdout.clone();
        // No review has shown a plan that the root's own settings name.
        if made.is_saved && matches!(change.goal, Goal::Apply) {
            text = deployment.show_plan(&made.file)?.stdout;
            send(&Report::Output { stream: Stream::Stdout, text: deployment.mask(&text) });
        }
        if change.is_summarised {
            planned.text = printed::without_reading(&deployment.mask_without_colour(&text));
        }
        if let Some(details) = &made.details {
            planned.objects = objects(deployment, details, change.lists_kept_objects);
        }
        if let Some(details) = made.details.as_ref()
            && change.gives_forecast
            && !planned.changing_outputs.is_empty()
        {
            let mut outputs = details.coming_outputs(self.outputs)?;
            deployment.find_secrets_in(&mut outputs);
            planned.coming_outputs = Some(outputs);
        }
        if let Some(approved) = change.approved.as_ref().filter(|_| planned.has_changes) {
            planned.beyond_approval = Some(deployment.differences_from(approved, made));
        }
        if let Goal::Preview { file: Some(file), .. } = &change.goal {
            deployment.save_preview(made, file)?;
        }
        let model = deployment.root.model(&deployment.invocation);
        planned.state =
            model.state_with(&deployment.backend_settings()?, &deployment.state_workspace())?;
        planned
            .state
            .iter_mut()
            .for_each(|state| state.shown = deployment.mask_address(&state.shown));
        planned.states_read = match &made.details {
            Some(details) => model.locate_reads(details.states_read()),
            None => StatesRead { addresses: Vec::new(), is_partial: self.reads_state },
        };
        planned.has_empty_state &= planned.state.is_some();
        if made.form == PlanForm::Speculative {
            planned.is_made_again = change.goal.applies();
            warn_of_unsaved_plan(made, &change.goal);
        }
        // Read after the plan, so that it cannot be older than the state that the plan is about.
        if change.tracks_state && matches!(change.goal, Goal::Apply) {
            send(&Report::StateVersion(connected.state_version()?));
        }
        send(&Report::Planned(planned));
        Ok(())
    }

    fn decide(&self, _: &Connected, _: &CheckedPlan) -> Result<Approval> {
        Ok(answer_of_stack())
    }
}

pub struct StackOverseer;

impl Overseer for StackOverseer {
    fn tell(&self, report: Report) {
        send(&report);
    }

    fn decide(&self, _: &Deployment, change: FurtherChange) -> Result<Approval> {
        send(&Report::Further(change));
        Ok(answer_of_stack())
    }
}

fn answer_of_stack() -> Approval {
    let reason = "the stack has gone".to_owned();
    receive().unwrap_or(Approval::Refuse(Verdict { status: Status::Interrupted, reason }))
}

impl Stack<'_> {
    fn has_changes(&self, connected: &Connected, made: &MadePlan) -> bool {
        if let Goal::ApplySaved { has_changes, .. } = self.change.goal {
            return has_changes;
        }
        if let Some(plan) = made.details.as_ref().filter(|_| made.is_saved) {
            return plan.overview(false).counts.has_changes();
        }
        let is_only_bookkeeping = connected.deployment.invocation.is_on("refresh-only")
            && !self.change.goal.applies()
            && printed::finds_no_drift(&made.printed.stdout);
        made.has_changes() && !is_only_bookkeeping
    }
}

fn describe(connected: &mut Connected, plan: &Plan, has_changes: bool) -> Planned {
    let (mut overview, deployment) = (plan.overview(has_changes), &mut *connected.deployment);
    // `nonsensitive()` can put a secret into the key of an instance.
    for change in &mut overview.changes {
        change.address = deployment.mask(&change.address);
        change.moved_from = change.moved_from.as_ref().map(|address| deployment.mask(address));
    }
    Planned {
        has_changes: has_changes || overview.counts.has_changes(),
        overview: Some(overview),
        failed_checks: plan.failed_checks().iter().map(|line| deployment.mask(line)).collect(),
        changing_outputs: plan.changing_outputs(),
        has_empty_state: plan.starts_from_nothing(),
        ..Planned::default()
    }
}

/// Those that stay are listed only `with_kept`.
pub fn objects(deployment: &mut Deployment, plan: &Plan, with_kept: bool) -> Vec<Object> {
    let mut objects = plan.objects(&deployment.root.module().import_targets);
    objects.retain(|object| with_kept || object.fate != Fate::Kept);
    for object in &mut objects {
        object.address = deployment.mask(&object.address);
    }
    objects
}

/// For a plan with changes, of which only the text is known.
fn assume_the_most(connected: &mut Connected, made: &MadePlan) -> Result<Planned> {
    let (overview, module) =
        (printed_overview(&made.printed.stdout), connected.deployment.root.module());
    // An output that the configuration no longer has is about to change too.
    let in_state = connected.outputs()?.into_keys();
    Ok(Planned {
        has_changes: true,
        changing_outputs: module.outputs.keys().cloned().chain(in_state).collect(),
        has_empty_state: overview.as_ref().is_none_or(|overview| overview.counts.added > 0)
            && connected.pull_state()?.is_none_or(|state| !state.has_resources()),
        overview,
        ..Planned::default()
    })
}

fn warn_of_unsaved_plan(made: &MadePlan, goal: &Goal) {
    let consequence = match goal {
        Goal::Apply if made.has_changes() => {
            "so applying plans again, and may do something other than what is shown here"
        }
        Goal::Save(_) => "so -out has no plan of this root",
        _ => return,
    };
    warn(
        problem!("the backend cannot save the plan of this remote run, {consequence}")
            .fix("to apply exactly what was reviewed, use a cloud block and a workspace that is not connected to a repository"),
    );
}
