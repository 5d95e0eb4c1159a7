//! An apply that nobody is asked about never starts afresh while another state is left behind.

use super::{APP, BACKEND};
use support::{Outcome, Terminal, fixture::*};

with_both_engines!(
    a_new_backend_stops_an_unasked_apply_until_the_state_is_pushed,
    the_backend_that_the_directory_was_prepared_for_counts,
    the_workspace_that_the_native_cli_has_selected_counts,
);

const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}\n";
const STOPS: &str = "would start from an empty state, and leave this one behind";
const STACK: &str = "//:all";

/// Applies `//app:run` with no backend, and then gives it one.
fn leave_state_behind(context: &CliContext) {
    context.root("app", RESOURCE, Module::new());
    context.build_and_run(APP, "apply -auto-approve").passes();
    context.write("app/backend.tf", BACKEND);
    context.build(APP);
}

fn a_new_backend_stops_an_unasked_apply_until_the_state_is_pushed(context: &CliContext) {
    leave_state_behind(context);
    context.run(APP, "plan -out=p").passes().says("this run does not use the state in");
    let stopped = context.run(APP, "apply -auto-approve");
    snapshot!(context, stopped, @r"
    exit code: 1
    --- stderr
    rules_terraform: //app:run apply: backend http address=[URL]/state/app, workspace default
    error: nothing is applied, because //app:run would start from an empty state, and leave this one behind
        [WORKSPACE]/app/terraform.tfstate
      fix: to go on with it: bazel run //app:run -- state push [WORKSPACE]/app/terraform.tfstate
           after that, or if it is not needed: rm [WORKSPACE]/app/terraform.tfstate
           to start from an empty state all the same: set RULES_TERRAFORM_NEW_STATE=//app:run
    ");
    for line in [
        "apply p",
        "destroy -auto-approve",
        "TF_CLI_ARGS_apply=-auto-approve apply",
        "RULES_TERRAFORM_NEW_STATE=1,//app:other,//... apply -auto-approve",
    ] {
        context.run(APP, line).fails().says(STOPS);
    }

    context.follow_advice(&stopped.after("to go on with it: ")).passes();
    context.run(APP, "apply -auto-approve").passes().says("0 added");
    fs_err::remove_file(stopped.after("not needed: rm ")).unwrap();
    context.run(APP, "destroy -auto-approve").passes().says("1 destroyed").never_says("warning");
}

#[test]
fn a_person_or_the_variable_confirms() {
    let context = &CliContext::new("terraform");
    leave_state_behind(context);
    let mut terminal = Terminal::start(context.binary(APP, "apply"));
    terminal.answer("Enter a value", "yes\n");
    assert!(terminal.child.wait().unwrap().success());
    assert!(terminal.shows("this run does not use the state in"));

    context.run(APP, "destroy -auto-approve").passes().says("this run does not use the state in");
    let confirmed = "'RULES_TERRAFORM_NEW_STATE=//net:run, //app:run' apply -auto-approve";
    context.run(APP, confirmed).passes().says("1 added");
}

#[test]
fn a_stack_and_its_review_stop_too() {
    let context = &CliContext::new("terraform");
    leave_state_behind(context);
    context.declare(STACK, Stack::new([APP]));
    context.build_and_run(STACK, "plan -out=review").passes().says("does not use the state in");
    for line in ["apply -auto-approve", "destroy -auto-approve", "apply review -auto-approve"] {
        context.run(STACK, line).fails().says(STOPS);
    }
    context.run(APP, "plan -detailed-exitcode").exits(2);
    context.run(STACK, "RULES_TERRAFORM_NEW_STATE=//app:run apply review").passes();
    context.run(APP, "destroy -auto-approve").passes().says("1 destroyed");

    let mut terminal = Terminal::start(context.binary(STACK, "apply"));
    terminal.answer("Only 'yes' approves", "yes\n");
    assert!(terminal.child.wait().unwrap().success());
    assert!(terminal.shows("this run does not use the state in"));
}

#[test]
fn a_new_path_disposable_state_and_a_file_that_cannot_be_read_stop_it() {
    let context = &CliContext::new("terraform");
    leave_state_behind(context);
    context
        .write("app/backend.tf", "terraform {\n backend \"local\" { path = \"b.tfstate\" }\n}\n");
    context.build_and_run(APP, "apply -auto-approve").fails().says(STOPS);

    context.remove("app/backend.tf");
    context.declare("//app:module", Module::new().disposable_state());
    context.build(APP);
    let state = context.read("app/terraform.tfstate");
    let (with_bom, older) = (format!("\u{feff}{state}"), r#"{"version": 3, "modules": [{}]}"#);
    for text in [&state, &with_bom, &state[..60], older] {
        context.write("app/terraform.tfstate", text);
        context.run(APP, "apply -auto-approve").fails().says("remove disposable_state from");
    }
    let only_reads = state.replace("\"managed\"", "\"data\"");
    for text in ["", &only_reads, &format!("\u{feff}{}", only_reads.replace('\n', "\r\n"))] {
        context.write("app/terraform.tfstate", text);
        context.run(APP, "apply -auto-approve").passes().never_says("warning");
    }
}

#[test]
fn the_state_of_a_disposable_run_stops_it_once_state_lasts() {
    let context = &CliContext::new("tofu");
    context.root("app", RESOURCE, Module::new().disposable_state());
    context.build_and_run(APP, "apply -auto-approve").passes();
    let newest = context.run(APP, "apply -auto-approve").passes().after("which is kept in ");

    context.declare("//app:module", Module::new());
    let stopped = context.build_and_run(APP, "apply -auto-approve");
    stopped.fails().says(STOPS).says(&newest).says("holds 1 more");
    context.run(APP, "TF_WORKSPACE=other apply -auto-approve").passes().never_says("warning");
    context.follow_advice(&stopped.after("to go on with it: ")).passes();
    context.native("app", "plan -detailed-exitcode").exits(0);
    context.run(APP, "apply -auto-approve").passes().says("0 added").never_says("warning");
}

fn the_backend_that_the_directory_was_prepared_for_counts(context: &CliContext) {
    context.root("app", &format!("{BACKEND}{RESOURCE}"), Module::new());
    context.native("app", "init").passes();
    let move_to = |name: &str| {
        let backend = BACKEND.replace("state/app", &format!("state/{name}"));
        context.write("app/main.tf", &format!("{backend}{RESOURCE}"));
        context.build_and_run(APP, "apply -auto-approve")
    };
    // There is nothing to leave behind yet.
    move_to("first").passes().never_says("warning");
    move_to("app").passes();

    let stopped = move_to("typo");
    stopped.fails().says(STOPS).says("/state/app").never_says("cannot be read");
    context.follow_advice(&(stopped.after("to move it here: ") + " -force-copy")).passes();
    context.run(APP, "apply -auto-approve").passes().says("0 added");

    // The directory is now known to be prepared for `run`, which says nothing of another target.
    let other = Binary::new(":module").backend_config("address", "$URL/state/other");
    context.declare("//app:other", other);
    context.build_and_run("//app:other", "apply -auto-approve").passes().says("1 added");
}

fn the_workspace_that_the_native_cli_has_selected_counts(context: &CliContext) {
    context.root("app", RESOURCE, Module::new());
    context.native("app", "workspace new prod").passes();
    context.native("app", "apply -auto-approve").passes();
    let stopped = context.build_and_run(APP, "apply -auto-approve");
    stopped.fails().says(STOPS).says("to go on with it: set TF_WORKSPACE=prod");
    context.run(APP, "TF_WORKSPACE=prod apply -auto-approve").passes().says("0 added");
    context.run(APP, "TF_WORKSPACE=default apply -auto-approve").passes().says("1 added");
    context.run(APP, "apply -auto-approve").passes().says("the native CLI has \"prod\" selected");
}

#[test]
fn state_that_the_native_cli_could_not_push_stops_it() {
    let context = &CliContext::new("terraform");
    context.root("app", &format!("{BACKEND}{RESOURCE}"), Module::new());
    context.native("app", "init").passes();
    let refuse = |request: &testkit::Request| {
        (request.method == "POST").then(|| testkit::Response::status(403))
    };
    context.remote.intercept(refuse);
    context.native("app", "apply -auto-approve").fails();
    context.remote.intercept(|_| None);

    let stopped = context.build_and_run(APP, "apply -auto-approve");
    stopped.fails().says("lacks the state of an earlier run").says("app/errored.tfstate");
    context.follow_advice(&stopped.after("to go on with it: ")).passes();
    context.remove("app/errored.tfstate");
    context.run(APP, "apply -auto-approve").passes().says("0 added");
}

#[test]
fn with_no_checkout_state_is_kept_aside_and_stops_the_next_apply() {
    let context = &CliContext::new("terraform");
    context.root("app", RESOURCE, Module::new());
    context.build(APP);
    fs_err::remove_file(context.output_base().join("DO_NOT_BUILD_HERE")).unwrap();
    let run =
        |line: &str| Outcome::of(context.binary(APP, line).env_remove("BUILD_WORKSPACE_DIRECTORY"));
    run("apply -auto-approve").passes().says("with no checkout").says("which is kept in");
    let flag = run("apply -auto-approve").fails().says(STOPS).after("to go on with it: add ");
    run(&format!("apply -auto-approve {flag}")).passes().says("0 added");
}
