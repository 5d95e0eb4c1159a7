//! Connects a stage to its state.

use crate::{
    Target, file_arguments,
    invocation::{Argument, Invocation},
    local_state::{self, Links},
};
use anyhow::Result;
use tf_engine::{LocalState, Session, StateLocation, report::note};

pub fn configure(
    target: &Target,
    session: &mut Session,
    invocation: &Invocation,
) -> Result<StateLocation> {
    let Target { launch, manifest, settings, .. } = target;
    if manifest.backend.is_none() {
        tf_engine::refuse_backend_settings(manifest, settings)?;
        return Ok(StateLocation {
            address: "none (disposable local state)".to_owned(),
            local: Some(LocalState::default()),
            checkout: None,
        });
    }
    let mut flags = tf_engine::backend_arguments(
        settings,
        &launch.runfiles,
        &session.stage.scratch("backend"),
    )?;
    flags.extend(early_flags(target, invocation));
    // These commands are how a workspace comes to exist, and `init` would insist that it does.
    let is_about_workspaces = matches!(invocation.command(), "workspace new" | "workspace list");
    let init = |session: &mut Session, flags: &[String]| {
        let mut from_environment = Invocation::parse(&["init".to_owned()], &session.env)?;
        file_arguments::resolve(&mut from_environment, &session.stage.root, &launch.caller)?;
        let mut command = session.command();
        from_environment.apply_to(&mut command).args(flags);
        if is_about_workspaces {
            command.env_remove("TF_WORKSPACE");
        }
        session.init(manifest, command)
    };
    let location = init(session, &flags)?;
    target
        .findings
        .borrow_mut()
        .credentials
        .add_settings(&session.backend_record()?["backend"]["config"]);
    match local_state::beyond_links(target, &session.stage.top, &location)? {
        Some(absolute) => Ok(StateLocation {
            checkout: launch.workspace(),
            ..init(session, &[flags, absolute].concat())?
        }),
        None => Ok(location),
    }
}

/// Those of the user's flags without which OpenTofu may not reach state.
pub fn early_flags(target: &Target, invocation: &Invocation) -> Vec<String> {
    tf_engine::early_variables(
        &target.manifest,
        &invocation.arguments().map(Argument::word).collect::<Vec<_>>(),
    )
}

/// Links lasting local state into the stage, and says where a command that writes state will do so.
pub fn connect(
    target: &Target,
    session: &Session,
    location: &StateLocation,
    invocation: &Invocation,
) -> Result<Links> {
    let links = Links::make(target, session, location, invocation)?;
    let address = match invocation.values("state").last() {
        Some(file) if location.local.is_some() => format!("local path={file}"),
        _ => links.describe().unwrap_or_else(|| location.address.clone()),
    };
    if invocation.writes_state() {
        note(format_args!(
            "{} {}: backend {address}, workspace {}",
            target.label,
            invocation.command(),
            invocation.workspace(&session.env)
        ));
    }
    target.findings.borrow_mut().backend = Some(address);
    Ok(links)
}
