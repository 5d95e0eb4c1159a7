//! The files of pins that 8c1a7e4 wrote.

use super::facts::{assert_plans_with_every_module, serve_packages};
use crate::modules::{lock_with, resolve_request, write_app};
use serde_json::{Value, json};
use support::{fixture::CliContext, released, remote_modules::publish};

with_both_engines!(
    lock_finds_them_complete_and_leaves_them_as_they_are,
    they_beat_a_newer_version_and_their_packages_are_accepted
);

const FILE: &str = "$E_pins.json";

/// Writes the root and its pins. There are no facts, as in a checkout that another Bazel has used.
fn restore(context: &CliContext) {
    write_app(context, &released::read(context, &context.expand("facts/$E.tf")));
    released::copy(context, &context.expand("8c1a7e4/pins/$E"), &context.workspace);
}

/// Asks for the releases of the engine and of tflint whose checksums are pinned.
fn request(context: &CliContext) -> Value {
    let mut request = resolve_request(context);
    request["version"] = if context.engine == "tofu" { "1.11.5" } else { "1.15.5" }.into();
    request["checksums"] = json!({});
    request["tools"] = json!({"tflint": {"configs": [], "version": "0.50.0"}});
    request
}

fn lock_finds_them_complete_and_leaves_them_as_they_are(context: &CliContext) {
    restore(context);
    let before = context.read(FILE);
    assert_eq!(lock_with(context, "check", request(context)), "");
    assert_eq!(
        lock_with(context, "write", request(context)),
        context.expand("$E_pins.json is up to date")
    );
    assert_eq!(context.read(FILE), before);
    let requests = context.remote.take_requests();
    assert!(requests.is_empty(), "{requests:?}");
}

fn they_beat_a_newer_version_and_their_packages_are_accepted(context: &CliContext) {
    restore(context);
    let before = context.read(FILE);
    serve_packages(context);
    // Unlike the facts, the file does not say where a private registry keeps a package.
    context.remote.publish_module(
        "acme/private/null",
        "2.0.0",
        "https://cdn.test/private.zip//inner",
    );
    publish(context, "acme/literal/null", "1.3.0", "output \"text\" { value = \"newer\" }");
    assert_plans_with_every_module(context);
    assert_eq!(context.read(FILE), before);
}
