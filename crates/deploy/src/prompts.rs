//! A backend's login helper may ask its question on the stderr of a step that we hide.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

/// The engine's own errors are the last that it does, so it does not stay this long after them.
const SILENCE: Duration = Duration::from_millis(500);

/// Passes on only that text after which the process has gone quiet, and has not ended. It relies on being
/// flushed regularly for as long as the process runs.
pub(crate) struct Prompts<W> {
    user: W,
    pending: Vec<u8>,
    last_written: Instant,
}

impl<W> Prompts<W> {
    pub fn to(user: W) -> Self {
        Self { user, pending: Vec::new(), last_written: Instant::now() }
    }
}

impl<W: Write> Write for Prompts<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.last_written = Instant::now();
        self.pending.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.last_written.elapsed() >= SILENCE {
            self.user.write_all(&std::mem::take(&mut self.pending))?;
        }
        self.user.flush()
    }
}
