//! Runs that overlap, are killed, or wait for the remote.

use super::*;
use support::{send, start_in_own_group, wait_until};

/// A command that makes a file and waits until it is removed, and that file.
fn waiting_command(context: &BazelContext, name: &str) -> (String, PathBuf) {
    let marker = context.home.path().join(name);
    (format!("touch {0}; while [ -e {0} ]; do sleep 0.1; done", marker.display()), marker)
}

#[test]
#[ignore = "slow"]
fn two_runs_at_once_and_a_killed_one_lose_nothing() {
    let context = &BazelContext::new("tofu");
    start(context, &[("a", ""), ("b", "")]);
    let (waiting, marker) = waiting_command(context, "running");
    set_command(context, "a", &waiting);
    let commit = merge(context);
    let slow = start_in_own_group(context.binary(STACK, &format!("{APPLY} -only=//a:run")));
    wait_until("the provisioner", || marker.exists());
    stack(context, &format!("{APPLY} -only=//b:run")).passes();
    assert_eq!(record(context)["//a:run"]["begun"]["commit"], commit);
    fs_err::remove_file(&marker).unwrap();
    Outcome::from_output("the first run", &slow.wait_with_output().unwrap()).passes();
    assert_eq!(pending(context), "");

    set_command(context, "a", &format!("{waiting}; echo again"));
    merge(context);
    let mut killed = start_in_own_group(context.binary(STACK, APPLY));
    wait_until("the provisioner", || marker.exists());
    killed.kill().unwrap();
    killed.wait().unwrap();
    fs_err::remove_file(&marker).unwrap();
    stack(context, "wait").passes();
    git(context, "revert --no-edit HEAD");
    assert_eq!(pending(context), "a");
}

#[test]
#[ignore = "slow"]
fn a_root_that_is_applied_beside_its_upstream_stays_pending() {
    let context = &BazelContext::new("terraform");
    start(context, &[("app", ""), ("net", "")]);
    connect(context, "net", "app");
    merge(context);
    stack(context, APPLY).passes();

    let (waiting, marker) = waiting_command(context, "running");
    context.edit("net/main.tf", "\"true\"", &format!("\"{waiting}\""));
    merge(context);
    let slow = start_in_own_group(context.binary(STACK, &format!("{APPLY} //net/...")));
    wait_until("the provisioner", || marker.exists());
    stack(context, &format!("{APPLY} //app/...")).passes().says("//app:run stays pending");
    fs_err::remove_file(&marker).unwrap();
    Outcome::from_output("the first run", &slow.wait_with_output().unwrap()).passes();
    assert_eq!(pending(context), "app");
    stack(context, APPLY).passes();
    assert_eq!(pending(context), "");
}

#[test]
#[ignore = "slow"]
fn a_remote_that_does_not_answer_delays_no_interrupt() {
    let context = &BazelContext::new("tofu");
    start(context, &[("a", "")]);
    let (waiting, marker) = waiting_command(context, "pushing");
    let is_begin = "git log -1 --format=%s $new | grep -q Begin";
    guard_origin(context, &format!("read old new name; if {is_begin}; then {waiting}; exit 1; fi"));
    let child = start_in_own_group(context.binary(STACK, APPLY));
    wait_until("the push", || marker.exists());
    send(&child, libc::SIGTERM, false);
    let outcome = Outcome::from_output("the stack", &child.wait_with_output().unwrap());
    fs_err::remove_file(&marker).unwrap();
    outcome.exits(1).says("//a:run interrupted").never_says("cannot be written");
    assert_eq!(live(context, "a"), "");
}
