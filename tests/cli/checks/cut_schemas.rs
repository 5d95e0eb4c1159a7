//! Validation with cut-down schemas gives the verdict and the diagnostics of the plain engine.

use std::path::PathBuf;
use support::{
    Outcome, files_below,
    fixture::{CliContext, Hub, Module, ValidateTest},
    large_provider, wait_until,
};

with_both_engines!(
    #[ignore = "slow"]
    protocol_6_gives_what_the_plain_engine_gives,
    protocol_5_gives_what_the_plain_engine_gives
);

const QUICK: &str = "rules_terraform: validated with cut-down schemas\n";

const SECRET: &str = "resource \"kubernetes_secret_v1\" \"a\" {\n  metadata {}\n}\n";

fn write_app(context: &CliContext, provider: &str) {
    let release = large_provider(provider);
    context.remote.publish_provider(&release).unwrap();
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl"));
    context.root("lib", "", Module::new());
    context.root("app", "", Module::new().data("").dep("//lib:module").dep("@deps"));
    context.write("app/call.tf", "module \"lib\" { source = \"../lib\" }\n");
    context.declare("//app:plain", ValidateTest::new(":module").whole_schemas());
    context.lock("app", [&release, support::provider("null")]);
}

/// The engines give their diagnostics in no fixed order.
fn diagnostics(outcome: &Outcome) -> Vec<String> {
    let text = outcome.stdout.clone() + &outcome.stderr.replace(QUICK, "");
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

/// Validates `files` both ways. A module that is valid must have taken the quick way.
#[track_caller]
fn compare(context: &CliContext, files: &[(&str, &str)], is_valid: bool, phrase: &str) {
    files.iter().for_each(|(name, text)| context.write(name, text));
    let (ours, plain) = (context.test("//app:validate", ""), context.test("//app:plain", ""));
    plain.exits(i32::from(!is_valid)).says(phrase).never_says("cut-down");
    assert_eq!((ours.code, diagnostics(&ours)), (plain.code, diagnostics(&plain)), "{files:?}");
    assert_eq!(ours.stderr.contains(QUICK), is_valid, "{ours}");
    for (name, _) in files {
        if name.ends_with("main.tf") { context.write(name, "") } else { context.remove(name) }
    }
}

fn protocol_6_gives_what_the_plain_engine_gives(context: &CliContext) {
    write_app(context, "kubernetes");
    // Each type is named in one place only.
    let everywhere = [
        (
            "lib/main.tf",
            "resource \"kubernetes_config_map\" \"old\" {\n  metadata {}\n}\nresource \"null_resource\" \"a\" {}\n",
        ),
        (
            "app/main.tf",
            r#"terraform {
              required_providers {
                kubernetes = { source = "hashicorp/kubernetes" }
              }
            }
            provider "kubernetes" { alias = "other" }
            check "a" {
              data "kubernetes_all_namespaces" "a" { provider = kubernetes.other }
              assert {
                condition     = length(data.kubernetes_all_namespaces.a.namespaces) > 0
                error_message = "None."
              }
            }
            moved {
              from = kubernetes_namespace.a
              to   = kubernetes_namespace_v1.a
            }
            output "a" { value = provider::kubernetes::manifest_encode({ apiVersion = "v1", kind = "A", metadata = { name = "a" } }) }
            "#,
        ),
        (
            "app/more.tf.json",
            r#"{"resource": {"kubernetes_namespace_v1": {"a": {"metadata": {"name": "a"}}}}}"#,
        ),
        (
            "app/more_override.tf",
            "resource \"kubernetes_namespace_v1\" \"a\" {\n  wait_for_default_service_account = true\n}\n",
        ),
        (
            "app/tests/a.tftest.hcl",
            "run \"a\" {\n  module {\n    source = \"./tests/setup\"\n  }\n}\n",
        ),
        ("app/tests/setup/helper.tf", SECRET),
    ];
    for release in context.releases() {
        context.use_engine(&release.program, &release.version);
        compare(context, &everywhere, true, "Deprecated");
        let refused_by_provider =
            SECRET.replace("metadata {}", "metadata { name = \"NOT A NAME\" }");
        compare(context, &[("lib/main.tf", &refused_by_provider)], false, "RFC 1123");
    }
    compare(
        context,
        &[("app/main.tf", &SECRET.replace("metadata {}", "metadata {}\n  tipe = 1"))],
        false,
        "Did you mean \"type\"",
    );
    compare(
        context,
        &[("app/main.tf", &SECRET.replace("secret", "secrit"))],
        false,
        "Did you mean",
    );
}

fn protocol_5_gives_what_the_plain_engine_gives(context: &CliContext) {
    write_app(context, "google");
    let network = "resource \"google_compute_network\" \"a\" {\n  name = \"a\"\n}\n";
    for release in context.releases() {
        context.use_engine(&release.program, &release.version);
        compare(context, &[("app/main.tf", network)], true, "Success");
    }
    compare(
        context,
        &[("app/main.tf", &network.replace("= \"a\"", "= \"a\"\n  routing_mode = \"ODD\""))],
        false,
        "routing_mode",
    );
}

fn saved_schema(context: &CliContext) -> PathBuf {
    let outputs = context.bazel_bin().join("external");
    outputs
        .join(files_below(&outputs).into_iter().find(|name| name.contains("kubernetes")).unwrap())
}

#[test]
fn whatever_goes_wrong_with_the_quick_way_the_plain_engine_decides() {
    let context = &CliContext::new("terraform");
    write_app(context, "kubernetes");
    context.write("app/main.tf", &SECRET.replace("secret", "\\u0073ecret"));
    context.test("//app:validate", "").passes().says(QUICK);

    context.write("app/main.tf", SECRET);
    context
        .test("//app:validate", "KUBE_BETA=1")
        .passes()
        .says("the variable KUBE_BETA could change");
    let (file, saved) = (saved_schema(context), fs_err::read(saved_schema(context)).unwrap());
    for damaged in [&saved[..saved.len() / 2], &[&[5], &saved[1..]].concat()] {
        fs_err::write(&file, damaged).unwrap();
        context.test("//app:validate", "").passes().says("validated with whole schemas");
    }
    fs_err::write(&file, saved).unwrap();

    // No provider is configured through the relay, whatever the engine asks for.
    context.wrap_engine("engine plan -no-color\nengine \"$@\"");
    let refusal = "configures no provider";
    context.test("//app:validate", "").passes().says(QUICK).says(refusal);
    context.wrap_engine("echo \"attached: [$TF_REATTACH_PROVIDERS]\"");
    context.build_and_run("//app:run", "validate").says("attached: []");
    context.write("app/main.tf", "resource \"null_resource\" \"a\" {}\n");
    context.test("//app:validate", "").says("attached: []");
}

#[test]
fn the_sockets_are_private_and_no_provider_outlives_a_killed_check() {
    let context = &CliContext::new("tofu");
    write_app(context, "kubernetes");
    context.write("app/main.tf", SECRET);
    let notes = context.scratch.path().join("notes.txt");
    context.wrap_engine(&format!(
        "socket=$(echo \"$TF_REATTACH_PROVIDERS\" | sed 's/.*\"String\":\"\\([^\"]*\\)\".*/\\1/')\n\
         echo $(stat -c %a $(dirname $socket)) $(cat /proc/$PPID/task/$PPID/children) > {}\n\
         kill -KILL $PPID",
        notes.display()
    ));
    assert_eq!(context.test("//app:validate", "").code, None);

    let notes = fs_err::read_to_string(notes).unwrap();
    let (mode, children) = notes.trim().split_once(' ').unwrap();
    assert_eq!(mode, "700");
    assert!(children.contains(' '), "the engine was the only child");
    for child in children.split(' ') {
        let status = || fs_err::read_to_string(format!("/proc/{child}/status"));
        wait_until("every child has ended", || {
            status().map_or(true, |status| status.contains("zombie"))
        });
    }
}
