//! What a hook may not change, and where the state goes of what it may.

use super::*;

const SCRIPT: &str = "eval \"$SCRIPT\"";

fn apply(context: &CliContext, label: &str, script: &str) -> Outcome {
    context.run(label, &format!("'SCRIPT={script}' apply -auto-approve"))
}

#[test]
fn a_hook_changes_no_root_that_has_a_target() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "app", &hook("before", "apply", SCRIPT), "", &[]);
    write_unit(context, "net", "", "", &[]);
    context.write("live/net/BUILD.bazel", "terragrunt_binary(name = \"terragrunt\")\n");
    context.write("plain/main.tf", ECHO);
    context.write("BUILD.bazel", "# gazelle:map_kind terraform_binary our_root //:our.bzl\n");
    context.write("plain/BUILD.bazel", "our_root(name = \"run\")\n");
    context.build(APP);
    let (net, plain) = (context.path("live/net"), context.path("plain"));
    for script in [
        format!("terragrunt apply -auto-approve --working-dir {}", net.display()),
        "terragrunt apply -auto-approve --working-dir ${TG_DOWNLOAD_DIR%/app/*}/net".to_owned(),
        format!("terraform -chdir={} apply -auto-approve", plain.display()),
    ] {
        apply(context, APP, &script).fails().says("checks of its own").says("with a stack");
    }
    assert!(!context.path("state/live/net.tfstate").exists());
    assert!(!plain.join("terraform.tfstate").exists());

    context.write("plain/BUILD.bazel", "# No terraform_binary() here.\n");
    apply(context, APP, &format!("cd {} && terraform apply -auto-approve", plain.display()))
        .passes();
    assert!(context.read("plain/terraform.tfstate").contains("terraform_data"));
}

#[test]
#[ignore = "slow"]
fn the_veto_of_a_hooks_apply_is_never_ignored() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let hooks = hook("before", "apply", "eval \"$BEFORE\"") + &hook("after", "apply", SCRIPT);
    let ignores = "errors {\n  ignore \"all\" {\n    ignorable_errors = [\".*\"]\n  }\n}";
    let binary = write_unit(context, "app", &hooks, ignores, &[]);
    context.write_script("live/app/veto.sh", "! grep -q FORBIDDEN \"$1\"");
    context.declare(APP, binary.plan_check("veto.sh"));
    context.declare(STACK, Stack::new([APP]));
    context.build(APP);
    context.build(STACK);
    let vetoed = "terraform apply -auto-approve -var text=FORBIDDEN";
    let before = context.run(APP, &format!("'BEFORE={vetoed} || true' apply -auto-approve"));
    before.fails().says("cannot be ignored").never_says("Apply complete");
    // Only the first of these has changes of its own.
    for (label, rest) in [(APP, ""), (APP, " || true"), (STACK, ""), (STACK, " || true")] {
        let outcome = apply(context, label, &format!("{vetoed}{rest}"));
        outcome.fails().says("cannot be ignored").never_says("the review");
        outcome.never_says("againterragrunt").never_says("failed, ignored");
    }
    assert!(!context.read("state/live/app.tfstate").contains("FORBIDDEN"));
}

#[test]
fn the_local_state_of_a_directory_in_the_unit_lasts() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let binary = write_unit(context, "app", &hook("before", "apply", SCRIPT), "", &[]);
    context.write("live/app/boot/main.tf", ECHO);
    context.build(APP);
    let script = "cd boot && terraform init && terraform apply -auto-approve";
    apply(context, APP, script).passes().never_says("is kept in");
    let state = context.read("live/app/boot/terraform.tfstate");

    context.write_script("live/app/check.sh", "true");
    context.declare(APP, binary.plan_check("check.sh"));
    context.build(APP);
    let again = apply(context, APP, &format!("{script} && terraform output -json"));
    again.passes().never_says("1 to add").never_says("is kept in").says("\"unset\"");
    assert_eq!(context.read("live/app/boot/terraform.tfstate"), state);
}

#[test]
#[ignore = "slow"]
fn a_hook_creates_nothing_twice_however_it_reaches_its_state() {
    for script in [
        "cd boot && terraform plan -out=p && terraform apply p",
        "cd boot && terraform workspace select -or-create blue && terraform apply -auto-approve",
        "cd boot && terraform apply -auto-approve -state=other.json",
        "cd ${get_terragrunt_dir()}/boot && terraform apply -auto-approve",
    ] {
        let context = &CliContext::new("terraform");
        write_shared(context);
        write_unit(context, "app", &hook("before", "apply", script), "", &[]);
        context.write("live/app/boot/main.tf", ECHO);
        context.write(".gitignore", "*.tfstate*\nother.json*\n");
        context.build_and_run(APP, "apply -auto-approve").passes().says("1 added");
        context.run(APP, "apply -auto-approve").passes().never_says("1 added");
    }
}

#[test]
fn a_workspace_whose_state_would_be_lost_is_refused() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "app", &hook("before", "apply", SCRIPT), "", &[]);
    context.write("root.hcl", "");
    context.build(APP);
    let selects = "terraform workspace select -or-create blue";
    for script in [selects, &format!("{selects} && terraform apply -auto-approve")] {
        apply(context, APP, script).fails().says("workspace = \"blue\"").never_says("Creating");
    }
    context.run(APP, "TF_WORKSPACE=blue apply -auto-approve").passes();
    assert!(context.path("live/app/terraform.tfstate.d/blue/terraform.tfstate").exists());
}

#[test]
fn the_rescued_state_of_an_inner_directory_is_not_offered_to_the_unit() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let engine = context.releases().next().unwrap().program.display().to_string();
    let by_path = format!("cd boot && {engine} apply -auto-approve");
    write_unit(context, "app", &hook("before", "apply", &by_path), "", &[]);
    context.write("live/app/boot/main.tf", ECHO);
    let outcome = context.build_and_run(APP, "apply -auto-approve");
    outcome.passes().says("another root's state from this run is kept").never_says("-state=");
}
