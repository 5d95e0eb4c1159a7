//! Every start of an engine on a root goes through here, so none is missing from the evidence.

use crate::{Recorder, Root, unit::UnitRunner};
use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tempfile::TempPath;
use tf_base::{Result, os};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_stage::{Captured, Supervised};

pub struct Runner<'a> {
    pub env: EngineEnv,
    pub recorder: &'a mut Recorder,
    pub(crate) program: PathBuf,
    pub(crate) process: Supervised,
    /// Present in a Terragrunt unit. Only `init` and our own queries then start the engine directly.
    pub(crate) unit: Option<UnitRunner>,
    /// Kept only so that the link is removed when the runner ends.
    _short_tmpdir: Option<TempPath>,
}

/// What an engine reads, and where its output goes.
pub(crate) struct Streams<'a> {
    has_input: bool,
    /// `None` leaves it our own, uncaptured.
    stdout: Option<&'a mut (dyn Write + Send)>,
    pub stderr: &'a mut (dyn Write + Send),
}

impl Streams<'_> {
    pub fn run(&mut self, process: &mut Supervised, command: &mut Command) -> Result<Captured> {
        if !self.has_input {
            command.stdin(Stdio::null());
        }
        match &mut self.stdout {
            Some(stdout) => process.relay(command, *stdout, self.stderr),
            None => process.relay_errors(command, self.stderr),
        }
    }
}

impl<'a> Runner<'a> {
    /// From now on an interrupt goes to the engine, and does not end this process.
    pub fn start(root: &Root, recorder: &'a mut Recorder) -> Result<Self> {
        let process = Supervised::start()?;
        let program = fs_err::canonicalize(root.engine_program()?)?;
        let mut env = root.env.clone();
        let short_tmpdir = env.get("TMPDIR").and_then(|dir| os::short_link_to(Path::new(&dir)));
        if let Some(link) = &short_tmpdir {
            env.set("TMPDIR", link.as_os_str());
        }
        Ok(Self { env, recorder, program, process, unit: None, _short_tmpdir: short_tmpdir })
    }

    /// Runs the engine on our own stdin, stdout and stderr, and gives its exit code.
    pub fn run(&mut self, dir: &Path, invocation: &Invocation) -> Result<i32> {
        // On a terminal the engine must be left alone, or it would lose its colours and prompts.
        let is_recorded = self.recorder.is_recording() && !io::stdout().is_terminal();
        let mut own_stdout = io::stdout();
        let stdout = if is_recorded { Some(&mut own_stdout as _) } else { None };
        let streams = Streams { has_input: true, stdout, stderr: &mut io::stderr() };
        if let Some(printed) = self.run_in_unit(dir, invocation, streams)? {
            return Ok(printed.code);
        }
        let mut command = self.command(dir, invocation);
        let started = jiff::Timestamp::now();
        if is_recorded {
            let printed = self.process.relay(&mut command, &mut io::stdout(), &mut io::stderr())?;
            self.recorder.add_step(invocation, started, printed.code, Some(&printed));
            return Ok(printed.code);
        }
        let code = self.process.run(&mut command)?;
        self.recorder.add_step(invocation, started, code, None);
        Ok(code)
    }

    /// Runs the engine with no input, and gives what it printed without showing it.
    pub fn capture(&mut self, dir: &Path, invocation: &Invocation) -> Result<Captured> {
        self.relay(dir, invocation, &mut io::sink(), &mut io::sink())
    }

    /// Runs the engine with no input. What it prints is passed on as it comes, and also returned.
    pub fn relay(
        &mut self,
        dir: &Path,
        invocation: &Invocation,
        stdout: &mut (dyn Write + Send),
        stderr: &mut (dyn Write + Send),
    ) -> Result<Captured> {
        let is_unit_command = match invocation.command() {
            EngineCommand::Plan
            | EngineCommand::Apply
            | EngineCommand::Validate
            | EngineCommand::Test => true,
            // Evidence shows the outputs as Terragrunt gives them after an apply.
            EngineCommand::Output => {
                self.recorder.is_recording()
                    && self.recorder.has_written_state
                    && !self.is_interrupted()
            }
            _ => false,
        };
        let streams =
            Streams { has_input: false, stdout: Some(&mut *stdout), stderr: &mut *stderr };
        if is_unit_command && let Some(printed) = self.run_in_unit(dir, invocation, streams)? {
            return Ok(printed);
        }
        self.relay_with_input(dir, invocation, Stdio::null(), stdout, stderr)
    }

    /// `None` unless `dir` is where a Terragrunt unit runs.
    fn run_in_unit(
        &mut self,
        dir: &Path,
        invocation: &Invocation,
        mut streams: Streams,
    ) -> Result<Option<Captured>> {
        let Some(mut unit) = self.unit.take_if(|unit| unit.work_dir == dir) else {
            return Ok(None);
        };
        let started = jiff::Timestamp::now();
        let outcome = self.run_through_terragrunt(&mut unit, invocation, &mut streams);
        self.unit = Some(unit);
        let printed = outcome?;
        self.recorder.add_step(invocation, started, printed.code, streams.stdout.map(|_| &printed));
        self.recorder.mark_step_as_terragrunts();
        Ok(Some(printed))
    }

    /// Runs some other program under the same supervision.
    pub(crate) fn capture_other(&mut self, command: &mut Command) -> Result<Captured> {
        self.process.relay(command.stdin(Stdio::null()), &mut io::sink(), &mut io::sink())
    }

    /// Like [`Self::capture`], but the engine reads `answers`.
    pub(crate) fn answer(
        &mut self,
        dir: &Path,
        invocation: &Invocation,
        answers: &str,
    ) -> Result<Captured> {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(answers.as_bytes())?;
        drop(writer);
        self.relay_with_input(dir, invocation, reader.into(), &mut io::sink(), &mut io::sink())
    }

    fn relay_with_input(
        &mut self,
        dir: &Path,
        invocation: &Invocation,
        stdin: Stdio,
        stdout: &mut (dyn Write + Send),
        stderr: &mut (dyn Write + Send),
    ) -> Result<Captured> {
        let mut command = self.command(dir, invocation);
        let started = jiff::Timestamp::now();
        let printed = self.process.relay(command.stdin(stdin), stdout, stderr)?;
        self.recorder.add_step(invocation, started, printed.code, Some(&printed));
        // Terragrunt has asked for it, and waits.
        if self.unit.is_some() && invocation.command() == EngineCommand::Init {
            self.recorder.mark_step_as_terragrunts();
        }
        Ok(printed)
    }

    /// From now on the engine starts even after an interrupt. The logs of an interrupted apply can be
    /// kept only once we have asked it which secrets have come to exist.
    pub(crate) fn start_cleaning_up(&mut self) {
        self.process.is_cleaning_up = true;
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.process.is_interrupted()
    }

    fn command(&self, dir: &Path, invocation: &Invocation) -> Command {
        let mut command = self.env.command(&self.program, dir);
        invocation.apply_to(&mut command);
        command
    }
}
