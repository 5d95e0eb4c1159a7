//! State that a backend has refused, and that only an `errored.tfstate` holds.

use crate::Root;
use std::path::{Path, PathBuf};
use tf_base::{Result, console, files};
use tf_engine::{EngineCommand, Invocation, LocalPaths};
use tf_protocol::names::ERRORED_STATE_FILE;
use tf_stage::{KeptState, RescueDir, seal};

/// Those of this workspace that our runs have kept, and any that the native CLI has left.
pub(crate) fn unpushed_files(root: &Root) -> Result<Vec<PathBuf>> {
    let (rescue_dir, mut files) = (root.rescue_dir(), native_errored_files(root));
    for kept in kept_states(&rescue_dir, ERRORED_STATE_FILE)? {
        if !kept.is_pushed() && kept.workspace() == rescue_dir.workspace {
            files.push(kept.file);
        }
    }
    Ok(files)
}

fn native_errored_files(root: &Root) -> Vec<PathBuf> {
    let dirs = root.source_dir().into_iter().chain(root.native_copies.iter().cloned());
    dirs.map(|dir| dir.join(ERRORED_STATE_FILE)).filter(|file| files::has_content(file)).collect()
}

pub(crate) fn kept_states(rescue_dir: &RescueDir, name: &str) -> Result<Vec<KeptState>> {
    let dir = rescue_dir.dir.display();
    rescue_dir.states_named(name).map_err(|problem| {
        problem
            .context(format!("{dir} may hold state that the backend lacks"))
            .fix("push that state if it is needed, and remove its directory")
    })
}

/// Reminds the user of state that a backend refused in an earlier run, until it has been pushed.
pub(crate) fn remind(root: &Root, invocation: &Invocation) {
    let remind = |file: &Path, how: String| {
        if !is_pushing(invocation, file) {
            console::note(format_args!(
                "the backend still lacks the state of an earlier run\n  {how}\n  or, if it is no longer needed: rm {}",
                console::shell_path(file)
            ));
        }
    };
    match kept_states(&root.rescue_dir(), ERRORED_STATE_FILE) {
        Ok(states) => {
            for state in states.iter().filter(|state| !state.is_pushed()) {
                let hint = seal::hint_on_key(&state.file);
                remind(&state.file, format!("push it{hint}: {}", state.push_command()));
            }
        }
        // This must not stop the run, which may be the one that pushes the state.
        Err(problem) => console::warn(problem),
    }
    for file in native_errored_files(root) {
        let (label, word) = (root.label.shell_word(), console::shell_path(&file));
        remind(
            &file,
            format!("push it, and then remove it: bazel run {label} -- state push {word}"),
        );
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

fn is_pushing(invocation: &Invocation, file: &Path) -> bool {
    let is_that_file = |operand| same_file::is_same_file(operand, file).unwrap_or(false);
    invocation.command() == EngineCommand::StatePush && invocation.operands().any(is_that_file)
}
