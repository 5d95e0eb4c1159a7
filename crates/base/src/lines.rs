use std::io::{self, Write};

/// Passes on only whole lines, so that no reader sees half of an event or of a secret.
pub struct Lines<F: FnMut(&str)> {
    unfinished: Vec<u8>,
    listener: F,
}

impl<F: FnMut(&str)> Lines<F> {
    pub fn to(listener: F) -> Self {
        Self { unfinished: Vec::new(), listener }
    }
}

impl<F: FnMut(&str)> Write for Lines<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let whole =
            bytes.iter().rposition(|&byte| byte == b'\n').map(|at| self.unfinished.len() + at);
        self.unfinished.extend_from_slice(bytes);
        if let Some(end) = whole {
            (self.listener)(&String::from_utf8_lossy(self.unfinished.drain(..=end).as_slice()));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnMut(&str)> Drop for Lines<F> {
    fn drop(&mut self) {
        (self.listener)(&String::from_utf8_lossy(&self.unfinished));
    }
}
