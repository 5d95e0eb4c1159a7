//! Runs one command through Terragrunt, so that its hooks, extra arguments and retries apply.

use super::{
    arguments,
    calls::Call,
    copy::UnitCopy,
    process::{ECHO_MARK, Event, Terragrunt},
};
use crate::{Runner, runner::Streams};
use std::{
    io::{self, Write},
    path::PathBuf,
    process::{Command, Stdio},
};
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_engine::{Argument, EXIT_HAS_CHANGES, EngineCommand, Invocation};
use tf_stage::Captured;

/// Terragrunt in a unit that it has copied.
pub(crate) struct UnitRunner {
    pub(super) terragrunt: Terragrunt,
    pub(super) copy: UnitCopy,
    /// Hands over a source that Bazel has fetched.
    pub(super) source_flag: Option<String>,
    pub work_dir: PathBuf,
    /// The command for which it was started first, and its call of `init`, which still waits.
    ///
    /// Only in that command does Terragrunt know which mocks are allowed. And since it waits there, the
    /// command's own hooks run only once the engine is about to.
    pub(super) waiting: Option<(Invocation, Call)>,
    /// An apply or a destroy that we carry out as a plan and the apply of that plan. Terragrunt sees only
    /// this one command, so its hooks and arguments are the ones that count.
    pub(super) in_two_steps: Option<Invocation>,
    /// Between those steps, Terragrunt's call of the engine, and whether the plan has changes.
    pub(super) planned: Option<(Call, bool)>,
    pub(super) has_ephemeral_variables: bool,
}

pub(super) fn start(
    terragrunt: &mut Terragrunt,
    flags: &[String],
    invocation: &Invocation,
) -> Result<()> {
    let words = invocation.command_line(Argument::words);
    let arguments = [&["run".to_owned()], flags, &["--".to_owned()], &words].concat();
    terragrunt.start(&terragrunt.dir.clone(), &arguments)
}

impl Runner<'_> {
    pub(crate) fn run_through_terragrunt(
        &mut self,
        unit: &mut UnitRunner,
        invocation: &Invocation,
        streams: &mut Streams,
    ) -> Result<Captured> {
        if self.process.is_interrupted() && !self.process.is_cleaning_up {
            return Err(problem!("interrupted"));
        }
        let is_step = matches!(invocation.command(), EngineCommand::Plan | EngineCommand::Apply);
        let in_two_steps = unit.in_two_steps.clone().filter(|_| is_step);
        let mut given = in_two_steps.clone().unwrap_or_else(|| invocation.clone());
        let mut held = unit.planned.take().filter(|_| is_step).map(|(call, _)| call);
        let mut last: Option<Captured> = None;
        match unit.waiting.take() {
            Some((first, init)) if first.command() == given.command() => {
                init.answer(0, "", "");
                if first.command() == EngineCommand::Init {
                    last = Some(Captured { code: 0, stdout: String::new(), stderr: String::new() });
                }
                given = first;
            }
            _ if held.is_some() => {}
            _ => {
                let flags = Vec::from_iter(
                    unit.source_flag.clone().into_iter().chain(["--no-auto-init".to_owned()]),
                );
                unit.copy.lend()?;
                start(&mut unit.terragrunt, &flags, &given)?;
            }
        }

        let (mut said, was_interrupted) = (Vec::new(), self.process.is_interrupted());
        let code = loop {
            let event = match held.take() {
                Some(call) => Ok(Event::Called(call)),
                None => {
                    unit.terragrunt.next(&mut self.process, &mut Both(&mut said, streams.stderr))
                }
            };
            if !matches!(&event, Ok(Event::Called(call)) if call.is_from_hook()) {
                unit.copy.take_back()?;
            }
            let call = match event? {
                Event::Called(call) => call,
                Event::Ended(code) => break code,
                Event::NeedsOutputs => {
                    return Err(problem!("the outputs of a dependency are not known"));
                }
            };
            if call.is_from_hook() || Some(call.command()) != given.name().split(' ').next() {
                self.serve_other_call(&unit.terragrunt, call);
                continue;
            }
            // Terragrunt may want to try again what the user has just stopped.
            if self.process.is_interrupted() && !was_interrupted {
                unit.terragrunt.stop();
                break 1;
            }
            let (mut command, whole) = self.engine_command(unit, &call, &given, invocation)?;
            let printed = streams.run(&mut self.process, &mut command)?;
            let has_planned = printed.code == EXIT_HAS_CHANGES && whole.has("detailed-exitcode");
            let echo = format!("{ECHO_MARK}\n{}\n{ECHO_MARK}\n", printed.stderr);
            let code = printed.code;
            last = Some(printed);
            if code != 0 && !has_planned {
                call.answer(code, "", &echo);
            } else if in_two_steps.is_some() && invocation.command() == EngineCommand::Plan {
                unit.planned = Some((call, has_planned));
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

    /// `invocation`, with the variables and the arguments that Terragrunt has added in its `call`.
    fn engine_command(
        &self,
        unit: &UnitRunner,
        call: &Call,
        given: &Invocation,
        invocation: &Invocation,
    ) -> Result<(Command, Invocation)> {
        let variables = unit.terragrunt.added_variables(call);
        let added = arguments::added(call, given, &variables)?;
        arguments::check_files(&added, invocation)?;
        let is_step = matches!(invocation.command(), EngineCommand::Plan | EngineCommand::Apply);
        let mut whole = invocation.clone();
        whole.prepend(&if is_step && unit.in_two_steps.is_some() {
            arguments::words_for_step(&added, invocation, unit.has_ephemeral_variables)
        } else {
            arguments::words(&added, |_| true)
        });
        let mut env = self.env.clone();
        env.extend(&variables);
        let mut command = env.command(&self.program, &unit.work_dir);
        whole.apply_to(&mut command);
        Ok((command, whole))
    }

    /// Ends Terragrunt. If it still waits for an apply, it first gets to run the hooks that follow one:
    /// as after a success if there was nothing to apply, and otherwise as after a refusal.
    pub(crate) fn leave_unit(&mut self, has_failed: bool) -> Result<()> {
        let Some(mut unit) = self.unit.take() else { return Ok(()) };
        let Some((call, has_changes)) = unit.planned.take() else { return Ok(()) };
        let is_refused = has_failed || has_changes || self.recorder.verdict.is_some();
        call.answer(i32::from(is_refused), "", "");
        let mut said = Vec::new();
        let code = loop {
            match unit.terragrunt.next(&mut self.process, &mut said)? {
                Event::Called(call) if call.is_from_hook() => {
                    self.serve_other_call(&unit.terragrunt, call);
                }
                // It wants to try again.
                Event::Called(_) | Event::NeedsOutputs => break 1,
                Event::Ended(code) => break code,
            }
        };
        let said = self.recorder.redactor().redact(&String::from_utf8_lossy(&said));
        console::write(Stream::Stderr, &said);
        if code != 0 && !is_refused {
            return Err(problem!("there was nothing to change, but Terragrunt has failed")
                .fix("see its message above"));
        }
        Ok(())
    }

    /// Runs the engine just as it is asked to, which is usually by a hook.
    pub(super) fn serve_other_call(&mut self, terragrunt: &Terragrunt, call: Call) {
        let mut env = self.env.clone();
        env.extend(&terragrunt.added_variables(&call));
        let mut command = env.command(&self.program, &call.asked.dir);
        command.args(&call.asked.arguments).stdin(Stdio::null());
        match self.process.relay(&mut command, &mut io::sink(), &mut io::sink()) {
            Ok(printed) => call.answer(printed.code, &printed.stdout, &printed.stderr),
            Err(problem) => call.answer(1, "", &format!("{problem}\n")),
        }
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
