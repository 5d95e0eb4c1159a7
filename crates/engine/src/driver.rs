//! Starts the engine, outlives an interrupt, and keeps what the engine said if that is wanted.

use crate::os;
use anyhow::{Context, Result, ensure};
use std::{
    cell::RefCell,
    fs::File,
    io::{self, IsTerminal, Read, Write},
    process::{Child, Command, Stdio},
    rc::Rc,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(20);

pub struct Driver {
    supervisor: os::Supervisor,
    /// Where to note each step.
    pub transcript: Option<Transcript>,
}

pub type Transcript = Rc<RefCell<Vec<Step>>>;

/// One start of the engine. Nothing in it has been redacted.
pub struct Step {
    pub arguments: Vec<String>,
    pub started: jiff::Timestamp,
    pub duration: Duration,
    pub code: i32,
    /// Stdout and stderr, unless the step talked to a terminal.
    pub said: Option<[String; 2]>,
}

pub struct Captured {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Captured {
    /// `plan -out` ends by telling how to apply the file, which is wrong for one that is about to vanish.
    pub fn drop_advice_on_applying(&mut self) {
        let rule = self
            .stdout
            .rfind("\n─────")
            .filter(|&at| self.stdout[at..].contains("Saved the plan to"));
        self.stdout.truncate(rule.unwrap_or(self.stdout.len()));
    }
}

impl Driver {
    pub fn start() -> Result<Self> {
        Ok(Self { supervisor: os::Supervisor::start()?, transcript: None })
    }

    /// Runs the engine on our own stdin, stdout and stderr.
    pub fn run(&mut self, command: &mut Command) -> Result<i32> {
        if self.transcript.is_some() && !io::stdout().is_terminal() {
            return Ok(self.relay(command, &mut io::stdout(), &mut io::stderr())?.code);
        }
        let started = (jiff::Timestamp::now(), Instant::now());
        let mut child = self.spawn(command)?;
        let code = self.supervisor.wait(&mut child)?;
        self.note(command, started, code, None);
        Ok(code)
    }

    /// Runs the engine with no terminal and no input.
    pub fn capture(&mut self, command: &mut Command) -> Result<Captured> {
        self.relay(command.stdin(Stdio::null()), &mut io::sink(), &mut io::sink())
    }

    /// Passes on what the engine says as it comes, and also returns it.
    ///
    /// The engine writes to files. A pipe would kill it if we were killed, and would keep us waiting
    /// for any daemon that it starts.
    pub fn relay(
        &mut self,
        command: &mut Command,
        stdout: &mut (dyn Write + Send),
        stderr: &mut (dyn Write + Send),
    ) -> Result<Captured> {
        let started = (jiff::Timestamp::now(), Instant::now());
        let (out, err) = (nameless_file()?, nameless_file()?);
        let mut child = self.spawn(command.stdout(out.0).stderr(err.0))?;
        let (running, has_ended) = mpsc::channel::<()>();
        let mut said = [Vec::new(), Vec::new()];
        let code = std::thread::scope(|scope| {
            let [all_stdout, all_stderr] = &mut said;
            scope.spawn(move || {
                let mut is_running = true;
                while is_running {
                    is_running = has_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout);
                    pass_on(&out.1, all_stdout, stdout);
                    pass_on(&err.1, all_stderr, stderr);
                }
            });
            let code = self.supervisor.wait(&mut child);
            drop(running);
            code
        })?;
        let [stdout, stderr] = said.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        self.note(command, started, code, Some([&stdout, &stderr]));
        Ok(Captured { code, stdout, stderr })
    }

    fn spawn(&mut self, command: &mut Command) -> Result<Child> {
        ensure!(!self.is_interrupted(), "interrupted");
        os::spawn_sheltered(command)
            .with_context(|| format!("cannot start {}", command.get_program().display()))
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.supervisor.is_interrupted()
    }

    fn note(
        &self,
        command: &Command,
        started: (jiff::Timestamp, Instant),
        code: i32,
        said: Option<[&str; 2]>,
    ) {
        if let Some(transcript) = &self.transcript {
            transcript.borrow_mut().push(Step {
                arguments: command.get_args().map(|word| word.to_string_lossy().into()).collect(),
                started: started.0,
                duration: started.1.elapsed(),
                code,
                said: said.map(|streams| streams.map(str::to_owned)),
            });
        }
    }
}

/// A handle to write with, and one to read with.
fn nameless_file() -> Result<(File, File)> {
    let file = tempfile::Builder::new().append(true).tempfile();
    let file = file.context("the engine's output needs a temporary file\n  fix: point TMPDIR at a writable directory\n  cause")?;
    let reader = file.reopen()?;
    Ok((file.into_file(), reader))
}

fn pass_on(mut file: &File, all: &mut Vec<u8>, listener: &mut dyn Write) {
    let start = all.len();
    let _ = file.read_to_end(all);
    // The engine goes on whether or not anybody still listens.
    let _ = listener.write_all(&all[start..]).and_then(|()| listener.flush());
}
