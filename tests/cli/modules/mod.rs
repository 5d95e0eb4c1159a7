//! Remote modules: every kind of source, their pins, and early evaluation.

mod cli_config;
mod constraints;
mod discovery;
mod engine_sources;
mod environments;
mod evaluation;
mod expressions;
mod facts;
mod failures;
mod git;
mod git_settings;
mod http;
mod locations;
mod locking;
mod native;
mod outages;
mod outdated;
mod pins_file;
mod private;
mod sources;

pub use locking::{lock_with, upgrade};

use serde_json::{Value, json};
use support::{
    Outcome,
    fixture::{CliContext, Hub, Module},
};

/// The hub that scans `app`.
fn app_hub() -> Hub {
    Hub::new().root("//app:main.tf")
}

/// The module of `app`, with whatever lies in its directories `child` and `tests`.
fn app_module() -> Module {
    Module::new().dep("@deps").data("child").data("tests")
}

pub fn write_app(context: &CliContext, main: &str) {
    context.hub("deps", app_hub());
    context.root("app", main, app_module());
}

pub fn plan(context: &CliContext) -> Outcome {
    context.build_and_run("//app:run", "plan")
}

/// What the extension would ask `tf-fetch resolve` about the hub of [`write_app`].
pub fn resolve_request(context: &CliContext) -> Value {
    let root = json!({"path": "app/main.tf", "repository": "", "top": context.workspace});
    json!({
        "checksums": {&context.releases().next().unwrap().version: {}},
        "engine": context.engine,
        "facts": context.facts(),
        "tags": [{"dirs": null, "external": [], "lock": null, "name": "deps", "registry": "", "roots": [root], "vars": {}}],
        "upgrade": false,
        "version": context.releases().next().unwrap().version,
        "workspace": context.workspace,
    })
}

/// Evaluates the extension and keeps its facts, but fetches no repository, as `bazel query` would.
#[track_caller]
pub fn resolve(context: &CliContext, request: &Value) {
    match context.run_fetch_job(&context.output_base().join("extension"), "resolve", request) {
        Ok(result) => context.set_facts(result["facts"].clone()),
        Err(outcome) => panic!("the hub cannot be resolved: {outcome}"),
    }
}

/// Writes a root for each pair of a directory and its `main.tf`, and one hub that scans them all.
fn write_roots(context: &CliContext, roots: &[(&str, String)]) {
    let mut hub = Hub::new();
    for (dir, main) in roots {
        context.root(dir, main, Module::new().dep("@deps"));
        hub = hub.root(&format!("//{dir}:main.tf"));
    }
    context.hub("deps", hub);
}

/// What the failed builds of these roots say, as one text for a snapshot.
fn failures_of<'a>(context: &CliContext, dirs: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for dir in dirs {
        let outcome = context.failed_build(&format!("//{dir}:validate"));
        text += &format!("{}\n", outcome.exits(1).stderr);
    }
    text
}
