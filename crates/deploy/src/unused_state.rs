//! Points out state that a run will not see. Without it, a plan creates everything a second time.

use crate::Root;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, console, files};
use tf_engine::{EngineCommand, Invocation, LocalPaths, State};
use tf_protocol::names::{ERRORED_STATE_FILE, SELECTED_WORKSPACE_FILE, STATE_FILE};
use tf_stage::{KeptState, RescueDir};

/// Reminds the user of state that a backend refused in an earlier run, until it has been pushed.
pub(crate) fn remind_of_errored(rescue_dir: &RescueDir, invocation: &Invocation) {
    for state in kept_states(rescue_dir, ERRORED_STATE_FILE) {
        if !state.is_pushed() && !is_pushing(invocation, &state.file) {
            offer("the backend still lacks the state of an earlier run", &state);
        }
    }
}

/// Ends the reminders about any state that `invocation`, which has succeeded, pushed.
pub(crate) fn mark_pushed(rescue_dir: &RescueDir, invocation: &Invocation) -> Result<()> {
    let local = LocalPaths::default();
    for name in [ERRORED_STATE_FILE, &local.path, &local.file_of(&rescue_dir.workspace)] {
        // If the records cannot be read, the reminders have said so, and go on saying so.
        for state in rescue_dir.states_named(name).unwrap_or_default() {
            let is_where_it_belongs =
                name != ERRORED_STATE_FILE || state.workspace() == rescue_dir.workspace;
            if is_where_it_belongs && is_pushing(invocation, &state.file) {
                state.mark_pushed()?;
            }
        }
    }
    Ok(())
}

/// Warns of local state from before the module had a backend. `in_use` is the run's own state file.
pub fn warn_of_local_state(root: &Root, in_use: Option<&Path>) {
    let file = LocalPaths::default().file_of(&root.env.workspace());
    if keeps_state(root) {
        offer_newest_kept(&root.rescue_dir(), &file);
        // The workspace may have come with the backend, which may have no default one.
        let has_left_default = root.manifest.backend_traits().chooses_workspace
            || !root.environment.workspace.is_empty();
        if has_left_default && file != STATE_FILE {
            offer_newest_kept(&root.rescue_dir(), STATE_FILE);
        }
    }
    let Ok(source_dir) = root.source_dir() else { return };
    if !root.manifest.files.contains_key(&path::child(&root.manifest.root, &file)) {
        let remedy = "to share it with the native CLI, declare backend \"local\" {} in the module";
        warn_unless_used(root, &source_dir.join(&file), in_use, remedy);
    }
    if let Some(dir) = root.state_dir_in_bazel_out() {
        let remedy = "to go on with it, set disposable_state = False";
        warn_unless_used(root, &dir.join(&file), in_use, remedy);
    }
}

/// Warns if the native CLI has selected another workspace than this run's.
pub(crate) fn warn_of_native_selection(root: &Root, workspace: &str) -> Result<()> {
    let Ok(source_dir) = root.source_dir() else { return Ok(()) };
    let selected = files::read_text_if_present(&source_dir.join(SELECTED_WORKSPACE_FILE))?;
    let selected = selected.as_deref().unwrap_or("").trim();
    if root.env.get("TF_WORKSPACE").is_none() && !selected.is_empty() && selected != workspace {
        console::warn(format_args!(
            "the native CLI has {selected:?} selected here, but this run uses {workspace:?}\n  set TF_WORKSPACE to choose"
        ));
    }
    Ok(())
}

fn keeps_state(root: &Root) -> bool {
    root.manifest.backend.is_some() || !root.manifest.disposable_state
}

/// Each run without a backend has started afresh and left a state of its own. The newest is the one
/// to go on with.
fn offer_newest_kept(rescue_dir: &RescueDir, name: &str) {
    // State that we cannot read may be encrypted, and is not known to be empty.
    let is_empty = |kept: &KeptState| {
        files::read_json::<State>(&kept.file).is_ok_and(|state| !state.has_resources())
    };
    let mut states = kept_states(rescue_dir, name);
    states.retain(|state| !is_empty(state));
    states.iter_mut().for_each(|state| state.offer_for(&rescue_dir.workspace));
    if let Some(newest) = states.last()
        && !states.iter().any(KeptState::is_pushed)
    {
        offer(
            "warning: this run does not use the state of an earlier one that had no backend, so it may create everything again",
            newest,
        );
        if states.len() > 1 {
            let (older, dir) = (states.len() - 1, rescue_dir.dir.display());
            console::print(format_args!("  that is the newest; {dir} holds {older} more"));
        }
    }
}

fn offer(why: &str, state: &KeptState) {
    console::note(format_args!(
        "{why}\n  push it: {}\n  or, if it is no longer needed: rm {}",
        state.push_command(),
        console::shell_path(&state.file)
    ));
}

fn kept_states(rescue_dir: &RescueDir, name: &str) -> Vec<KeptState> {
    rescue_dir.states_named(name).unwrap_or_else(|problem| {
        // This must not stop the run, which may be the one that pushes the state.
        let dir = rescue_dir.dir.display();
        console::warn(problem.context(format!("{dir} may hold state that the backend lacks")));
        Vec::new()
    })
}

/// `remedy_if_disposable` is for a module that keeps no state at all.
pub fn warn_unless_used(
    root: &Root,
    state: &Path,
    in_use: Option<&Path>,
    remedy_if_disposable: &str,
) {
    let Ok(state) = state.canonicalize() else { return };
    let in_use = in_use.and_then(|file| file.canonicalize().ok());
    // The engine creates an empty state file merely to lock it.
    if Some(&state) == in_use.as_ref() || !files::has_content(&state) {
        return;
    }
    let remedy = if keeps_state(root) {
        let (label, file) = (root.label.shell_word(), console::shell_path(&state));
        format!("to go on with it, run bazel run {label} -- state push {file}, and then remove it")
    } else {
        remedy_if_disposable.to_owned()
    };
    console::warn(format_args!(
        "this run does not use the state in {}\n  {remedy}",
        state.display()
    ));
}

fn is_pushing(invocation: &Invocation, file: &Path) -> bool {
    let is_that_file = |operand| same_file::is_same_file(operand, file).unwrap_or(false);
    invocation.command() == EngineCommand::StatePush && invocation.operands().any(is_that_file)
}
