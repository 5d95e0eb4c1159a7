//! A backend's login helper may ask its question on the stderr of a step that we hide.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

/// The engine exits sooner than this after printing an error, so its errors are not taken for prompts.
const DELAY: Duration = Duration::from_millis(500);

/// Passes on only that text after which the process has gone on running. It relies on being flushed
/// regularly for as long as the process runs.
pub(crate) struct Prompts<W> {
    user: W,
    /// What is held back, and when each part of it came.
    pending: Vec<(Instant, Vec<u8>)>,
}

impl<W> Prompts<W> {
    pub fn to(user: W) -> Self {
        Self { user, pending: Vec::new() }
    }
}

impl<W: Write> Write for Prompts<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.push((Instant::now(), bytes.to_vec()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let due = self.pending.partition_point(|(came, _)| came.elapsed() >= DELAY);
        for (_, bytes) in self.pending.drain(..due) {
            self.user.write_all(&bytes)?;
        }
        self.user.flush()
    }
}
