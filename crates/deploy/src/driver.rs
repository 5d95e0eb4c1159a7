//! What stands between a stage and the engine. For a plain module that is nothing. Another program may
//! first have to put the module together, and may want a part in each command.

use crate::{Mode, Root, Runner, Streams};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Problem, Result};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_stage::{Captured, Stage};

/// Each method's own body is what a plain module needs.
pub trait Driver {
    /// Where a command of the user's runs. Fails if it cannot run at all.
    fn venue(&self, _root: &Root, command: &Invocation) -> Result<Venue> {
        Ok(if command.command() == EngineCommand::Init { Venue::Checkout } else { Venue::Stage })
    }

    /// The stage path in which the engine runs. If that is not the module's own, [`Self::enter`] has
    /// to install the providers there.
    fn work_dir(&self, root: &Root) -> String {
        root.manifest.root.clone()
    }

    /// Whether it starts a program in the stage, which may start the user's.
    fn is_a_program(&self) -> bool {
        false
    }

    /// The stage path of the directory that is made anew for each run, and has no place in the checkout.
    fn own_dir(&self, root: &Root) -> String {
        path::child(&root.manifest.root, ".terraform")
    }

    /// Tells what the root consists of, with no engine and no state.
    fn describe<'a>(&self, _root: &Root<'a>) -> Described<'a> {
        Described { root: None, commands_without_dependencies: Ok(Vec::new()) }
    }

    /// Makes a filled stage ready for `command`. Gives the root that is then in it, if that is not the
    /// declared one. It may add a plan file to the command, where the root's own settings name one.
    fn enter<'a>(
        &mut self,
        _root: &Root<'a>,
        _mode: Mode,
        _command: &mut Invocation,
        _stage: &mut Stage,
        _runner: &mut Runner,
    ) -> Result<Entered<Option<Root<'a>>>> {
        Ok(Entered::Ready(None))
    }

    /// Runs the command that it has entered for, or a step of it. Our own queries do not come here.
    fn run(
        &mut self,
        dir: &Path,
        command: &Invocation,
        runner: &mut Runner,
        streams: &mut Streams,
    ) -> Result<Turn> {
        runner.run_with(dir, command, streams).map(Turn::Done)
    }

    /// Answers [`Turn::HookAsks`]. The same command is then run again, and goes on where it was.
    fn answer_hook(&mut self, _outcome: HookOutcome) {}

    /// Whether the apply that has just ended waits to go on from a new plan.
    fn wants_new_plan(&self) -> Option<NewPlan> {
        None
    }

    /// Hears that `init` has failed, and tells whether to try again.
    fn wants_init_again(&mut self, _failed: &Captured, _runner: &mut Runner) -> Result<bool> {
        Ok(false)
    }

    /// Why no saved plan may destroy the root, if none may.
    fn objection_to_destroy(&self) -> Option<Problem> {
        None
    }

    /// Whether a file that was written in [`Self::own_dir`] is the driver's, and no loss to the user.
    fn owns(&self, _name: &str, _is_new: bool) -> bool {
        false
    }

    /// Called last, whatever has happened. `is_refused` says that the run has failed or was not approved.
    fn leave(&mut self, _runner: &mut Runner, _is_refused: bool) -> Result<()> {
        Ok(())
    }
}

/// How far a command has come.
pub enum Turn {
    Done(Captured),
    /// For something that may change infrastructure or state.
    HookAsks(Box<HookCall>),
}

/// A start of the engine that a driver's hook asks for.
pub struct HookCall {
    /// The hook's name.
    pub hook: String,
    pub dir: PathBuf,
    /// How its environment differs from the engine's.
    pub variables: EngineEnv,
    pub command: Invocation,
    /// What it gives the engine to read.
    pub input: String,
}

pub struct HookOutcome {
    pub printed: Captured,
    /// Whether the root's state may have changed, so that no plan from before can be applied.
    pub has_written: bool,
}

/// Why a driver wants a new plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewPlan {
    /// The apply, or a hook after it, has failed.
    ToTryAgain,
    /// The apply has not begun, and a hook has changed the state.
    AfterHook,
}

/// Starts the engine in the module as it is declared.
pub struct Direct;

impl Driver for Direct {}

#[derive(PartialEq, Eq)]
pub enum Venue {
    /// There the engine reports on no configuration.
    EmptyDirectory,
    /// The module's own directory.
    Checkout,
    Stage,
}

pub struct Described<'a> {
    /// The root, if it is not the declared one. After an error it still has its variables and outputs.
    pub root: Option<Root<'a>>,
    /// The commands in which a stack is to leave out the roots that this one depends on.
    pub commands_without_dependencies: Result<Vec<String>>,
}

/// A stack can go on without a root that has not been entered, so that is told apart from a failure.
pub enum Entered<T> {
    Ready(T),
    /// The root leaves itself out of this command.
    Excluded(Problem),
    /// It cannot be put together while a root that it depends on has no outputs.
    LacksOutputs(Problem),
}

impl<T> Entered<T> {
    /// Goes on with `work` if the root is ready.
    pub fn then<U>(self, work: impl FnOnce(T) -> Result<U>) -> Result<Entered<U>> {
        Ok(match self {
            Self::Ready(value) => Entered::Ready(work(value)?),
            Self::Excluded(why) => Entered::Excluded(why),
            Self::LacksOutputs(why) => Entered::LacksOutputs(why),
        })
    }
}
