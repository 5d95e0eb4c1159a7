//! Labelled lines, a question at a time, and a line of progress on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use tf_base::{
    Problem,
    console::{self, Stream},
};

pub struct Screen {
    /// Of the longest label.
    width: usize,
    /// Draws nothing unless stderr is a terminal.
    progress: ProgressBar,
    /// While a question is open, what would push the plan out of sight.
    held: Option<Vec<(Stream, String)>>,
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

    pub fn say(&mut self, label: &str, stream: Stream, text: &str) {
        let lines = text
            .lines()
            .map(|line| format!("{}\n", format!("{label:0$} | {line}", self.width).trim_end()));
        self.write(stream, lines.collect());
    }

    /// Shows the text as it is.
    pub fn write(&mut self, stream: Stream, text: String) {
        match &mut self.held {
            Some(held) => held.push((stream, text)),
            None => self.progress.suspend(|| console::write(stream, &text)),
        }
    }

    pub fn error(&mut self, label: &str, problem: &Problem) {
        self.say(label, Stream::Stderr, &console::error_text(problem));
    }

    pub fn show_progress(&self, text: String) {
        if self.held.is_none() {
            self.progress.set_message(text);
        }
    }

    pub fn ask(&mut self, question: &str) {
        self.held = Some(Vec::new());
        self.progress.finish_and_clear();
        console::write(Stream::Stderr, question);
    }

    pub fn end_question(&mut self) {
        let Some(held) = self.held.take() else { return };
        console::write(Stream::Stderr, "\n");
        held.iter().for_each(|(stream, text)| console::write(*stream, text));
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
