use std::{
    fmt,
    process::{Command, Output, Stdio},
};

/// A finished command, and assertions on it.
#[must_use]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    line: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        Self::from_output(&line, &command.stdin(Stdio::null()).output().unwrap())
    }

    #[track_caller]
    pub fn from_output(line: &str, output: &Output) -> Self {
        let [stdout, stderr] = [&output.stdout, &output.stderr]
            .map(|bytes| without_colour(&String::from_utf8_lossy(bytes)));
        let outcome = Self { code: output.status.code(), stdout, stderr, line: line.to_owned() };
        outcome.never_says("panicked at");
        outcome
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.expect(self.code == Some(code), &format!("exit with {code}"))
    }

    #[track_caller]
    pub fn passes(&self) -> &Self {
        self.exits(0)
    }

    /// Only the code 1 counts. A crash, a signal or a usage error must not pass for a refusal.
    #[track_caller]
    pub fn fails(&self) -> &Self {
        self.exits(1)
    }

    /// Ignores how the text is spaced and wrapped.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.expect(self.mentions(text), &format!("say {text:?}"))
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        self.expect(!self.mentions(text), &format!("not say {text:?}"))
    }

    /// The rest of the first line that holds `start`.
    #[track_caller]
    pub fn after(&self, start: &str) -> String {
        self.says(start);
        let mut lines = self.stderr.lines().chain(self.stdout.lines());
        lines.find_map(|line| line.split_once(start)).unwrap().1.to_owned()
    }

    pub fn mentions(&self, text: &str) -> bool {
        let squeeze =
            |text: &str| text.replace('│', " ").split_whitespace().collect::<Vec<_>>().join(" ");
        [&self.stdout, &self.stderr].iter().any(|said| squeeze(said).contains(&squeeze(text)))
    }

    #[track_caller]
    fn expect(&self, holds: bool, what: &str) -> &Self {
        let Self { code, stdout, stderr, line } = self;
        assert!(
            holds,
            "expected `{line}` to {what}; it ended with {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        );
        self
    }
}

/// The form that snapshots hold. An empty stream is left out.
impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.code {
            Some(code) => writeln!(formatter, "exit code: {code}")?,
            None => writeln!(formatter, "ended by a signal")?,
        }
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(formatter, "--- {name}\n{}", text.trim_end())?;
            }
        }
        Ok(())
    }
}

pub fn without_colour(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    parts
        .next()
        .into_iter()
        .chain(parts.map(|part| part.split_once('m').map_or(part, |(_, rest)| rest)))
        .collect()
}
