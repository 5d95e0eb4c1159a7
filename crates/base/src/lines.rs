use std::io::{self, Write};

/// Holds back the start of a line until its end has come.
#[derive(Default)]
pub struct WholeLines(Vec<u8>);

impl WholeLines {
    /// Gives the lines that `bytes` have made whole.
    pub fn add(&mut self, bytes: &[u8]) -> String {
        let end =
            bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| self.0.len() + at + 1);
        self.0.extend_from_slice(bytes);
        String::from_utf8_lossy(self.0.drain(..end).as_slice()).into_owned()
    }

    /// For when no more will come.
    pub fn rest(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.0)).into_owned()
    }
}

/// Passes on only whole lines, so that no reader sees half of an event or of a secret.
pub struct Lines<F: FnMut(&str)> {
    unfinished: WholeLines,
    listener: F,
}

impl<F: FnMut(&str)> Lines<F> {
    pub fn to(listener: F) -> Self {
        Self { unfinished: WholeLines::default(), listener }
    }
}

impl<F: FnMut(&str)> Write for Lines<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = self.unfinished.add(bytes);
        if !text.is_empty() {
            (self.listener)(&text);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnMut(&str)> Drop for Lines<F> {
    fn drop(&mut self) {
        (self.listener)(&self.unfinished.rest());
    }
}
