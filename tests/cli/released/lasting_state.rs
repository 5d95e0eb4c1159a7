//! The state that 8c1a7e4 kept in `bazel-out`.

use std::process::Stdio;
use support::{Terminal, describe_tree, files_below, fixture::*, released};

with_both_engines!(
    a_root_finds_the_state_of_each_workspace,
    a_unit_finds_its_state,
    two_states_stop_the_run_until_one_is_set_aside,
);

const ROOT: &str = "//lasting:run";
const OLD_DIR: &str = "bazel-out/rules_terraform/lasting/module";
const PROD: &str = "terraform.tfstate.d/prod/terraform.tfstate";

fn build_root(context: &CliContext) {
    build(context, "lasting", "module", Module::new());
}

fn build_unit(context: &CliContext) {
    build(context, "unit", "run.unit", Module::new().unit("", &[]));
}

fn build(context: &CliContext, dir: &str, module_name: &str, module: Module) {
    released::copy(context, &format!("8c1a7e4/roots/{dir}"), &context.path(dir));
    context.declare(&format!("//{dir}:{module_name}"), module);
    context.declare(&format!("//{dir}:run"), Binary::new(module_name));
    context.build(&format!("//{dir}:run"));
}

fn restore(context: &CliContext) {
    released::copy(context, &context.expand("8c1a7e4/lasting_state/$E"), &context.bazel_out());
}

fn a_root_finds_the_state_of_each_workspace(context: &CliContext) {
    build_root(context);
    restore(context);
    for workspace in ["default", "prod"] {
        let run =
            |line: &str| context.run("//lasting:run", &format!("TF_WORKSPACE={workspace} {line}"));
        run("plan -detailed-exitcode").exits(0);
        run("destroy -auto-approve")
            .passes()
            .says(&format!("lasting in {workspace}"))
            .says("1 destroyed");
    }
}

fn a_unit_finds_its_state(context: &CliContext) {
    build_unit(context);
    restore(context);
    context.run("//unit:run", "plan -detailed-exitcode").exits(0);
    context.remove("bazel-out/rules_terraform");
    let destroyed = context.run("//unit:run", "destroy -auto-approve");
    destroyed.passes().says("from the unit").says("1 destroyed");
}

fn states_in_bazel_out(context: &CliContext) -> Vec<String> {
    let mut files = files_below(&context.path(OLD_DIR));
    files.retain(|name| name.contains("tfstate"));
    files
}

#[test]
fn a_command_that_only_reads_moves_every_workspace_and_backup() {
    let context = &CliContext::new("terraform");
    build_root(context);
    restore(context);
    for backup in
        ["terraform.tfstate.backup", "terraform.tfstate.17.backup", &format!("{PROD}.backup")]
    {
        context.write(&format!("{OLD_DIR}/{backup}"), backup);
    }
    fs_err::create_dir(context.path(OLD_DIR).join("terraform.tfstate.d/spare")).unwrap();
    context.write("lasting/terraform.tfstate.backup", "of the native CLI");
    let names = states_in_bazel_out(context);
    let old = Vec::from_iter(names.iter().map(|name| context.read(&format!("{OLD_DIR}/{name}"))));

    context.run(ROOT, "workspace list").passes().says("prod").says("spare").says("is now kept in");
    assert_eq!(states_in_bazel_out(context), [""; 0]);
    let names = files_below(&context.path("lasting"));
    let moved = Vec::from_iter(names.iter().map(|name| context.read(&format!("lasting/{name}"))));
    assert!(old.iter().all(|content| moved.contains(content)), "{names:?}");
    assert_eq!(context.read("lasting/terraform.tfstate.backup"), "of the native CLI");
    for workspace in ["default", "prod"] {
        let plan = format!("TF_WORKSPACE={workspace} plan -detailed-exitcode");
        context.native("lasting", &plan).exits(0);
        context.run(ROOT, &plan).exits(0).never_says("is now kept in");
    }
}

#[test]
fn a_move_that_was_killed_is_finished_by_runs_that_start_together() {
    let context = &CliContext::new("tofu");
    build_root(context);
    restore(context);
    let states =
        |dir: &str| ["terraform.tfstate", PROD].map(|name| context.read(&format!("{dir}/{name}")));
    let before = states(OLD_DIR);
    // One state has arrived and is not yet removed. The other was being written.
    context.write("lasting/terraform.tfstate", &before[0]);
    context.write(&format!("lasting/{PROD}.unfinished.backup"), &before[1][..40]);

    let runs = ["default", "prod", "default", "prod"].map(|workspace| {
        let mut command = context.binary(ROOT, &format!("TF_WORKSPACE={workspace} state list"));
        command.stdout(Stdio::piped()).spawn().unwrap()
    });
    for run in runs {
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success() && output.stdout.starts_with(b"terraform_data"));
    }
    assert_eq!(states("lasting"), before);
    assert_eq!(states_in_bazel_out(context), [""; 0]);
    assert!(!context.path(&format!("lasting/{PROD}.unfinished.backup")).exists());
}

#[test]
fn state_that_a_run_has_locked_is_not_moved() {
    let context = &CliContext::new("terraform");
    build_root(context);
    restore(context);
    let file = context.path(OLD_DIR).join("terraform.tfstate");
    let engine = &context.releases().next().unwrap().program;
    let mut destroy = context.command(engine, &format!("destroy -state={}", file.display()));
    destroy.current_dir(context.path("lasting"));
    let mut terminal = Terminal::start(destroy);
    terminal.answer("Enter a value", "");
    context.run(ROOT, "plan").fails().says("has to be moved, but another run has locked it");
    terminal.answer("Enter a value", "no\n");
    terminal.child.wait().unwrap();
    context.run(ROOT, "plan -detailed-exitcode").exits(0);
}

fn two_states_stop_the_run_until_one_is_set_aside(context: &CliContext) {
    build_root(context);
    restore(context);
    context.native("lasting", "apply -auto-approve").passes();
    let old = context.read(&format!("{OLD_DIR}/terraform.tfstate"));
    let native = context.read("lasting/terraform.tfstate");
    context.run(ROOT, "TF_WORKSPACE=prod plan -detailed-exitcode").exits(0);
    context
        .run(ROOT, &format!("state list -state={OLD_DIR}/terraform.tfstate"))
        .passes()
        .says("terraform_data");

    let stopped = context.run(ROOT, "output");
    stopped
        .fails()
        .says("the workspace \"default\" has two states, and they differ")
        .says("/checkout/lasting/terraform.tfstate (serial")
        .says("/lasting/module/terraform.tfstate (serial");
    let advice = stopped.after("to go on with the second: mv ");
    support::Outcome::of(&mut context.command("mv", &advice)).passes();
    context.run(ROOT, "plan -detailed-exitcode").exits(0);
    assert_eq!(context.read("lasting/terraform.tfstate"), old);
    assert_eq!(fs_err::read_to_string(advice.split_once(' ').unwrap().1).unwrap(), native);
}

#[test]
fn a_plan_test_sees_the_state_and_moves_nothing() {
    let context = &CliContext::new("terraform");
    build_root(context);
    restore(context);
    context.declare("//lasting:plan", PlanTest::new(":module"));
    context.build("//lasting:plan");
    let before = describe_tree(&context.path(OLD_DIR));
    context.test("//lasting:plan", "").passes().says("No changes");
    assert_eq!(describe_tree(&context.path(OLD_DIR)), before);
}

#[test]
fn with_a_new_backend_the_state_stops_an_apply_and_init_migrates_it() {
    let context = &CliContext::new("terraform");
    build_root(context);
    restore(context);
    context.remove(&format!("{OLD_DIR}/terraform.tfstate.d"));
    context.write(
        "lasting/backend.tf",
        "terraform {\n backend \"http\" { address = \"$URL/state/a\" }\n}\n",
    );
    context.build_and_run(ROOT, "apply -auto-approve").fails().says("module/terraform.tfstate");
    context.run(ROOT, "init -migrate-state -force-copy").passes();
    context.run(ROOT, "apply -auto-approve").passes().says("0 added").never_says("warning");
}

/// The release recorded no address for disposable state, and this text for lasting state.
#[test]
fn a_review_with_the_releases_addresses_applies() {
    let context = &CliContext::new("terraform");
    build_root(context);
    restore(context);
    context.root("fresh", "resource \"terraform_data\" \"a\" {}\n", Module::new());
    context.declare("//:all", Stack::new([ROOT, "//fresh:run"]));
    context
        .build_and_run("//:all", "TF_CLI_ARGS_plan=-replace=terraform_data.a plan -out=review")
        .passes();
    for (now, then) in [
        (
            "\"local path=lasting/terraform.tfstate\"",
            "\"the lasting local state of //lasting:module, workspace default\"",
        ),
        ("\"local path=fresh/terraform.tfstate\"", "null"),
    ] {
        context.edit(
            "review/review.json",
            &format!("\"address\":{now}"),
            &format!("\"address\":{then}"),
        );
    }
    let own = context.read("lasting/terraform.tfstate");
    context.remove("lasting/terraform.tfstate");
    context.write(&format!("{OLD_DIR}/terraform.tfstate"), &own);
    context
        .run("//:all", "apply review")
        .passes()
        .says("//lasting:run applied 1 0 1")
        .says("//fresh:run applied 1 0 0");
}
