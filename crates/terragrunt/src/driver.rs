use crate::{NAME, commands::UnitRunner, enter::Entering, render};
use std::path::Path;
use tf_address::path;
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_deploy::{Described, Driver, Entered, Mode, Purpose, Root, Runner, Streams, Venue};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::Unit;
use tf_stage::{Captured, Stage};

pub(crate) struct UnitDriver {
    unit: Unit,
    /// Absent unless Terragrunt has copied the unit. It has not if only the state is wanted.
    running: Option<UnitRunner>,
}

impl UnitDriver {
    pub fn new(unit: Unit) -> Self {
        Self { unit, running: None }
    }
}

impl Driver for UnitDriver {
    fn venue(&self, root: &Root, command: &Invocation) -> Result<Venue> {
        let moves_something =
            ["migrate-state", "force-copy", "upgrade"].iter().any(|flag| command.has(flag));
        match command.command() {
            EngineCommand::Version => Ok(Venue::EmptyDirectory),
            EngineCommand::Init if moves_something => Err(problem!(
                "a unit is initialised anew for each run, so there is nothing to migrate or upgrade"
            )
            .fix(format!(
                "move state with state pull and state push. To upgrade providers: {} -- -upgrade",
                root.manifest.installed.updater
            ))),
            _ => Ok(Venue::Stage),
        }
    }

    fn work_dir(&self, _: &Root) -> String {
        self.unit.work_dir()
    }

    fn is_a_program(&self) -> bool {
        true
    }

    fn own_dir(&self, _: &Root) -> String {
        self.unit.copy_dir()
    }

    fn describe<'a>(&self, root: &Root<'a>) -> Described<'a> {
        render::describe(root, &self.unit)
    }

    fn enter<'a>(
        &mut self,
        root: &Root<'a>,
        mode: Mode,
        command: &Invocation,
        stage: &mut Stage,
        runner: &mut Runner,
    ) -> Result<Entered<Option<Root<'a>>>> {
        let (started, mut said) = (jiff::Timestamp::now(), Vec::new());
        let entering = Entering { root, unit: &self.unit, mode, command };
        let entered = entering.enter(stage, runner, &mut said);
        match &entered {
            Ok(Entered::Ready(_)) if root.purpose == Purpose::Run => {
                console::write(
                    Stream::Stderr,
                    &runner.secrets.mask(&String::from_utf8_lossy(&said)),
                );
            }
            Ok(Entered::Ready(_)) => {}
            Ok(Entered::Excluded(why) | Entered::LacksOutputs(why)) | Err(why) => {
                let printed =
                    Captured { code: 1, stdout: String::new(), stderr: format!("{why}\n") };
                runner.recorder.add_step(
                    &Invocation::internal(EngineCommand::Init),
                    started,
                    &printed,
                    true,
                );
                runner.recorder.name_last_step_after(NAME);
            }
        }
        entered?.then(|(root, running)| {
            self.running = running;
            Ok(Some(root))
        })
    }

    fn run(
        &mut self,
        dir: &Path,
        command: &Invocation,
        runner: &mut Runner,
        mut streams: Streams,
    ) -> Result<Captured> {
        let Some(running) = &mut self.running else { return runner.run(dir, command, streams) };
        let started = jiff::Timestamp::now();
        let printed = running.run(dir, command, runner, &mut streams)?;
        runner.recorder.add_step(command, started, &printed, streams.captures_output());
        runner.recorder.name_last_step_after(NAME);
        Ok(printed)
    }

    /// Terragrunt writes its own files anew for each command.
    fn owns(&self, name: &str, is_new: bool) -> bool {
        !is_new || path::split(name).1.starts_with(".terragrunt")
    }

    fn leave(&mut self, runner: &mut Runner, is_refused: bool) -> Result<()> {
        self.running.take().map_or(Ok(()), |running| running.leave(runner, is_refused))
    }
}
