//! Runs one command through Terragrunt, so that its hooks, extra arguments and retries apply.

use crate::{
    arguments,
    calls::Call,
    copy::UnitCopy,
    process::{ECHO_MARK, Event, Terragrunt},
};
use std::{
    io::{self, Write},
    path::Path,
};
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_deploy::{Runner, Streams};
use tf_engine::{Argument, EXIT_HAS_CHANGES, EngineCommand, Invocation};
use tf_stage::Captured;

/// Terragrunt in a unit that it has copied.
pub(crate) struct UnitRunner {
    pub(crate) terragrunt: Terragrunt,
    pub(crate) copy: UnitCopy,
    /// Hands over a source that Bazel has fetched.
    pub(crate) source_flag: Option<String>,
    /// The command for which it was started first, and its call of `init`, which still waits.
    ///
    /// Only in that command does Terragrunt know which mocks are allowed. And since it waits there, the
    /// command's own hooks run only once the engine is about to.
    pub(crate) waiting: Option<(Invocation, Call)>,
    /// An apply or a destroy that we carry out as a plan and the apply of that plan. Terragrunt sees only
    /// this one command, so its hooks and arguments are the ones that count.
    pub(crate) in_two_steps: Option<Invocation>,
    /// Between those steps, Terragrunt's call of the engine, and whether the plan has changes.
    pub(crate) planned: Option<(Call, bool)>,
    /// As [`tf_deploy::Root::applies_with_variables`].
    pub(crate) applies_with_variables: bool,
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
    ) -> Result<Captured> {
        if runner.process.is_interrupted() && !runner.process.is_cleaning_up {
            return Err(problem!("interrupted"));
        }
        let is_step = matches!(invocation.command(), EngineCommand::Plan | EngineCommand::Apply);
        let in_two_steps = self.in_two_steps.clone().filter(|_| is_step);
        let mut given = in_two_steps.clone().unwrap_or_else(|| invocation.clone());
        let mut held = self.planned.take().filter(|_| is_step).map(|(call, _)| call);
        let mut last: Option<Captured> = None;
        match self.waiting.take() {
            Some((first, init)) if first.command() == given.command() => {
                init.answer(0, "", "");
                if first.command() == EngineCommand::Init {
                    last = Some(Captured::default());
                }
                given = first;
            }
            _ if held.is_some() => {}
            _ => {
                let flags = Vec::from_iter(
                    self.source_flag.clone().into_iter().chain(["--no-auto-init".to_owned()]),
                );
                self.copy.lend()?;
                start(&mut self.terragrunt, &flags, &given)?;
            }
        }

        let (mut said, was_interrupted) = (Vec::new(), runner.process.is_interrupted());
        let code = loop {
            let event = match held.take() {
                Some(call) => Ok(Event::Called(call)),
                None => self
                    .terragrunt
                    .next(&mut runner.process, &mut Both(&mut said, streams.stderr())),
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
                serve_other_call(&self.terragrunt, call, runner);
                continue;
            }
            // Terragrunt may want to try again what the user has just stopped.
            if runner.process.is_interrupted() && !was_interrupted {
                self.terragrunt.stop();
                break 1;
            }
            let (printed, has_planned) =
                self.run_engine(dir, &call, [&given, invocation], runner, streams)?;
            let echo = format!("{ECHO_MARK}\n{}\n{ECHO_MARK}\n", printed.stderr);
            let code = printed.code;
            last = Some(printed);
            if code != 0 && !has_planned {
                call.answer(code, "", &echo);
            } else if in_two_steps.is_some() && invocation.command() == EngineCommand::Plan {
                self.planned = Some((call, has_planned));
                break 0;
            } else {
                call.answer(0, "", "");
            }
        };

        let said = String::from_utf8_lossy(&said);
        match last {
            None if code == 0 => Err(problem!("Terragrunt has not run {}", given.name())
                .fix("see the unit's exclude block")),
            None => Ok(Captured { code, stdout: String::new(), stderr: said.into_owned() }),
            Some(mut printed) => {
                // A failure of the engine stays one, even if Terragrunt is told to ignore it.
                if code != 0 && matches!(printed.code, 0 | EXIT_HAS_CHANGES) {
                    printed.code = 1;
                }
                printed.stderr += &said;
                Ok(printed)
            }
        }
    }

    /// Runs `invocation`, with the variables and the arguments that Terragrunt has added in its `call`.
    /// Also tells whether it was a plan that has found changes.
    fn run_engine(
        &self,
        dir: &Path,
        call: &Call,
        [given, invocation]: [&Invocation; 2],
        runner: &mut Runner,
        streams: &mut Streams,
    ) -> Result<(Captured, bool)> {
        let variables = self.terragrunt.added_variables(call);
        let added = arguments::added(call, given, &variables)?;
        arguments::check_files(&added, invocation)?;
        let mut whole = invocation.clone();
        whole.prepend(&arguments::words(&added, |argument| match invocation.command() {
            EngineCommand::Plan if self.in_two_steps.is_some() => argument.is_for_plan_step(),
            EngineCommand::Apply
                if self.in_two_steps.is_some() && invocation.applied_plan().is_some() =>
            {
                argument.is_for_apply_step(self.applies_with_variables)
            }
            _ => true,
        }));
        let printed = runner.run_unrecorded(dir, &variables, &whole, streams)?;
        arguments::copy_plan_for_hooks(&added, invocation, dir)?;
        let has_planned = printed.code == EXIT_HAS_CHANGES && whole.has("detailed-exitcode");
        Ok((printed, has_planned))
    }

    /// Ends Terragrunt. If it still waits for an apply, it first gets to run the hooks that follow one:
    /// as after a success if there was nothing to apply, and otherwise as after a refusal.
    pub fn leave(mut self, runner: &mut Runner, is_refused: bool) -> Result<()> {
        let Some((call, has_changes)) = self.planned.take() else { return Ok(()) };
        let is_refused = is_refused || has_changes;
        call.answer(i32::from(is_refused), "", "");
        let mut said = Vec::new();
        let code = loop {
            match self.terragrunt.next(&mut runner.process, &mut said)? {
                Event::Called(call) if call.is_from_hook() => {
                    serve_other_call(&self.terragrunt, call, runner);
                }
                // It wants to try again.
                Event::Called(_) | Event::NeedsOutputs => break 1,
                Event::Ended(code) => break code,
            }
        };
        let said = runner.secrets.mask(&String::from_utf8_lossy(&said));
        console::write(Stream::Stderr, &said);
        if code != 0 && !is_refused {
            return Err(problem!("there was nothing to change, but Terragrunt has failed")
                .fix("see its message above"));
        }
        Ok(())
    }
}

/// Runs the engine just as it is asked to, which is usually by a hook.
pub(crate) fn serve_other_call(terragrunt: &Terragrunt, call: Call, runner: &mut Runner) {
    let (variables, asked) = (terragrunt.added_variables(&call), &call.asked);
    match runner.run_as_asked(&asked.dir, &variables, &asked.arguments) {
        Ok(printed) => call.answer(printed.code, &printed.stdout, &printed.stderr),
        Err(problem) => call.answer(1, "", &format!("{problem}\n")),
    }
}

/// Keeps what it passes on.
struct Both<'a>(&'a mut Vec<u8>, &'a mut (dyn Write + Send));

impl Write for Both<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend(bytes);
        self.1.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
