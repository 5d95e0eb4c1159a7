//! Tells what a root's state holds.

use super::send;
use tf_base::{Result, problem};
use tf_deploy::{Connected, Mode, Target};
use tf_engine::Invocation;
use tf_protocol::member::{Absence, OutputValue, Outputs, Report};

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
        outputs
            .extend(absent.into_iter().map(|name| (name, OutputValue::absent(Absence::MayBeNull))));
    }
    Ok(())
}
