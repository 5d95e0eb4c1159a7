//! The implicit `init`.

use super::{BACKEND, RESOURCE, build_app};
use crate::bed::{Bed, provider};
use testkit::Response;

with_both_engines!(
    init_runs_only_when_needed_and_in_silence,
    a_workspace_can_be_created_while_it_is_selected,
    a_provider_that_only_state_needs_is_still_there
);

fn init_runs_only_when_needed_and_in_silence(bed: &Bed) {
    build_app(bed, &format!("{BACKEND}{RESOURCE}output \"o\" {{ value = 1 }}"), "");
    bed.requests();
    for line in [
        "version",
        "-version",
        "validate",
        "test",
        "fmt -check=false -write=false",
        "metadata functions -json",
        "-help",
        "plan -help",
        "workspace show",
    ] {
        bed.run(line).passes();
    }
    assert_eq!(bed.requests(), [""; 0]);

    let applied = bed.run("apply -auto-approve");
    applied.passes().never_says("Initializing");
    assert_eq!(applied.stderr, bed.expand("rules_terraform: //app:run apply: backend http address=$URL/state/app, workspace default\n"));
    let output = bed.run("output -json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["o"]["value"], 1);
    assert_eq!(output.stderr, "");
    bed.run("plan -detailed-exitcode").exits(0);
    bed.run("plan -detailed-exitcode -destroy").exits(2);
    bed.run("plan -no-such-flag").exits(1);

    bed.remote.intercept(|_| Some(Response::status(401)));
    let refused = bed.run("output -json");
    refused
        .exits(1)
        .says("requires auth")
        .says("error: app/main.tf:3: the backend could not be initialised");
    assert_eq!(refused.stdout, "");
}

fn a_workspace_can_be_created_while_it_is_selected(bed: &Bed) {
    let address = bed.remote.url("").replace("http://", "");
    build_app(
        bed,
        &format!(
            "terraform {{\n backend \"consul\" {{\n address = \"{address}\"\n path = \"app\"\n lock = false\n}}\n}}\n{RESOURCE}"
        ),
        "",
    );
    bed.run("TF_WORKSPACE=prod workspace list").passes().says("default").never_says("  prod\n\n*");
    bed.run("TF_WORKSPACE=prod workspace new prod").passes();
    bed.run("TF_WORKSPACE=prod apply -auto-approve").passes().says("path=app, workspace prod");
    assert!(bed.remote.state("app-env:prod").unwrap().contains("null_resource"));
    bed.run("workspace list").passes().says("prod");
    bed.run("workspace select prod").exits(1).says("TF_WORKSPACE=prod bazel run //app:run -- plan");
}

fn a_provider_that_only_state_needs_is_still_there(bed: &Bed) {
    bed.hub("deps", "lock = '//:.terraform.lock.hcl'");
    bed.lock(".", ["local", "null", "random"].map(provider));
    bed.root(
        "app",
        &format!("{BACKEND}{RESOURCE}resource \"random_pet\" \"gone\" {{}}\n"),
        "deps = ['@deps']",
    );
    bed.bazel("run //app:run -- apply -auto-approve").passes().says("2 added");
    bed.write("app/main.tf", &format!("{BACKEND}{RESOURCE}"));
    bed.bazel("run //app:run -- apply -auto-approve").passes().says("1 destroyed");
}
