//! One command, run in a stage.

use crate::{
    Target, backend, file_arguments,
    invocation::Invocation,
    local_state, omissions, outputs,
    saved_plan::{SavedPlan, Snapshot},
};
use anyhow::Result;
use std::path::{Path, PathBuf};
use tf_engine::{
    Keeper, Purpose, Session, Stage, os,
    report::{note, path_word},
};
use tf_lockfile::hash;

pub fn run(target: &Target, invocation: Invocation) -> Result<i32> {
    within(target, invocation, |session, invocation| execute(target, session, invocation))
}

/// Does `work` in a stage that is ready for the command, but not yet connected to state.
pub fn within(
    target: &Target,
    mut invocation: Invocation,
    work: impl FnOnce(&mut Session, &Invocation) -> Result<i32>,
) -> Result<i32> {
    let Target { launch, manifest, env, .. } = target;
    let checkout = launch.workspace();
    let keeper =
        Keeper::new(&kept_state_dir(target, checkout.as_deref()), &target.label, &env.workspace());
    // Only a root at the very top can see this name, and natively it would see the checkout's.
    let checkout_name =
        checkout.as_deref().filter(|_| manifest.root.is_empty()).and_then(Path::file_name);
    let top_name = checkout_name.map_or("workspace".into(), |name| name.to_string_lossy());
    let create_stage =
        || Stage::create(manifest, &launch.runfiles, Purpose::Run, keeper.clone(), &top_name);

    Session::within(&target.engine()?, env.clone(), create_stage, |session| {
        session.driver.transcript.clone_from(&target.transcript);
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
        let code = work(session, &invocation)?;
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
    // Evidence holds the outputs, and its logs must not hold the sensitive ones.
    let mut reads_outputs =
        target.transcript.is_some() && !invocation.command().starts_with("workspace");
    let location = match invocation.applied_plan().map(|plan| session.stage.root.join(plan)) {
        Some(plan) => {
            let opened = SavedPlan::open(&plan, &target.label, &workspace)?;
            opened.check_inputs(&target.settings)?;
            let location = opened.restore(&top, target.launch.workspace().as_deref())?;
            if reads_outputs {
                // The plan names its own backend, which this run's settings may not.
                reads_outputs = backend::configure(target, session, invocation)
                    .is_ok_and(|configured| configured.address == location.address);
                let _ = outputs::of_plan(target, session, invocation, &plan);
            }
            location
        }
        None if invocation.needs_backend() => backend::configure(target, session, invocation)?,
        None => return session.run(invocation.apply_to(&mut session.command())),
    };
    let links = backend::connect(target, session, &location, invocation)?;
    if invocation.acts_on_configuration() && !invocation.has("state") {
        local_state::warn_of_unused(target, session, &links);
    }
    if reads_outputs {
        let _ = outputs::of_state(target, session, invocation);
    }

    let plan_file = invocation.values("out").last().filter(|_| invocation.command() == "plan");
    let before = (plan_file.is_some() || invocation.command() == "apply")
        .then(|| Snapshot::take(&top))
        .transpose()?;
    let code = session.run(invocation.apply_to(&mut session.command()))?;

    links.finish(invocation)?;
    let written = before.map(|before| before.written_since(&top)).transpose()?.unwrap_or_default();
    match plan_file.map(Path::new) {
        // With -detailed-exitcode, 2 is a plan with changes.
        Some(file) if matches!(code, 0 | 2) => {
            if reads_outputs && file.is_file() {
                let _ = outputs::of_plan(target, session, invocation, file);
            }
            SavedPlan::new(target, &workspace, location, &top).attach(file, &written)?
        }
        Some(_) => {}
        None => warn_of_lost_files(&written),
    }
    if reads_outputs && invocation.writes_state() {
        let _ = outputs::of_state(target, session, invocation);
    }
    if code == 0 && invocation.command() == "workspace new" {
        note("the selection ends with this run: set TF_WORKSPACE to use the new workspace");
    }
    Ok(code)
}

pub fn warn_of_lost_files(written: &[String]) {
    if let [first, others @ ..] = written {
        let others =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        note(format_args!(
            "the apply wrote {first}{others} in the stage, which is not kept; write to an absolute path what must last"
        ));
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
