//! What counts as the same: all but times, lineages, and the order of what happens in parallel.

use regex_lite::Regex;
use serde_json::Value;
use support::{Outcome, fixture::CliContext};

#[track_caller]
pub fn assert_same_output(ours: &Outcome, native: &Outcome) {
    let is_same = ours.code == native.code
        && report(&ours.stdout) == report(&native.stdout)
        && diagnostics(&ours.stderr) == diagnostics(&native.stderr);
    assert!(is_same, "=== ours\n{ours}\n=== native\n{native}");
}

/// The lines of progress, sorted, and then the other lines in their order.
pub fn report(stdout: &str) -> Vec<String> {
    let depends_on_time = Regex::new(r": Still \w+|^(Acquiring|Releasing) state lock").unwrap();
    let is_progress = Regex::new(r"^(Action )?[a-z]\S+( \(.*\))?: \w|^Stopping operation").unwrap();
    let duration = Regex::new(r" after \d+s").unwrap();
    // What follows names the plan's file, and how to apply it.
    let stdout = stdout.split("Saved the plan to:").next().unwrap();
    let (mut progress, rest): (Vec<_>, Vec<_>) = stdout
        .lines()
        .filter(|line| !line.is_empty() && !depends_on_time.is_match(line))
        .map(|line| duration.replace(line, "").into_owned())
        .partition(|line| is_progress.is_match(line));
    progress.sort();
    [progress, rest].concat()
}

/// Sorted, and without the line in which we name the target and its backend.
fn diagnostics(stderr: &str) -> Vec<&str> {
    let is_heading = |line: &str| line.starts_with("rules_terraform: //");
    let mut lines = Vec::from_iter(stderr.lines().filter(|line| !is_heading(line)));
    lines.sort_unstable();
    lines
}

pub fn json_of_plan(text: &str) -> Value {
    let mut plan: Value = serde_json::from_str(text).unwrap();
    plan["timestamp"].take();
    if let Some(attributes) = plan["relevant_attributes"].as_array_mut() {
        attributes.sort_by_key(Value::to_string);
    }
    plan
}

/// The serial counts how often the engine has saved, which depends on time.
pub fn json_of_state(text: &str) -> Value {
    let mut state: Value = serde_json::from_str(text).unwrap();
    state["lineage"].take();
    state["serial"].take();
    state
}

#[track_caller]
pub fn assert_same_state(context: &CliContext) {
    let [ours, native] =
        ["app", "native"].map(|name| context.remote.state(name).as_deref().map(json_of_state));
    assert_eq!(ours, native);
}
