//! Starts a process, outlives an interrupt, and keeps what the process printed if that is wanted.

use std::{
    fs::File,
    io::{self, Read, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};
use tf_base::{Context, Result, console, os, problem};

const POLL: Duration = Duration::from_millis(20);

/// Runs one process at a time. While this exists, an interrupt goes to that process and does not
/// end ours, so there is always time to clean up.
pub struct Supervised {
    supervisor: os::Supervisor,
    /// After an interrupt no process starts, unless this says that it is part of cleaning up.
    pub is_cleaning_up: bool,
}

/// A process that has ended, and all that it printed.
#[derive(Clone, Default)]
pub struct Captured {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Supervised {
    pub fn start() -> Result<Self> {
        Ok(Self { supervisor: os::Supervisor::start()?, is_cleaning_up: false })
    }

    /// Runs the process on our own stdin, stdout and stderr.
    pub fn run(&mut self, command: &mut Command) -> Result<i32> {
        let mut child = self.spawn(command)?;
        self.wait(command, &mut child)
    }

    /// Passes on what the process prints as it comes, and also returns it. Fails if any of it may
    /// have been lost.
    pub fn relay(
        &mut self,
        command: &mut Command,
        stdout: &mut (dyn Write + Send),
        stderr: &mut (dyn Write + Send),
    ) -> Result<Captured> {
        self.relay_streams(command, Some(stdout), stderr)
    }

    /// Like [`Self::relay`], but stdout stays our own, and may be a terminal.
    pub fn relay_errors(
        &mut self,
        command: &mut Command,
        stderr: &mut (dyn Write + Send),
    ) -> Result<Captured> {
        self.relay_streams(command, None, stderr)
    }

    fn relay_streams(
        &mut self,
        command: &mut Command,
        mut stdout: Option<&mut (dyn Write + Send)>,
        stderr: &mut (dyn Write + Send),
    ) -> Result<Captured> {
        let (mut out, mut err) = (OutputFile::create()?, OutputFile::create()?);
        if stdout.is_some() {
            command.stdout(out.writer.try_clone()?);
        }
        let mut child = self.spawn(command.stderr(err.writer.try_clone()?))?;
        let (running, has_ended) = mpsc::channel::<()>();
        let code = std::thread::scope(|scope| {
            let (out, err) = (&mut out, &mut err);
            scope.spawn(move || {
                let mut is_running = true;
                while is_running {
                    is_running = has_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout);
                    if let Some(stdout) = &mut stdout {
                        out.pass_on(*stdout);
                    }
                    err.pass_on(stderr);
                }
            });
            let code = self.wait(command, &mut child);
            drop(running);
            code
        })?;
        Ok(Captured { code, stdout: out.finish()?, stderr: err.finish()? })
    }

    /// Runs a program that has nothing to save, and keeps only its stdout. An interrupt ends it and all that
    /// it has started, which gives `None`. So does `must_end`. `may_ask` lets it use the terminal.
    pub fn run_helper(
        &mut self,
        command: &mut Command,
        may_ask: bool,
        must_end: impl Fn() -> bool,
    ) -> Result<Option<Captured>> {
        if self.is_interrupted() {
            return Ok(None);
        }
        let mut out = OutputFile::create()?;
        command.stdin(Stdio::null()).stdout(out.writer.try_clone()?).stderr(Stdio::null());
        let mut helper = os::Helper::spawn(command, may_ask)
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        while !self.is_interrupted() && !must_end() {
            if let Some(status) = helper.child.try_wait()? {
                out.pass_on(&mut io::sink());
                let (code, stdout) = (os::exit_of(status).code, out.finish()?);
                return Ok(Some(Captured { code, stdout, stderr: String::new() }));
            }
            std::thread::sleep(POLL);
        }
        helper.end()?;
        Ok(None)
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.supervisor.is_interrupted()
    }

    /// Whether an interrupt has come that no process has been given.
    pub fn has_new_interrupt(&mut self) -> bool {
        self.supervisor.has_new_interrupt()
    }

    fn spawn(&mut self, command: &mut Command) -> Result<Child> {
        if self.is_interrupted() && !self.is_cleaning_up {
            return Err(problem!("interrupted"));
        }
        os::spawn_sheltered(command)
            .with_context(|| format!("cannot start {}", command.get_program().display()))
    }

    /// A process that is killed cannot say so itself.
    fn wait(&mut self, command: &Command, child: &mut Child) -> Result<i32> {
        let os::Exit { code, killed_by } = self.supervisor.wait(child)?;
        if let Some(signal) = killed_by
            && signal != "SIGPIPE"
            && !self.is_interrupted()
        {
            let name = std::path::Path::new(command.get_program()).file_name().unwrap_or_default();
            console::note(format_args!("{} was killed by {signal}", name.display()));
        }
        Ok(code)
    }
}

/// Where a process writes one of its streams.
///
/// It is a file. A pipe would kill the process if we were killed, and would keep us waiting for any
/// daemon that the process starts. Where the system allows, the file is in memory, because an engine
/// that finds the disk full prints its state as a last resort.
pub(crate) struct OutputFile {
    pub writer: File,
    reader: File,
    content: Vec<u8>,
    read_error: Option<io::Error>,
}

impl OutputFile {
    pub fn create() -> Result<Self> {
        let (writer, reader) = match os::memory_file() {
            Some(handles) => handles,
            None => Self::temporary_file()
                .context("the engine's output needs a temporary file")
                .fix("point TMPDIR at a writable directory")?,
        };
        Ok(Self { writer, reader, content: Vec::new(), read_error: None })
    }

    fn temporary_file() -> io::Result<(File, File)> {
        let file = tempfile::Builder::new().append(true).tempfile()?;
        let reader = file.reopen()?;
        Ok((file.into_file(), reader))
    }

    pub fn pass_on(&mut self, listener: &mut dyn Write) {
        let start = self.content.len();
        if let Err(error) = self.reader.read_to_end(&mut self.content) {
            self.read_error = Some(error);
        }
        // The process goes on whether or not anybody still listens.
        let _ = listener.write_all(&self.content[start..]).and_then(|()| listener.flush());
    }

    /// A process does not tell when it could not write. If we cannot write more either, it may
    /// have been cut short.
    fn finish(mut self) -> Result<String> {
        let outcome = match self.read_error {
            Some(error) => Err(error),
            None => self.writer.write_all(&[0; 4096]),
        };
        outcome
            .context("the engine's output may have been cut short")
            .fix("free some space in TMPDIR")?;
        Ok(String::from_utf8(self.content)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }
}
