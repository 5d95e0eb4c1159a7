//! What the engines say in words while they plan and apply, where nothing else tells it.

use serde_json::Value;
use std::io::{self, Write};
use tf_base::text::without_colour;

/// `plan -out` ends by telling how to apply the file. That is wrong for a file that is about to vanish.
pub fn without_advice_on_applying(stdout: &str) -> &str {
    match stdout.rfind("\n─────") {
        Some(rule) if stdout[rule..].contains("Saved the plan to") => &stdout[..rule],
        _ => stdout,
    }
}

/// Whether the engine has done nothing, because somebody else holds the state's lock.
pub fn is_locked_out(stderr: &str) -> bool {
    let stderr = without_colour(stderr);
    stderr
        .split_once("Error: ")
        .is_some_and(|(_, rest)| rest.starts_with("Error acquiring the state lock"))
}

/// Whether `apply` has refused a saved plan, untouched, because state has moved on since.
pub fn is_stale(stderr: &str) -> bool {
    // All but the first two are about a remote run.
    const REASONS: [&str; 7] = [
        "is stale",
        "does not match",
        "is already applied",
        "is canceled",
        "is discarded",
        "is errored",
        "cannot be applied",
    ];
    let stderr = without_colour(stderr);
    // A later error may quote an engine that a provisioner has started.
    let first_error =
        stderr.split_once("Error: ").and_then(|(_, rest)| rest.strip_prefix("Saved plan "));
    first_error.is_some_and(|rest| REASONS.iter().any(|reason| rest.starts_with(reason)))
}

/// Terraform's `plan -refresh-only` exits with 2 if it would only note something in state, such as
/// that a resource depends on a data source. It then prints that nothing has changed.
pub fn finds_no_drift(stdout: &str) -> bool {
    let says_so = |line: &str| line.starts_with("No changes. Your infrastructure still matches");
    without_colour(stdout).lines().any(says_so)
}

/// Whether the plan in `stdout` gives this output a new value. With `-json`, any output may get one.
pub fn may_change_output(stdout: &str, name: &str) -> bool {
    let text = without_colour(stdout);
    let changes = text.split_once("Changes to Outputs:").map_or("", |(_, changes)| changes);
    text.starts_with('{')
        || changes.lines().any(|line| line.split_whitespace().nth(1) == Some(name))
}

/// Leaves out the line that the engine prints for each thing that it reads.
pub fn without_reading(stdout: &str) -> String {
    let marks =
        [": Refreshing state...", ": Reading...", ": Still reading...", ": Read complete after"];
    let is_reading =
        |line: &str| !line.starts_with(' ') && marks.iter().any(|mark| line.contains(mark));
    stdout.split_inclusive('\n').filter(|line| !is_reading(line)).collect()
}

/// If the line only says how far an apply has come, gives it without the id that it may end in.
pub fn progress_without_id(line: &str) -> Option<String> {
    const STARTS: [&str; 9] = [
        "Creating...",
        "Modifying...",
        "Destroying...",
        "Reading...",
        "Still ",
        "Creation complete",
        "Modifications complete",
        "Destruction complete",
        "Read complete",
    ];
    let line = without_colour(line);
    let (address, said) = line.trim_end().split_once(": ")?;
    // What a provisioner prints has its name after the address, as in `a.b (local-exec): `.
    if address.ends_with(')') || !STARTS.iter().any(|start| said.starts_with(start)) {
        return None;
    }
    let Some((progress, details)) = said.split_once(" [") else { return Some(line) };
    Some(match details.rsplit(", ").next().filter(|last| last.ends_with(" elapsed]")) {
        Some(elapsed) => format!("{address}: {progress} [{elapsed}\n"),
        None => format!("{address}: {progress}\n"),
    })
}

/// The engines end the apply of any saved plan with "Apply complete!". This gives the line as `destroy`
/// would have printed it, with or without `-json`. `None` if it is some other line.
fn closing_line_of_destroy(line: &str) -> Option<String> {
    const OF_APPLY: &str = "Apply complete! Resources: 0 added, 0 changed, ";
    const OF_DESTROY: &str = "Destroy complete! Resources: ";
    if without_colour(line).starts_with(OF_APPLY) {
        return Some(line.replacen(OF_APPLY, OF_DESTROY, 1));
    }
    let event: Value = serde_json::from_str(line).ok()?;
    if event["type"] != "change_summary" || event["changes"]["operation"] != "apply" {
        return None;
    }
    let line = line.replacen(OF_APPLY, OF_DESTROY, 1);
    Some(line.replacen(r#""operation":"apply""#, r#""operation":"destroy""#, 1))
}

/// Passes on an apply's stdout, and has it end as a destroy if that is what the user has typed.
pub struct Closing<W> {
    pub listener: W,
    pub is_destroy: bool,
}

impl<W: Write> Write for Closing<W> {
    /// The engine writes that line in one piece. A question of its own has no end of line to wait for.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match str::from_utf8(bytes) {
            Ok(text) if self.is_destroy => {
                let reword = |line| closing_line_of_destroy(line).unwrap_or(line.to_owned());
                let text: String = text.split_inclusive('\n').map(reword).collect();
                self.listener.write_all(text.as_bytes())?;
            }
            _ => self.listener.write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.listener.flush()
    }
}

/// The line of an error that says most.
pub fn gist(reason: &str) -> &str {
    let mut lines = reason.lines().map(|line| line.trim_start_matches(['│', '╷', ' ']));
    let first = lines.clone().find(|line| !line.is_empty());
    lines.find(|line| line.starts_with("Error: ")).or(first).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_loses_its_id_and_nothing_else_passes_for_it() {
        for (line, expected) in [
            ("a.b: Creating...\n", Some("a.b: Creating...\n")),
            ("a.b: Creation complete after 1s [id=x]\n", Some("a.b: Creation complete after 1s\n")),
            (
                "a.b: Still creating... [10s elapsed]\n",
                Some("a.b: Still creating... [10s elapsed]\n"),
            ),
            (
                "\u{1b}[1ma.b: Still destroying... [id=x, 10s elapsed]\u{1b}[0m\n",
                Some("a.b: Still destroying... [10s elapsed]\n"),
            ),
            ("a.b (local-exec): Creating... hunter22\n", None),
            ("password = \"a: b\"\n", None),
        ] {
            assert_eq!(progress_without_id(line).as_deref(), expected, "{line}");
        }
    }
}
