//! The native CLI discards a run that it does not apply. We cannot, so we name it with its link.

use super::{CLOUD, last_run, named, remote_workspace, start};
use crate::backends::{APP, RESOURCE, STACK};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};
use support::{Outcome, Terminal, fixture::*, send, start_in_own_group, wait_until};
use testkit::Hcp;

with_both_engines!(
    a_vetoed_run_is_named,
    #[ignore = "slow"]
    a_run_that_is_not_approved_is_named,
    a_run_that_is_interrupted_while_it_plans_is_named
);

fn build_checked(context: &CliContext, script: &str) -> Hcp {
    let hcp = start(context);
    hcp.add("app", remote_workspace());
    context.root("app", &(named(CLOUD, "app") + RESOURCE), Module::new());
    context.write_script("app/check.sh", script);
    context.declare(APP, Binary::new(":module").plan_check("check.sh"));
    context.declare(STACK, Stack::new([APP]));
    context.build(APP);
    context.build(STACK);
    hcp
}

/// The remedy for the last run, which must still be waiting.
fn advice(hcp: &Hcp) -> String {
    assert!(last_run(hcp).is_confirmable());
    format!("discard https://hcp.test/app/acme/app/runs/run-{}", hcp.runs().len() - 1)
}

fn a_vetoed_run_is_named(context: &CliContext) {
    let hcp = build_checked(context, "exit 1");
    context.run(APP, "plan").passes().never_says("cannot run").never_says("discard");
    for (label, line) in
        [(APP, "apply -auto-approve"), (STACK, "apply -auto-approve"), (STACK, "plan -out=review")]
    {
        context.run(label, line).fails().says("vetoes this plan").says(&advice(&hcp));
    }
    // A plan's file does not hold the link.
    context.run(STACK, "apply review").fails().says("discard run-3 on hcp.test");
    context.run(APP, "plan -out=p").passes().says("discard run-4 on hcp.test");
    context.run(APP, "apply p").fails().says("discard run-4 on hcp.test");
    assert_eq!(hcp.state("app"), "");
}

fn a_run_that_is_not_approved_is_named(context: &CliContext) {
    let hcp = build_checked(context, "true");
    for (label, keys) in [(APP, "no\n"), (APP, "\u{3}"), (STACK, "no\n"), (STACK, "\u{3}")] {
        let mut terminal = Terminal::start(context.binary(label, "apply"));
        terminal.answer("Only 'yes' approves", keys);
        assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
        terminal.answer(&advice(&hcp), "");
    }
    context.run(APP, "plan -out=p").passes().never_says("discard");
    context.run(APP, "apply -auto-approve").passes().never_says("discard");
}

fn a_run_that_is_interrupted_while_it_plans_is_named(context: &CliContext) {
    let hcp = build_checked(context, "true");
    let is_planning = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_planning);
    context.remote.intercept(move |request| {
        if request.path.ends_with("/log") && !flag.swap(true, Ordering::SeqCst) {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        None
    });
    for label in [APP, STACK] {
        is_planning.store(false, Ordering::SeqCst);
        let child = start_in_own_group(context.binary(label, "apply -auto-approve"));
        wait_until("the run", || is_planning.load(Ordering::SeqCst));
        send(&child, libc::SIGINT, true);
        let outcome = Outcome::from_output(label, &child.wait_with_output().unwrap());
        outcome.fails().says(&advice(&hcp));
    }
}
