//! Our own messages. They go to stderr, because stdout and the exit code are the engine's.

use crate::{Problem, Result};
use serde::{Deserialize, Serialize};
use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The whole of a binary's `main`: runs it, reports its error and exits with its code.
pub fn main(run: impl FnOnce() -> Result<i32>) -> ! {
    crate::seal_key::take_from_environment();
    crate::os::serve_as_witness_if_asked();
    let code = run().unwrap_or_else(|problem| {
        error(&problem);
        1
    });
    std::process::exit(code)
}

pub fn error(problem: &Problem) {
    print(error_text(problem));
}

/// An error as the user sees it, wherever it is shown.
pub fn error_text(problem: &Problem) -> String {
    format!("error: {problem}")
}

pub fn note(message: impl Display) {
    print(format_args!("rules_terraform: {message}"));
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// Writes one line to stderr.
pub fn print(message: impl Display) {
    write(Stream::Stderr, &format!("{message}\n"));
}

/// Unlike `print!`, this survives a closed terminal or pipe. There may still be an engine to wait
/// for and state to rescue.
pub fn write(stream: Stream, text: &str) {
    let _ = match stream {
        Stream::Stdout => io::stdout().write_all(text.as_bytes()),
        Stream::Stderr => io::stderr().write_all(text.as_bytes()),
    };
}

/// Reads one line of stdin, or `None` if that is closed. Fails as soon as an interrupt comes.
pub fn read_answer() -> Result<Option<String>> {
    // On a thread, because an interrupt does not end a read.
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || sender.send(io::stdin().lines().next().and_then(Result::ok)));
    while !crate::os::has_been_interrupted() {
        match answers.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) => {}
            answer => return Ok(answer.ok().flatten()),
        }
    }
    Err(Problem::new("interrupted"))
}

/// One word of a command that the user can paste into a shell.
pub fn shell_word(text: &str) -> String {
    match shlex::try_quote(text) {
        Ok(quoted) => quoted.into_owned(),
        Err(_) => format!("{text:?}"),
    }
}

pub fn shell_path(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
