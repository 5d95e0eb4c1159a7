//! `plan_checks`, on every way in which a root can be applied.

use super::{APP, STACK, binary, build_stack, root, stack, take_events};
use support::{Terminal, fixture::*};

with_both_engines!(
    the_first_checked_apply_keeps_its_local_state,
    a_veto_stops_every_way_to_apply,
    a_plan_that_passes_is_applied_once_it_is_approved,
    a_policy_runs_on_conftest_and_one_that_cannot_run_vetoes
);

fn write_checked_root(context: &CliContext, script: &str) {
    root(context, "app", &[]);
    context.write_script("app/check.sh", script);
    context.declare(APP, binary(&[]).plan_check("check.sh"));
    build_stack(context, &["app"]);
    context.build(APP);
}

fn a_veto_stops_every_way_to_apply(context: &CliContext) {
    write_checked_root(
        context,
        "grep -q resource_changes \"$1\" && echo \"no to $RULES_TERRAFORM_TARGET\"; exit 1",
    );
    let planned = context.run(APP, "plan -out=saved -detailed-exitcode");
    snapshot!(context, planned.exits(2).stderr, @r"
    rules_terraform: //app:run plan: backend http address=[URL]/state/app, workspace default
    rules_terraform: the check //app:check.sh vetoes this plan
      no to //app:run
    ");
    stack(context, "plan -out=review").exits(1).says("//app:run vetoed");
    assert!(
        context.read("review/summary.md").contains("`//app:run` is vetoed by `//app:check.sh`")
    );
    assert!(context.read("review/summary.md").contains("no to //app:run"));

    for (label, line) in [
        (APP, "apply -auto-approve"),
        (APP, "apply -auto-approve -json"),
        (APP, "TF_CLI_ARGS_apply=-auto-approve apply -target=terraform_data.a"),
        (APP, "apply saved"),
        (APP, "TF_CLI_ARGS_apply=saved apply"),
        (APP, "apply review/app/run.tfplan"),
        (STACK, "apply -auto-approve"),
        (STACK, "apply review -auto-approve"),
    ] {
        context.run(label, line).exits(1).says("no to //app:run");
    }
    assert_eq!(take_events(context), [""; 0]);

    context.declare("//app:unchecked", binary(&[]));
    context.build_and_run("//app:unchecked", "apply -auto-approve").passes();
    for (label, line) in [(APP, "destroy"), (APP, "apply -destroy"), (STACK, "destroy")] {
        context.run(label, &format!("{line} -auto-approve")).exits(1).says("no to //app:run");
    }
    stack(context, "apply -auto-approve").exits(1).says("//app:run vetoed 0 0 0");
    assert_eq!(take_events(context), ["create app"]);

    context.declare("//app:plan", PlanTest::new(":module").plan_check("check.sh"));
    context.test("//app:plan", "").exits(1).says("no to //app:plan");
    assert!(context.test_result("//app:plan", "test.outputs/plan.md").contains("//app:check.sh"));
}

fn a_plan_that_passes_is_applied_once_it_is_approved(context: &CliContext) {
    write_checked_root(context, "true");
    context.run(APP, "apply").exits(1).says("pass -auto-approve");
    for (answer, code, events) in [("no\n", 1, &[][..]), ("yes\n", 0, &["create app"])] {
        let mut terminal = Terminal::start(context.binary(APP, "apply"));
        terminal.answer("Only 'yes' approves", answer);
        assert_eq!(terminal.child.wait().unwrap().code(), Some(code));
        assert!(terminal.shows("will be created") && terminal.shows("//app:check.sh passed"));
        assert_eq!(take_events(context), events);
    }
    context.run(APP, "apply -input=false").passes().says("No changes");
    context.run(APP, "destroy -auto-approve -out=plan").exits(1).says("destroy has no flag -out");
    context.run(APP, "destroy -auto-approve").passes();
    assert_eq!(take_events(context), ["destroy app"]);

    context.set_mode("app/check.sh", 0o644);
    context.run(APP, "apply -auto-approve").exits(1).says("the check cannot run");
}

const POLICY: &str = r#"
    package guard
    deny contains message if {
        some change in input.resource_changes
        "delete" in change.change.actions
        change.type in data.protected
        message := sprintf("%s must stay", [change.address])
    }
"#;

fn a_policy_runs_on_conftest_and_one_that_cannot_run_vetoes(context: &CliContext) {
    root(context, "app", &[]);
    context.write("policy/guard.rego", POLICY);
    context.write("policy/lists/types.yaml", "protected: [terraform_data]\n");
    context.write("policy/more/types.yaml", "unused: 1\n");
    let policy = Policy::new("guard.rego").data("lists/types.yaml").data("more/types.yaml");
    context.declare("//policy:guard", policy.clone());
    context.declare(APP, binary(&[]).plan_check("//policy:guard"));
    context.build_and_run(APP, "apply -auto-approve").passes();
    snapshot!(context, context.run(APP, "destroy -auto-approve").exits(1).stderr, @r"
    rules_terraform: //app:run destroy: backend http address=[URL]/state/app, workspace default
    rules_terraform: the check //policy:guard vetoes this plan
      denied: terraform_data.a must stay
    error: the plan is vetoed by //policy:guard
      fix: change the configuration or the check, and plan again
    ");

    context.write("policy/guard.rego", &format!("\u{feff}{}", POLICY.replace('\n', "\r\n")));
    context.run(APP, "destroy -auto-approve").exits(1).says("terraform_data.a must stay");
    context.write("policy/guard.rego", "package guard\ndeny contains if {");
    context.run(APP, "apply -auto-approve").exits(1).says("policy/guard.rego:2");
    context.write("policy/guard.rego", POLICY);
    context.declare("//policy:guard", policy.namespace("guard").namespace("mistyped"));
    context.build_and_run(APP, "destroy -auto-approve").exits(1).says("mistyped has no rule");
    assert_eq!(take_events(context), ["create app"]);
}

fn the_first_checked_apply_keeps_its_local_state(context: &CliContext) {
    for (dir, backend, workspace) in [
        ("plain", "backend \"local\" {}", "default"),
        ("named", "backend \"local\" { path = \"state/a.tfstate\" }", "default"),
        ("lasting", "", "default"),
        ("other", "", "prod"),
    ] {
        let main = format!("terraform {{\n{backend}\n}}\nresource \"terraform_data\" \"a\" {{}}\n");
        context.root(dir, &main, Module::new());
        context.write_script(&format!("{dir}/check.sh"), "true");
        let label = format!("//{dir}:run");
        context.declare(&label, binary(&[]).plan_check("check.sh").workspace(workspace));
        context.build_and_run(&label, "apply -auto-approve").passes().never_says("kept in");
        context.run(&label, "plan -detailed-exitcode").exits(0);
    }
}
