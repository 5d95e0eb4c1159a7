//! What `//terraform:lock` has the extension do.

use super::{resolve, resolve_request};
use serde_json::{Value, json};
use support::fixture::CliContext;
use tf_protocol::pins::Report;

/// Gives the report, a line for each part.
pub fn lock_with(context: &CliContext, action: &str, request: Value) -> String {
    lock_telling(context, action, request, json!({}))
}

/// The same, where Bazel has found binaries that give these `variables`.
pub fn lock_telling(
    context: &CliContext,
    action: &str,
    request: Value,
    variables: Value,
) -> String {
    let report = ask(context, action, request, variables, &[]);
    let problems = report.problems.iter().map(|problem| format!("error: {problem}"));
    report.notes.iter().cloned().chain(problems).collect::<Vec<_>>().join("\n")
}

/// `-upgrade` with these names, which must all be modules of `app`.
#[track_caller]
pub fn upgrade(context: &CliContext, names: &[&str]) {
    let report = ask(context, "write", resolve_request(context), json!({}), names);
    assert_eq!(report.problems, []);
    assert_eq!(report.matched.len(), names.len(), "{:?} of {names:?}", report.matched);
}

pub fn ask(
    context: &CliContext,
    action: &str,
    mut request: Value,
    variables: Value,
    names: &[&str],
) -> Report {
    let usage = json!({"rules": [], "variables": variables, "is_whole": true});
    let dir = tempfile::tempdir().unwrap();
    for (file, content) in [("action", json!(action)), ("usage", usage), ("names", json!(names))] {
        fs_err::write(dir.path().join(format!("{file}.json")), content.to_string()).unwrap();
    }
    request["lock_request"] = json!(dir.path());
    resolve(context, &request);
    let report = fs_err::read(dir.path().join(context.expand("$E.json"))).unwrap();
    serde_json::from_slice(&report).unwrap()
}
