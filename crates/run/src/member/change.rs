//! Plans a root and, once that is approved, applies exactly that plan in the same stage.

use super::{read_outputs, receive, review, send, send_output, send_step};
use std::path::Path;
use tf_base::{Lines, Problem, Result, console::Stream, files, problem};
use tf_deploy::{Deployment, HeldBack, MadePlan, PlanForm, PlanUse, Recorder, Root, StateLocation};
use tf_engine::{EngineCommand, Invocation, find_last_resort_state, hcp, is_locked_out, is_stale};
use tf_protocol::{
    Settings,
    member::{Approval, Change, Planned, Report, Status, Verdict},
};
use tf_stage::Snapshot;

/// These would send the plan or the state somewhere that the stack does not look.
const REFUSED_FLAGS: [&str; 5] = ["backup", "json", "out", "state", "state-out"];

/// `typed` is the command that the user gave the stack. It is carried out as a plan and an apply.
pub fn run(
    root: &mut Root,
    recorder: &mut Recorder,
    typed: &Invocation,
    change: &Change,
) -> Result<i32> {
    let missing_inputs = supply_inputs(root, change)?;
    let command = match &change.saved_plan {
        Some(file) => apply_command(root, typed, change, file),
        None => plan_command(typed, change)?,
    };
    root.applies_its_plan = change.apply_flags.is_some();
    root.keeps_its_plan = change.save_as.is_none() && change.saved_plan.is_none();
    root.is_in_stack = true;
    let outcome = plan_and_apply(root, recorder, command, change, missing_inputs);
    let Err(problem) = outcome else { return outcome };
    if root.held_back == Some(HeldBack::Excluded) {
        return leave_out(root, recorder, change, &problem);
    }
    let may_be_empty = change.destroy && root.held_back == Some(HeldBack::LacksOutputs);
    if !may_be_empty || has_resources(root, recorder)? {
        return Err(problem);
    }
    send(&Report::Planned(Planned::without_changes()));
    Ok(0)
}

/// For a unit that excludes itself. As with Terragrunt, its dependents get the outputs that it has now.
fn leave_out(
    root: &mut Root,
    recorder: &mut Recorder,
    change: &Change,
    why: &Problem,
) -> Result<i32> {
    review::warn(why);
    if change.gives_outputs {
        (root.is_in_stack, root.applies_its_plan, root.held_back) = (false, false, None);
        read_outputs(root, recorder, &Invocation::internal(EngineCommand::Output), false)?;
    }
    recorder.verdict = Some(Verdict { status: Status::Skipped, reason: why.to_string() });
    send(&Report::Excluded);
    Ok(0)
}

/// For a unit whose dependency has no outputs. An earlier destroy should have emptied it already.
fn has_resources(root: &mut Root, recorder: &mut Recorder) -> Result<bool> {
    (root.reads_only_state, root.is_in_stack) = (true, false);
    let listing = Invocation::internal(EngineCommand::StateList);
    Deployment::open(root, recorder, listing.clone(), |deployment| {
        let location = deployment.init_backend()?;
        deployment.connect(&location, &listing)?;
        deployment.has_resources()
    })
}

fn plan_and_apply(
    root: &mut Root,
    recorder: &mut Recorder,
    command: Invocation,
    change: &Change,
    missing_inputs: Option<Problem>,
) -> Result<i32> {
    Deployment::open(root, recorder, command, |deployment| {
        let command = deployment.invocation.clone();
        for value in deployment.root.scope(&command).sensitive_values()?.values {
            deployment.runner.recorder.sensitive.add_value(&value);
        }
        send_step("connecting");
        let mut location = deployment.init_backend()?;
        let connection =
            deployment.connect(&location, &deployment.query(EngineCommand::Plan, &[]))?;
        deployment.warn_of_unused_state(&connection)?;
        if let Some(problem) = missing_inputs {
            // A destroy removes dependents before their upstreams. So if an upstream's outputs are
            // gone, an earlier destroy should have emptied this root already.
            if deployment.has_resources()? {
                return Err(problem);
            }
            send(&Report::Planned(Planned::without_changes()));
            return Ok(0);
        }
        send(&Report::Outputs(deployment.read_and_record_outputs()?));

        let before = Snapshot::take(&deployment.stage.top)?;
        let made = match &change.saved_plan {
            Some(file) => {
                location = deployment.restore_saved_plan(file)?;
                MadePlan::saved(file.clone())?
            }
            None => {
                if change.tracks_serial {
                    send_serial(deployment);
                }
                send_step("planning");
                let is_applied = change.apply_flags.is_some() || change.save_as.is_some();
                deployment.plan(if is_applied { PlanUse::Apply } else { PlanUse::Look })?
            }
        };
        let Some(planned) = review::show(deployment, &made, change)? else { return Ok(1) };
        if let Some(copy) = &change.save_as
            && made.form != PlanForm::Speculative
        {
            files::replace(copy, &fs_err::read(&made.file)?)?;
            deployment.save_plan(copy, &location, &before)?;
        }
        let has_changes = planned.has_changes;
        send(&Report::Planned(planned));
        if !has_changes || change.apply_flags.is_none() {
            return Ok(0);
        }
        let applying = match made.form {
            _ if change.saved_plan.is_some() => command,
            PlanForm::Speculative => replanning_apply_command(&command),
            _ => apply_command(deployment.root, &command, change, &made.file),
        };
        let code = apply_if_approved(deployment, &location, &made, &applying, &before)?;
        if code != 0 && change.tracks_serial {
            send_serial(deployment);
        }
        Ok(code)
    })
}

/// If the state cannot be read, the stack does without.
fn send_serial(deployment: &mut Deployment) {
    if let Ok(state) = deployment.state() {
        send(&Report::Serial(state.and_then(|state| state.serial).unwrap_or(0)));
    }
}

/// A destroy may go on without some of its inputs, as long as it can find its state. In that case
/// this gives the problem with them, in case they turn out to be needed.
fn supply_inputs(root: &mut Root, change: &Change) -> Result<Option<Problem>> {
    let Err(problem) = root.supply_inputs(&change.upstream) else { return Ok(None) };
    if !change.destroy {
        return Err(problem);
    }
    let Settings { inputs, inputs_from, .. } = &root.settings;
    let mut missing = inputs_from.keys().filter(|name| !inputs.contains_key(*name));
    if missing.any(|name| root.manifest.early_variables.contains(name)) {
        return Err(problem!("its state cannot be found, because an output that its backend uses is gone")
            .fix("if an earlier destroy has finished this root, name the others with -only. If not, apply its upstreams again"));
    }
    Ok(Some(problem))
}

fn plan_command(typed: &Invocation, change: &Change) -> Result<Invocation> {
    if let Some(flag) = REFUSED_FLAGS.into_iter().find(|flag| typed.has(flag)) {
        return Err(problem!("a stack cannot pass on -{flag}").fix(format!(
            "take it out of TF_CLI_ARGS and TF_CLI_ARGS_{}, or run the root's own binary",
            typed.name()
        )));
    }
    if typed.has("destroy") && !change.destroy {
        return Err(problem!(
            "-destroy in TF_CLI_ARGS would destroy the roots in the order of an apply"
        )
        .fix(format!(
            "take it out of TF_CLI_ARGS and TF_CLI_ARGS_{}, and use the stack's destroy",
            typed.name()
        )));
    }
    let mut planning = Invocation::internal(EngineCommand::Plan)
        .with_flags_of(typed, |flag| !flag.is_flag("auto-approve"))
        .with_words(&["-input=false", "-detailed-exitcode"]);
    if change.destroy {
        planning = planning.with_words(&["-destroy"]);
    }
    Ok(planning.with_words(&change.plan_flags))
}

/// `earlier` is the command whose flags from `TF_CLI_ARGS` still count.
fn apply_command(root: &Root, earlier: &Invocation, change: &Change, plan: &Path) -> Invocation {
    // A plan does not hold ephemeral values. Releases without those refuse variables beside a plan.
    let needs_variables = root.manifest.has_ephemeral_variables;
    Invocation::internal(EngineCommand::Apply)
        .with_flags_of(earlier, |flag| {
            // The stack's own flags are on the command line, and come again below.
            flag.is_from_variable()
                && (flag.counts_for_saved_plan() || (needs_variables && flag.sets_variables()))
        })
        .with_words(&["-input=false"])
        .with_words(change.apply_flags.as_deref().unwrap_or_default())
        .with_words(&[plan.to_string_lossy()])
}

/// For a backend that cannot save a plan.
fn replanning_apply_command(planning: &Invocation) -> Invocation {
    Invocation::internal(EngineCommand::Apply)
        .with_flags_of(planning, |flag| !flag.is_flag("detailed-exitcode"))
        .with_words(&["-auto-approve"])
}

fn apply_if_approved(
    deployment: &mut Deployment,
    location: &StateLocation,
    made: &MadePlan,
    applying: &Invocation,
    as_mirrored: &Snapshot,
) -> Result<i32> {
    let stack_has_gone =
        Verdict { status: Status::Interrupted, reason: "the stack has gone".to_owned() };
    match receive().unwrap_or(Approval::Refuse(stack_has_gone)) {
        Approval::Apply(how) => deployment.runner.recorder.approval = Some(how),
        Approval::Refuse(verdict) => {
            deployment.runner.recorder.verdict = Some(verdict);
            if let Some(run) =
                hcp::run_link(&made.printed.stdout).filter(|_| made.form == PlanForm::SavedRun)
            {
                review::warn(
                    problem!("the plan is still saved on the server, where it can be confirmed")
                        .fix(format!("discard {run}")),
                );
            }
            return Ok(0);
        }
    }
    deployment.runner.recorder.add_plan_file(&made.file)?;
    send_step("applying");
    let redactor = deployment.runner.recorder.redactor();
    let mut stdout = Lines::to(|text: &str| send_output(&redactor, Stream::Stdout, text));
    let (printed, kept) = deployment.apply(location, applying, as_mirrored, &mut stdout)?;
    drop(stdout);

    if deployment.invocation.applied_plan().is_some()
        && printed.code == 1
        && is_stale(&printed.stderr)
    {
        let reason = "state has changed since the plan was made".to_owned();
        deployment.runner.recorder.verdict = Some(Verdict { status: Status::NotApplied, reason });
        deployment.runner.recorder.approval = None;
        send(&Report::Stale);
        return kept.map(|()| 0);
    }

    if printed.code == 1 && is_locked_out(&printed.stderr) {
        send(&Report::LockedOut);
    }

    // Masking any of this state would make it useless, and it may be the only copy.
    let mut stderr = printed.stderr.clone();
    if let Some(state) = find_last_resort_state(&printed.stderr) {
        send(&Report::LastResortState(state.to_owned()));
        stderr = stderr.replace(state, "(the state, which is printed above)");
    }
    // Errors are sent last and in one piece. The engine wraps their lines, and they may quote a
    // sensitive output that has only now come to exist.
    let outputs = deployment.read_and_record_outputs();
    send_output(&deployment.runner.recorder.redactor(), Stream::Stderr, &stderr);
    kept?;
    if printed.code == 0 {
        send(&Report::Outputs(outputs?));
    }
    Ok(printed.code)
}
