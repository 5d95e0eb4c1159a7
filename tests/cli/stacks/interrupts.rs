//! Signals and Ctrl-C while a stack runs.

use super::*;
use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use std::{process::Child, time::Duration};
use support::{Terminal, send, start_in_own_group, wait_until};

/// Starts an apply in a process group of its own, and waits until db and cache are being created.
fn start_apply(context: &CliContext) -> Child {
    for name in ["db", "cache"] {
        context.remove(&format!("{name}.running"));
        context.write(
            &format!("{name}.create"),
            &waiting_script(context, &format!("{name}.running"), &format!("[ -e {name}.running ]")),
        );
    }
    let child = start_in_own_group(context.binary(STACK, "apply -auto-approve"));
    wait_until("both roots", || {
        context.path("db.running").exists() && context.path("cache.running").exists()
    });
    child
}

#[test]
fn one_signal_interrupts_each_running_engine_once_and_starts_no_more() {
    let context = CliContext::new("terraform");
    build_diamond(&context);
    // A slow save gives a second interrupt the time to do its harm.
    context.remote.intercept(|request| {
        std::thread::sleep(Duration::from_millis(if request.method == "UNLOCK" { 600 } else { 0 }));
        None
    });
    for (signal, ways) in
        [(SIGINT, &[true][..]), (SIGTERM, &[false]), (SIGTERM, &[false, true]), (SIGHUP, &[true])]
    {
        let child = start_apply(&context);
        ways.iter().for_each(|&to_group| send(&child, signal, to_group));
        let outcome = Outcome::from_output(
            &format!("signal {signal} {ways:?}"),
            &child.wait_with_output().unwrap(),
        );
        outcome.exits(1).never_says("Two interrupts").says("//app:run not started");
        for name in ["db", "cache"] {
            outcome
                .says(&format!("//{name}:run | Interrupt received"))
                .says(&format!("//{name}:run interrupted"));
            assert!(
                context.remote.state(name).unwrap().contains("terraform_data")
                    && !context.remote.is_locked(name)
            );
        }
    }

    // With the stack gone, the applies that it approved still end in order.
    let mut child = start_apply(&context);
    send(&child, SIGKILL, false);
    child.wait().unwrap();
    drop(child);
    for name in ["db", "cache"] {
        context.remove(&format!("{name}.running"));
        wait_until("the lock to be released", || !context.remote.is_locked(name));
    }
    assert!(context.remote.state("app").is_none());
    stack(&context, "apply -auto-approve")
        .passes()
        .says("//db:run no changes")
        .says("//app:run applied");
}

#[test]
fn ctrl_c_at_the_question_applies_nothing() {
    let context = CliContext::new("tofu");
    root(&context, "a", &[]);
    root(&context, "b", &[]);
    build_stack(&context, &["a", "b"]);
    let mut terminal = Terminal::start(context.binary(STACK, "apply"));
    terminal.answer("approves: ", "\u{3}");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
    terminal.answer("//b:run  interrupted", "");
    assert_eq!(take_events(&context), [""; 0]);
}
