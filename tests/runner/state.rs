//! State is never lost.

use super::{BACKEND, RESOURCE, build_app, follow_advice, left_behind};
use crate::bed::{Bed, files_below};
use std::{os::unix::fs::PermissionsExt, path::Path};
use testkit::Response;

with_both_engines!(
    disposable_state_is_kept_aside_and_can_be_taken_up,
    lasting_state_serves_every_workspace,
    a_local_backends_paths_count_from_the_sources,
    state_that_the_backend_refused_is_kept_until_it_is_pushed,
);

fn disposable_state_is_kept_aside_and_can_be_taken_up(bed: &Bed) {
    let failing = "resource \"null_resource\" \"b\" {\n count = terraform.workspace == \"bad\" ? 1 : 0\n provisioner \"local-exec\" { command = \"exit 1\" }\n}\n";
    bed.write("app/fixture.tfstate", "{\"version\": 4}");
    build_app(bed, &format!("{RESOURCE}{failing}"), "data = ['fixture.tfstate']");
    for line in [
        "plan",
        "TF_WORKSPACE=other plan -detailed-exitcode",
        "plan -var=undeclared=1",
        "apply -input=false",
        "validate",
    ] {
        let _ = bed.run(line);
        assert_eq!(left_behind(bed), [""; 0], "{line}");
    }

    for (workspace, code, next_plan) in
        [("default", 0, "No changes"), ("prod", 0, "No changes"), ("bad", 1, "is tainted")]
    {
        let applied = bed.run(&format!("TF_WORKSPACE={workspace} apply -auto-approve"));
        let kept = applied.exits(code).after("which is kept in ");
        assert!(kept.contains("/app/run/"), "{kept}");
        let mode = |path: &Path| fs_err::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(kept.as_ref()), mode(Path::new(&kept).parent().unwrap())], [0o600, 0o700]);
        follow_advice(bed, &applied.after("to go on with it: ")).passes().says(next_plan);
    }
    bed.run("plan").passes().says("1 to add");

    bed.run("RULES_TERRAFORM_STATE_DIR=rescued apply -auto-approve").passes();
    assert!(
        files_below(&bed.path("rescued/app/run"))
            .iter()
            .any(|file| file.ends_with("/terraform.tfstate"))
    );

    // With nowhere to go the state stays in its stage, and the next run that can moves it.
    let stuck = bed.run("RULES_TERRAFORM_STATE_DIR=MODULE.bazel apply -auto-approve");
    assert!(Path::new(&stuck.exits(1).after("is still in ")).join("terraform.tfstate").exists());
    bed.run("plan").passes().says("which is kept in").says("from an earlier run");
}

fn lasting_state_serves_every_workspace(bed: &Bed) {
    build_app(bed, RESOURCE, "disposable_state = False");
    let home = bed.path("bazel-out/rules_terraform/app/module");
    bed.run("plan").passes();
    assert_eq!(files_below(&home), [""; 0]);
    for workspace in ["default", "prod"] {
        let run = |line: &str| bed.run(&format!("TF_WORKSPACE={workspace} {line}"));
        run("apply -auto-approve")
            .passes()
            .says("1 added")
            .says("bazel-out/rules_terraform/app/module/")
            .says("`bazel clean` deletes it");
        run("plan -detailed-exitcode").exits(0).never_says("bazel clean");
        run("apply -auto-approve -replace=null_resource.a").passes();
    }
    bed.run("workspace list").passes().says("prod");
    bed.run("workspace new spare")
        .passes()
        .says("terraform.tfstate.d/spare/terraform.tfstate, workspace spare");
    bed.run("state rm null_resource.a").passes();
    let files = files_below(&home);
    for expected in [
        "terraform.tfstate",
        "terraform.tfstate.backup",
        "terraform.tfstate.d/prod/terraform.tfstate",
    ] {
        assert!(files.contains(&expected.to_owned()), "{files:?}");
    }
    assert_eq!(left_behind(bed), [""; 0]);
}

fn a_local_backends_paths_count_from_the_sources(bed: &Bed) {
    let outside = format!("../../outside-{}/a.tfstate", bed.engine);
    for (setting, file) in [
        ("", "terraform.tfstate"),
        ("path = \"s/default.tfstate\"\nworkspace_dir = \"s\"", "s/default.tfstate"),
        ("path = \"../states/app.json\"", "../states/app.json"),
        (&format!("path = \"{outside}\""), &outside),
    ] {
        bed.tags("");
        build_app(
            bed,
            &format!("terraform {{\n backend \"local\" {{\n {setting}\n }}\n}}\n{RESOURCE}"),
            "",
        );
        bed.run("plan").passes();
        assert!(!bed.path("app").join(file).exists());
        bed.run("apply -auto-approve")
            .passes()
            .says(&format!("backend local path={}", bed.path("app").join(file).display()));
        bed.run("plan -detailed-exitcode").exits(0);
        bed.native("app", "init -reconfigure").passes();
        bed.native("app", "plan -detailed-exitcode").exits(0);
        bed.native("app", "destroy -auto-approve").passes();
        bed.run("plan -detailed-exitcode").exits(2);
        bed.remove("app");
    }
    assert_eq!(left_behind(bed), [""; 0]);
}

fn state_that_the_backend_refused_is_kept_until_it_is_pushed(bed: &Bed) {
    build_app(bed, &format!("{BACKEND}{RESOURCE}"), "");
    let refuse_writes = || {
        bed.remote.intercept(|request| (request.method == "POST").then(|| Response::status(403)))
    };
    refuse_writes();
    let failed = bed.run("apply -auto-approve");
    assert!(
        fs_err::read_to_string(failed.exits(1).after("Its only copy is "))
            .unwrap()
            .contains("null_resource")
    );
    bed.run("plan").passes().says("the backend still lacks the state of an earlier run");
    follow_advice(bed, &failed.after("push it before you apply again: ")).fails();
    bed.run("plan").says("still lacks");

    bed.remote.intercept(|_| None);
    follow_advice(bed, &failed.after("push it before you apply again: ")).passes();
    bed.run("plan -detailed-exitcode").exits(0).never_says("still lacks");

    refuse_writes();
    bed.run("destroy -auto-approve").exits(1);
    fs_err::remove_file(bed.run("plan").after("no longer needed: rm ")).unwrap();
    bed.run("plan").never_says("still lacks");
}

#[test]
fn state_and_workspaces_that_a_run_will_not_use_are_pointed_out() {
    let bed = Bed::new("terraform");
    build_app(&bed, RESOURCE, "disposable_state = False");
    bed.run("apply -auto-approve").passes().never_says("warning");
    bed.write("app/main.tf", &format!("{BACKEND}{RESOURCE}"));
    bed.edit("app/BUILD.bazel", "disposable_state = False", "");
    let advice = bed.bazel("run //app:run -- plan").passes().after("to go on with it, run ");
    follow_advice(&bed, advice.trim_end_matches(", and then remove it")).passes();
    bed.run("plan -detailed-exitcode").exits(0);

    bed.write("app/main.tf", RESOURCE);
    bed.write("app/terraform.tfstate", "{}");
    bed.write("app/.terraform/environment", "prod");
    bed.bazel("run //app:run -- plan")
        .passes()
        .says("declare backend \"local\" {}")
        .says("the native CLI has \"prod\" selected here");
}

#[test]
fn state_survives_under_any_name_and_other_files_are_named() {
    let bed = Bed::new("tofu");
    let copy = "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"echo > key.pem; [ ! -e state.json ] || cp state.json copy.json\" }\n}\n";
    bed.root(
        "app",
        &format!(
            "terraform {{\n backend \"local\" {{ path = \"${{path.cwd}}/own.json\" }}\n}}\n{copy}"
        ),
        "data = glob(['state.json'], allow_empty = True)",
    );
    bed.bazel("run //app:run -- apply -auto-approve")
        .passes()
        .says("the apply wrote app/key.pem in the stage, which is not kept");
    bed.run("plan -detailed-exitcode -out=p").exits(0);
    let elsewhere = crate::bed::Outcome::of(
        bed.binary("app/run", "apply p").env("BUILD_WORKSPACE_DIRECTORY", bed.home.path()),
    );
    elsewhere.exits(1).says("the plan would write the local state of the checkout");

    let before = bed.read("app/own.json");
    bed.write("app/state.json", &before);
    bed.bazel("run //app:run -- apply -auto-approve -replace=terraform_data.a -state=state.json")
        .passes()
        .says("/copy.json");
    assert!(bed.read("app/state.json") != before && bed.read("app/own.json") == before);
}
