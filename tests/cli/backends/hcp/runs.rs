//! One root's plans, saved plans and variables.

use super::{CLOUD, REMOTE, last_run, named, natively, remote_workspace, start};
use crate::backends::{APP, RESOURCE};
use support::fixture::*;
use testkit::HcpWorkspace;

with_both_engines!(
    a_saved_plan_shows_and_applies_with_local_execution,
    a_saved_run_shows_and_applies_in_another_checkout,
    the_targets_variables_beat_the_workspaces_or_it_says_so,
    a_plan_test_is_speculative,
    a_plan_test_keeps_its_plan_with_local_execution
);

fn a_saved_plan_shows_and_applies_with_local_execution(context: &CliContext) {
    let hcp = start(context);
    for (kind, name) in [(CLOUD, "one"), (REMOTE, "two")] {
        context.root("app", &(named(kind, name) + RESOURCE), Module::new());
        natively(context, "app", "plan -out=../native.tfplan").passes();
        natively(context, "app", "show ../native.tfplan").passes().says("1 to add");

        context.build_and_run(APP, "plan -out=p").passes().never_says("encrypted");
        context.run(APP, "show p").passes().says("1 to add");
        context.run(APP, "apply p").passes().says("1 added").never_says("warning");
        assert!(hcp.state(name).contains("terraform_data"));
        context.run(APP, "plan -detailed-exitcode").exits(0);
    }
    assert!(hcp.runs().is_empty());
}

fn a_saved_run_shows_and_applies_in_another_checkout(context: &CliContext) {
    let (hcp, second) = (start(context), CliContext::new(context.engine));
    hcp.add("app", remote_workspace());
    for checkout in [context, &second] {
        checkout.root("app", &(named(CLOUD, "app") + RESOURCE), Module::new());
    }
    natively(context, "app", "plan -out=../native.tfplan").passes();
    natively(context, "app", "show ../native.tfplan").passes().says("1 to add");
    context.build_and_run(APP, "apply native.tfplan").exits(1).says("does not say which target");

    context.run(APP, "plan").passes().says("1 to add");
    assert!(last_run(&hcp).is_speculative);
    let planned = context.run(APP, "plan -out=p");
    snapshot!(context, planned.passes().stderr, @"rules_terraform: //app:run plan: backend cloud hostname=hcp.test organization=acme workspaces.name=app, workspace app");
    assert!(last_run(&hcp).is_confirmable() && !context.path("p.rules_terraform").exists());
    context.run(APP, "show p").passes().says("1 to add");
    context.run(APP, "show -json p").passes().says("\"resource_changes\"");
    natively(context, "app", "show ../p").passes().says("1 to add");

    fs_err::copy(context.path("p"), second.path("p")).unwrap();
    let settings = format!("TF_CLI_CONFIG_FILE={}", context.remote.cli_config().display());
    let applied = second.build_and_run(APP, &format!("{settings} apply p"));
    applied.passes().says("1 added");
    snapshot!(context, applied.stderr, @r"rules_terraform: //app:run apply: backend cloud hostname=hcp.test organization=acme workspaces.name=app, workspace app");
    assert!(hcp.state("app").contains("terraform_data"));
}

fn the_targets_variables_beat_the_workspaces_or_it_says_so(context: &CliContext) {
    let hcp = start(context);
    let variables = ["a", "b"].map(|name| (name.to_owned(), "workspace".to_owned())).into();
    hcp.add("app", HcpWorkspace { variables, ..remote_workspace() });
    let main = r#"
        variable "a" {}
        variable "b" {}
        variable "c" { default = "default" }
        output "all" { value = "${var.a} ${var.b} ${var.c}" }
    "#;
    context.write("vars/prod.tfvars", "b = \"file\"\nc = \"file\"\n");
    context.write("app/.terraformignore", "*.tfvars*\nbuild/*\n");
    context.write("app/build/deep/secret", "");
    let write_root = |kind| {
        context.root("app", &(named(kind, "app") + main), Module::new());
        context.declare(
            APP,
            Binary::new(":module").input("a", "input").var_file("//vars:prod.tfvars"),
        );
    };

    write_root(CLOUD);
    natively(context, "app", "plan -var a=input -var-file=../vars/prod.tfvars")
        .passes()
        .says("input file file");
    let native = last_run(&hcp);
    context.build_and_run(APP, "plan").passes().says("input file file");
    assert_eq!(last_run(&hcp).variables, native.variables);
    assert_eq!(last_run(&hcp).uploaded().unwrap(), native.uploaded().unwrap());
    context.run(APP, "plan -var c=flag").passes().says("input file flag");

    write_root(REMOTE);
    let planned = context.build_and_run(APP, "plan");
    planned.passes().says("workspace workspace file");
    snapshot!(context, planned.stderr, @r#"
    rules_terraform: if the workspace runs remotely, its own variables beat the target's inputs and var_files, because backend "remote" takes no -var-file
      fix: set no variable in both places, or change to a cloud block
    rules_terraform: //app:run plan: backend remote hostname=hcp.test organization=acme workspaces.name=app, workspace default
    "#);
    let uploaded = Vec::from_iter(last_run(&hcp).uploaded().unwrap().into_keys());
    assert_eq!(uploaded, ["inputs.auto.tfvars.json", "main.tf", "~000-prod.auto.tfvars"]);
}

fn declare_plan_test(context: &CliContext, test: PlanTest) {
    let config = context.remote.cli_config();
    context.declare("//app:plan", test.env("TF_CLI_CONFIG_FILE", &config.to_string_lossy()));
}

fn a_plan_test_is_speculative(context: &CliContext) {
    let hcp = start(context);
    hcp.add("app", remote_workspace());
    context.root("app", &(named(CLOUD, "app") + RESOURCE), Module::new().data("notes.txt"));
    context.write("app/notes.txt", "declared, but not to be uploaded");
    context.write("app/.terraformignore", "notes.txt\n");
    natively(context, "app", "plan").passes();
    let native = last_run(&hcp).uploaded().unwrap();

    declare_plan_test(context, PlanTest::new(":module"));
    context.test("//app:plan", "").passes().says("1 to add");
    assert_eq!(last_run(&hcp).uploaded().unwrap(), native);
    let artefact = |name: &str| context.test_result("//app:plan", &format!("test.outputs/{name}"));
    assert!(
        artefact("plan.json").contains("terraform_data.a")
            && artefact("plan.txt").contains("1 to add")
    );
    snapshot!(context, artefact("plan.md"), @r"
    ## Plan for `//app:plan` in workspace `app`

    **1 to add, 0 to change and 0 to destroy.**

    ### 1 to create

    - `terraform_data.a`
    ");

    context.write("app/main.tf", &(named(REMOTE, "app") + RESOURCE));
    declare_plan_test(context, PlanTest::new(":module").expect_no_changes());
    context.test("//app:plan", "").exits(1).says("expects none");
    snapshot!(context, artefact("plan.md"), @r"
    ## Plan for `//app:plan` in workspace `default`

    **1 to add, 0 to change and 0 to destroy.**

    The plan ran remotely, and its details are only in `plan.txt`.
    ");
    assert_eq!(Vec::from_iter(hcp.runs().iter().map(|run| run.is_speculative)), [true; 3]);
}

fn a_plan_test_keeps_its_plan_with_local_execution(context: &CliContext) {
    let hcp = start(context);
    context.root("app", &(named(CLOUD, "app") + RESOURCE), Module::new());
    natively(context, "app", "plan").passes();
    declare_plan_test(context, PlanTest::new(":module"));
    context.test("//app:plan", "").passes().says("1 to add");
    assert!(context.test_result("//app:plan", "test.outputs/plan.tfplan").starts_with("PK"));
    assert!(hcp.runs().is_empty());
}
