//! The implicit `init`.

use super::{APP, BACKEND, RESOURCE, build_app};
use support::fixture::*;
use support::provider;
use testkit::Response;

with_both_engines!(
    init_runs_only_when_needed_and_in_silence,
    a_workspace_can_be_created_while_it_is_selected,
    a_provider_that_only_state_needs_is_still_there,
    a_state_that_names_a_provider_outside_the_lock_can_be_mended
);

fn init_runs_only_when_needed_and_in_silence(context: &CliContext) {
    build_app(context, &format!("{BACKEND}{RESOURCE}output \"o\" {{ value = 1 }}"), Module::new());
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
        context.run(APP, line).passes();
    }
    assert_eq!(context.requests(), [""; 0]);

    let applied = context.run(APP, "apply -auto-approve");
    applied.passes().never_says("Initializing");
    snapshot!(context, applied.stderr, @r"rules_terraform: //app:run apply: backend http address=[URL]/state/app, workspace default");
    let output = context.run(APP, "output -json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["o"]["value"], 1);
    assert_eq!(output.stderr, "");
    context.run(APP, "plan -detailed-exitcode").exits(0);
    context.run(APP, "plan -detailed-exitcode -destroy").exits(2);
    context.run(APP, "plan -no-such-flag").exits(1);

    context.remote.intercept(|_| Some(Response::status(401)));
    let refused = context.run(APP, "output -json");
    refused
        .exits(1)
        .says("requires auth")
        .says("error: app/main.tf:3: the backend could not be initialised");
    assert_eq!(refused.stdout, "");
}

fn a_workspace_can_be_created_while_it_is_selected(context: &CliContext) {
    let address = context.remote.url("").replace("http://", "");
    build_app(
        context,
        &format!(
            "terraform {{\n backend \"consul\" {{\n address = \"{address}\"\n path = \"app\"\n lock = false\n}}\n}}\n{RESOURCE}"
        ),
        Module::new(),
    );
    // The engine lists `prod` only once it exists, and marks the selected workspace with a star.
    let listed = |line: &str| {
        let outcome = context.run(APP, line);
        let list = outcome.passes().stdout.split("\n\n").next().unwrap();
        list.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(listed("TF_WORKSPACE=prod workspace list"), "default");
    context.run(APP, "TF_WORKSPACE=prod workspace new prod").passes();
    context
        .run(APP, "TF_WORKSPACE=prod apply -auto-approve")
        .passes()
        .says("path=app, workspace prod");
    assert!(context.remote.state("app-env:prod").unwrap().contains("null_resource"));
    assert_eq!(listed("workspace list"), "* default prod");
    assert_eq!(listed("TF_WORKSPACE=prod workspace list"), "default * prod");
    snapshot!(context, context.run(APP, "workspace select prod"), @r"
    exit code: 1
    --- stderr
    error: a selected workspace would not outlast this run, and the next command would use another
      fix: choose it for each command, as in TF_WORKSPACE=prod bazel run //app:run -- plan
    ");
}

fn a_provider_that_only_state_needs_is_still_there(context: &CliContext) {
    context.hub("deps", Hub::new().lock("//:.terraform.lock.hcl"));
    context.lock(".", ["local", "null", "random"].map(provider));
    context.root(
        "app",
        &format!("{BACKEND}{RESOURCE}resource \"random_pet\" \"gone\" {{}}\n"),
        Module::new().dep("@deps"),
    );
    context.build_and_run(APP, "apply -auto-approve").passes().says("2 added");
    context.write("app/main.tf", &format!("{BACKEND}{RESOURCE}"));
    context.build_and_run(APP, "apply -auto-approve").passes().says("1 destroyed");
}

fn a_state_that_names_a_provider_outside_the_lock_can_be_mended(context: &CliContext) {
    build_app(context, &format!("{BACKEND}{RESOURCE}"), Module::new());
    context.run(APP, "apply -auto-approve").passes();
    context.native("app", "init").passes();
    let replace = |from, to| format!("state replace-provider -auto-approve {from} {to}");
    context.native("app", &replace("hashicorp/null", "acme/null")).passes();

    let expected = context.native("app", "state list");
    assert_eq!(context.run(APP, "state list").passes().stdout, expected.passes().stdout);
    context.native("app", "apply -auto-approve").fails().says("acme/null");
    let refused = context.run(APP, "apply -auto-approve");
    refused.fails().says("acme/null").says("needs a provider that is not in the lock");
    refused.never_says("could not be initialised");

    context.run(APP, &replace("acme/null", "hashicorp/null")).passes();
    context.run(APP, "plan -detailed-exitcode").passes().never_says("not in the lock");
}
