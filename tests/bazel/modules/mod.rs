//! Remote modules under Bazel: pins, re-evaluation and the downloader.
//! All else about them is in `tests/cli/modules`.

mod authorities;
mod downloads;
mod engine_sources;
mod environments;
mod evaluation;
mod facts;
mod outages;
mod outdated;
mod pins_file;

use crate::context::BazelContext;
use serde_json::Value;

/// Writes `//app` with a hub that scans it.
fn write_app(context: &BazelContext, main: &str) {
    context.hub("deps", "roots = ['//app:main.tf']");
    context.root(
        "app",
        main,
        "deps = ['@deps'], data = glob(['child/*', '*.tfvars'], allow_empty = True)",
    );
}

fn facts(context: &BazelContext) -> Value {
    let lock: Value = serde_json::from_str(&context.read("MODULE.bazel.lock")).unwrap();
    lock["facts"][context.expand("@@rules_terraform+//$E:extensions.bzl%$E")]["pins"].clone()
}
