//! Interrupts, kills and terminals.

use super::{APP, BACKEND, RESOURCE, build_app, left_behind};
use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use std::{process::Child, time::Duration};
use support::fixture::*;
use support::{Outcome, Terminal, send, start_in_own_group, wait_until};

with_both_engines!(
    one_signal_is_one_interrupt_however_it_arrives,
    a_terminal_works_as_it_does_natively,
    a_killed_run_is_rescued_by_the_next
);

/// Creates one resource, and then waits in a second for as long as the file `running` exists.
fn slow_module(context: &CliContext) -> String {
    let command = format!(
        "touch {0}; for i in $(seq 600); do [ -e {0} ] && sleep 0.1; done; true",
        context.path("running").display()
    );
    format!(
        "{RESOURCE}resource \"null_resource\" \"slow\" {{\n depends_on = [null_resource.a]\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    )
}

/// Starts an apply as the leader of a new process group, and waits until it is in the slow resource.
fn start_apply(context: &CliContext) -> Child {
    context.remove("running");
    let child = start_in_own_group(context.binary(APP, "apply -auto-approve"));
    wait_until("the provisioner", || context.path("running").exists());
    child
}

#[track_caller]
fn assert_stopped_gracefully(context: &CliContext) {
    assert!(
        context.remote.state("app").unwrap().contains("null_resource")
            && !context.remote.is_locked("app")
    );
    assert_eq!(left_behind(context), [""; 0]);
}

fn one_signal_is_one_interrupt_however_it_arrives(context: &CliContext) {
    build_app(context, &format!("{BACKEND}{}", slow_module(context)), Module::new());
    // A slow save gives a second interrupt the time to do its harm.
    context.remote.intercept(|request| {
        std::thread::sleep(Duration::from_millis(if request.method == "UNLOCK" { 600 } else { 0 }));
        None
    });
    for (signal, ways) in [
        (SIGINT, &[true][..]),
        (SIGINT, &[false]),
        (SIGTERM, &[false]),
        (SIGTERM, &[false, true]),
        (SIGHUP, &[false]),
        (SIGHUP, &[true]),
    ] {
        let child = start_apply(context);
        ways.iter().for_each(|&to_group| send(&child, signal, to_group));
        let outcome = Outcome::from_output(
            &format!("signal {signal} {ways:?}"),
            &child.wait_with_output().unwrap(),
        );
        outcome.exits(1).says("Interrupt received").never_says("Two interrupts");
        assert_stopped_gracefully(context);
    }
}

fn a_killed_run_is_rescued_by_the_next(context: &CliContext) {
    // The engines save their own state when they see fit, so the provisioner writes some while it waits.
    let main = slow_module(context)
        .replace("touch ", "echo saved > early.tfstate; touch ")
        .replace("done; true", "done; rm early.tfstate");
    build_app(context, &main, Module::new().disposable_state());
    // Only the runner dies, so the engine goes on in its stage, which no other run may touch.
    let mut child = start_apply(context);

    send(&child, SIGKILL, false);
    child.wait().unwrap();
    let meanwhile = context.run(APP, "plan");
    meanwhile
        .passes()
        .says("early.tfstate")
        .says("One of its processes lives on")
        .never_says("from an earlier run");
    context.remove("running");
    Outcome::from_output("the orphaned engine", &child.wait_with_output().unwrap())
        .says("Apply complete");

    let next = context.run(APP, "plan");
    snapshot!(context, next.passes().stderr, @r"
    rules_terraform: the next run starts without this run's state, which is kept in [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/app/run/[RUN ID]/terraform.tfstate
      to go on with it: bazel run //app:run -- plan -state=[HOME]/.local/state/rules_terraform/kept/checkout-[ID]/app/run/[RUN ID]/terraform.tfstate
    rules_terraform: that state is from an earlier run, which was killed or could not save it
    rules_terraform: //app:run plan: backend none (disposable local state), workspace default
    ");
    context.follow_advice(&next.after("to go on with it: ")).passes().says("No changes");
    assert!(left_behind(context).iter().all(|file| file.contains("/kept/")));
}

#[test]
fn a_daemon_that_outlives_a_killed_run_does_not_hide_its_state() {
    let context = CliContext::new("terraform");
    let waiting = format!(
        "for i in $(seq 600); do [ -e {} ] && sleep 0.1; done",
        context.path("daemon").display()
    );
    let command =
        format!("(setsid sh -c '{waiting}' >/dev/null 2>&1 &); echo saved > early.tfstate");
    context.write("daemon", "");
    let first = format!(
        "resource \"null_resource\" \"a\" {{\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    );
    build_app(&context, &slow_module(&context).replace(RESOURCE, &first), Module::new());
    let mut child = start_apply(&context);
    send(&child, SIGKILL, true);
    child.wait().unwrap();
    let next = context.run(APP, "workspace show");
    ["daemon", "running"].iter().for_each(|name| context.remove(name));
    next.passes().says("early.tfstate").says("One of its processes lives on");
}

fn a_terminal_works_as_it_does_natively(context: &CliContext) {
    build_app(context, &format!("{BACKEND}{}", slow_module(context)), Module::new());
    let mut apply = Terminal::start(context.binary(APP, "apply"));
    apply.answer("Enter a value:", "yes\n");
    wait_until("the provisioner", || context.path("running").exists());
    apply.answer("Provisioning", "\u{3}");
    assert_eq!(apply.child.wait().unwrap().code(), Some(1));
    wait_until("the last of the output", || apply.shows("Interrupt received"));
    assert!(!apply.shows("Two interrupts"));
    assert_stopped_gracefully(context);

    let mut console = Terminal::start(context.binary(APP, "console"));
    console.answer("> ", "upper(\"typed\")\r");
    console.answer("TYPED", "exit\r");
    assert!(console.child.wait().unwrap().success());
}
