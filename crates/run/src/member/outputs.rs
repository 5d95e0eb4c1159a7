//! Tells what a root's state holds.

use super::{audience, send};
use tf_base::{Result, problem};
use tf_deploy::{Connected, Deployment, Mode, Target};
use tf_engine::{Invocation, Plan, State, StateSource};
use tf_protocol::member::{Absence, OtherState, OutputValue, Outputs, Report};

/// For the roots that take them.
pub fn read(target: &mut Target, command: &Invocation, finds_secrets: bool) -> Result<i32> {
    report(target, command, |connected| {
        let mut outputs =
            if finds_secrets { with_secrets(connected)? } else { connected.outputs()? };
        add_absent_outputs(connected, &mut outputs)?;
        Ok(Report::Outputs(outputs))
    })
}

/// For the user to see.
pub fn show(target: &mut Target, command: &Invocation) -> Result<i32> {
    report(target, command, |connected| {
        let mut state = connected.read_state()?;
        if state.version.is_none() {
            return Err(problem!(
                "the engine gave the outputs but not the state, so their secrets are not known"
            )
            .fix("try state pull with the root's own binary"));
        }
        connected.deployment.find_secrets_in(&mut state.outputs);
        state
            .outputs
            .values_mut()
            .for_each(|output| output.sensitive |= !output.secrets.is_empty());
        Ok(Report::Outputs(state.outputs))
    })
}

pub fn read_state_version(target: &mut Target, command: &Invocation) -> Result<i32> {
    report(target, command, |connected| connected.state_version().map(Report::StateVersion))
}

pub fn find_states_read(target: &mut Target, command: &Invocation) -> Result<i32> {
    report(target, command, |connected| {
        let state = connected.pull_state()?;
        if state.as_ref().is_some_and(|state| !state.has_known_format()) {
            return Err(problem!("its state is of an older format"));
        }
        let sources = state.iter().flat_map(State::states_read).map(Some).collect();
        let model = connected.deployment.root.model(&connected.deployment.invocation);
        Ok(Report::StatesRead(model.locate_reads(sources)))
    })
}

pub fn find_changing(target: &mut Target, typed: &Invocation) -> Result<i32> {
    report_on_quick_plan(target, typed, |_, plan| {
        Report::ChangingOutputs(plan.map(Plan::changing_outputs).unwrap_or_default())
    })
}

pub fn find_objects(target: &mut Target, typed: &Invocation) -> Result<i32> {
    report_on_quick_plan(target, typed, |deployment, plan| {
        Report::Objects(
            plan.map(|plan| audience::objects(deployment, plan, false)).unwrap_or_default(),
        )
    })
}

/// Makes a plan that neither refreshes nor locks. `tell` gets no details of a remote run with no changes.
fn report_on_quick_plan(
    target: &mut Target,
    typed: &Invocation,
    tell: impl FnOnce(&mut Deployment, Option<&Plan>) -> Report,
) -> Result<i32> {
    let flags = ["-input=false", "-refresh=false", "-lock=false", "-detailed-exitcode"];
    let command = typed.clone().with_words(&flags);
    target.take_upstream_outputs(&command)?;
    let report = target.deploy(Mode::Stack, command, |deployment| {
        let mut connected = deployment.connect()?;
        let mut made = connected.plan(false)?;
        connected.read(&mut made, true)?;
        match &made.details {
            // Its error is not passed on, since the secrets in its state have not been read.
            _ if !made.has_succeeded() => Err(problem!("its plan has failed")),
            None if made.has_changes() => Err(problem!("the details of its plan are not known")),
            details => Ok(tell(connected.deployment, details.as_ref())),
        }
    })?;
    send(&report);
    Ok(0)
}

/// The root's own backend is left alone, since it may not exist yet.
pub fn inspect_state(target: &mut Target, command: &Invocation, state: OtherState) -> Result<i32> {
    let has_resources = target.deploy(Mode::ReadState, command.clone(), |deployment| {
        if !deployment.root.model(command).can_reach(&state) {
            return Err(problem!("those settings lead to another state from here"));
        }
        let OtherState { backend, config, workspace, .. } = state;
        let source = StateSource { backend, config: serde_json::from_str(&config)?, workspace };
        Ok(deployment.read_other_state(&source)?.has_resources())
    })?;
    send(&Report::HasResources(has_resources));
    Ok(0)
}

fn report(
    target: &mut Target,
    command: &Invocation,
    read: impl FnOnce(&mut Connected) -> Result<Report>,
) -> Result<i32> {
    target.take_upstream_outputs(command)?;
    send(
        &target.deploy(Mode::ReadState, command.clone(), |deployment| {
            read(&mut deployment.connect()?)
        })?,
    );
    Ok(0)
}

fn with_secrets(connected: &mut Connected) -> Result<Outputs> {
    let mut outputs = connected.read_state()?.outputs;
    connected.deployment.find_secrets_in(&mut outputs);
    Ok(outputs)
}

/// A declared output that state lacks is probably null, unless the root has never been applied.
fn add_absent_outputs(connected: &mut Connected, outputs: &mut Outputs) -> Result<()> {
    let module = connected.deployment.root.module();
    let absent: Vec<_> =
        module.outputs.keys().filter(|name| !outputs.contains_key(*name)).cloned().collect();
    if !absent.is_empty()
        && (!outputs.is_empty()
            || connected.pull_state()?.is_some_and(|state| state.has_resources()))
    {
        let scope = connected.deployment.root.model(&connected.deployment.invocation).scope;
        for name in absent {
            let value = module.outputs[&name].get("value").map(|value| scope.evaluate(value));
            let is_null = matches!(value, Some(Ok(value)) if value.is_null());
            let absence = if is_null { Absence::IsNull } else { Absence::MayBeNull };
            outputs.insert(name, OutputValue::absent(absence));
        }
    }
    Ok(())
}
