//! One run of one target: its root, the driver that runs it, and what the run learns as it goes.

use crate::{
    Deployment, Driver, Entered, IgnoredFailure, Recorder, Root, Runner, Venue, checkout, hcp,
};
use tf_base::{Problem, Result, os};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::member::{Status, Verdict};
use tf_secrets::Secrets;

/// What a stage is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A command of the user's, or a test.
    Command,
    /// Nothing is wanted of the root but what its state holds.
    ReadState,
    /// A stack plans or applies it.
    Stack,
}

pub struct Target<'a> {
    /// As the target declares it.
    pub root: Root<'a>,
    pub secrets: Secrets,
    pub recorder: Recorder,
    /// Whether some of what the run prints goes further than the user's own terminal. Only then is it
    /// worth the time to learn its secrets.
    pub masks_output: bool,
    pub(crate) driver: Box<dyn Driver>,
    /// What the driver has last made of the root, if that is another.
    made_root: Option<Root<'a>>,
}

impl<'a> Target<'a> {
    pub fn new(mut root: Root<'a>, driver: Box<dyn Driver>) -> Self {
        // A failure counts only once the command is known, since its flags may choose other modules.
        let _ = root.choose_modules(&Invocation::internal(EngineCommand::Plan));
        root.lend_values_to_check();
        let masks_output = !root.settings.plan_checks.is_empty();
        let (secrets, recorder) = Default::default();
        Self { root, secrets, recorder, masks_output, driver, made_root: None }
    }

    /// The root as the engine has last seen it, or as [`Self::describe`] has found it.
    pub fn current_root(&self) -> &Root<'a> {
        self.made_root.as_ref().unwrap_or(&self.root)
    }

    pub fn venue(&self, command: &Invocation) -> Result<Venue> {
        match command.command() {
            _ if command.is_only_about_the_engine() => Ok(Venue::EmptyDirectory),
            EngineCommand::Fmt => Ok(Venue::Checkout),
            _ => self.driver.venue(&self.root, command),
        }
    }

    /// Has the driver work out [`Self::current_root`]. Gives the commands in which a stack is to leave
    /// out the roots that this one depends on.
    pub fn describe(&mut self) -> Result<Vec<String>> {
        let described = self.driver.describe(&self.root);
        self.made_root = described.root;
        described.commands_without_dependencies
    }

    /// For a command that needs no stage.
    pub fn runner(&mut self) -> Result<Runner<'_>> {
        Runner::start(&self.root, &mut self.secrets, &mut self.recorder, self.masks_output)
    }

    /// Does `work` in a new stage that is ready for `command`, but not yet connected to state.
    /// Whatever happens, any state in the stage is rescued before the stage is removed.
    pub fn enter<T>(
        &mut self,
        mode: Mode,
        mut command: Invocation,
        work: impl FnOnce(&mut Deployment) -> Result<T>,
    ) -> Result<Entered<T>> {
        let Self { root, secrets, recorder, masks_output, driver, made_root } = self;
        *made_root = None;
        root.choose_modules(&command)?;
        root.first_command.get_or_insert_with(|| command.name().to_owned());
        let mut runner = Runner::start(root, secrets, recorder, *masks_output)?;
        let needs_copy = driver.is_a_program()
            || tf_root::starts_programs(&root.manifest, &command)
            || hcp::needs_real_files(root, &command);
        let (mut stage, mirrored) =
            checkout::fill_stage(root, &driver.work_dir(root), &mut command, needs_copy)?;
        checkout::configure_git(&stage, &mut runner.env);
        let entered = mirrored
            .check(&stage, root, &command)
            .and_then(|()| driver.enter(root, mode, &mut command, &mut stage, &mut runner))
            .and_then(|entered| {
                entered.then(|root| {
                    *made_root = root;
                    Ok(())
                })
            });

        let roots = [&*root, made_root.as_ref().unwrap_or(root)];
        let mut deployment =
            Deployment::new(roots, mode, command, stage, mirrored, runner, &mut **driver);
        let outcome = entered.and_then(|entered| {
            entered.then(|()| deployment.prepare().and_then(|()| work(&mut deployment)))
        });
        let closed = deployment.close(outcome.is_err());
        Problem::of_both(outcome, closed)
    }

    /// Like [`Self::enter`], for a caller that cannot go on without the root.
    pub fn deploy<T>(
        &mut self,
        mode: Mode,
        command: Invocation,
        work: impl FnOnce(&mut Deployment) -> Result<T>,
    ) -> Result<T> {
        match self.enter(mode, command, work)? {
            Entered::Ready(value) => Ok(value),
            Entered::Excluded(why) | Entered::LacksOutputs(why) => Err(why),
        }
    }

    /// What to say, if the run has failed in a way that the root's settings ignore. Its evidence still has the failure.
    pub fn ignored_failure(&mut self, outcome: &Result<Entered<i32>>) -> Option<String> {
        let reason = "it has failed, and its errors block ignores that";
        let text = match (self.recorder.ignored_failure?, outcome) {
            _ if os::has_been_interrupted() => return None,
            (IgnoredFailure::OfCommand, Ok(Entered::Ready(1..))) => reason.to_owned(),
            (IgnoredFailure::OfInit, Err(problem)) => format!("{reason}: {}", problem.text()),
            _ => return None,
        };
        self.recorder.verdict = Some(Verdict { status: Status::Error, reason: reason.to_owned() });
        Some(self.secrets.mask(&text))
    }

    /// Adds the secrets that the root's files and settings tell, for a run that may have had no stage.
    pub fn learn_own_secrets(&mut self, command: &Invocation) {
        self.made_root.as_ref().unwrap_or(&self.root).add_secrets_to(&mut self.secrets, command);
    }
}
