//! With `plan_checks`, a binary applies by way of a plan. It must still behave as the typed command.

use super::*;
use serde_json::Value;

with_both_engines!(
    a_refresh_is_vetoed,
    a_refresh_passes_beside_a_resource_that_is_yet_to_be_made,
    a_destroy_ends_as_a_destroy
);

fn build_checked(context: &CliContext, script: &str) {
    context.write_script("app/check.sh", script);
    context.declare(APP, binary(&[]).plan_check("check.sh"));
    build_stack(context, &["app"]);
    context.build(APP);
}

#[test]
#[ignore = "slow"]
fn the_passphrase_of_an_encrypted_plan_may_come_from_a_variable_file() {
    let context = &CliContext::new("tofu");
    let encryption = r#"
        variable "passphrase" { sensitive = true }
        terraform {
          encryption {
            key_provider "pbkdf2" "k" {
              passphrase = var.passphrase
              iterations = 200000
            }
            method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
            plan { method = method.aes_gcm.m }
          }
        }"#;
    root(context, "app", &[]);
    append(context, "app", encryption);
    context.write("key.tfvars", "passphrase = \"a passphrase for the test\"\n");
    for release in context.releases() {
        context.use_engine(&release.program, &release.version);
        build_checked(context, "grep -q resource_changes \"$1\"");
        context.declare(APP, binary(&[]).plan_check("check.sh").writes("*.json"));
        context.build_and_run(APP, "apply -auto-approve -var-file=key.tfvars").passes();
        let flags = "-var-file=key.tfvars -var 'passphrase=another for the test'";
        context.run(APP, &format!("destroy -auto-approve {flags}")).passes();
        assert_eq!(support::files_below(&context.path("app")), ["check.sh", "main.tf"]);
        assert_eq!(take_events(context), ["create app", "destroy app"], "{}", release.version);
    }
}

fn a_refresh_is_vetoed(context: &CliContext) {
    root(context, "app", &[]);
    context.build_and_run(APP, "apply -auto-approve").passes();
    append(context, "app", "output \"new\" { value = \"refreshed\" }");
    let is_refreshed = || context.remote.state("app").unwrap().contains("refreshed");

    build_checked(context, "exit 1");
    for line in ["refresh", "apply -refresh-only -auto-approve"] {
        context.run(APP, line).fails().says("the plan is vetoed by //app:check.sh");
        assert!(!is_refreshed(), "{line}");
    }
    build_checked(context, "true");
    context.run(APP, "refresh").passes().never_says("approves");
    assert!(is_refreshed());
}

fn a_refresh_passes_beside_a_resource_that_is_yet_to_be_made(context: &CliContext) {
    root(context, "app", &[]);
    context.build_and_run(APP, "apply -auto-approve").passes();
    append(
        context,
        "app",
        "resource \"terraform_data\" \"b\" {}\noutput \"b\" { value = terraform_data.b.id }",
    );
    build_checked(context, "true");
    context.run(APP, "refresh").passes();
    stack(context, "plan -refresh-only -out=review").passes();
    stack(context, "apply review").passes();
    context.native("app", "init").passes();
    context.native("app", "refresh").passes();
    assert_eq!(take_events(context), ["create app"]);
}

/// The last summary that was printed, with or without `-json`.
fn closing_line(outcome: &Outcome) -> String {
    let line = outcome.passes().stdout.lines().rfind(|line| line.contains(" complete! ")).unwrap();
    match serde_json::from_str::<Value>(line) {
        Ok(event) => format!("{} {}", event["@message"], event["changes"]),
        Err(_) => line.trim_start_matches("//app:run | ").to_owned(),
    }
}

fn a_destroy_ends_as_a_destroy(context: &CliContext) {
    root(context, "app", &[]);
    build_checked(context, "true");
    context.native("app", "init").passes();
    for (line, labels) in
        [("destroy", &[APP, STACK][..]), ("destroy -json", &[APP]), ("apply -destroy", &[APP])]
    {
        let line = &format!("{line} -auto-approve");
        context.native("app", "apply -auto-approve").passes();
        let native = closing_line(&context.native("app", line));
        for label in labels {
            context.native("app", "apply -auto-approve").passes();
            assert_eq!(closing_line(&context.run(label, line)), native, "{label} {line}");
        }
    }
    let native = closing_line(&context.native("app", "destroy"));
    assert_eq!(closing_line(&context.run(APP, "destroy")), native);
}
