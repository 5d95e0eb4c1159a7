//! Starts a process, outlives an interrupt, and keeps what the process printed if that is wanted.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};
use tf_base::{Context, Result, os, problem};

const POLL: Duration = Duration::from_millis(20);

/// Runs one process at a time. While this exists, an interrupt goes to that process and does not
/// end ours, so there is always time to clean up.
pub struct Supervised {
    supervisor: os::Supervisor,
}

/// A process that has ended, and all that it printed.
#[derive(Clone)]
pub struct Captured {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Supervised {
    pub fn start() -> Result<Self> {
        Ok(Self { supervisor: os::Supervisor::start()? })
    }

    /// Runs the process on our own stdin, stdout and stderr.
    pub fn run(&mut self, command: &mut Command) -> Result<i32> {
        let mut child = self.spawn(command)?;
        Ok(self.supervisor.wait(&mut child)?)
    }

    /// Passes on what the process prints as it comes, and also returns it.
    ///
    /// The process writes to files. A pipe would kill it if we were killed, and would keep us waiting
    /// for any daemon that it starts.
    pub fn relay(
        &mut self,
        command: &mut Command,
        stdout: &mut (dyn Write + Send),
        stderr: &mut (dyn Write + Send),
    ) -> Result<Captured> {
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

        Ok(Captured { code, stdout, stderr })
    }

    fn spawn(&mut self, command: &mut Command) -> Result<Child> {
        if self.is_interrupted() {
            return Err(problem!("interrupted"));
        }
        os::spawn_sheltered(command)
            .with_context(|| format!("cannot start {}", command.get_program().display()))
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.supervisor.is_interrupted()
    }
}

/// A handle to write with, and one to read with.
fn nameless_file() -> Result<(File, File)> {
    let file = tempfile::Builder::new().append(true).tempfile();
    let file = file
        .context("the engine's output needs a temporary file")
        .fix("point TMPDIR at a writable directory")?;
    let reader = file.reopen()?;
    Ok((file.into_file(), reader))
}

fn pass_on(mut file: &File, all: &mut Vec<u8>, listener: &mut dyn Write) {
    let start = all.len();
    let _ = file.read_to_end(all);
    // The engine goes on whether or not anybody still listens.
    let _ = listener.write_all(&all[start..]).and_then(|()| listener.flush());
}
