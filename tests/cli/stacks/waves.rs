//! Roots that are applied after others without depending on them.

use super::*;
use support::snapshot;

fn set_wave(context: &CliContext, name: &str, sources: &[&str], wave: i32) {
    context.declare(&format!("//{name}:run"), binary(sources).wave(wave));
}

/// Their names sort against their waves.
fn build_dev_and_prod(context: &CliContext) {
    for (name, wave) in [("prod", 1), ("test", 0), ("tools", 0)] {
        root(context, name, &[]);
        set_wave(context, name, &[], wave);
    }
    build_stack(context, &["prod", "test", "tools"]);
}

#[test]
fn a_wave_waits_for_the_success_of_those_before_and_is_destroyed_first() {
    let context = &CliContext::new("terraform");
    build_dev_and_prod(context);
    context.write("test.create", "exit 1");
    snapshot!(context, summary(stack(context, "apply -auto-approve").exits(1)), @r"
    ROOT         RESULT                         ADDED  CHANGED  DESTROYED  TIME  ALSO
    //prod:run   skipped because of //test:run      -        -          -  -
    //test:run   failed                             -        -          -  [TIME]  empty state
    //tools:run  applied                            1        0          0  [TIME]  empty state, 1 output to change
    ");
    assert_eq!(take_events(context), ["create tools"]);

    // All waves are planned at once.
    stack(context, "plan -out=review").passes().says("//prod:run changes");
    stack(context, "apply review -wave=1").exits(1).says("this wave has to wait for //test:run\n");
    context.remove("test.create");
    stack(context, "apply review -wave=0 -summary=dev.md")
        .passes()
        .says("in other waves: //prod:run");
    assert!(context.read("dev.md").contains("1 root is left for another wave."));
    assert_eq!(take_events(context), ["create test"]);
    stack(context, "apply review -wave=1").passes();
    assert_eq!(take_events(context), ["create prod"]);

    context.write("prod.destroy", "exit 1");
    stack(context, "destroy -auto-approve").exits(1).says("skipped because of //prod:run");
    assert_eq!(take_events(context), [""; 0]);
    context.write("prod.destroy", "sleep 1");
    stack(context, "destroy -auto-approve").passes();
    assert_eq!(take_events(context)[0], "destroy prod");
}

#[test]
fn a_root_that_is_left_for_approval_holds_up_the_later_waves() {
    let context = &CliContext::new("tofu");
    build_dev_and_prod(context);
    stack(context, "plan -out=review -only=//prod:run -only=//tools:run").passes();
    stack(context, "apply -approved=review -summary=applied.json")
        .exits(2)
        .says("//prod:run waiting on //test:run");
    assert_eq!(take_events(context), ["create tools"]);
    assert_eq!(read_json(context, "applied.json")["exit_code"], 2);
}

#[test]
fn depending_on_a_later_wave_is_an_error_however_it_is_found() {
    let context = &CliContext::new("tofu");
    root(context, "prod", &[]);
    root(context, "dev", &["prod"]);
    set_wave(context, "prod", &[], 1);
    build_stack(context, &["dev", "prod"]);
    let said = "//dev:run is in wave 0, but depends on //prod:run, which is in wave 1";
    for line in ["check", "apply -auto-approve", "destroy -auto-approve", "plan -wave=0"] {
        stack(context, line).exits(1).says(said);
    }

    // Only the plan can tell this address.
    let name = "resource \"terraform_data\" \"name\" { input = \"prod\" }\n";
    let read = "data \"terraform_remote_state\" \"other\" {\nbackend = \"http\"\n\
        config = { address = \"$URL/state/${terraform_data.name.input}\" }\n}\n";
    plain_root(context, "dev", name);
    build_stack(context, &["dev", "prod"]);
    stack(context, "apply -auto-approve").passes();
    plain_root(context, "dev", &format!("{name}{read}"));
    build_stack(context, &["dev", "prod"]);
    stack(context, "apply -auto-approve").exits(1).says(said).says("skipped because of //dev:run");
}
