//! Runs a program that may wait for a host that never answers.

use crate::os;
use std::{
    io::{self, Read, Seek, Write},
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

/// For a whole archive or clone, which may be large.
pub const TRANSFER_LIMIT: Duration = Duration::from_secs(30 * 60);

/// Gives `None` if the program had to be ended. Whatever it has started is ended with it, and for that
/// it runs apart from the terminal.
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Option<Output>> {
    run(command.stdin(Stdio::null()), after(limit), os::spawn_as_group, os::kill_group)
}

/// The same for a program that reads a question.
pub fn answer_within(
    command: &mut Command,
    question: &str,
    limit: Duration,
) -> io::Result<Option<Output>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(question.as_bytes())?;
    input.rewind()?;
    run(command.stdin(input), after(limit), os::spawn_as_group, os::kill_group)
}

/// The same for a program that Ctrl-C must reach. Only the program itself is ended.
pub fn foreground_output_within(
    command: &mut Command,
    limit: Duration,
) -> io::Result<Option<Output>> {
    run(command.stdin(Stdio::null()), after(limit), Command::spawn, kill_alone)
}

/// Like [`foreground_output_within`], but an interrupt that reaches only us ends it too, unless we have had one before.
pub fn interruptible_output_within(
    command: &mut Command,
    limit: Duration,
) -> io::Result<Option<Output>> {
    let (is_late, was_interrupted) = (after(limit), os::has_been_interrupted());
    let must_end = || is_late() || os::has_been_interrupted() != was_interrupted;
    run(command.stdin(Stdio::null()), must_end, Command::spawn, kill_alone)
}

fn kill_alone(child: &mut Child) -> io::Result<()> {
    child.kill().and_then(|()| child.wait()).map(drop)
}

fn after(limit: Duration) -> impl Fn() -> bool {
    let start = Instant::now();
    move || start.elapsed() > limit
}

fn run(
    command: &mut Command,
    must_end: impl Fn() -> bool,
    spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
    kill: impl FnOnce(&mut Child) -> io::Result<()>,
) -> io::Result<Option<Output>> {
    // Unlike a pipe, a file is not held open by a process that outlives the program.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = spawn(command)?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(Output { status, stdout: content(stdout)?, stderr: content(stderr)? }));
        }
        if must_end() {
            kill(&mut child)?;
            return Ok(None);
        }
        std::thread::sleep(Duration::from_millis(3));
    }
}

fn content(mut file: std::fs::File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
