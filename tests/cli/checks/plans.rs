//! `terraform_plan_test`, and its artefacts.

use support::fixture::*;

with_both_engines!(
    #[ignore = "slow"]
    a_plan_is_kept_for_review,
    a_plan_sees_lasting_local_state
);

const MAIN: &str = r#"
terraform {
  backend "http" {}
}
variable "round" {}
variable "password" { sensitive = true }
resource "null_resource" "old" { count = 2 - var.round }
resource "null_resource" "new" { for_each = toset(var.round == 2 ? ["`<b>|x"] : []) }
resource "null_resource" "replaced" { triggers = { secret = "${var.password}${var.round}" } }
"#;

/// Gives a target the backend, the password and the round.
fn deployed<T: WithSettings>(mut target: T, round: i32) -> T {
    for setting in ["address", "lock_address", "unlock_address"] {
        target = target.backend_config(setting, "$URL/state/app");
    }
    target.var_file("secret.tfvars").input("round", round)
}

fn a_plan_is_kept_for_review(context: &CliContext) {
    context.app(MAIN, &["null"], Module::new());
    context.write("app/secret.tfvars", "password = \"planted\"");
    let plan = || PlanTest::new(":module");
    context.declare("//app:first", deployed(Binary::new(":module"), 1));
    context.declare("//app:drift", deployed(plan().expect_no_changes().lock(), 1));
    context.declare("//app:next", deployed(plan(), 2));
    context.declare("//app:teardown", deployed(plan().plan_arg("-destroy"), 1));
    let test = |name: &str| context.test(&format!("//app:{name}"), "");
    let artefact = |name: &str, file: &str| {
        context.test_result(&format!("//app:{name}"), &format!("test.outputs/{file}"))
    };
    snapshot!(context, test("drift").fails().stderr, @r"
    error: the plan has changes, but //app:drift expects none
      fix: apply them, or undo what caused them
    ");
    assert!(artefact("drift", "plan.txt").contains("2 to add"));
    context.build_and_run("//app:first", "apply -auto-approve").passes();
    let took_lock = |name| {
        context.remote.take_requests();
        test(name).passes().never_says("Saved the plan");
        context.remote.take_requests().iter().any(|request| request.method == "LOCK")
    };
    assert_eq!(["drift", "next", "teardown"].map(took_lock), [true, false, false]);
    snapshot!(context, artefact("drift", "plan.md"), @r"
    ## Plan for `//app:drift` in workspace `default`

    **No changes.**
    ");
    snapshot!(context, artefact("teardown", "plan.md"), @r"
    ## Plan for `//app:teardown` in workspace `default`

    **0 to add, 0 to change and 2 to destroy.**

    ### 2 to destroy

    - `null_resource.old[0]`
    - `null_resource.replaced`
    ");
    snapshot!(context, artefact("next", "plan.md"), @r#"
    ## Plan for `//app:next` in workspace `default`

    **2 to add, 0 to change and 2 to destroy (1 replacement).**

    ### 1 to destroy

    - `null_resource.old[0]`

    ### 1 to replace

    - `null_resource.replaced`, because of `triggers`

    ### 1 to create

    - `` null_resource.new["`<b>|x"] ``
    "#);
    assert!(
        artefact("next", "plan.json").contains("\"resource_changes\"")
            && artefact("next", "plan.tfplan").starts_with("PK")
    );
    assert!(!artefact("next", "plan.txt").contains("planted"));
}

fn a_plan_sees_lasting_local_state(context: &CliContext) {
    let path = context.path("states/default.tfstate");
    let absolute = format!(
        "terraform {{\n backend \"local\" {{\n path = {path:?}\n workspace_dir = {:?}\n }}\n}}\n",
        context.path("states")
    );
    for (dir, backend, module) in [
        ("absolute", absolute.as_str(), Module::new()),
        ("lasting", "", Module::new()),
        ("local", "terraform {\n backend \"local\" {}\n}\n", Module::new()),
    ] {
        context.root(dir, &format!("{backend}resource \"terraform_data\" \"a\" {{}}\n"), module);
        let test = &format!("//{dir}:plan");
        context.declare(test, PlanTest::new(":module").workspace("prod").expect_no_changes());
        context.test(test, "").fails().says("the plan has changes");
        context
            .build_and_run(&format!("//{dir}:run"), "TF_WORKSPACE=prod apply -auto-approve")
            .passes();
        context.test(test, "").passes().never_says("kept in");
    }
}

#[test]
fn variables_in_plan_args_reach_the_early_evaluation_of_a_backend() {
    let context = CliContext::new("tofu");
    context.root("app", "variable \"e\" {}\nterraform {\n backend \"http\" { address = \"$URL/state/${var.e}\" }\n}\n", Module::new());
    context.declare("//app:plan", PlanTest::new(":module").plan_arg("-var").plan_arg("e=prod"));
    context.test("//app:plan", "").passes();
    assert!(context.requests().contains(&"/state/prod".to_owned()));
}
