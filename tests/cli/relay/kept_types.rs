//! A cut schema has every type that the engine needs, wherever that is named.

use super::*;
use support::{start_in_own_group, wait_until};

with_both_engines!(
    types_that_are_only_in_state_are_kept,
    a_type_that_reaches_state_while_the_run_waits_is_kept,
    a_type_that_leaves_state_during_a_plan_without_a_lock_is_kept,
    types_are_found_however_they_are_written
);

const OTHERS: &str = r#"
resource "sample_disk" "a" { name = "to be moved" }
resource "sample_queue" "a" {}
data "sample_zone" "a" {}
"#;

fn types_that_are_only_in_state_are_kept(context: &CliContext) {
    prepare(context, 6, &format!("{SERVER}{OTHERS}"));
    compare(context, "apply -auto-approve").relayed().says("3 added");

    change(context, "resource \"sample_server\" \"a\" { name = \"renamed\" }\n");
    compare_plan(context, "", "-target=sample_server.a").says("1 to change, 0 to destroy");
    compare(context, "apply PLAN").relayed().says("1 changed");
    assert!(context.remote.state("app").unwrap().contains("sample_queue"));

    let moving = r#"
    resource "sample_volume" "a" { name = "to be moved" }
    moved {
      from = sample_disk.a
      to   = sample_volume.a
    }
    "#;
    change(context, moving);
    compare_plan(context, "", "").says("has moved to sample_volume.a").says("2 to destroy");
    compare(context, "apply PLAN").relayed().says("2 destroyed");

    // We know nothing of a plan that the native CLI has saved.
    change(context, "");
    native(context, "plan -out=PLAN").passes();
    let shown = ours(context, APP, &format!("show {}", plan_file(context, "native")));
    assert_same_output(
        shown.says("sample_volume.a will be destroyed"),
        &native(context, "show PLAN"),
    );
}

/// Another job holds the lock, and creates a type that our configuration does not name.
fn a_type_that_reaches_state_while_the_run_waits_is_kept(context: &CliContext) {
    prepare(context, 6, SERVER);
    let go = context.home.path().join("go");
    let slow = format!("{SERVER}resource \"sample_topic\" \"a\" {{ wait_for = {go:?} }}\n");
    context.write("native/main.tf", &slow);
    context.write("native/backend.tf", &backend("app"));
    native(context, "init -reconfigure").passes();
    let other_job = start_in_own_group(native_command(context, "apply -auto-approve"));
    wait_until("the other job's lock", || context.remote.is_locked("app"));

    context.remote.take_requests();
    let line = format!("{} apply -auto-approve -lock-timeout=80s", processes::start_log(context));
    let waiting = start_in_own_group(context.binary(APP, &line));
    wait_until("our attempt to lock", || {
        context.remote.take_requests().iter().any(|request| request.method == "LOCK")
    });
    fs_err::write(go, "").unwrap();
    outcome_of(other_job).passes();
    outcome_of(waiting)
        .passes()
        .says("sample_topic.a will be destroyed")
        .says("0 added, 0 changed, 1 destroyed");
    Processes::read(context).assert_relayed();

    context.write("native/main.tf", SERVER);
    native(context, "plan -detailed-exitcode").exits(0);
}

/// A plan test takes no lock, so another job may apply between any two readings of the state.
fn a_type_that_leaves_state_during_a_plan_without_a_lock_is_kept(context: &CliContext) {
    prepare(context, 6, &format!("{SERVER}resource \"sample_queue\" \"a\" {{}}\n"));
    compare(context, "apply -auto-approve").passes();
    change(context, SERVER);
    let expected = native(context, "plan -lock=false");
    native(context, "apply -auto-approve").passes();

    // The engine that plans finds the earlier state, and whoever asks after it finds the later one.
    let later_state = context.scratch.path().join("later.tfstate");
    fs_err::write(&later_state, context.remote.state("native").unwrap()).unwrap();
    let has_planned = context.scratch.path().join("has_planned");
    context.wrap_engine(&format!(
        "if [ $1 = plan ]; then touch {has_planned:?}; fi\n\
         if [ $1 = state ] && [ -e {has_planned:?} ]; then exec cat {later_state:?}; fi\n\
         engine \"$@\""
    ));
    context.build(APP);
    assert_same_output(&ours(context, APP, "plan -lock=false"), expected.says("1 to destroy"));
}

fn types_are_found_however_they_are_written(context: &CliContext) {
    prepare(context, 5, "import {\nto = sample_server.a\nid = \"found\"\nprovider = sample\n}\n");
    let generated = context.home.path().join("generated.tf");
    let line = format!("plan -generate-config-out={}", generated.display());
    let expected = native(context, &line);
    let expected_text = fs_err::read_to_string(&generated).unwrap();
    fs_err::remove_file(&generated).unwrap();
    assert_same_output(ours(context, APP, &line).relayed().says("1 to import"), &expected);
    assert_eq!(fs_err::read_to_string(&generated).unwrap(), expected_text);

    let json =
        r#"{"resource": {"sample_\u0076olume": {"a": {}}}, "data": {"sample_zone": {"a": {}}}}"#;
    write_both(context, "more.tf.json", json);
    let sources = ["backend.tf", "main.tf", "more.tf.json", "versions.tf"];
    let module = sources.into_iter().fold(Module::new().dep("@deps"), Module::src);
    context.declare("//app:module", module);
    let main = r#"
    resource "sample_\u0064isk" "a" {}
    resource "sample\U0000005fqueue" "a" {}
    resource sample_topic bare {}
    "#;
    change(context, main);
    compare(context, "apply -auto-approve").relayed().says("4 added");
}

#[test]
fn state_and_a_plan_without_schemas_are_shown_with_the_providers_own() {
    let context = &CliContext::new("terraform");
    prepare(context, 6, "resource \"sample_queue\" \"a\" {}\n");
    compare(context, "apply -auto-approve").passes();
    change(context, SERVER);
    compare(context, "show").relayed().says("sample_queue.a");

    context.declare("//app:run", Binary::new(":module").whole_schemas());
    context.build(APP);
    compare(context, "plan -out=PLAN").plain().passes();
    // Only the plan names the two types now.
    context.declare("//app:run", Binary::new(":module"));
    change(context, "");
    let shown = compare(context, "show PLAN");
    shown.relayed().says("sample_queue.a").says("sample_server.a");
    assert_eq!(shown.processes.count("Configure"), 0);
    change(context, SERVER);
    compare(context, "apply PLAN").relayed().says("1 added, 0 changed, 1 destroyed");
}
