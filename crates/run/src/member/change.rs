//! Turns a stack's [`Change`] into one command, and reports how that has ended.

use super::{
    audience::{Stack, StackOverseer},
    outputs, send, warn,
};
use std::collections::BTreeMap;
use tf_base::{Label, Problem, Result, problem};
use tf_deploy::{Connected, Entered, Mode, Root, StateNow, Target, change::Ending};
use tf_engine::{EXIT_HAS_CHANGES, EngineCommand, Invocation};
use tf_protocol::{
    Settings,
    member::{Change, Goal, Report, Status, Verdict},
    preview::Forecast,
};

/// These would send the plan or the state somewhere that the stack does not look.
const REFUSED_FLAGS: [&str; 5] = ["backup", "json", "out", "state", "state-out"];

/// `typed` is the command that the user gave the stack, with what `TF_CLI_ARGS` adds to it.
pub fn run(target: &mut Target, typed: &Invocation, change: &Change) -> Result<i32> {
    target.root.shared_schemas.clone_from(&change.shared_schemas);
    target.root.counts_as.clone_from(&change.counts_as);
    target.root.allows_own_plan_file = change.allows_own_plan_file;
    if let Goal::Preview { forecasts, .. } = &change.goal {
        start_preview(target, forecasts);
    }
    let missing_inputs = supply_inputs(target, typed, change)?;
    let command = command_for(&target.root, typed, change)?;
    let entered = target.enter(Mode::Stack, command, |deployment| {
        // With a variable file that cannot be read, nothing that the engine says could be masked.
        deployment.root.model(&deployment.invocation).scope.sensitive_values()?;
        if !matches!(change.goal, Goal::Preview { .. }) {
            deployment.oversight.overseer = Some(&StackOverseer);
            deployment.oversight.reviewed.clone_from(&change.approved);
        }
        send(&Report::Step("connecting".to_owned()));
        let mut connected = deployment.connect()?;
        match missing_inputs {
            Some(problem) => require_nothing_to_destroy(&mut connected, problem),
            None => carry_out(&mut connected, change),
        }
    });
    if let Some(text) = target.ignored_failure(&entered) {
        warn(text);
        // A root that waits is still waiting, and only has no preview.
        if matches!(change.goal, Goal::Preview { .. }) {
            return Ok(1);
        }
        send(&Report::FailureIgnored);
        return Ok(0);
    }
    match entered? {
        Entered::Ready(code) => Ok(code),
        Entered::Excluded(why) => leave_out(target, change, &why),
        Entered::LacksOutputs(why) if change.destroy => {
            let listing = Invocation::internal(EngineCommand::StateList);
            target.deploy(Mode::ReadState, listing, |deployment| {
                require_nothing_to_destroy(&mut deployment.connect()?, why)
            })
        }
        Entered::LacksOutputs(why) => Err(why),
    }
}

fn start_preview(target: &mut Target, forecasts: &BTreeMap<Label, Forecast>) {
    forecasts.values().for_each(|forecast| target.secrets.add_outputs(&forecast.outputs));
    target.root.settings.preview.get_or_insert_default().forecasts.clone_from(forecasts);
    let labels = Vec::from_iter(forecasts.keys().map(Label::as_str));
    let reason = format!("waiting on {}", labels.join(", "));
    target.recorder.verdict = Some(Verdict { status: Status::Waiting, reason });
}

fn carry_out(connected: &mut Connected, change: &Change) -> Result<i32> {
    let before = connected.read_state()?;
    send_state(connected, &before, change);
    let reads_state = connected.deployment.root.manifest.reads_state;
    match connected.carry_out(&Stack { change, reads_state, outputs: &before.outputs })? {
        Ending::NotApplied(0 | EXIT_HAS_CHANGES) => Ok(0),
        Ending::NotApplied(_) | Ending::LockedOut => Ok(1),
        Ending::Stale if !matches!(change.goal, Goal::ApplySaved { .. }) => {
            Err(problem!("state has changed since the plan in its extra_arguments was made")
                .fix("plan again"))
        }
        Ending::Stale => {
            send(&Report::Stale);
            Ok(0)
        }
        Ending::Applied { code: 0, state } => {
            if let Some(after) = state.transpose()? {
                send_state(connected, &after, change);
            }
            Ok(0)
        }
        Ending::Applied { code, state } => {
            let Some(Ok(after)) = state else { return Ok(code) };
            if let Some(left) = after.version.clone()
                && before.version.is_some_and(|before| before != left)
            {
                send(&Report::LeftState(left));
            }
            // Its dependents go on, with what the apply has left.
            if connected.deployment.is_failure_ignored() {
                send_state(connected, &after, change);
            }
            Ok(code)
        }
    }
}

fn send_state(connected: &mut Connected, state: &StateNow, change: &Change) {
    let mut outputs = state.outputs.clone();
    if change.gives_outputs {
        connected.deployment.find_secrets_in(&mut outputs);
    }
    send(&Report::Outputs(outputs));
    if let Some(version) = &state.version {
        send(&Report::StateVersion(version.clone()));
    }
}

/// A destroy removes dependents before their upstreams. So if an upstream's outputs are gone, an earlier
/// destroy should have emptied this root already. If it has not, this fails with `why`.
fn require_nothing_to_destroy(connected: &mut Connected, why: Problem) -> Result<i32> {
    if connected.has_resources()? {
        return Err(why);
    }
    connected.unused_states()?.refuse_unasked_apply()?;
    send(&Report::NothingToDestroy);
    Ok(0)
}

/// For a root that excludes itself. Its dependents get the outputs that it has now.
fn leave_out(target: &mut Target, change: &Change, why: &Problem) -> Result<i32> {
    warn(why);
    if change.gives_outputs {
        outputs::read(target, &Invocation::internal(EngineCommand::Output), true)?;
    }
    target.recorder.verdict = Some(Verdict { status: Status::Skipped, reason: why.to_string() });
    send(&Report::Excluded);
    Ok(0)
}

/// A destroy may go on without some of its inputs, as long as it can find its state. In that case
/// this gives the problem with them, in case they turn out to be needed.
fn supply_inputs(
    target: &mut Target,
    typed: &Invocation,
    change: &Change,
) -> Result<Option<Problem>> {
    let upstream = match &change.upstream {
        Some(given) => given.clone(),
        None => target.read_upstream(typed)?,
    };
    let Err(problem) = target.supply_inputs(&upstream) else { return Ok(None) };
    if !change.destroy {
        return Err(problem);
    }
    let Settings { inputs, inputs_from, .. } = &target.root.settings;
    let mut missing = inputs_from.keys().filter(|name| !inputs.contains_key(*name));
    if missing.any(|name| target.root.manifest.early_variables.contains(name)) {
        return Err(problem!("its state cannot be found, because an output that its backend uses is gone")
            .fix("if an earlier destroy has finished this root, name the others with -only. If not, apply its upstreams again"));
    }
    Ok(Some(problem))
}

/// What the user would have typed to do the same with this root alone.
fn command_for(root: &Root, typed: &Invocation, change: &Change) -> Result<Invocation> {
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
    let mut command = typed.clone().with_words(&["-input=false"]).with_words(&change.flags);
    // Only the stack approves.
    command.remove_flag("auto-approve");
    if !change.goal.applies() {
        command = command.with_words(&["-detailed-exitcode"]);
        if change.destroy {
            command = command.with_words(&["-destroy"]);
        }
    }
    Ok(match &change.goal {
        Goal::Look | Goal::Apply => command,
        Goal::Preview { .. } => command.with_words(&["-lock=false"]),
        Goal::Save(file) => command.with_file_flag("out", file),
        Goal::ApplySaved { file, .. } => command.apply_step(file, root.applies_with_variables()),
    })
}
