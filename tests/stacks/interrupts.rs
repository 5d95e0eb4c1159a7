use super::*;
use crate::bed::{Terminal, send, start_in_own_group, wait_until};
use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use std::{process::Child, time::Duration};

/// Starts an apply in a process group of its own, and waits until db and cache are being created.
fn start_apply(bed: &Bed) -> Child {
    for name in ["db", "cache"] {
        bed.remove(&format!("{name}.running"));
        bed.write(
            &format!("{name}.create"),
            &waiting_script(bed, &format!("{name}.running"), &format!("[ -e {name}.running ]")),
        );
    }
    let child = start_in_own_group(bed.binary("all", "apply -auto-approve"));
    wait_until("both roots", || {
        bed.path("db.running").exists() && bed.path("cache.running").exists()
    });
    child
}

#[test]
fn one_signal_interrupts_each_running_engine_once_and_starts_no_more() {
    let bed = Bed::new("terraform");
    build_diamond(&bed);
    // A slow save gives a second interrupt the time to do its harm.
    bed.remote.intercept(|request| {
        std::thread::sleep(Duration::from_millis(if request.method == "UNLOCK" { 600 } else { 0 }));
        None
    });
    for (signal, ways) in
        [(SIGINT, &[true][..]), (SIGTERM, &[false]), (SIGTERM, &[false, true]), (SIGHUP, &[true])]
    {
        let child = start_apply(&bed);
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
                bed.remote.state(name).unwrap().contains("terraform_data")
                    && !bed.remote.is_locked(name)
            );
        }
    }

    // With the stack gone, the applies that it approved still end in order.
    let mut child = start_apply(&bed);
    send(&child, SIGKILL, false);
    child.wait().unwrap();
    drop(child);
    for name in ["db", "cache"] {
        bed.remove(&format!("{name}.running"));
        wait_until("the lock to be released", || !bed.remote.is_locked(name));
    }
    assert!(bed.remote.state("app").is_none());
    stack(&bed, "apply -auto-approve")
        .passes()
        .says("//db:run no changes")
        .says("//app:run applied");
}

#[test]
fn ctrl_c_at_the_question_applies_nothing() {
    let bed = Bed::new("tofu");
    root(&bed, "a", &[], "");
    root(&bed, "b", &[], "");
    build_stack(&bed, &["a", "b"]);
    let mut terminal = Terminal::start(bed.binary("all", "apply"));
    terminal.answer("approves: ", "\u{3}");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
    terminal.answer("//b:run  interrupted", "");
    assert_eq!(take_events(&bed), [""; 0]);
}
