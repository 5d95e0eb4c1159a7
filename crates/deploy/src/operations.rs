//! What is done in a deployment: one command of the user's, or the two halves of a stack's change.

use crate::{Deployment, SavedPlan, StateLocation, errored_state};
use std::{
    io::{self, Write},
    path::Path,
};
use tf_base::{Result, console};
use tf_engine::{EXIT_HAS_CHANGES, EngineCommand, Invocation, without_advice_on_applying};
use tf_protocol::member::Outputs;
use tf_stage::{Captured, Snapshot};

impl Deployment<'_> {
    /// Runs the deployment's own command on the user's terminal, and gives its exit code.
    pub fn run_command(&mut self) -> Result<i32> {
        let invocation = self.invocation.clone();
        let command = invocation.command();
        // Evidence holds the outputs, and its logs must not hold the sensitive ones.
        let mut records_state =
            self.runner.recorder.is_recording() && !command.is_about_workspaces();
        let location = match invocation.applied_plan() {
            Some(file) => {
                let file = self.stage.work_dir.join(file);
                let location = self.restore_saved_plan(&file)?;
                if records_state {
                    // The plan names its own backend, which this run's settings may not.
                    records_state =
                        self.init_backend().is_ok_and(|own| own.address == location.address);
                    self.record_plan(&file);
                }
                location
            }
            None if invocation.needs_backend() => self.init_backend()?,
            None => return self.runner.run(&self.stage.work_dir, &invocation),
        };
        let connection = self.connect(&location, &invocation)?;
        if command.acts_on_configuration() && !invocation.has("state") {
            connection.warn_of_unused_state(self.root)?;
        }
        if records_state {
            self.record_state();
        }

        let may_write_files = invocation.saved_plan().is_some() || command == EngineCommand::Apply;
        let before = if may_write_files { Some(Snapshot::take(&self.stage.top)?) } else { None };
        let code = self.runner.run(&self.stage.work_dir, &invocation)?;
        connection.finish(&invocation)?;

        if let Some(before) = before {
            match invocation.saved_plan().map(Path::new) {
                Some(file) if matches!(code, 0 | EXIT_HAS_CHANGES) => {
                    if records_state && file.is_file() {
                        self.record_plan(file);
                    }
                    SavedPlan::new(self, &location).attach(file, &before.written_since()?)?;
                }
                Some(_) => {}
                None => warn_of_lost_files(&before.written_since()?),
            }
        }
        if records_state && command.writes_state() {
            self.record_state();
        }
        if code == 0 && command == EngineCommand::StatePush {
            errored_state::mark_pushed(self.stage.rescue_dir(), &invocation)?;
        }
        if code == 0 && command == EngineCommand::WorkspaceNew {
            console::note(
                "the selection ends with this run: set TF_WORKSPACE to use the new workspace",
            );
        }
        Ok(code)
    }

    /// Runs the deployment's `plan` command with no input, and saves the plan as `file`.
    /// The command must have `-detailed-exitcode`.
    pub fn plan(&mut self, file: &Path) -> Result<Captured> {
        let mut printed = self.capture(&self.invocation.clone().with_file_flag("out", file))?;
        printed.stdout.truncate(without_advice_on_applying(&printed.stdout).len());
        Ok(printed)
    }

    /// Runs an `apply` command with no input. Its stdout is passed on as it comes.
    /// Also gives the stage paths of the files that it wrote.
    pub fn apply(
        &mut self,
        location: &StateLocation,
        invocation: &Invocation,
        stdout: &mut (dyn Write + Send),
    ) -> Result<(Captured, Vec<String>)> {
        let connection = self.connect(location, invocation)?;
        let before = Snapshot::take(&self.stage.top)?;
        let printed =
            self.runner.relay(&self.stage.work_dir, invocation, stdout, &mut io::sink())?;
        connection.finish(invocation)?;
        Ok((printed, before.written_since()?))
    }

    /// Reads the outputs, and notes the sensitive ones. For evidence it also notes the sensitive
    /// attributes in state.
    pub fn read_and_record_outputs(&mut self) -> Result<Outputs> {
        let outputs = self.outputs()?;
        self.runner.recorder.add_outputs(&outputs);
        if self.runner.recorder.is_recording()
            && let Ok(state) = self.state()
        {
            self.runner.recorder.add_state(&state);
        }
        Ok(outputs)
    }

    /// Evidence must not make a command fail that would work without it.
    fn record_state(&mut self) {
        let _ = self.read_and_record_outputs();
    }

    fn record_plan(&mut self, file: &Path) {
        if let Ok(plan) = self.read_plan(file) {
            self.runner.recorder.add_plan(&plan, &self.root.manifest);
        }
    }

    fn restore_saved_plan(&self, file: &Path) -> Result<StateLocation> {
        let opened = SavedPlan::open(file, &self.root.label, &self.workspace())?;
        opened.check_inputs(&self.root.settings)?;
        opened.restore(&self.stage.top, self.root.launch.workspace().as_deref())
    }
}

pub fn warn_of_lost_files(written: &[String]) {
    let [first, others @ ..] = written else { return };
    let others =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    console::note(format_args!(
        "the apply wrote {first}{others} in the stage, which is not kept; write to an absolute path what must last"
    ));
}
