//! Tells what a root's files say about it.

use super::send;
use tf_base::Result;
use tf_deploy::{Entered, Mode, Root, Target};
use tf_engine::{BackendSettings, Invocation};
use tf_protocol::member::{Description, Report};

/// This needs no engine, provider or network.
pub fn describe(target: &mut Target, command: &Invocation) -> Result<i32> {
    let described = target.describe();
    send(&Report::Described(description_of(target.current_root(), command, None, described)?));
    Ok(0)
}

/// Like [`describe`], but asks the engine where the state is.
pub fn locate(target: &mut Target, command: &Invocation) -> Result<i32> {
    let upstream = target.read_upstream(command)?;
    if target.supply_inputs(&upstream).is_err() {
        // An output that chooses the address does not exist yet, and so neither does the state.
        return describe(target, command);
    }
    let entered = target.enter(Mode::Command, command.clone(), |deployment| {
        let resolved = deployment.resolve_backend(&[])?;
        let mut description = description_of(
            deployment.root,
            &deployment.invocation,
            Some(resolved),
            Ok(Vec::new()),
        )?;
        if let Ok(Some(state)) = &mut description.state {
            state.shown = deployment.mask_address(&state.shown);
        }
        send(&Report::Described(description));
        Ok(0)
    })?;
    match entered {
        Entered::Ready(code) => Ok(code),
        Entered::LacksOutputs(_) => describe(target, command),
        Entered::Excluded(why) => Err(why),
    }
}

/// `resolved` are the backend's settings, if an engine has worked them out. `described` is what
/// [`Target::describe`] has given.
fn description_of(
    root: &Root,
    command: &Invocation,
    resolved: Option<BackendSettings>,
    described: Result<Vec<String>>,
) -> Result<Description> {
    let model = root.model(command);
    let backend = resolved.map_or_else(|| model.backend.clone(), Ok)?;
    let (scopes, mut gaps) =
        if root.manifest.reads_state { root.walk_calls(&model) } else { Default::default() };
    // The driver may have added any file and any variable.
    gaps.extend(described.clone().err());
    let description = model.description(&scopes, &gaps);
    Ok(Description {
        commands_without_dependencies: described.clone().unwrap_or_default(),
        disabled_dependencies: root.disabled_dependencies.clone(),
        is_whole: description.is_whole && described.is_ok(),
        state: described
            .and(root.trust_address())
            .and_then(|()| model.state_with(&backend, &model.workspace())),
        overridden_state: root.check_backend_choice(command).err(),
        ..description
    })
}
