//! No variable file may lead a target to another state than the one that it has chosen.

use super::*;

const OVERRIDES: &str = "by which the target chooses its state";

/// The backend's address comes from `var.env`, through a local. `var.user` is no part of it.
fn write_app(binary: Binary) -> CliContext {
    let context = CliContext::new("tofu");
    let main = r#"
        variable "env" {}
        variable "user" { default = "me" }
        locals { name = "app-${var.env}" }
        terraform {
          backend "http" {
            address  = "$URL/state/${local.name}"
            username = var.user
          }
        }
        resource "terraform_data" "a" {}"#;
    context.root("app", main, Module::new());
    context.write("app/staging.tfvars", "env = \"staging\"\n");
    context.write("prod.tfvars", "\u{feff}# Production\r\nenv = \"prod\"\r\n");
    context.declare(APP, binary);
    context.build(APP);
    build_stack(&context, &["app"]);
    context
}

fn staging() -> Binary {
    Binary::new(":module").env("TF_VAR_env", "staging")
}

fn has_reached_prod(context: &CliContext) -> bool {
    context.requests().iter().any(|path| path.contains("app-prod"))
}

#[test]
fn an_auto_loaded_file_stops_every_command_that_reaches_state() {
    let context = &write_app(staging());
    context.write("app/zz.auto.tfvars", &context.read("prod.tfvars"));
    for line in
        ["plan", "apply -auto-approve", "destroy -auto-approve", "state list", "output", "init"]
    {
        context.run(APP, line).fails().says("app/zz.auto.tfvars:2").says(OVERRIDES);
    }
    for line in ["plan", "apply -auto-approve", "output"] {
        stack(context, line).fails().says(OVERRIDES);
    }
    context.remove("app/zz.auto.tfvars");
    context.write("app/terraform.tfvars.json", r#"{"env": "prod"}"#);
    context.declare("//app:module", Module::new().data("terraform.tfvars.json"));
    snapshot!(context, context.test(STACK_TEST, ""), @r#"
    exit code: 1
    --- stderr
    error: //app:run: app/terraform.tfvars.json:1: "env" is set here, and overrides the value in env by which the target chooses its state
      fix: set it in one place only. To use another state for one run, pass -var to the root's own binary
    "#);
    assert!(!has_reached_prod(context));
}

#[test]
fn the_same_value_another_setting_and_a_flag_are_no_conflict() {
    let context = &write_app(staging().env("TF_VAR_user", "target"));
    context.write("app/zz.auto.tfvars", "env = \"staging\"\nuser = \"file\"\n");
    context.run(APP, "apply -auto-approve").passes().says("app-staging");
    stack(context, "plan -var-file=app/staging.tfvars").passes().says("no changes");
    context.run(APP, "apply -auto-approve -var-file=prod.tfvars").passes().says("app-prod");
    context.write("app/zz.auto.tfvars", "env = \"prod\"\n");
    context.run(APP, "apply -auto-approve -var env=dev").passes().says("app-dev");
}

#[test]
fn no_kind_of_file_overrides_an_earlier_choice() {
    let by_file = || Binary::new(":module").var_file("staging.tfvars");
    for (binary, target, line, source) in [
        (staging().var_file("//:prod.tfvars"), APP, "plan", "env"),
        (staging().local_var_file("prod.tfvars"), APP, "plan", "env"),
        (by_file().local_var_file("prod.tfvars"), APP, "plan", "var_files"),
        (by_file(), STACK, "plan -var-file=prod.tfvars", "var_files"),
        (
            Binary::new(":module").input("env", "staging"),
            STACK,
            "plan -var-file=prod.tfvars",
            "inputs",
        ),
    ] {
        let context = &write_app(binary);
        context
            .run(target, line)
            .fails()
            .says("prod.tfvars:2")
            .says(&format!("value in {source} "));
        assert!(!has_reached_prod(context));
    }
    let context = write_app(by_file().var_file("//:prod.tfvars"));
    context.run(APP, "apply -auto-approve").passes().says("app-prod");
}

#[test]
fn the_hubs_value_is_a_choice_unless_the_target_makes_its_own() {
    let context = &write_app(Binary::new(":module"));
    context.hub("deps", Hub::new().root("//app:module").var("env", "staging"));
    context.declare("//app:module", Module::new().dep("@deps"));
    context.write("app/terraform.tfvars", "env = \"prod\"\n");
    context.build_and_run(APP, "plan").fails().says("the hub's vars");
    assert!(!has_reached_prod(context));
    context.declare(APP, Binary::new(":module").var_file("//:prod.tfvars"));
    context.build_and_run(APP, "apply -auto-approve").passes().says("app-prod");
}
