//! Runs one command through Terragrunt, so that its hooks, extra arguments and retries apply.

use super::{
    calls::Call,
    copy::UnitCopy,
    process::{ECHO_MARK, Event, Terragrunt},
};
use crate::{Runner, runner::Streams};
use std::{
    io::{self, Write},
    path::PathBuf,
    process::Stdio,
};
use tf_base::{Result, problem};
use tf_engine::{Argument, EXIT_HAS_CHANGES, EngineCommand, EngineEnv, Invocation};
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
        let mut last: Option<Captured> = None;
        let given = match unit.waiting.take() {
            Some((given, init)) if given.command() == invocation.command() => {
                init.answer(0, "", "");
                if given.command() == EngineCommand::Init {
                    last = Some(Captured { code: 0, stdout: String::new(), stderr: String::new() });
                }
                given
            }
            _ => {
                let flags = Vec::from_iter(
                    unit.source_flag.clone().into_iter().chain(["--no-auto-init".to_owned()]),
                );
                unit.copy.lend()?;
                start(&mut unit.terragrunt, &flags, invocation)?;
                invocation.clone()
            }
        };

        let (mut said, was_interrupted) = (Vec::new(), self.process.is_interrupted());
        let code = loop {
            let event =
                unit.terragrunt.next(&mut self.process, &mut Both(&mut said, streams.stderr));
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
            if call.is_from_hook() || Some(call.command()) != invocation.name().split(' ').next() {
                self.serve_other_call(&unit.terragrunt, call);
                continue;
            }
            // Terragrunt may want to try again what the user has just stopped.
            if self.process.is_interrupted() && !was_interrupted {
                unit.terragrunt.stop();
                break 1;
            }
            let added = unit.terragrunt.added_variables(&call);
            let mut env = self.env.clone();
            env.extend(&added);
            let mut command = env.command(&self.program, &unit.work_dir);
            let mut whole = invocation.clone();
            whole.prepend(&added_arguments(&call, &given, &added)?);
            whole.apply_to(&mut command);
            let printed = streams.run(&mut self.process, &mut command)?;
            let has_planned = printed.code == EXIT_HAS_CHANGES && whole.has("detailed-exitcode");
            let echo = format!("{ECHO_MARK}\n{}\n{ECHO_MARK}\n", printed.stderr);
            if printed.code == 0 || has_planned {
                call.answer(0, "", "");
            } else {
                call.answer(printed.code, "", &echo);
            }
            last = Some(printed);
        };

        let said = String::from_utf8_lossy(&said);
        match last {
            None if code == 0 => Err(problem!("Terragrunt has not run {}", invocation.name())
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

/// What `extra_arguments` and `remote_state` have added to the command that Terragrunt was `given`.
pub(super) fn added_arguments(
    call: &Call,
    given: &Invocation,
    added: &EngineEnv,
) -> Result<Vec<String>> {
    let mut words = call.asked.arguments.clone();
    for ours in given.command_line(Argument::words).iter().skip(given.name().split(' ').count()) {
        if let Some(position) = words.iter().rposition(|word| word == ours) {
            words.remove(position);
        }
    }
    let mut env = EngineEnv::hermetic(&[]);
    env.extend(added);
    Ok(Invocation::parse(&words, &env)?.arguments().iter().flat_map(Argument::words).collect())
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
