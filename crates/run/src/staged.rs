//! One command, run in a stage.

use crate::{
    Target, file_arguments,
    invocation::{Argument, Invocation},
    local_state::{self, Links},
    omissions,
    saved_plan::{SavedPlan, Snapshot},
};
use anyhow::Result;
use std::path::{Path, PathBuf};
use tf_engine::{
    EngineEnv, Keeper, LocalState, Purpose, Session, Stage, StateLocation, os,
    report::{note, path_word},
};
use tf_lockfile::hash;

pub fn run(target: &Target, env: EngineEnv, mut invocation: Invocation) -> Result<i32> {
    let Target { launch, manifest, .. } = target;
    let checkout = launch.workspace();
    let keeper =
        Keeper::new(&kept_state_dir(target, checkout.as_deref()), &target.label, &env.workspace());
    // Only a root at the very top can see this name, and natively it would see the checkout's.
    let checkout_name =
        checkout.as_deref().filter(|_| manifest.root.is_empty()).and_then(Path::file_name);
    let top_name = checkout_name.map_or("workspace".into(), |name| name.to_string_lossy());
    let create_stage =
        || Stage::create(manifest, &launch.runfiles, Purpose::Run, keeper.clone(), &top_name);

    Session::within(&target.engine, env, create_stage, |session| {
        if let Ok(source_dir) = launch.source_dir(manifest) {
            file_arguments::resolve_state(
                &mut invocation,
                &session.stage.root,
                &source_dir,
                &launch.caller,
            );
        }
        file_arguments::resolve(&mut invocation, &session.stage.root, &launch.caller)?;
        remind_of_errored_state(&keeper, &invocation);
        session.stage_variables(manifest, &target.settings, &launch.runfiles)?;
        if let Some(checkout) = checkout.as_deref().filter(|_| invocation.acts_on_configuration()) {
            omissions::check(target, session, &invocation, checkout)?;
        }
        let code = execute(target, session, &invocation)?;
        if code == 0 && invocation.command() == "state push" {
            let pushed = keeper.errored_states().into_iter().filter(|kept| {
                kept.workspace() == keeper.workspace && is_pushing(&invocation, &kept.file)
            });
            pushed.into_iter().try_for_each(tf_engine::KeptState::mark_pushed)?;
        }
        Ok(code)
    })
}

fn execute(target: &Target, session: &mut Session, invocation: &Invocation) -> Result<i32> {
    let (workspace, top) = (invocation.workspace(&session.env), session.stage.top.clone());
    let location = match invocation.applied_plan().map(|plan| session.stage.root.join(plan)) {
        Some(plan) => SavedPlan::open(&plan, &target.label, &workspace)?
            .restore(&top, target.launch.workspace().as_deref())?,
        None if invocation.needs_backend() => configure_backend(target, session, invocation)?,
        None => return session.run(invocation.apply_to(&mut session.command())),
    };
    let links = Links::make(target, session, &location, invocation)?;
    if invocation.acts_on_configuration() && !invocation.has("state") {
        local_state::warn_of_unused(target, session, &links);
    }
    if invocation.writes_state() {
        let address = match invocation.values("state").last() {
            Some(file) if location.local.is_some() => format!("local path={file}"),
            _ => links.describe().unwrap_or_else(|| location.address.clone()),
        };
        note(format_args!(
            "{} {}: backend {address}, workspace {workspace}",
            target.label,
            invocation.command()
        ));
    }

    let plan_file = invocation.values("out").last().filter(|_| invocation.command() == "plan");
    let before = (plan_file.is_some() || invocation.command() == "apply")
        .then(|| Snapshot::take(&top))
        .transpose()?;
    let code = session.run(invocation.apply_to(&mut session.command()))?;

    links.finish(invocation)?;
    let written = before.map(|before| before.written_since(&top)).transpose()?.unwrap_or_default();
    match (plan_file, &written[..]) {
        // With -detailed-exitcode, 2 is a plan with changes.
        (Some(file), _) if matches!(code, 0 | 2) => {
            SavedPlan::new(&target.label, &workspace, location, &top)
                .attach(Path::new(file), &written)?
        }
        (None, [first, others @ ..]) => {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            note(format_args!(
                "the apply wrote {first}{others} in the stage, which is not kept; write to an absolute path what must last"
            ));
        }
        _ => {}
    }
    if code == 0 && invocation.command() == "workspace new" {
        note("the selection ends with this run: set TF_WORKSPACE to use the new workspace");
    }
    Ok(code)
}

fn configure_backend(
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
    flags.extend(tf_engine::early_variables(
        manifest,
        &invocation.arguments().map(Argument::word).collect::<Vec<_>>(),
    ));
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
    match local_state::beyond_links(target, &session.stage.top, &location)? {
        Some(absolute) => Ok(StateLocation {
            checkout: launch.workspace(),
            ..init(session, &[flags, absolute].concat())?
        }),
        None => Ok(location),
    }
}

/// The directory for state that a run leaves in its stage.
fn kept_state_dir(target: &Target, checkout: Option<&Path>) -> PathBuf {
    if let Some(dir) = std::env::var_os("RULES_TERRAFORM_STATE_DIR").filter(|dir| !dir.is_empty()) {
        return target.launch.caller.join(dir);
    }
    let checkout = checkout
        .map(|dir| dir.canonicalize().unwrap_or_else(|_| dir.to_owned()))
        .unwrap_or_default();
    let name = checkout.file_name().unwrap_or_default().to_string_lossy();
    let name = format!("{name}-{}", &hash::fingerprint(&[&checkout.to_string_lossy()])[..8]);
    os::user_state_dir()
        .map_or_else(os::fixed_temporary_dir, |dir| dir.join("rules_terraform"))
        .join("kept")
        .join(name)
}

fn remind_of_errored_state(keeper: &Keeper, invocation: &Invocation) {
    for kept in keeper.errored_states().iter().filter(|kept| !is_pushing(invocation, &kept.file)) {
        note(format_args!(
            "the backend still lacks the state of an earlier run\n  push it: {}\n  or, if it is no longer needed: rm {}",
            kept.push_command(),
            path_word(&kept.file)
        ));
    }
}

fn is_pushing(invocation: &Invocation, file: &Path) -> bool {
    let is_file = |operand| {
        Path::new(operand).canonicalize().is_ok_and(|path| Some(path) == file.canonicalize().ok())
    };
    invocation.command() == "state push" && invocation.operands().any(is_file)
}
