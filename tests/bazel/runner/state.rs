//! State is never lost.

use super::{BACKEND, RESOURCE, build_app, follow_advice, left_behind};
use crate::context::BazelContext;
use std::{os::unix::fs::PermissionsExt, path::Path};
use support::files_below;
use testkit::Response;

with_both_engines!(
    disposable_state_is_kept_aside_and_can_be_taken_up,
    lasting_state_serves_every_workspace,
    a_local_backends_paths_count_from_the_sources,
    state_that_the_backend_refused_is_kept_until_it_is_pushed,
);

fn disposable_state_is_kept_aside_and_can_be_taken_up(context: &BazelContext) {
    let failing = "resource \"null_resource\" \"b\" {\n count = terraform.workspace == \"bad\" ? 1 : 0\n provisioner \"local-exec\" { command = \"exit 1\" }\n}\n";
    context.write("app/fixture.tfstate", "{\"version\": 4}");
    build_app(context, &format!("{RESOURCE}{failing}"), "data = ['fixture.tfstate']");
    for line in [
        "plan",
        "TF_WORKSPACE=other plan -detailed-exitcode",
        "plan -var=undeclared=1",
        "apply -input=false",
        "validate",
    ] {
        let _ = context.run(line);
        assert_eq!(left_behind(context), [""; 0], "{line}");
    }

    for (workspace, code, next_plan) in
        [("default", 0, "No changes"), ("prod", 0, "No changes"), ("bad", 1, "is tainted")]
    {
        let applied = context.run(&format!("TF_WORKSPACE={workspace} apply -auto-approve"));
        let kept = applied.exits(code).after("which is kept in ");
        assert!(kept.contains("/app/run/"), "{kept}");
        let mode = |path: &Path| fs_err::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(kept.as_ref()), mode(Path::new(&kept).parent().unwrap())], [0o600, 0o700]);
        follow_advice(context, &applied.after("to go on with it: ")).passes().says(next_plan);
    }
    context.run("plan").passes().says("1 to add");

    context.run("RULES_TERRAFORM_STATE_DIR=rescued apply -auto-approve").passes();
    assert!(
        files_below(&context.path("rescued/app/run"))
            .iter()
            .any(|file| file.ends_with("/terraform.tfstate"))
    );

    // With nowhere to go the state stays in its stage, and the next run that can moves it.
    let stuck = context.run("RULES_TERRAFORM_STATE_DIR=MODULE.bazel apply -auto-approve");
    assert!(Path::new(&stuck.exits(1).after("is still in ")).join("terraform.tfstate").exists());
    context.run("plan").passes().says("which is kept in").says("from an earlier run");
}

fn lasting_state_serves_every_workspace(context: &BazelContext) {
    build_app(context, RESOURCE, "disposable_state = False");
    let home = context.path("bazel-out/rules_terraform/app/module");
    context.run("plan").passes();
    assert_eq!(files_below(&home), [""; 0]);
    for workspace in ["default", "prod"] {
        let run = |line: &str| context.run(&format!("TF_WORKSPACE={workspace} {line}"));
        run("apply -auto-approve")
            .passes()
            .says("1 added")
            .says("bazel-out/rules_terraform/app/module/")
            .says("`bazel clean` deletes it");
        run("plan -detailed-exitcode").exits(0).never_says("bazel clean");
        run("apply -auto-approve -replace=null_resource.a").passes();
    }
    context.run("workspace list").passes().says("prod");
    context
        .run("workspace new spare")
        .passes()
        .says("terraform.tfstate.d/spare/terraform.tfstate, workspace spare");
    context.run("state rm null_resource.a").passes();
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

fn a_local_backends_paths_count_from_the_sources(context: &BazelContext) {
    let outside = format!("../../outside-{}/a.tfstate", context.engine);
    for (setting, file) in [
        ("", "terraform.tfstate"),
        ("path = \"s/default.tfstate\"\nworkspace_dir = \"s\"", "s/default.tfstate"),
        ("path = \"../states/app.json\"", "../states/app.json"),
        (&format!("path = \"{outside}\""), &outside),
    ] {
        context.tags("");
        build_app(
            context,
            &format!("terraform {{\n backend \"local\" {{\n {setting}\n }}\n}}\n{RESOURCE}"),
            "",
        );
        context.run("plan").passes();
        assert!(!context.path("app").join(file).exists());
        context
            .run("apply -auto-approve")
            .passes()
            .says(&format!("backend local path={}", context.path("app").join(file).display()));
        context.run("plan -detailed-exitcode").exits(0);
        context.native("app", "init -reconfigure").passes();
        context.native("app", "plan -detailed-exitcode").exits(0);
        context.native("app", "destroy -auto-approve").passes();
        context.run("plan -detailed-exitcode").exits(2);
        context.remove("app");
    }
    assert_eq!(left_behind(context), [""; 0]);
}

fn state_that_the_backend_refused_is_kept_until_it_is_pushed(context: &BazelContext) {
    build_app(context, &format!("{BACKEND}{RESOURCE}"), "");
    let refuse_writes = || {
        context
            .remote
            .intercept(|request| (request.method == "POST").then(|| Response::status(403)))
    };
    refuse_writes();
    let failed = context.run("apply -auto-approve");
    assert!(
        fs_err::read_to_string(failed.exits(1).after("Its only copy is "))
            .unwrap()
            .contains("null_resource")
    );
    context.run("plan").passes().says("the backend still lacks the state of an earlier run");
    follow_advice(context, &failed.after("push it before you apply again: ")).fails();
    context.run("plan").says("still lacks");

    context.remote.intercept(|_| None);
    follow_advice(context, &failed.after("push it before you apply again: ")).passes();
    context.run("plan -detailed-exitcode").exits(0).never_says("still lacks");

    refuse_writes();
    context.run("destroy -auto-approve").exits(1);
    fs_err::remove_file(context.run("plan").after("no longer needed: rm ")).unwrap();
    context.run("plan").never_says("still lacks");
}

#[test]
fn state_and_workspaces_that_a_run_will_not_use_are_pointed_out() {
    let context = BazelContext::new("terraform");
    build_app(&context, RESOURCE, "disposable_state = False");
    context.run("apply -auto-approve").passes().never_says("warning");
    context.write("app/main.tf", &format!("{BACKEND}{RESOURCE}"));
    context.edit("app/BUILD.bazel", "disposable_state = False", "");
    let advice = context.bazel("run //app:run -- plan").passes().after("to go on with it, run ");
    follow_advice(&context, advice.trim_end_matches(", and then remove it")).passes();
    context.run("plan -detailed-exitcode").exits(0);

    context.write("app/main.tf", RESOURCE);
    context.write("app/terraform.tfstate", "{}");
    context.write("app/.terraform/environment", "prod");
    context
        .bazel("run //app:run -- plan")
        .passes()
        .says("declare backend \"local\" {}")
        .says("the native CLI has \"prod\" selected here");
}

#[test]
fn state_survives_under_any_name_and_other_files_are_named() {
    let context = BazelContext::new("tofu");
    let copy = "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"echo > key.pem; [ ! -e state.json ] || cp state.json copy.json\" }\n}\n";
    context.root(
        "app",
        &format!(
            "terraform {{\n backend \"local\" {{ path = \"${{path.cwd}}/own.json\" }}\n}}\n{copy}"
        ),
        "data = glob(['state.json'], allow_empty = True)",
    );
    context
        .bazel("run //app:run -- apply -auto-approve")
        .passes()
        .says("the apply wrote app/key.pem in the stage, which is not kept");
    context.run("plan -detailed-exitcode -out=p").exits(0);
    let elsewhere = support::Outcome::of(
        context.binary("app/run", "apply p").env("BUILD_WORKSPACE_DIRECTORY", context.home.path()),
    );
    elsewhere.exits(1).says("the plan would write the local state of the checkout");

    let before = context.read("app/own.json");
    context.write("app/state.json", &before);
    context
        .bazel("run //app:run -- apply -auto-approve -replace=terraform_data.a -state=state.json")
        .passes()
        .says("/copy.json");
    assert!(context.read("app/state.json") != before && context.read("app/own.json") == before);
}
