//! Tells what a root's files say about it.

use super::send;
use tf_base::Result;
use tf_deploy::{Mode, Root, Target};
use tf_engine::{BackendSettings, Invocation};
use tf_protocol::member::{Description, Report};

/// This needs no engine, provider or network.
pub fn describe(target: &mut Target, command: &Invocation) -> Result<i32> {
    let described = target.describe();
    report(target.current_root(), command, None, described)
}

/// Like [`describe`], but asks the engine where the state is.
pub fn locate(target: &mut Target, command: &Invocation) -> Result<i32> {
    let upstream = target.read_upstream(command)?;
    if target.supply_inputs(&upstream).is_err() {
        // An output that chooses the address does not exist yet, and so neither does the state.
        return describe(target, command);
    }
    target.deploy(Mode::Command, command.clone(), |deployment| {
        let resolved = deployment.resolve_backend(&[])?;
        report(deployment.root, &deployment.invocation, Some(resolved), Ok(Vec::new()))
    })
}

/// `resolved` are the backend's settings, if an engine has worked them out. `described` is what
/// [`Target::describe`] has given.
fn report(
    root: &Root,
    command: &Invocation,
    resolved: Option<BackendSettings>,
    described: Result<Vec<String>>,
) -> Result<i32> {
    let model = root.model(command);
    let backend = resolved.map_or_else(|| model.backend.clone(), Ok)?;
    let (scopes, mut gaps) =
        if root.manifest.reads_state { root.walk_calls(&model) } else { Default::default() };
    // The driver may have added any file and any variable.
    gaps.extend(described.clone().err());
    let description = model.description(&scopes, &gaps);
    send(&Report::Described(Description {
        commands_without_dependencies: described.clone().unwrap_or_default(),
        is_whole: description.is_whole && described.is_ok(),
        state: described.and_then(|_| model.state_with(&backend, &model.workspace())),
        overridden_state: root.check_backend_choice(command).err(),
        ..description
    }));
    Ok(0)
}
