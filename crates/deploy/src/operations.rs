//! What is done in a deployment: one command of the user's, or the two halves of a stack's change.

use crate::{Deployment, SavedPlan, StateLocation, basis, planning::is_bookmark, unused_state};
use std::{
    io::{self, Write},
    path::Path,
};
use tf_base::{Result, console};
use tf_engine::{EXIT_HAS_CHANGES, EngineCommand, Invocation, hcp};
use tf_protocol::member::{ApprovalKind, Outputs};
use tf_stage::{Captured, Snapshot};

impl Deployment<'_> {
    /// Runs the deployment's own command on the user's terminal, and gives its exit code.
    pub fn run_command(&mut self) -> Result<i32> {
        let invocation = self.invocation.clone();
        let command = invocation.command();
        let applies = matches!(command, EngineCommand::Apply | EngineCommand::Destroy);
        let as_mirrored = if applies { Some(Snapshot::take(&self.stage.top)?) } else { None };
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
                    self.runner.recorder.has_unknown_secrets |= !records_state;
                    self.record_plan(&file);
                }
                location
            }
            None if self.needs_backend() => {
                if command == EngineCommand::Apply && !invocation.has("destroy") {
                    self.refuse_apply_at_unusual_path()?;
                }
                let can_start_from_none =
                    matches!(command, EngineCommand::WorkspaceList | EngineCommand::WorkspaceNew);
                match self.init_backend() {
                    Err(problem)
                        if can_start_from_none && hcp::has_no_workspaces(&problem.text()) =>
                    {
                        return self.run_before_first_workspace();
                    }
                    location => location?,
                }
            }
            None => return self.runner.run(&self.stage.work_dir, &invocation),
        };
        let connection = self.connect(&location, &invocation)?;
        if command.acts_on_configuration() && !invocation.has("state") {
            self.warn_of_unused_state(&connection)?;
        }
        if records_state {
            self.record_state();
        }

        let may_write_files = applies || invocation.saved_plan().is_some();
        let before = if may_write_files { Some(Snapshot::take(&self.stage.top)?) } else { None };
        if applies {
            self.watch_written_files()?;
        }
        let ran = self.run_with_checks();
        if (applies && !self.has_plan_checks()) || invocation.applied_plan().is_some() {
            self.record_approval(&ran);
        }
        self.runner.start_cleaning_up();
        // Each of these must be tried, whatever has become of the one before.
        let finished = connection.finish(&invocation);
        let kept = match (&as_mirrored, &before) {
            (Some(as_mirrored), Some(before)) => self.keep_written_files(as_mirrored, before),
            _ => Ok(()),
        };

        if records_state && command.writes_state() {
            self.record_state();
        }
        let code = ran?;
        kept.and(finished)?;

        if let (Some(file), Some(before), 0 | EXIT_HAS_CHANGES) =
            (invocation.saved_plan(), &before, code)
        {
            if records_state && Path::new(file).is_file() {
                self.record_plan(Path::new(file));
            }
            self.save_plan(Path::new(file), &location, before)?;
        }
        if code == 0 && command == EngineCommand::StatePush {
            unused_state::mark_pushed(self.stage.rescue_dir(), &invocation)?;
        }
        if code == 0 && command == EngineCommand::WorkspaceNew {
            console::note(
                "the selection ends with this run: set TF_WORKSPACE to use the new workspace",
            );
        }
        Ok(code)
    }

    /// Adds to a plan what another run needs to apply it. `before` is the stage before planning.
    pub fn save_plan(
        &mut self,
        file: &Path,
        location: &StateLocation,
        before: &Snapshot,
    ) -> Result<()> {
        let written = Snapshot::take(&self.stage.top)?.written_since(before);
        let basis = basis::of_plan(self, file, before, &written)?;
        SavedPlan::new(self, location, basis).attach(file, &written)?;
        self.runner.recorder.add_plan_file(file)
    }

    /// The engine does not tell whether its question was answered. So only a success proves that.
    fn record_approval(&mut self, ran: &Result<i32>) {
        self.runner.recorder.approval = match ran {
            Err(_) => None,
            Ok(_) if self.invocation.applied_plan().is_some() => Some(ApprovalKind::SavedPlan),
            Ok(_) if self.invocation.is_on("auto-approve") => Some(ApprovalKind::AutoApprove),
            Ok(0) => Some(ApprovalKind::Prompt),
            Ok(_) => None,
        };
    }

    fn needs_backend(&self) -> bool {
        // With HCP Terraform, only the backend knows the workspace, and a plan may be on the server.
        let asks_hcp =
            matches!(self.invocation.command(), EngineCommand::Show | EngineCommand::WorkspaceShow);
        self.invocation.needs_backend() || (asks_hcp && self.root.manifest.has_hcp_backend())
    }

    /// Runs an `apply` command with no input. Its stdout is passed on as it comes.
    ///
    /// `as_mirrored` is the stage before planning. Gives what the engine printed, and whether what it
    /// wrote could be kept. The first must reach the user even if the second is an error.
    pub fn apply(
        &mut self,
        location: &StateLocation,
        invocation: &Invocation,
        as_mirrored: &Snapshot,
        stdout: &mut (dyn Write + Send),
    ) -> Result<(Captured, Result<()>)> {
        let connection = self.connect(location, invocation)?;
        let before = Snapshot::take(&self.stage.top)?;
        self.watch_written_files()?;
        let printed = self.runner.relay(&self.stage.work_dir, invocation, stdout, &mut io::sink());
        self.runner.start_cleaning_up();
        let finished = connection.finish(invocation);
        let kept = self.keep_written_files(as_mirrored, &before);
        Ok((printed?, kept.and(finished)))
    }

    /// Reads the outputs, and notes the sensitive ones. For evidence it also notes the sensitive
    /// attributes in state.
    pub fn read_and_record_outputs(&mut self) -> Result<Outputs> {
        let outputs =
            self.outputs().inspect_err(|_| self.runner.recorder.has_unknown_secrets = true)?;
        self.runner.recorder.add_outputs(&outputs);
        if self.runner.recorder.is_recording() {
            // `state pull` cannot be pointed at the file that `-state` names.
            let is_same_state = !self.invocation.has("state") && !self.invocation.has("state-out");
            match self.state() {
                Ok(Some(state)) if is_same_state => self.runner.recorder.add_state(&state),
                Ok(None) if is_same_state && outputs.is_empty() => {}
                _ => self.runner.recorder.has_unknown_secrets = true,
            }
        }
        Ok(outputs)
    }

    /// Evidence must not fail a command that would work without it. If this fails, the recorder
    /// knows, and the logs are withheld.
    fn record_state(&mut self) {
        let _ = self.read_and_record_outputs();
    }

    fn record_plan(&mut self, file: &Path) {
        match self.read_plan(file) {
            Ok(plan) => self.runner.recorder.add_plan(&plan, &self.root.manifest),
            Err(_) => self.runner.recorder.has_unknown_secrets = true,
        }
    }

    /// Refuses a plan that this run must not apply, and otherwise makes the stage as the plan left it.
    pub fn restore_saved_plan(&mut self, file: &Path) -> Result<StateLocation> {
        self.runner.recorder.add_plan_file(file)?;
        let opened = SavedPlan::open(file, &self.root.label, &self.workspace())?;
        opened.check_inputs(&self.root.settings)?;
        let (made_in, was_usual) = opened.stage();
        if (!was_usual || made_in != self.stage.top) && !is_bookmark(file)? {
            let plan = self.read_plan(file)?;
            self.refuse_plan_of_other_path(&plan, made_in, was_usual)?;
        }
        opened.warn_of_changes(self)?;
        if self.root.manifest.has_hcp_backend() {
            // Only `init` selects the workspace, and it tells the engine where a remote run is.
            self.init_backend()?;
        }
        opened.restore(&self.stage, self.root.launch.workspace().as_deref())
    }
}
