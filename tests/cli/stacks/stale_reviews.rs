//! A review never takes the work of another run, or of another review, for its own.

use super::*;
use std::{
    process::Child,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};
use support::{send, start_in_own_group, wait_until};

with_both_engines!(
    a_killed_apply_does_not_undo_a_later_commit,
    a_waiting_root_goes_stale_too,
    a_state_that_could_not_be_read_for_the_review_must_be_empty,
    progress_belongs_to_one_review
);

/// Starts `apply review`, which stays in the creation of `net` for as long as `net.running` exists.
fn start_apply(context: &CliContext) -> Child {
    context.write("net.create", &waiting_script(context, "net.running", "[ -e net.running ]"));
    let child = start_in_own_group(context.binary(STACK, "apply review"));
    wait_until("the apply", || context.path("net.running").exists());
    context.remove("net.create");
    child
}

fn a_killed_apply_does_not_undo_a_later_commit(context: &CliContext) {
    root(context, "net", &[]);
    build_stack(context, &["net"]);
    stack(context, "plan -out=review").passes();
    let mut child = start_apply(context);
    send(&child, libc::SIGKILL, true);
    child.wait().unwrap();
    context.remove("net.running");
    let unlock = "--silent --request UNLOCK $URL/state/net";
    Outcome::of(&mut context.command("curl", unlock)).passes();

    apply_later_commit(context, "net", "-lock-timeout=30s");
    let state = context.remote.state("net");
    for _ in 0..2 {
        stack(context, "apply review -auto-approve").fails().says("//net:run stale plan");
    }
    assert_eq!(context.remote.state("net"), state);
    context.native("net", "init").passes();
    context.native("net", "apply ../review/net/run.tfplan").fails().says("Saved plan is stale");
}

fn a_waiting_root_goes_stale_too(context: &CliContext) {
    root(context, "net", &[]);
    root(context, "app", &["net"]);
    build_stack(context, &["app", "net"]);
    stack(context, "plan -out=review").passes().says("//app:run waiting");
    apply_later_commit(context, "app", "-var net=net()");
    let applied = stack(context, "apply review -auto-approve");
    applied.fails().says("//net:run applied").says("//app:run stale plan");
    assert!(context.remote.state("app").unwrap().contains("later"));

    // With nothing left to change, nobody's work can be undone.
    context.native("app", "init").passes();
    context.native("app", "apply -auto-approve -var net=net()").passes();
    context.remove("app/.terraform");
    stack(context, "apply review").passes().says("//app:run no changes");
}

fn a_state_that_could_not_be_read_for_the_review_must_be_empty(context: &CliContext) {
    root(context, "net", &[]);
    root(context, "new", &["net"]);
    root(context, "used", &["net"]);
    build_stack(context, &["net", "new", "used"]);
    let is_reachable = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_reachable);
    context.remote.intercept(move |request| {
        let is_refused = request.path != "/state/net" && !flag.load(Ordering::SeqCst);
        is_refused.then(|| testkit::Response::status(403))
    });
    stack(context, "plan -out=review").passes();
    is_reachable.store(true, Ordering::SeqCst);

    apply_later_commit(context, "used", "-var net=net()");
    let applied = stack(context, "apply review -auto-approve");
    applied.fails().says("//new:run applied").says("//used:run stale plan");
    assert!(context.remote.state("used").unwrap().contains("later"));
}

fn progress_belongs_to_one_review(context: &CliContext) {
    root(context, "net", &[]);
    build_stack(context, &["net"]);
    stack(context, "plan -out=review").passes();
    stack(context, "apply review").passes();
    let progress = context.read("review/progress.json");
    context.write("review/progress.json", &format!("\u{feff}{progress}\r\n"));
    stack(context, "apply review").passes().says("//net:run applied before");
    context.write("review/progress.json", &progress[..progress.len() / 2]);
    stack(context, "apply review").fails().says("is damaged").says("fix: remove it");
    context.write("review/progress.json", &progress);

    append(context, "net", "resource \"terraform_data\" \"b\" {}");
    context.build_and_run(STACK, "plan -out=newer").passes();
    Outcome::of(&mut context.command("cp", "-R newer/. review")).passes();
    stack(context, "apply review").passes().says("//net:run applied 1 0 0");
}

#[test]
fn a_review_that_is_being_applied_is_left_alone() {
    let context = &CliContext::new("terraform");
    root(context, "net", &[]);
    build_stack(context, &["net"]);
    stack(context, "plan -out=review").passes();
    let child = start_apply(context);
    for line in ["apply review -auto-approve", "plan -out=review"] {
        stack(context, line).fails().says("another run is applying");
    }
    context.remove("net.running");
    Outcome::from_output("apply review", &child.wait_with_output().unwrap()).passes();
    stack(context, "apply review").passes().says("//net:run applied before");
    assert_eq!(take_events(context), ["create net"]);
}
