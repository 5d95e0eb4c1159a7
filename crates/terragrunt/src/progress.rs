//! What the engine and Terragrunt have printed in one command, and what follows from that.

use crate::{NAME, process::ECHO_MARK};
use std::{
    io::{self, Write},
    path::Path,
};
use tf_deploy::{NewPlan, Runner, Streams};
use tf_engine::{Invocation, find_last_resort_state, printed};
use tf_protocol::names::ERRORED_STATE_FILE;
use tf_stage::Captured;

pub(crate) struct Progress {
    pub started: jiff::Timestamp,
    /// What the engine has printed when it last ran.
    pub last: Option<Captured>,
    /// What Terragrunt and its hooks have printed.
    pub said: Vec<u8>,
    pub was_interrupted: bool,
    pub has_hook_written: bool,
    /// Whether the engine was not run, because a hook had been refused a change.
    pub was_held_back: bool,
}

impl Progress {
    /// For the apply of a saved plan, when Terragrunt calls the engine.
    pub fn need_of_new_plan(&self) -> Option<NewPlan> {
        // The engine has left the plan untouched, so it is as good or as stale as it was.
        let is_untouched = |last: &Captured| {
            last.code != 0
                && (printed::is_locked_out(&last.stderr) || printed::is_stale(&last.stderr))
        };
        match &self.last {
            Some(last) if !is_untouched(last) => Some(NewPlan::ToTryAgain),
            _ => self.has_hook_written.then_some(NewPlan::AfterHook),
        }
    }
}

/// Whether the engine could not store a state. Another apply would make its objects a second time.
pub(crate) fn has_lost_state(dir: &Path, printed: &Captured) -> bool {
    printed.code != 0
        && ((printed.stderr.contains(ERRORED_STATE_FILE) && dir.join(ERRORED_STATE_FILE).exists())
            || find_last_resort_state(&printed.stderr).is_some())
}

pub(crate) fn echo_of(printed: &Captured) -> String {
    format!("{ECHO_MARK}\n{}\n{ECHO_MARK}\n", printed.stderr)
}

pub(crate) fn record(
    command: &Invocation,
    started: jiff::Timestamp,
    printed: &Captured,
    streams: &Streams,
    runner: &mut Runner,
) {
    runner.recorder.add_step(command, started, printed, streams.captures_output());
    runner.recorder.name_last_step_after(NAME);
}

/// Keeps what it passes on.
pub(crate) struct Both<'a>(pub &'a mut Vec<u8>, pub &'a mut (dyn Write + Send));

impl Write for Both<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend(bytes);
        self.1.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
