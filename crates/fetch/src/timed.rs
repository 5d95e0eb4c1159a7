//! Runs a program that may wait for a host that never answers.

use std::{
    io::{self, Read, Seek},
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};
use tf_base::os;

/// Gives `None` if the program had to be ended.
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Option<Output>> {
    // Unlike a pipe, a file is not held open by a process that outlives the program.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let (mut child, start) = (os::spawn_as_group(command)?, Instant::now());
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(Output { status, stdout: content(stdout)?, stderr: content(stderr)? }));
        }
        if start.elapsed() > limit {
            os::kill_group(&mut child)?;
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
