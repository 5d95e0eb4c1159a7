//! Runs one command through Terragrunt, so that its hooks, extra arguments and retries apply.

use crate::{
    arguments,
    calls::Call,
    copy::UnitCopy,
    hooks,
    plan_files::CopiesForHooks,
    process::{Event, Terragrunt},
    progress::{Both, Progress, echo_of, has_lost_state, record},
};
use std::{io::Write, path::Path};
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_deploy::{HookOutcome, IgnoredFailure, NewPlan, Runner, Streams, Turn};
use tf_engine::{Argument, EXIT_HAS_CHANGES, EngineCommand, Invocation};
use tf_stage::Captured;

/// Terragrunt in a unit that it has copied.
pub(crate) struct UnitRunner {
    pub(crate) terragrunt: Terragrunt,
    pub(crate) copy: UnitCopy,
    /// Hands over a source that Bazel has fetched.
    pub(crate) source_flag: Option<String>,
    /// The one command that Terragrunt sees, so its hooks and arguments are the ones that count.
    pub(crate) given: Invocation,
    /// Whether that is an apply or a destroy which we carry out as a plan and the apply of that plan.
    pub(crate) is_in_two_steps: bool,
    pub(crate) waiting: Option<Waiting>,
    /// As [`tf_deploy::Root::applies_with_variables`].
    pub(crate) applies_with_variables: bool,
    /// Whether the inputs may hold mocks, which no hook may then apply.
    pub(crate) may_have_mocks: bool,
    /// The target's workspace, if the command plans from or writes a state that must last.
    pub(crate) lasting_workspace: Option<String>,
    pub(crate) plan_copies: CopiesForHooks,
    /// The command that has stopped for a hook, and that hook's call until it is answered.
    pub(crate) paused: Option<(Progress, Option<Call>)>,
}

/// A call of Terragrunt's own that has no answer yet, by what it waits for.
pub(crate) enum Waiting {
    /// Only in the first command does Terragrunt know which mocks are allowed. And since it waits at that
    /// one's `init`, the command's own hooks run only once the engine is about to.
    Init(Call),
    Command(Call),
    NewPlan(Call, NewPlan),
    /// Between the two steps.
    Apply {
        call: Call,
        has_changes: bool,
    },
}

pub(crate) fn start(
    terragrunt: &mut Terragrunt,
    flags: &[String],
    invocation: &Invocation,
) -> Result<()> {
    let words = invocation.command_line(Argument::words);
    let arguments = [&["run".to_owned()], flags, &["--".to_owned()], &words].concat();
    terragrunt.start(&terragrunt.dir.clone(), &arguments)
}

impl UnitRunner {
    pub fn run(
        &mut self,
        dir: &Path,
        invocation: &Invocation,
        runner: &mut Runner,
        streams: &mut Streams,
    ) -> Result<Turn> {
        let is_own = self.is_part_of_command(invocation);
        let is_busy = self.paused.as_ref().is_some_and(|(_, call)| call.is_some() || !is_own)
            || (!is_own && !matches!(self.waiting, None | Some(Waiting::Init(_))));
        if is_busy {
            // A query of ours, while Terragrunt is in the middle of the command.
            return runner.run_with(dir, invocation, streams).map(Turn::Done);
        }
        let given = if is_own { self.given.clone() } else { invocation.clone() };
        let (mut progress, mut held) = match self.paused.take() {
            Some((progress, _)) => (progress, None),
            None => self.begin(&given, is_own, runner)?,
        };

        let code = loop {
            let event = match held.take() {
                Some(call) => Ok(Event::Called(call)),
                None => hooks::next_event(
                    &mut self.terragrunt,
                    runner,
                    &mut Both(&mut progress.said, streams.stderr()),
                ),
            };
            if !matches!(&event, Ok(Event::Called(call)) if call.is_from_hook()) {
                self.copy.take_back()?;
            }
            let call = match event? {
                Event::Called(call) => call,
                Event::Ended(code) => break code,
                Event::NeedsOutputs => {
                    return Err(problem!("the outputs of a dependency are not known"));
                }
            };
            if call.is_from_hook() || Some(call.command()) != given.name().split(' ').next() {
                let Some((call, asked)) =
                    hooks::serve_unless_change(&self.terragrunt, call, runner)
                else {
                    continue;
                };
                let may_apply_mocks = asked.command.command().acts_on_configuration()
                    && (self.may_have_mocks || self.terragrunt.has_used_mocks);
                if !is_own {
                    hooks::refuse(call, &asked, hooks::WHILE_READING, runner);
                } else if may_apply_mocks {
                    hooks::refuse(call, &asked, hooks::WITH_MOCKS, runner);
                } else {
                    self.paused = Some((progress, Some(call)));
                    return Ok(Turn::HookAsks(Box::new(asked)));
                }
                continue;
            }
            // Terragrunt may want to try again what the user has just stopped, or what would replace a lost state.
            if (runner.process.is_interrupted() && !progress.was_interrupted)
                || progress.last.as_ref().is_some_and(|last| has_lost_state(dir, last))
            {
                self.terragrunt.stop();
                break 1;
            }
            // The command may count on what the hook was to do. Terragrunt still runs the hooks of a failure.
            if is_own && runner.recorder.has_refused_a_change {
                call.answer(1, "", "");
                progress.was_held_back = true;
                continue;
            }
            if let Some(own) = self.lasting_workspace.as_ref().filter(|_| is_own) {
                let mut env = runner.env.clone();
                env.extend(&self.terragrunt.added_variables(&call));
                tf_deploy::refuse_fleeting_workspace(dir, &env, own)?;
            }
            if let Some(why) =
                progress.need_of_new_plan().filter(|_| invocation.applied_plan().is_some())
            {
                (self.waiting, self.is_in_two_steps) = (Some(Waiting::NewPlan(call, why)), true);
                break 1;
            }
            if let Some(failed) = progress.last.take().filter(|last| last.code != 0) {
                record(invocation, progress.started, &failed, streams, runner);
                progress.started = jiff::Timestamp::now();
            }
            let (printed, has_changes) =
                self.run_engine(dir, &call, [&given, invocation], runner, streams)?;
            let (code, echo) = (printed.code, echo_of(&printed));
            progress.last = Some(printed);
            if code != 0 && !has_changes {
                call.answer(code, "", &echo);
            } else if self.is_in_two_steps && invocation.command() == EngineCommand::Plan {
                self.waiting = Some(Waiting::Apply { call, has_changes });
                break 0;
            } else {
                call.answer(0, "", "");
            }
        };
        self.plan_copies.remove()?;
        self.end(dir, invocation, code, progress, runner, streams).map(Turn::Done)
    }

    fn is_part_of_command(&self, invocation: &Invocation) -> bool {
        let is_step = matches!(invocation.command(), EngineCommand::Plan | EngineCommand::Apply);
        invocation.command() == self.given.command() || (is_step && self.given.applies())
    }

    /// Lets Terragrunt go on, or starts it anew. Also gives its call of the engine, if it has made that already.
    fn begin(
        &mut self,
        given: &Invocation,
        is_own: bool,
        runner: &mut Runner,
    ) -> Result<(Progress, Option<Call>)> {
        let was_interrupted = runner.process.is_interrupted();
        if was_interrupted && !runner.process.is_cleaning_up {
            return Err(problem!("interrupted"));
        }
        let (started, said) = (jiff::Timestamp::now(), Vec::new());
        let mut progress = Progress {
            started,
            last: None,
            said,
            was_interrupted,
            has_hook_written: false,
            was_held_back: false,
        };
        if is_own {
            runner.recorder.ignored_failure = None;
        }
        match self.waiting.take().filter(|_| is_own) {
            Some(Waiting::Init(init)) => {
                init.answer(0, "", "");
                if given.command() == EngineCommand::Init {
                    progress.last = Some(Captured::default());
                }
            }
            Some(
                Waiting::Command(call) | Waiting::NewPlan(call, _) | Waiting::Apply { call, .. },
            ) => {
                return Ok((progress, Some(call)));
            }
            None => {
                let flags = Vec::from_iter(
                    self.source_flag.clone().into_iter().chain(["--no-auto-init".to_owned()]),
                );
                self.copy.lend()?;
                start(&mut self.terragrunt, &flags, given)?;
            }
        }
        Ok((progress, None))
    }

    /// What the step has come to. `code` is Terragrunt's.
    fn end(
        &self,
        dir: &Path,
        invocation: &Invocation,
        mut code: i32,
        mut progress: Progress,
        runner: &mut Runner,
        streams: &mut Streams,
    ) -> Result<Captured> {
        let is_own = self.is_part_of_command(invocation);
        if is_own && runner.recorder.has_refused_a_change && (code == 0 || progress.was_held_back) {
            let text = console::error_text(&hooks::lasting_refusal());
            writeln!(Both(&mut progress.said, streams.stderr()), "{text}")?;
            code = 1;
        }
        let has_ignored = code == 0 && self.terragrunt.has_ignored_an_error;
        let said = String::from_utf8_lossy(&progress.said);
        let has_run = progress.last.is_some();
        let mut printed = match progress.last {
            // The unit may exclude `output`, and we still have to know what an apply has left.
            None if code == 0 && !is_own => return runner.run_with(dir, invocation, streams),
            None if code == 0 && !has_ignored => {
                return Err(problem!("Terragrunt has not run {}", self.given.name())
                    .fix("see the unit's exclude block"));
            }
            None => Captured { code: code.max(1), ..Captured::default() },
            Some(last) => last,
        };
        let has_succeeded = printed.code == 0
            || (has_run
                && printed.code == EXIT_HAS_CHANGES
                && invocation.command() == EngineCommand::Plan);
        if code != 0 && has_succeeded {
            printed.code = 1;
        }
        if has_ignored
            && !has_succeeded
            && is_own
            && !runner.recorder.has_refused_a_change
            && !has_lost_state(dir, &printed)
        {
            // Nobody may take the code of a hook for that of a plan with changes.
            (printed.code, runner.recorder.ignored_failure) = (1, Some(IgnoredFailure::OfCommand));
        }
        printed.stderr += &said;
        if has_run || !matches!(self.waiting, Some(Waiting::NewPlan(..))) {
            record(invocation, progress.started, &printed, streams, runner);
        }
        Ok(printed)
    }

    /// Runs `invocation`, with the variables and the arguments that Terragrunt has added in its `call`.
    /// Also tells whether it was a plan that has found changes.
    fn run_engine(
        &mut self,
        dir: &Path,
        call: &Call,
        [given, invocation]: [&Invocation; 2],
        runner: &mut Runner,
        streams: &mut Streams,
    ) -> Result<(Captured, bool)> {
        let variables = self.terragrunt.added_variables(call);
        let has_own_plan = self.is_in_two_steps || invocation.applied_plan().is_some();
        let added = arguments::added(call, given, &variables, has_own_plan)?;
        arguments::check_files(&added, invocation)?;
        // Terragrunt must see the engine's errors, so they are captured.
        streams.stderr();
        let mut whole = invocation.clone();
        whole.prepend(&arguments::words(&added, |argument| match invocation.command() {
            EngineCommand::Plan if self.is_in_two_steps => argument.is_for_plan_step(),
            EngineCommand::Apply if self.is_in_two_steps && invocation.applied_plan().is_some() => {
                argument.is_for_apply_step(self.applies_with_variables)
            }
            _ => true,
        }));
        let printed = runner.run_unrecorded(dir, &variables, &whole, streams)?;
        self.plan_copies.add(&added, invocation, dir)?;
        let has_changes = printed.code == EXIT_HAS_CHANGES && whole.has("detailed-exitcode");
        Ok((printed, has_changes))
    }

    pub fn answer_hook(&mut self, HookOutcome { printed, has_written }: HookOutcome) {
        if let Some((progress, call)) = &mut self.paused
            && let Some(call) = call.take()
        {
            progress.has_hook_written |= has_written;
            call.answer(printed.code, &printed.stdout, &printed.stderr);
        }
    }

    /// Gives Terragrunt the failure of our `init` as that of its own, so that its `errors` block decides.
    pub fn wants_init_again(&mut self, failed: &Captured, runner: &mut Runner) -> Result<bool> {
        let is_at_init = |waiting: &mut Waiting| matches!(waiting, Waiting::Init(_));
        let Some(Waiting::Init(init)) = self.waiting.take_if(is_at_init) else {
            return Ok(false);
        };
        init.answer(failed.code, "", &echo_of(failed));
        self.waiting = match self.next_call_of_its_own(hooks::BEFORE_INIT, runner)? {
            Event::Called(call) if call.command() == "init" => Some(Waiting::Init(call)),
            Event::Called(call) => Some(Waiting::Command(call)),
            Event::Ended(0) if !runner.recorder.has_refused_a_change => {
                runner.recorder.ignored_failure = Some(IgnoredFailure::OfInit);
                None
            }
            Event::Ended(_) | Event::NeedsOutputs => None,
        };
        Ok(self.waiting.is_some())
    }

    /// Ends Terragrunt. If it still waits for an apply, it first gets to run the hooks that follow one:
    /// as after a success if there was nothing to apply, and otherwise as after a refusal.
    pub fn leave(mut self, runner: &mut Runner, is_refused: bool) -> Result<()> {
        let (call, is_refused) = match self.waiting.take() {
            Some(Waiting::Apply { call, has_changes }) => (call, is_refused || has_changes),
            Some(Waiting::NewPlan(call, _)) => (call, true),
            _ => return Ok(()),
        };
        call.answer(i32::from(is_refused), "", "");
        // A further call means that it wants to try again.
        let last = self.next_call_of_its_own(hooks::WITHOUT_APPLY, runner)?;
        if !matches!(last, Event::Ended(0)) && !is_refused {
            return Err(problem!("there was nothing to change, but Terragrunt has failed")
                .fix("see its message above"));
        }
        if runner.recorder.has_refused_a_change && !is_refused {
            return Err(hooks::lasting_refusal());
        }
        Ok(())
    }

    /// Meanwhile its hooks may only look, for this `reason`.
    fn next_call_of_its_own(&mut self, reason: &str, runner: &mut Runner) -> Result<Event> {
        let mut said = Vec::new();
        let event = hooks::next_own_call(&mut self.terragrunt, reason, runner, &mut said);
        console::write(Stream::Stderr, &runner.secrets.mask(&String::from_utf8_lossy(&said)));
        event
    }
}
