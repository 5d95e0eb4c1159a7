//! What was planned with one login is applied with the other.

use super::*;
use crate::terragrunt::{write_shared, write_unit};
use testkit::Response;

with_both_engines!(a_plan_of_the_reader_is_applied_by_the_writer);
with_both_engines!(
    #[ignore = "slow"]
    an_input_of_a_unit_counts_as_a_variable_of_the_login
);

/// Only `me:Pw-apply` may write state, and no request may come without a login.
fn guard_state(context: &CliContext) {
    context.remote.intercept(|request| {
        let may_write =
            request.headers.get("authorization").map(|login| login == "Basic bWU6UHctYXBwbHk=");
        let is_allowed = may_write.is_some_and(|may_write| may_write || request.method != "POST");
        (request.path.starts_with("/state/") && !is_allowed).then(|| Response::status(403))
    });
}

fn a_plan_of_the_reader_is_applied_by_the_writer(context: &CliContext) {
    let main = r#"variable "stored" { sensitive = true }
        variable "list" {
          type      = list(string)
          sensitive = true
        }
        variable "token" { ephemeral = true }
        variable "round" {}
        resource "terraform_data" "a" {
          triggers_replace = var.round
          provisioner "local-exec" {
            command     = "echo $STORED $TOKEN > TOP/used; echo $STORED"
            environment = { STORED = "${var.stored} ${var.list[0]}", TOKEN = local.token }
          }
        }
        locals { token = var.token }"#;
    let json = r#"{"TF_HTTP_USERNAME": "me", "TF_HTTP_PASSWORD": "Pw-$1", "TF_VAR_stored": "Stored-$1",
        "TF_VAR_list": "[\"Item-$1\"]", "TF_VAR_token": "Token-$1"}"#;
    let main = main.replace("TOP", &context.workspace.to_string_lossy());
    root(context, "app", &main, &printing(json));
    guard_state(context);
    build_stack(context, &["app"]);
    context.build(APP);
    let used = || {
        let used = context.read("used");
        context.remove("used");
        used
    };

    context.run(APP, "TF_VAR_round=1 plan -out=saved").passes();
    context.run(APP, "TF_VAR_round=1 apply saved").passes().never_says("warning");
    assert_eq!(used(), "Stored-plan Item-plan Token-apply\n");

    context.run(STACK, "TF_VAR_round=2 plan -out=review").passes();
    context.run(STACK, "TF_VAR_round=2 apply review").passes().never_says("Stored-");
    assert_eq!(used(), "Stored-plan Item-plan Token-apply\n");

    context.run(STACK, "TF_VAR_round=3 plan -out=review").passes();
    context.run(STACK, "TF_VAR_round=3 apply -approved=review -input=false").passes();
    assert_eq!(used(), "Stored-apply Item-apply Token-apply\n");
}

#[test]
fn the_value_of_the_plans_login_is_masked_in_its_apply() {
    let context = &CliContext::new("tofu");
    let main = running("echo got ${nonsensitive(var.stored)}")
        + "variable \"stored\" { sensitive = true }\n";
    root(context, "app", &main, &printing(r#"{"TF_VAR_stored": "Stored-$1"}"#));
    build_stack(context, &["app"]);
    context.run(STACK, "plan -out=review").passes();
    assert!(take_logins(context).iter().all(|call| call == "//app:run plan"));
    context.run(STACK, "apply review").passes().says("got (redacted)").never_says("Stored-");
}

#[test]
#[ignore = "slow"]
fn a_login_can_encrypt_the_state_and_the_review() {
    let context = &CliContext::new("tofu");
    let encryption = r#"key_provider "pbkdf2" "k" {
          passphrase = "correct-horse-battery-staple"
          iterations = 200000
        }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        state { method = method.aes_gcm.m }
        plan { method = method.aes_gcm.m }"#;
    let json = serde_json::json!({"TF_ENCRYPTION": encryption, "TF_VAR_stored": "Stored-$1"});
    let main = running("echo got ${nonsensitive(var.stored)}")
        + "variable \"stored\" { sensitive = true }\n";
    // The content of an undeclared file could be guessed from its digest.
    context.write("app/pin.txt", "1234");
    let digest = testkit::archive::sha256(b"1234");
    root(context, "app", &main, &printing(r#"{"TF_VAR_stored": ""}"#));
    build_stack(context, &["app"]);
    let sealing =
        "RULES_TERRAFORM_SEAL_TO=age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p";
    context.run(STACK, &format!("{sealing} plan -out=sealed")).passes();
    assert_eq!(take_logins(context), ["//app:run plan"]);
    context.run(STACK, "plan -out=plain").passes();
    assert!(context.read("plain/review.json").contains(&digest));

    write_login(context, "app", &printing(&json.to_string()));
    context.build_and_run(STACK, "plan -out=review").passes();
    assert_no_file_has(context, "review", &digest);
    context.run(STACK, "apply review").passes().says("got (redacted)");
    assert!(context.remote.state("app").unwrap().contains("encrypted_data"));
}

/// OpenTofu is given such a variable again when it applies a saved plan.
#[test]
fn a_variable_of_the_backend_may_differ() {
    let context = &CliContext::new("tofu");
    let main =
        running("echo got ${nonsensitive(var.user)}") + "variable \"user\" { sensitive = true }\n";
    root(context, "app", &main, &printing(r#"{"TF_VAR_user": "User-$1"}"#));
    context.edit(
        "app/main.tf",
        "unlock_address",
        "username = nonsensitive(var.user)\nunlock_address",
    );
    context.build_and_run(APP, "plan -out=saved").passes();
    context.run(APP, "apply saved").passes().says("got User-plan");
}

fn an_input_of_a_unit_counts_as_a_variable_of_the_login(context: &CliContext) {
    let app = "//live/app:terragrunt";
    write_shared(context);
    let main =
        running("echo ${var.cred} > $USED") + "variable \"cred\" {}\nvariable \"stage\" {}\n";
    context.write("modules/echo/main.tf", &main);
    let inputs = r#"inputs = { cred = "me:${get_env("PW", "")}", stage = "production" }"#;
    let unit = write_unit(context, "app", "", inputs, &[]).env_from("login.sh");
    context.declare(app, unit.env("USED", &context.path("used").to_string_lossy()));
    write_login(context, "live/app", &printing(r#"{"PW": "Hunter-$1", "PROFILE": "production"}"#));
    context.declare(STACK, Stack::new([app]));
    let refused = context.build_and_run(app, "plan");
    refused.fails().says("var.cred is not sensitive, but takes PW from //live/app:login.sh");
    refused.says("modules/echo/main.tf:4").never_says("var.stage").never_says("Hunter");

    context.edit("modules/echo/main.tf", "\"cred\" {}", "\"cred\" { sensitive = true }");
    context.build_and_run(STACK, "plan -out=review").passes();
    context.run(STACK, "apply review").passes().never_says("Hunter").never_says("Warning");
    assert_eq!(context.read("used"), "me:Hunter-plan\n");

    context.run(STACK, "plan -out=review").passes();
    context.run(STACK, "apply -approved=review -input=false").passes().never_says("Hunter");
}
