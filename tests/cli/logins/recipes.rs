//! The manual's recipes, with the real programs.

use super::*;
use std::ffi::OsString;
use support::{Outcome, TOOLBOX, checkout::snippet};
use testkit::Moto;

const PAGE: &str = "docs/logins.md";

/// Puts the programs of these variables in `environment.yml` first.
fn path_with(variables: &[&str]) -> (OsString, OsString) {
    let dirs = variables.iter().map(|name| TOOLBOX.extra(name).unwrap().join("bin"));
    let usual = std::env::var_os("PATH").unwrap();
    ("PATH".into(), std::env::join_paths(dirs.chain(std::env::split_paths(&usual))).unwrap())
}

fn write_recipe(context: &CliContext, text: &str) {
    context.write("tools/login.sh", &snippet(PAGE, "sh", text));
    context.set_mode("tools/login.sh", 0o755);
}

#[test]
#[ignore = "slow"]
fn one_role_plans_and_another_applies() {
    let (moto, mut context) = (Moto::start(&TOOLBOX).unwrap(), CliContext::new("terraform"));
    context.add_environment([moto.environment(), vec![path_with(&["AWS_CLI"])]].concat());
    let context = &context;
    // The caller's own keys are those of another account.
    let backend = r#"terraform {
          backend "s3" {
            bucket              = "state"
            key                 = "app"
            use_path_style      = true
            allowed_account_ids = ["111111111111"]
          }
        }
        "#;
    let who = "aws sts get-caller-identity --query Arn --output text";
    let main =
        backend.to_owned() + &running(&format!("echo applied by $({who}) $AWS_SESSION_TOKEN"));
    context.root("app", &main, Module::new());
    context.build_and_run(APP, "plan").fails().says("account ID not allowed");

    write_recipe(context, "assume-role");
    context.write_script("app/who.sh", who);
    let binary = Binary::new(":module").env_from("//tools:login.sh").plan_check("who.sh");
    context.declare(APP, binary.env("ACCOUNT", "111111111111"));
    build_stack(context, &["app"]);
    let role = "arn:aws:sts::111111111111:assumed-role";
    context.run(STACK, "plan -out=review").passes().says(&format!("{role}/terraform-plan/"));
    let applied = context.run(STACK, "apply review");
    applied.passes().says(&format!("applied by {role}/terraform-apply/terraform-apply (redacted)"));
    assert!(moto.s3("GET", "/state/app", "").unwrap().contains("terraform_data"));
}

#[test]
fn sops_decrypts_a_roots_secrets() {
    let mut context = CliContext::new("tofu");
    let no_update_check = ("SOPS_DISABLE_VERSION_CHECK".into(), "1".into());
    context.add_environment(vec![path_with(&["AGE", "SOPS"]), no_update_check]);
    let context = &context;
    let key = context.home.path().join("age.key").display().to_string();
    let keygen = Outcome::of(&mut context.command("age-keygen", &format!("-o {key}")));
    let recipient = keygen.passes().after("Public key: ");
    context.write("app/secrets.yaml", &snippet(PAGE, "yaml", "TF_VAR_db_password"));
    let encrypt = format!("encrypt --in-place --age {recipient} app/secrets.yaml");
    Outcome::of(&mut context.command("sops", &encrypt)).passes();
    assert!(!context.read("app/secrets.yaml").contains("correct-horse"));

    let main = r#"variable "db_password" { sensitive = true }
        variable "db_port" {
          type      = number
          sensitive = true
        }
        resource "terraform_data" "a" { input = "${var.db_password}:${var.db_port}" }"#;
    context.root("app", &(backend("app") + main), Module::new().data("secrets.yaml"));
    write_recipe(context, "sops decrypt");
    context.declare(APP, Binary::new(":module").env_from("//tools:login.sh"));
    build_stack(context, &["app"]);
    context
        .run(STACK, "plan")
        .fails()
        .says("//tools:login.sh, the env_from of //app:run, has failed");
    let run = |line: &str| context.run(STACK, &format!("SOPS_AGE_KEY_FILE={key} {line}"));
    run("plan -out=review").passes().says("(sensitive value)").never_says("correct-horse");
    run("apply review").passes().never_says("correct-horse");
    assert!(context.remote.state("app").unwrap().contains("correct-horse:5432"));
}
