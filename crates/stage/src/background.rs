//! A process beside the supervised one, which no signal of the user's reaches.

use crate::process::OutputFile;
use std::process::{Child, Command, Stdio};
use tf_base::{Context, Result, os};

/// Dropping it ends the process and all that it has started.
pub struct Background {
    child: Child,
    output: OutputFile,
    code: Option<i32>,
    was_interrupted: bool,
}

impl Background {
    /// The process gets no input, and one stream for both kinds of output.
    pub fn start(command: &mut Command) -> Result<Self> {
        let output = OutputFile::create()?;
        command
            .stdin(Stdio::null())
            .stdout(output.writer.try_clone()?)
            .stderr(output.writer.try_clone()?);
        let child = os::spawn_as_group(command)
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { child, output, code: None, was_interrupted: false })
    }

    /// Adds to `printed` what it has printed since the last call. Gives its exit code once it has ended.
    pub fn poll(&mut self, printed: &mut Vec<u8>) -> Result<Option<i32>> {
        if self.code.is_none() {
            self.code = self.child.try_wait()?.map(|status| os::exit_of(status).code);
        }
        self.output.pass_on(printed);
        Ok(self.code)
    }

    /// Asks it to end. The second time, it is killed.
    pub fn interrupt(&mut self) {
        if self.was_interrupted {
            self.kill();
        } else if self.code.is_none() {
            os::interrupt_group(&self.child);
        }
        self.was_interrupted = true;
    }

    fn kill(&mut self) {
        if self.code.is_none() {
            // If this fails, it has ended already.
            let _ = os::kill_group(&mut self.child);
            self.code = Some(1);
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.kill();
    }
}
