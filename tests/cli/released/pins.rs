//! The files of pins that the releases wrote.

use super::facts::{assert_plans_with_every_module, serve_packages};
use crate::modules::{lock_with, plan, resolve_request, write_app};
use serde_json::{Value, json};
use support::{
    fixture::CliContext,
    released,
    remote_modules::{publish, text_output},
};
use testkit::{Response, archive};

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

/// Plays the bucket that `roots/bucket` of e7dbb39 names.
fn serve_bucket(context: &mut CliContext, text: &str) {
    let emulator = context.remote.url("");
    context.export("STORAGE_EMULATOR_HOST", &emulator);
    context.export("GOOGLE_OAUTH_ACCESS_TOKEN", "a token");
    // Otherwise Google's library asks whether this is one of its machines.
    context.export("GCE_METADATA_HOST", emulator.trim_start_matches("http://"));
    let zip = archive::zip(&[("main.tf", text_output(text).as_bytes())]).unwrap();
    context.remote.serve("/modules/vpc.zip", Response::bytes(zip));
}

#[test]
fn a_pin_of_files_accepts_those_files_and_no_others() {
    let context = &mut CliContext::new("terraform");
    write_app(context, &released::read(context, "e7dbb39/roots/bucket/main.tf"));
    released::copy(context, "e7dbb39/pins", &context.workspace);
    let before = context.read(FILE);

    serve_bucket(context, "replaced");
    context.failed_build("//app:run").says("its files have changed since it was pinned");
    serve_bucket(context, "pinned");
    context.forget_repositories();
    plan(context).passes().says("m = \"pinned\"");
    lock_with(context, "write", resolve_request(context));
    assert_eq!(context.read(FILE), before);
}
