use crate::{
    NAME,
    commands::{UnitRunner, Waiting},
    description,
    enter::{Entering, Made},
};
use std::path::Path;
use tf_address::path;
use tf_base::{
    Problem, Result,
    console::{self, Stream},
    problem,
};
use tf_deploy::{
    Described, Driver, Entered, HookOutcome, Mode, NewPlan, Purpose, Root, Runner, Streams, Turn,
    Venue,
};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::Unit;
use tf_stage::{Captured, Stage};

pub(crate) struct UnitDriver {
    unit: Unit,
    /// Absent unless Terragrunt has copied the unit. It has not if only the state is wanted.
    running: Option<UnitRunner>,
    objection_to_destroy: Option<Problem>,
}

impl UnitDriver {
    pub fn new(unit: Unit) -> Self {
        Self { unit, running: None, objection_to_destroy: None }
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
        description::describe(root, &self.unit)
    }

    fn enter<'a>(
        &mut self,
        root: &Root<'a>,
        mode: Mode,
        command: &mut Invocation,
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
            Ok(Entered::Ready(_) | Entered::Excluded(_)) => {}
            Ok(Entered::LacksOutputs(why)) | Err(why) => {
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
        entered?.then(|Made { root, running, with_plan_file, objection_to_destroy }| {
            (self.running, self.objection_to_destroy) = (running, objection_to_destroy);
            if let Some(with_plan_file) = with_plan_file {
                *command = with_plan_file;
            }
            Ok(Some(root))
        })
    }

    fn run(
        &mut self,
        dir: &Path,
        command: &Invocation,
        runner: &mut Runner,
        streams: &mut Streams,
    ) -> Result<Turn> {
        match &mut self.running {
            Some(running) => running.run(dir, command, runner, streams),
            None => runner.run_with(dir, command, streams).map(Turn::Done),
        }
    }

    fn answer_hook(&mut self, outcome: HookOutcome) {
        if let Some(running) = &mut self.running {
            running.answer_hook(outcome);
        }
    }

    fn wants_new_plan(&self) -> Option<NewPlan> {
        match self.running.as_ref()?.waiting {
            Some(Waiting::NewPlan(_, why)) => Some(why),
            _ => None,
        }
    }

    fn wants_init_again(&mut self, failed: &Captured, runner: &mut Runner) -> Result<bool> {
        self.running.as_mut().map_or(Ok(false), |running| running.wants_init_again(failed, runner))
    }

    fn objection_to_destroy(&self) -> Option<Problem> {
        self.objection_to_destroy.clone()
    }

    /// Terragrunt writes its own files anew for each command.
    fn owns(&self, name: &str, is_new: bool) -> bool {
        !is_new || path::split(name).1.starts_with(".terragrunt")
    }

    fn leave(&mut self, runner: &mut Runner, is_refused: bool) -> Result<()> {
        self.running.take().map_or(Ok(()), |running| running.leave(runner, is_refused))
    }
}
