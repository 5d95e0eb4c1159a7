//! The implicit `init`.

use super::{BACKEND, RESOURCE, build_app};
use crate::context::BazelContext;
use support::provider;
use testkit::Response;

with_both_engines!(
    init_runs_only_when_needed_and_in_silence,
    a_workspace_can_be_created_while_it_is_selected,
    a_provider_that_only_state_needs_is_still_there
);

fn init_runs_only_when_needed_and_in_silence(context: &BazelContext) {
    build_app(context, &format!("{BACKEND}{RESOURCE}output \"o\" {{ value = 1 }}"), "");
    context.requests();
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
        context.run(line).passes();
    }
    assert_eq!(context.requests(), [""; 0]);

    let applied = context.run("apply -auto-approve");
    applied.passes().never_says("Initializing");
    assert_eq!(applied.stderr, context.expand("rules_terraform: //app:run apply: backend http address=$URL/state/app, workspace default\n"));
    let output = context.run("output -json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["o"]["value"], 1);
    assert_eq!(output.stderr, "");
    context.run("plan -detailed-exitcode").exits(0);
    context.run("plan -detailed-exitcode -destroy").exits(2);
    context.run("plan -no-such-flag").exits(1);

    context.remote.intercept(|_| Some(Response::status(401)));
    let refused = context.run("output -json");
    refused
        .exits(1)
        .says("requires auth")
        .says("error: app/main.tf:3: the backend could not be initialised");
    assert_eq!(refused.stdout, "");
}

fn a_workspace_can_be_created_while_it_is_selected(context: &BazelContext) {
    let address = context.remote.url("").replace("http://", "");
    build_app(
        context,
        &format!(
            "terraform {{\n backend \"consul\" {{\n address = \"{address}\"\n path = \"app\"\n lock = false\n}}\n}}\n{RESOURCE}"
        ),
        "",
    );
    context
        .run("TF_WORKSPACE=prod workspace list")
        .passes()
        .says("default")
        .never_says("  prod\n\n*");
    context.run("TF_WORKSPACE=prod workspace new prod").passes();
    context.run("TF_WORKSPACE=prod apply -auto-approve").passes().says("path=app, workspace prod");
    assert!(context.remote.state("app-env:prod").unwrap().contains("null_resource"));
    context.run("workspace list").passes().says("prod");
    context
        .run("workspace select prod")
        .exits(1)
        .says("TF_WORKSPACE=prod bazel run //app:run -- plan");
}

fn a_provider_that_only_state_needs_is_still_there(context: &BazelContext) {
    context.hub("deps", "lock = '//:.terraform.lock.hcl'");
    context.lock(".", ["local", "null", "random"].map(provider));
    context.root(
        "app",
        &format!("{BACKEND}{RESOURCE}resource \"random_pet\" \"gone\" {{}}\n"),
        "deps = ['@deps']",
    );
    context.bazel("run //app:run -- apply -auto-approve").passes().says("2 added");
    context.write("app/main.tf", &format!("{BACKEND}{RESOURCE}"));
    context.bazel("run //app:run -- apply -auto-approve").passes().says("1 destroyed");
}
