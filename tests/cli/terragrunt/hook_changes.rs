//! What a hook asks of the engine is checked and approved like the unit's own plan.

use super::*;
use serde_json::Value;
use support::{Terminal, files_below};

const STATE: &str = "state/live/app.tfstate";
const TARGETED: &str = "$TG_CTX_TF_PATH apply -auto-approve -target=terraform_data.first";

fn write_app(context: &CliContext, hooks: &str) -> Binary {
    write_shared(context);
    let first = "resource \"terraform_data\" \"first\" { input = \"${var.text} first\" }\n";
    context.root("modules/echo", &format!("{ECHO}{first}"), Module::new());
    context.declare(STACK, Stack::new([APP]));
    write_unit(context, "app", hooks, "", &[])
}

fn has(context: &CliContext, resource: &str) -> bool {
    context.path(STATE).exists()
        && context.read(STATE).replace(' ', "").contains(&format!("\"name\":\"{resource}\""))
}

#[test]
fn a_veto_holds_however_a_hook_starts_the_engine() {
    let context = &CliContext::new("terraform");
    let binary = write_app(context, &hook("before", "apply", "eval \"$SCRIPT\""));
    context.write_script("live/app/veto.sh", "false");
    context.declare(APP, binary.plan_check("veto.sh"));
    context.build(APP);
    context.build(STACK);
    for (label, script, refusal) in [
        (APP, "$TG_CTX_TF_PATH apply -auto-approve", "vetoed"),
        (STACK, "terraform apply -auto-approve", "vetoed"),
        (APP, "terraform plan -out=p && terraform apply p || true", "vetoed"),
        (APP, "here=$PWD; cd ..; echo yes | terraform -chdir=$here apply", "vetoed"),
        (APP, "terraform import terraform_data.a one", "no plan check can see it"),
    ] {
        let outcome = context.run(label, &format!("'SCRIPT={script}' apply -auto-approve"));
        outcome.fails().says(refusal).says("of the hook").never_says("Apply complete");
        assert!(!has(context, "a") && !has(context, "first"), "{outcome}");
    }
}

with_both_engines!(a_targeted_apply_before_the_main_one_works_where_it_is_approved);

fn a_targeted_apply_before_the_main_one_works_where_it_is_approved(context: &CliContext) {
    let binary = write_app(context, &hook("before", "apply", TARGETED));
    context.write_script("live/app/check.sh", "true");
    context.declare(APP, binary.plan_check("check.sh").input("text", "given"));
    let outcome = context.build_and_run(APP, "RULES_TERRAFORM_EVIDENCE=seen apply -auto-approve");
    assert_eq!(outcome.passes().stderr.matches("check.sh passed").count(), 2, "{outcome}");
    assert!(has(context, "a") && has(context, "first"));
    let result = files_below(&context.path("seen"))
        .into_iter()
        .find(|it| it.ends_with("driver_result.json"));
    let result: Value =
        serde_json::from_str(&context.read(&format!("seen/{}", result.unwrap()))).unwrap();
    for step in ["hook_plan.json", "hook_apply.json", "terragrunt_apply.json"] {
        assert!(result["steps"].as_array().unwrap().contains(&step.into()), "{result}");
    }

    // The hook does a part of the reviewed plan, and the rest is planned again.
    context.remove(STATE);
    context.build_and_run(STACK, "plan -out=review").passes();
    context.run(STACK, "apply review").passes().says(&format!("{APP} applied 2"));
    assert!(has(context, "a") && context.read(STATE).contains("given first"));
}

#[test]
fn a_person_is_asked_about_a_hooks_plan() {
    let context = &CliContext::new("terraform");
    write_app(context, &hook("before", "apply", TARGETED));
    context.build_and_run(APP, "apply").fails().says("pass -auto-approve");
    context.build(STACK);
    for (answer, code) in [("no\n", 1), ("yes\n", 0)] {
        assert!(!has(context, "first"));
        let mut terminal = Terminal::start(context.binary(STACK, "apply"));
        terminal.answer("-target=terraform_data.first` of the hook \"before_apply\", for", answer);
        if code == 0 {
            terminal.answer("Apply this plan to", answer);
        }
        assert_eq!(terminal.child.wait().unwrap().code(), Some(code));
    }
    assert!(has(context, "a") && has(context, "first"));
}

#[test]
#[ignore = "slow"]
fn a_run_that_only_looks_changes_nothing_through_a_hook() {
    let context = &CliContext::new("terraform");
    let hooks =
        hook("before", "plan", "eval \"$SCRIPT\"") + &hook("before", "init", "eval \"$AT_INIT\"");
    write_app(context, &hooks);
    context.build_and_run(APP, "apply -auto-approve").passes();
    let before = context.read(STATE);
    context.write("other/terragrunt.hcl", "");
    context.write("other/main.tf", ECHO);
    let other = context.path("other").display().to_string();
    context.build(STACK);
    for (label, line) in [
        (STACK, "'SCRIPT=terraform destroy -auto-approve' plan -out=review"),
        (STACK, "'SCRIPT=terraform state rm terraform_data.a' plan"),
        (STACK, "'AT_INIT=terraform taint terraform_data.a' plan"),
        (APP, "'SCRIPT=terraform state pull | terraform state push -force -' plan"),
        (APP, "'SCRIPT=cd $OTHER && terragrunt apply -auto-approve' plan"),
    ] {
        context.run(label, &line.replace("$OTHER", &other)).fails().says("is refused");
        assert_eq!(context.read(STATE), before, "{line}");
    }
    let looks = "terraform output -raw text && echo 20+22 | terraform console && terraform workspace show && terraform apply -auto-approve";
    context.run(STACK, &format!("'SCRIPT={looks}' plan")).passes().says("unset42").says("default");
    assert_eq!(context.read(STATE), before);

    write_app(context, &hook("before", "plan", "terraform destroy -auto-approve"));
    context.declare("//live/app:plan", PlanTest::new(":unit"));
    context.test("//live/app:plan", "").fails().says("this run only looks");
    assert_eq!(context.read(STATE), before);
}

#[test]
fn neither_a_preview_nor_run_cmd_applies() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "", &[]);
    let takes =
        "dependency \"net\" {\n  config_path = \"../net\"\n}\ninputs = dependency.net.outputs";
    write_unit(
        context,
        "app",
        &hook("before", "plan", "terraform apply -auto-approve"),
        takes,
        &[NET],
    );
    context.declare(STACK, Stack::new([APP, NET]));
    context.build_and_run(STACK, "plan").passes().says("no preview").says("this run only looks");
    assert!(!has(context, "a"));

    write_unit(
        context,
        "app",
        "",
        "inputs = { text = run_cmd(\"terraform\", \"apply\", \"-auto-approve\") }",
        &[],
    );
    context.build_and_run(APP, "plan").fails().says("run_cmd runs whenever the unit is read");
}
