//! What a stack and its user are told about a plan.

use super::{send, send_output};
use std::fmt::Display;
use tf_base::{Result, console::Stream, problem};
use tf_deploy::{Deployment, MadePlan, PlanForm, state_address};
use tf_engine::printed_counts;
use tf_protocol::member::{Change, Planned, Report};

/// Shows the plan in one piece, once its secrets are known. Gives `None` if the engine has failed.
pub fn show(
    deployment: &mut Deployment,
    made: &MadePlan,
    change: &Change,
) -> Result<Option<Planned>> {
    let (mut planned, mut is_appliable) = (Planned::without_changes(), Ok(()));
    if made.has_changes() {
        planned.has_changes = true;
        match deployment.details_of(made)? {
            Some(plan) => {
                deployment.runner.recorder.add_plan(&plan, &deployment.root.manifest);
                if change.apply_flags.is_some() && made.form == PlanForm::Local {
                    let stage = &deployment.stage;
                    is_appliable = deployment.refuse_plan_of_other_path(
                        &plan,
                        &stage.top,
                        stage.has_usual_path(),
                    );
                }
                planned.counts = Some(plan.counts());
                planned.changing_outputs = plan.changing_outputs();
                planned.has_empty_state = plan.starts_from_nothing();
            }
            None => assume_the_most(deployment, made, &mut planned)?,
        }
    }
    let redactor = deployment.runner.recorder.redactor();
    send_output(&redactor, Stream::Stdout, &made.printed.stdout);
    send_output(&redactor, Stream::Stderr, &made.printed.stderr);
    if !made.has_succeeded() {
        return Ok(None);
    }
    is_appliable?;

    let settings = deployment.backend_settings()?;
    planned.state = state_address::of(deployment.root, &settings, &deployment.state_workspace())?;
    planned.has_empty_state &= planned.state.is_some();
    if made.form == PlanForm::Speculative {
        planned.is_made_again = change.apply_flags.is_some();
        warn_of_unsaved_plan(made, change);
    }
    Ok(Some(planned))
}

/// For a plan of which only the text is known.
fn assume_the_most(
    deployment: &mut Deployment,
    made: &MadePlan,
    planned: &mut Planned,
) -> Result<()> {
    planned.counts = printed_counts(&made.printed.stdout);
    let scope = deployment.root.scope(&deployment.invocation);
    // An output that the configuration no longer has is about to change too.
    let in_state = deployment.outputs()?.into_keys();
    planned.changing_outputs = scope.module().outputs.keys().cloned().chain(in_state).collect();
    planned.has_empty_state = planned.counts.is_some_and(|counts| counts.added > 0)
        && deployment.state()?.is_none_or(|state| !state.has_resources());
    Ok(())
}

fn warn_of_unsaved_plan(made: &MadePlan, change: &Change) {
    let consequence = match (&change.apply_flags, &change.save_as) {
        (Some(_), _) if made.has_changes() => {
            "so applying plans again, and may do something other than what is shown here"
        }
        (None, Some(_)) => "so -out has no plan of this root",
        _ => return,
    };
    warn(
        problem!("backend \"remote\" cannot save the plan of a remote run, {consequence}")
            .fix("to apply exactly what was reviewed, change to a cloud block"),
    );
}

/// Sent as a report, so that it keeps its place after the plan.
pub fn warn(warning: impl Display) {
    send(&Report::Output { stream: Stream::Stderr, text: format!("warning: {warning}\n") });
}
