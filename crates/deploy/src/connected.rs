//! A stage that can reach its state.

use crate::{
    Deployment, Mode, StateNow, Streams,
    backend::StateLocation,
    change::{MadePlan, Terminal},
    errored_state, hcp,
};
use std::path::PathBuf;
use tf_base::{
    Result,
    console::{self, Stream},
};
use tf_engine::{EngineCommand, Invocation};
use tf_stage::Captured;

pub struct Connected<'d, 'a> {
    pub deployment: &'d mut Deployment<'a>,
    pub(crate) location: StateLocation,
    /// The file that holds the state, if that is local and outlasts the run.
    pub(crate) state_file: Option<PathBuf>,
    /// The plan that the command applies, until it is taken for that.
    pub(crate) saved_plan: Option<MadePlan>,
    /// Whether the state is read before and after the command, for its outputs and secrets.
    pub(crate) follows_state: bool,
    /// What was last read of it.
    pub(crate) state: Option<StateNow>,
}

impl<'a> Deployment<'a> {
    /// Runs the deployment's own command on the user's terminal, and gives its exit code.
    pub fn run_command(&mut self) -> Result<i32> {
        let command = self.invocation.clone();
        self.oversight.overseer = Some(&Terminal);
        if command.applied_plan().is_none() && !self.needs_backend() {
            return Ok(self.run(&command, Streams::of_user(self.runner.recorder))?.code);
        }
        self.refuse_apply_at_unusual_path()?;
        if let Some(code) = hcp::run_before_first_workspace(self)? {
            return Ok(code);
        }
        let mut connected = self.connect()?;
        if connected.follows_state {
            // Evidence must not fail a command that would work without it. Its logs are withheld instead.
            let _ = connected.read_state();
        }
        if command.applies() || command.command() == EngineCommand::Plan {
            return Ok(connected.carry_out(&Terminal)?.exit_code());
        }
        connected.run_other_command(&command)
    }

    /// Configures the backend, or restores the saved plan that names one. If the deployment's command
    /// plans or writes state, this also says where.
    pub fn connect(&mut self) -> Result<Connected<'_, 'a>> {
        let command = self.invocation.clone();
        let mut follows_state = self.mode == Mode::Stack
            || (self.runner.recorder.is_recording() && !command.command().is_about_workspaces());
        let (location, saved_plan) = match command.applied_plan() {
            Some(file) => {
                let (location, mut plan) =
                    self.restore_saved_plan(&self.stage.work_dir.join(file))?;
                // The plan names its own backend, which this run's settings may not. A stack has compared them.
                if self.mode == Mode::Stack {
                    self.init_backend()?;
                } else if follows_state
                    && !self.init_backend().is_ok_and(|own| own.address == location.address)
                {
                    follows_state = false;
                    self.runner.secrets.mark_incomplete();
                } else if self.driver.is_a_program() || self.root.manifest.runs_commands {
                    // The apply needs no `init`, but a hook or a provisioner that runs the engine does.
                    // If `init` fails, only that program fails. After an interrupt, nothing more starts.
                    let _ = self.init_backend();
                }
                self.keep_planned_values(&mut plan)?;
                self.read_details(&mut plan, true)?;
                (location, Some(plan))
            }
            None => (self.init_backend()?, None),
        };
        let link = self.link_state(&location, false)?;
        self.announce_state(&location, link.as_ref());
        if saved_plan.is_none() {
            self.keep_path_of_state();
        }
        self.let_relay_read_state(&location);
        let state_file = link.map(|link| link.real);
        Ok(Connected {
            deployment: self,
            location,
            state_file,
            saved_plan,
            follows_state,
            state: None,
        })
    }

    fn needs_backend(&self) -> bool {
        // Only such a backend knows the workspace, and a plan may be on its server.
        let may_ask_backend =
            matches!(self.invocation.command(), EngineCommand::Show | EngineCommand::WorkspaceShow);
        self.invocation.needs_backend()
            || (may_ask_backend && self.root.manifest.backend_traits().chooses_workspace)
    }
}

/// A command that has run, and may have changed state.
pub(crate) struct Written {
    pub printed: Captured,
    /// Whether all that it wrote could be kept. What it printed must reach the user even if not.
    pub kept: Result<()>,
    /// The state afterwards, if that is followed.
    pub state: Option<Result<StateNow>>,
}

impl Connected<'_, '_> {
    /// For any command but `plan` and those that apply one.
    fn run_other_command(&mut self, command: &Invocation) -> Result<i32> {
        let streams = Streams::of_user(self.deployment.runner.recorder);
        if !command.command().writes_state() {
            return Ok(self.deployment.run(command, streams)?.code);
        }
        if command.command().acts_on_configuration() {
            console::write(Stream::Stderr, &self.unused_states()?.warnings());
        }
        let Written { printed, kept, .. } = self.write_state(command, streams)?;
        kept?;
        match command.command() {
            _ if printed.code != 0 => {}
            EngineCommand::StatePush => {
                errored_state::mark_pushed(self.deployment.stage.rescue_dir(), command)?;
            }
            EngineCommand::WorkspaceNew => console::note(
                "the selection ends with this run: set TF_WORKSPACE to use the new workspace",
            ),
            _ => {}
        }
        Ok(printed.code)
    }

    /// The only place that starts a command which writes state, but for a hook's.
    pub(crate) fn write_state(
        &mut self,
        command: &Invocation,
        streams: Streams,
    ) -> Result<Written> {
        let deployment = &mut *self.deployment;
        let link = deployment.link_state(&self.location, true)?;
        let printed = deployment.drive(command, streams);

        // Even after an interrupt, we have to ask the engine which secrets have come to exist.
        deployment.runner.process.is_cleaning_up = true;
        let kept = link.map_or(Ok(()), |link| link.finish());
        let earlier = self.state.take();
        let state = self.follows_state.then(|| self.read_state());
        let printed = printed?;
        if self.follows_state && printed.code != 0 && command.applied_plan().is_none() {
            self.allow_for_unread_plan(&printed.stdout, earlier.as_ref());
        } else if let Some(now) = &self.state
            && printed.code != 0
            && !printed.stdout.trim().is_empty()
        {
            self.deployment.runner.secrets.allow_for_failed_apply(&now.outputs);
        }
        Ok(Written { printed, kept, state })
    }
}
