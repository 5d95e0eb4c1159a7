//! Our own messages. They go to stderr, because stdout and the exit code are the engine's.

use std::{fmt::Display, io::Write, path::Path};

/// The whole of a binary's `main`: runs it, reports its error and exits with its code.
pub fn main(run: impl FnOnce() -> anyhow::Result<i32>) -> ! {
    crate::os::serve_as_witness_if_asked();
    std::process::exit(run().unwrap_or_else(|error| {
        print(format_args!("error: {error:#}"));
        1
    }))
}

pub fn note(message: impl Display) {
    print(format_args!("rules_terraform: {message}"));
}

/// Unlike `eprintln!`, survives a closed terminal, after which there is still state to rescue.
pub fn print(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// One word of a command that the user can paste into a shell.
pub fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), String::from)
}

pub fn path_word(path: &Path) -> String {
    word(&path.to_string_lossy())
}
