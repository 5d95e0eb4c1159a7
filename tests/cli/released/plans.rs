//! The plans that the release saved.

use super::{apply_network, copy_root, use_engine_of_the_plans};
use support::{
    fixture::{Binary, CliContext, Module, WithSettings},
    released,
};

with_both_engines!(a_plan_shows_and_applies);

/// Builds the root with the engine that made the plans, and copies these files of `plans`.
fn restore(context: &CliContext, root: &str, files: &[&str]) {
    use_engine_of_the_plans(context);
    apply_network(context);
    let binary = Binary::new(":module").input_from("network", "//network:id");
    copy_root(context, root, Module::new(), binary);
    context.build(&format!("//{root}:run"));
    for name in files {
        fs_err::copy(released::path("plans").join(context.expand(name)), context.path(name))
            .unwrap();
    }
}

fn a_plan_shows_and_applies(context: &CliContext) {
    restore(context, "planned", &["$E.tfplan"]);
    let run = |line: &str| context.run("//planned:run", line);
    run("show $E.tfplan").passes().says("input = \"frozen in net-1\"");

    // The plan knows the upstream output that it was made from.
    context.run("//network:run", "apply -auto-approve -var=id=net-2").passes();
    snapshot!(context, run("apply $E.tfplan"), @r#"
    exit code: 1
    --- stderr
    error: the output "id" of //network:run has changed since the plan was made
      fix: make it again with bazel run //planned:run -- plan -out=<file>
    "#);
    context.run("//network:run", "apply -auto-approve").passes();

    let applied = run("apply $E.tfplan");
    applied.passes().says("(local-exec): built while planning").says("1 added");
    snapshot!(context, applied.stderr, @"
    rules_terraform: the plan was made in /tmp/released/rules_terraform/stages/run-[ID].0/workspace, so a value made from path.cwd or abspath() differs in this run
    rules_terraform: //planned:run apply: backend local path=[WORKSPACE]/planned/terraform.tfstate, workspace default
    rules_terraform: this run has written planned/out/tool
    ");
    assert!(context.read("planned/terraform.tfstate").contains("frozen in net-1"));
}

#[test]
fn an_encrypted_plan_shows_and_applies_with_its_side_file() {
    let context = &CliContext::new("tofu");
    restore(context, "encrypted", &["encrypted.tfplan", "encrypted.tfplan.rules_terraform"]);
    let run = |line: &str| context.run("//encrypted:run", line);
    run("show encrypted.tfplan").passes().says("input = \"frozen in net-1\"");
    run("apply encrypted.tfplan").passes().says("(local-exec): built while planning");
    assert!(context.read("encrypted/terraform.tfstate").contains("frozen in net-1"));
}
