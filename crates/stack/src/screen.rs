//! Labelled lines, a question at a time, and a line of progress on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::{self, Write};

pub struct Screen {
    /// Of the longest label.
    width: usize,
    /// Draws nothing unless stderr is a terminal.
    progress: ProgressBar,
    /// While a question is open, what would push the plan out of sight.
    held: Option<Vec<(bool, String)>>,
}

impl Screen {
    pub fn new<'a>(labels: impl Iterator<Item = &'a str>) -> Self {
        let progress = ProgressBar::no_length();
        if let Ok(style) = ProgressStyle::with_template("[{elapsed}] {wide_msg}") {
            progress.set_style(style);
        }
        Self {
            width: labels.map(|label| label.chars().count()).max().unwrap_or(0),
            progress,
            held: None,
        }
    }

    pub fn say(&mut self, label: &str, is_stderr: bool, text: &str) {
        let lines = text
            .lines()
            .map(|line| format!("{}\n", format!("{label:0$} | {line}", self.width).trim_end()));
        let text: String = lines.collect();
        match &mut self.held {
            Some(held) => held.push((is_stderr, text)),
            None => self.progress.suspend(|| write(is_stderr, &text)),
        }
    }

    pub fn show_progress(&self, text: String) {
        if self.held.is_none() {
            self.progress.set_message(text);
        }
    }

    pub fn ask(&mut self, question: &str) {
        self.held = Some(Vec::new());
        self.progress.finish_and_clear();
        write(true, question);
    }

    pub fn end_question(&mut self) {
        let Some(held) = self.held.take() else { return };
        write(true, "\n");
        held.iter().for_each(|(is_stderr, text)| write(*is_stderr, text));
        self.progress = ProgressBar::no_length()
            .with_style(self.progress.style())
            .with_elapsed(self.progress.elapsed());
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

/// Survives a closed terminal or pipe, after which there are still engines to wait for.
pub fn write(is_stderr: bool, text: &str) {
    let _ = if is_stderr {
        io::stderr().write_all(text.as_bytes())
    } else {
        io::stdout().write_all(text.as_bytes())
    };
}
