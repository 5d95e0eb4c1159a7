//! Reminds the user of state that a backend refused in an earlier run, until it has been pushed.

use std::path::Path;
use tf_base::{Result, console};
use tf_engine::{EngineCommand, Invocation};
use tf_stage::RescueDir;

pub fn remind(rescue_dir: &RescueDir, invocation: &Invocation) {
    let states = rescue_dir.errored_states().unwrap_or_else(|problem| {
        // This must not stop the run, which may be the one that pushes the state.
        let dir = rescue_dir.dir.display();
        console::note(
            problem.context(format!("warning: {dir} may hold state that the backend lacks")),
        );
        Vec::new()
    });
    for state in states {
        if !is_pushing(invocation, &state.file) {
            console::note(format_args!(
                "the backend still lacks the state of an earlier run\n  push it: {}\n  or, if it is no longer needed: rm {}",
                state.push_command(),
                console::shell_path(&state.file)
            ));
        }
    }
}

/// Ends the reminders about any state that `invocation`, which has succeeded, pushed.
pub fn mark_pushed(rescue_dir: &RescueDir, invocation: &Invocation) -> Result<()> {
    // If the records cannot be read, `remind` has said so, and goes on saying so.
    for state in rescue_dir.errored_states().unwrap_or_default() {
        if state.workspace() == rescue_dir.workspace && is_pushing(invocation, &state.file) {
            state.mark_pushed()?;
        }
    }
    Ok(())
}

fn is_pushing(invocation: &Invocation, file: &Path) -> bool {
    let is_that_file = |operand| same_file::is_same_file(operand, file).unwrap_or(false);
    invocation.command() == EngineCommand::StatePush && invocation.operands().any(is_that_file)
}
