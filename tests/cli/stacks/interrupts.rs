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

/// The state is locked until the file `slow` is removed. Tells when an engine has asked to unlock it.
fn hold_unlocking(context: &CliContext) -> impl Fn() -> bool {
    let (slow, asked) = (context.path("slow"), context.path("asked"));
    context.write("slow", "");
    context.remove("asked");
    context.remote.intercept(move |request| {
        // The plan unlocks too.
        if request.method == "UNLOCK" && slow.with_file_name("db.running").exists() {
            fs_err::write(&asked, "").unwrap();
            wait_until("the test", || !slow.exists());
        }
        None
    });
    || context.path("asked").exists()
}

fn build_slow_root(context: &CliContext) {
    root(context, "db", &[]);
    root(context, "app", &["db"]);
    build_stack(context, &["app", "db"]);
    context.write("db.create", &waiting_script(context, "db.running", "[ -e db.running ]"));
}

/// Longer than a supervisor takes to pass a signal on.
fn let_signal_arrive() {
    std::thread::sleep(Duration::from_millis(900));
}

#[test]
fn a_cancelled_job_saves_and_unlocks_state_although_the_stack_is_killed() {
    let context = &CliContext::new("tofu");
    build_slow_root(context);
    let is_unlocking = hold_unlocking(context);
    let mut child = start_in_own_group(context.binary(STACK, "apply -auto-approve"));
    wait_until("the provisioner", || context.path("db.running").exists());
    send(&child, SIGINT, false);
    wait_until("the engine to stop", is_unlocking);
    send(&child, SIGTERM, false);
    let_signal_arrive();
    send(&child, SIGKILL, false);
    child.wait().unwrap();

    stack(context, "wait -timeout=1s").exits(1).says("still running");
    assert!(context.remote.is_locked("db"));
    context.remove("slow");
    stack(context, "wait").passes();
    assert!(context.remote.state("db").unwrap().contains("terraform_data"));
    assert!(!context.remote.is_locked("db"));
    Outcome::from_output("the stack", &child.wait_with_output().unwrap())
        .never_says("Two interrupts");
}

#[test]
fn only_a_second_ctrl_c_aborts() {
    let context = &CliContext::new("terraform");
    build_slow_root(context);
    context.build("//db:run");
    for (second, is_aborted) in [(SIGTERM, false), (SIGINT, true)] {
        context.remove("db.running");
        let is_unlocking = hold_unlocking(context);
        let child = start_in_own_group(context.binary("//db:run", "apply -auto-approve"));
        wait_until("the provisioner", || context.path("db.running").exists());
        send(&child, SIGINT, false);
        wait_until("the engine to stop", is_unlocking);
        send(&child, second, false);
        let_signal_arrive();
        context.remove("slow");
        let outcome = Outcome::from_output("the binary", &child.wait_with_output().unwrap());
        assert_eq!(outcome.to_string().contains("Two interrupts"), is_aborted, "{outcome}");
    }
}

#[test]
#[ignore = "slow"]
fn a_root_that_overruns_is_interrupted_once_even_if_the_job_is_then_cancelled() {
    let context = &CliContext::new("terraform");
    build_slow_root(context);
    stack(context, "apply -timeout=30").exits(1).says("no duration such as");
    let is_unlocking = hold_unlocking(context);
    // It must reach the provisioner in time, however busy the machine is.
    let start = std::time::Instant::now();
    stack(context, "plan").passes();
    let seconds = 2 * start.elapsed().as_secs() + 4;
    let line = &format!("apply -auto-approve -timeout={seconds}s -summary=applied.json");
    let child = start_in_own_group(context.binary(STACK, line));
    wait_until("the engine to stop", is_unlocking);
    send(&child, SIGINT, false);
    let_signal_arrive();
    context.remove("slow");
    Outcome::from_output(line, &child.wait_with_output().unwrap())
        .exits(1)
        .says("//db:run timed out")
        .never_says("Two interrupts");
    assert!(context.remote.state("db").unwrap().contains("terraform_data"));
    assert!(!context.remote.is_locked("db") && context.remote.state("app").is_none());
    assert!(context.read("applied.json").contains("longer than -timeout"));
}
