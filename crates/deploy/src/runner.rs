//! Every start of an engine on a root goes through here, so none is missing from the evidence.

use crate::{Recorder, Root};
use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tempfile::TempPath;
use tf_base::{Result, os};
use tf_engine::{EngineEnv, Invocation};
use tf_stage::{Captured, Supervised};

pub struct Runner<'a> {
    pub env: EngineEnv,
    pub recorder: &'a mut Recorder,
    program: PathBuf,
    process: Supervised,
    /// Kept only so that the link is removed when the runner ends.
    _short_tmpdir: Option<TempPath>,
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
        Ok(Self { env, recorder, program, process, _short_tmpdir: short_tmpdir })
    }

    /// Runs the engine on our own stdin, stdout and stderr, and gives its exit code.
    pub fn run(&mut self, dir: &Path, invocation: &Invocation) -> Result<i32> {
        let mut command = self.command(dir, invocation);
        let started = jiff::Timestamp::now();
        // On a terminal the engine must be left alone, or it would lose its colours and prompts.
        if self.recorder.is_recording() && !io::stdout().is_terminal() {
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
        self.relay_with_input(dir, invocation, Stdio::null(), stdout, stderr)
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
