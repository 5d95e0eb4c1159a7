//! State is never lost.

use super::{APP, BACKEND, RESOURCE, build_app, left_behind};
use std::{os::unix::fs::PermissionsExt, path::Path};
use support::files_below;
use support::fixture::*;
use testkit::Response;

with_both_engines!(
    disposable_state_is_kept_aside_and_can_be_taken_up,
    with_no_backend_state_is_shared_with_the_native_cli,
    lasting_state_serves_every_workspace,
    a_local_backends_paths_count_from_the_sources,
    state_that_the_backend_refused_is_kept_until_it_is_pushed,
);

fn disposable_state_is_kept_aside_and_can_be_taken_up(context: &CliContext) {
    let failing = "resource \"null_resource\" \"b\" {\n count = terraform.workspace == \"bad\" ? 1 : 0\n provisioner \"local-exec\" { command = \"exit 1\" }\n}\n";
    context.write("app/fixture.tfstate", "{\"version\": 4}");
    build_app(
        context,
        &format!("{RESOURCE}{failing}"),
        Module::new().data("fixture.tfstate").disposable_state(),
    );
    // Each of these gets as far as the engine, and changes no state.
    for (line, code, message) in [
        ("plan", 0, "1 to add"),
        ("TF_WORKSPACE=other plan -detailed-exitcode", 2, "1 to add"),
        ("plan -var=undeclared=1", 1, "Value for undeclared variable"),
        ("apply -input=false", 1, "error asking for approval"),
        ("validate", 0, "The configuration is valid"),
    ] {
        context.run(APP, line).exits(code).says(message);
        assert_eq!(left_behind(context), [""; 0], "{line}");
    }

    for (workspace, code, next_plan) in
        [("default", 0, "No changes"), ("prod", 0, "No changes"), ("bad", 1, "is tainted")]
    {
        let applied = context.run(APP, &format!("TF_WORKSPACE={workspace} apply -auto-approve"));
        let kept = applied.exits(code).after("which is kept in ");
        assert!(kept.contains("/app/run/"), "{kept}");
        let mode = |path: &Path| fs_err::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(kept.as_ref()), mode(Path::new(&kept).parent().unwrap())], [0o600, 0o700]);
        context.follow_advice(&applied.after("to go on with it: ")).passes().says(next_plan);
    }
    context.run(APP, "plan").passes().says("1 to add");

    let rescued = context.run(APP, "RULES_TERRAFORM_STATE_DIR=rescued apply -auto-approve");
    snapshot!(context, rescued.passes().stderr, @r"
    rules_terraform: //app:run apply: backend none (disposable local state), workspace default
    rules_terraform: the next run starts without this run's state, which is kept in [WORKSPACE]/rescued/app/run/[RUN ID]/terraform.tfstate
      to go on with it: bazel run //app:run -- plan -state=[WORKSPACE]/rescued/app/run/[RUN ID]/terraform.tfstate
    ");
    assert!(
        files_below(&context.path("rescued/app/run"))
            .iter()
            .any(|file| file.ends_with("/terraform.tfstate"))
    );

    // With nowhere to go the state stays in its stage, and the next run that can moves it.
    context.write("a_file", "");
    let stuck = context.run(APP, "RULES_TERRAFORM_STATE_DIR=a_file apply -auto-approve");
    snapshot!(context, stuck.stderr, @r"
    rules_terraform: //app:run apply: backend none (disposable local state), workspace default
    error: the state of this run could not be moved to safety: cannot create [WORKSPACE]/a_file/app/run: Not a directory (os error 20)
      fix: point RULES_TERRAFORM_STATE_DIR at a writable directory and run again. The state is still in [HOME]/.local/state/rules_terraform/stages/run-[ID].0/workspace/app
    ");
    assert!(Path::new(&stuck.exits(1).after("is still in ")).join("terraform.tfstate").exists());
    context.run(APP, "plan").passes().says("which is kept in").says("from an earlier run");
}

fn with_no_backend_state_is_shared_with_the_native_cli(context: &CliContext) {
    context.root("app", "resource \"terraform_data\" \"a\" {}\n", Module::new());
    context.native("app", "apply -auto-approve").passes();
    snapshot!(context, context.build_and_run(APP, "plan -detailed-exitcode").exits(0).stderr, @"rules_terraform: //app:run plan: backend local path=[WORKSPACE]/app/terraform.tfstate, workspace default");
    context.run(APP, "destroy -auto-approve").passes().says("1 destroyed");
    context.native("app", "plan -detailed-exitcode").exits(2);
    context.run(APP, "TF_WORKSPACE=prod apply -auto-approve").passes();
    context.native("app", "TF_WORKSPACE=prod plan -detailed-exitcode").exits(0);

    // The block changes nothing, and it beats the attribute.
    context.write("app/backend.tf", "terraform {\n backend \"local\" {}\n}\n");
    context.declare("//app:module", Module::new().disposable_state());
    context.build_and_run(APP, "TF_WORKSPACE=prod plan -detailed-exitcode").exits(0);
}

#[test]
fn state_under_any_name_is_no_change_to_a_review() {
    let context = &CliContext::new("terraform");
    let main = "terraform {\n backend \"local\" { path = \"own.json\" }\n}\nresource \"terraform_data\" \"a\" { input = timestamp() }\n";
    context.root("app", main, Module::new());
    context.declare("//:all", Stack::new([APP]));
    context.build_and_run("//:all", "apply -auto-approve").passes();
    context.run("//:all", "plan -out=review").passes();
    context.write("app/own.json", &(context.read("app/own.json") + "\n"));
    context.run("//:all", "apply review").passes().never_says("differ");
}

#[test]
fn two_binaries_of_one_module_have_one_state() {
    let context = &CliContext::new("terraform");
    context.root("app", "resource \"terraform_data\" \"a\" {}\n", Module::new());
    context.declare("//app:again", Binary::new(":module"));
    context.declare("//:all", Stack::new([APP, "//app:again"]));
    context.build_and_run("//:all", "plan").fails().says("local path=app/terraform.tfstate");
}

fn lasting_state_serves_every_workspace(context: &CliContext) {
    build_app(context, RESOURCE, Module::new());
    let home = context.path("app");
    let sources = files_below(&home);
    context.run(APP, "plan").passes();
    assert_eq!(files_below(&home), sources);
    for workspace in ["default", "prod"] {
        let run = |line: &str| context.run(APP, &format!("TF_WORKSPACE={workspace} {line}"));
        run("apply -auto-approve").passes().says("1 added");
        run("plan -detailed-exitcode").exits(0);
        run("apply -auto-approve -replace=null_resource.a").passes();
    }
    context.run(APP, "workspace list").passes().says("prod");
    context
        .run(APP, "workspace new spare")
        .passes()
        .says("terraform.tfstate.d/spare/terraform.tfstate, workspace spare");
    context.run(APP, "state rm null_resource.a").passes();
    let files = files_below(&home);
    for expected in [
        "terraform.tfstate",
        "terraform.tfstate.backup",
        "terraform.tfstate.d/prod/terraform.tfstate",
    ] {
        assert!(files.contains(&expected.to_owned()), "{files:?}");
    }
    assert_eq!(left_behind(context), [""; 0]);
}

fn a_local_backends_paths_count_from_the_sources(context: &CliContext) {
    let outside = format!("../../outside-{}/a.tfstate", context.engine);
    for (setting, file) in [
        ("", "terraform.tfstate"),
        ("path = \"s/default.tfstate\"\nworkspace_dir = \"s\"", "s/default.tfstate"),
        ("path = \"../states/app.json\"", "../states/app.json"),
        (&format!("path = \"{outside}\""), &outside),
    ] {
        build_app(
            context,
            &format!("terraform {{\n backend \"local\" {{\n {setting}\n }}\n}}\n{RESOURCE}"),
            Module::new(),
        );
        context.run(APP, "plan").passes();
        assert!(!context.path("app").join(file).exists());
        context
            .run(APP, "apply -auto-approve")
            .passes()
            .says(&format!("backend local path={}", context.path("app").join(file).display()));
        context.run(APP, "plan -detailed-exitcode").exits(0);
        context.native("app", "init -reconfigure").passes();
        context.native("app", "plan -detailed-exitcode").exits(0);
        context.native("app", "destroy -auto-approve").passes();
        context.run(APP, "plan -detailed-exitcode").exits(2);
        context.remove("app");
    }
    assert_eq!(left_behind(context), [""; 0]);
}

fn state_that_the_backend_refused_is_kept_until_it_is_pushed(context: &CliContext) {
    build_app(context, &format!("{BACKEND}{RESOURCE}"), Module::new());
    let refuse_writes = || {
        context
            .remote
            .intercept(|request| (request.method == "POST").then(|| Response::status(403)))
    };
    refuse_writes();
    let failed = context.run(APP, "apply -auto-approve");
    assert!(
        fs_err::read_to_string(failed.exits(1).after("Its only copy is "))
            .unwrap()
            .contains("null_resource")
    );
    snapshot!(context, context.run(APP, "plan").passes().stderr, @r"
    rules_terraform: the backend still lacks the state of an earlier run
      push it: bazel run //app:run -- state push [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/app/run/[RUN ID]/errored.tfstate
      or, if it is no longer needed: rm [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/app/run/[RUN ID]/errored.tfstate
    rules_terraform: //app:run plan: backend http address=[URL]/state/app, workspace default
    ");
    context.follow_advice(&failed.after("push it before you apply again: ")).fails();
    context.run(APP, "plan").says("still lacks");

    context.remote.intercept(|_| None);
    context.follow_advice(&failed.after("push it before you apply again: ")).passes();
    context.run(APP, "plan -detailed-exitcode").exits(0).never_says("still lacks");

    refuse_writes();
    context.run(APP, "destroy -auto-approve").exits(1);
    // The backend's state is not empty, but it is out of date. Nothing confirms that.
    context
        .run(APP, "RULES_TERRAFORM_NEW_STATE=//app:run apply -auto-approve")
        .fails()
        .says("nothing is applied, because the backend of //app:run lacks the state");
    fs_err::remove_file(context.run(APP, "plan").after("no longer needed: rm ")).unwrap();
    context.run(APP, "plan").never_says("still lacks");
}

#[test]
fn state_survives_under_any_name_and_other_files_are_named() {
    let context = CliContext::new("tofu");
    let copy = "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"echo > key.pem; [ ! -e state.json ] || cp state.json copy.json\" }\n}\n";
    context.root(
        "app",
        &format!(
            "terraform {{\n backend \"local\" {{ path = \"${{path.cwd}}/own.json\" }}\n}}\n{copy}"
        ),
        Module::new().data("state.json"),
    );
    snapshot!(context, context.build_and_run(APP, "apply -auto-approve").passes().stderr, @r#"
    rules_terraform: //app:run apply: backend local path=[WORKSPACE]/app/own.json, workspace default
    rules_terraform: this run has written app/key.pem
    "#);
    context.run(APP, "plan -detailed-exitcode -out=p").exits(0);
    let elsewhere = support::Outcome::of(
        context.binary(APP, "apply p").env("BUILD_WORKSPACE_DIRECTORY", context.home.path()),
    );
    snapshot!(context, elsewhere, @r"
    exit code: 1
    --- stderr
    rules_terraform: warning: these differ from when the plan was made
        app/own.json (gone)
      fix: the plan keeps its configuration and variables, but a provisioner or a provider reads a file as it is now. If that matters, plan again
    error: the plan would write the local state of the checkout [WORKSPACE]
      fix: apply it there, or plan again here
    ");

    let before = context.read("app/own.json");
    context.write("app/state.json", &before);
    context
        .build_and_run(APP, "apply -auto-approve -replace=terraform_data.a -state=state.json")
        .passes()
        .says("/copy.json");
    assert!(context.read("app/state.json") != before && context.read("app/own.json") == before);
}
