//! What a stack and its user are told about a plan.

use super::{send, send_output, send_step};
use std::fmt::Display;
use tf_base::{Result, console::Stream, problem, text};
use tf_deploy::{Deployment, MadePlan, PlanForm, plan_checks, state_address};
use tf_engine::{Plan, printed_overview};
use tf_protocol::member::{Change, Planned, Report};

/// Shows the plan in one piece, once its secrets are known. Gives `None` if the engine has failed.
pub fn show(
    deployment: &mut Deployment,
    made: &MadePlan,
    change: &Change,
) -> Result<Option<Planned>> {
    let mut planned = Planned::without_changes();
    // Reading a plan starts the providers once more, so a plan with no changes is read only if needed.
    let needs_details = made.has_changes()
        || (made.has_succeeded() && (change.is_summarised || deployment.has_plan_checks()));
    let mut plan = None;
    if needs_details {
        send_step("reading the plan");
        plan = deployment.details_of(made)?;
        match &plan {
            Some(plan) => {
                let has_changes =
                    made.has_changes() && !is_only_bookkeeping(deployment, made, change);
                describe(deployment, plan, has_changes, &mut planned);
            }
            None if made.has_changes() => assume_the_most(deployment, made, &mut planned)?,
            None => {}
        }
    }
    let (root, recorder) = (deployment.root, &deployment.runner.recorder);
    let redactor = recorder.redactor();
    send_output(&redactor, Stream::Stdout, &made.printed.stdout);
    send_output(&redactor, Stream::Stderr, &made.printed.stderr);
    if !made.has_succeeded() {
        send(&Report::EngineFailed(
            recorder.without_secrets(root, &text::without_colour(&made.printed.stderr)),
        ));
        return Ok(None);
    }
    if change.is_summarised {
        planned.text = recorder
            .without_secrets(root, &without_progress(&text::without_colour(&made.printed.stdout)));
    }
    if let Some(plan) = &plan
        && planned.has_changes
        && change.apply_flags.is_some()
        && made.form == PlanForm::Local
        && change.saved_plan.is_none()
    {
        deployment.refuse_plan_of_other_path(
            plan,
            &deployment.stage.top,
            deployment.stage.has_usual_path(),
        )?;
    }
    if deployment.has_plan_checks() {
        send_step("checking");
        planned.checks = deployment.check_plan(plan.as_ref());
        send(&Report::Output {
            stream: Stream::Stderr,
            text: plan_checks::report(&planned.checks),
        });
    }

    let settings = deployment.backend_settings()?;
    planned.state = state_address::of(root, &settings, &deployment.state_workspace())?;
    planned.has_empty_state &= planned.state.is_some();
    if made.form == PlanForm::Speculative {
        planned.is_made_again = change.apply_flags.is_some();
        warn_of_unsaved_plan(made, change);
    }
    Ok(Some(planned))
}

/// Terraform's `plan -refresh-only` exits with 2 if it would only note something in state, such as
/// that a resource depends on a data source. It then prints that nothing has changed. That is no drift.
fn is_only_bookkeeping(deployment: &Deployment, made: &MadePlan, change: &Change) -> bool {
    let says_so = |line: &str| line.starts_with("No changes. Your infrastructure still matches");
    deployment.invocation.is_on("refresh-only")
        && change.apply_flags.is_none()
        && text::without_colour(&made.printed.stdout).lines().any(says_so)
}

fn describe(deployment: &mut Deployment, plan: &Plan, has_changes: bool, planned: &mut Planned) {
    deployment.runner.recorder.add_plan(plan, &deployment.root.manifest);
    let (mut overview, redactor) =
        (plan.overview(has_changes), deployment.runner.recorder.redactor());
    // `nonsensitive()` can put a secret into the key of an instance.
    for change in &mut overview.changes {
        change.address = redactor.redact(&change.address);
        change.moved_from = change.moved_from.as_ref().map(|address| redactor.redact(address));
    }
    planned.has_changes = has_changes || overview.counts.has_changes();
    planned.overview = Some(overview);
    planned.changing_outputs = plan.changing_outputs();
    planned.has_empty_state = plan.starts_from_nothing();
}

/// For a plan with changes, of which only the text is known.
fn assume_the_most(
    deployment: &mut Deployment,
    made: &MadePlan,
    planned: &mut Planned,
) -> Result<()> {
    planned.has_changes = true;
    planned.overview = printed_overview(&made.printed.stdout);
    let scope = deployment.root.scope(&deployment.invocation);
    // An output that the configuration no longer has is about to change too.
    let in_state = deployment.outputs()?.into_keys();
    planned.changing_outputs = scope.module().outputs.keys().cloned().chain(in_state).collect();
    planned.has_empty_state =
        planned.overview.as_ref().is_some_and(|overview| overview.counts.added > 0)
            && deployment.state()?.is_none_or(|state| !state.has_resources());
    Ok(())
}

/// Leaves out the line that the engine prints for each thing that it reads.
fn without_progress(stdout: &str) -> String {
    let is_progress = |line: &str| {
        let marks = [
            ": Refreshing state...",
            ": Reading...",
            ": Still reading...",
            ": Read complete after",
        ];
        !line.starts_with(' ') && marks.iter().any(|mark| line.contains(mark))
    };
    stdout.split_inclusive('\n').filter(|line| !is_progress(line)).collect()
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
