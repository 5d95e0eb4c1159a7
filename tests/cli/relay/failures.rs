//! Errors, crashes, interrupts and kills.

use super::*;
use libc::{SIGINT, SIGKILL};

use support::{send, start_in_own_group, wait_until};

with_both_engines!(
    errors_are_the_native_ones,
    a_plan_from_before_an_upgrade_is_refused_as_it_is_natively,
    a_crash_is_reported_and_loses_no_state,
    an_interrupt_stops_the_provider_and_a_kill_does_not,
    a_killed_provider_or_relay_loses_no_state
);

fn errors_are_the_native_ones(context: &CliContext) {
    prepare(context, 6, "resource \"sample_sever\" \"a\" {}\ndata \"sample_zome\" \"a\" {}\n");
    for command in ["plan", "apply -auto-approve"] {
        compare(context, command).relayed().fails().says("Did you mean \"sample_server\"");
    }
    for (main, phrase) in [
        ("data \"sample_disk\" \"a\" {}\n", "Did you intend to use"),
        ("resource \"sample-disk\" \"a\" { provider = sample }\n", "Did you mean \"sample_disk\""),
        ("resource \"sample_disk\" \"a\" { name = \"invalid\" }\n", "This name is not allowed"),
        ("output \"a\" { value = provider::sample::shout(\"\") }\n", "nothing to shout"),
        (&REGIONS.replace("region = \"west\"", "region = \"nowhere\""), "No such region"),
    ] {
        change(context, main);
        compare(context, "plan").relayed().fails().says(phrase);
    }
}

fn a_plan_from_before_an_upgrade_is_refused_as_it_is_natively(context: &CliContext) {
    prepare(context, 5, SERVER);
    compare(context, "plan -out=PLAN").relayed().passes();
    prepare(context, 6, SERVER);
    let phrase = "match the updated version constraints";
    native(context, "apply PLAN").fails().says(phrase);
    ours(context, APP, "apply PLAN").fails().says(phrase);
}

/// One server is created, and then a disk with this setting, by another configuration.
fn server_and_disk(setting: &str) -> String {
    format!(
        r#"{SERVER}
        provider "sample" {{ alias = "other" }}
        resource "sample_disk" "a" {{
          provider = sample.other
          name     = sample_server.a.id
          {setting}
        }}
        "#
    )
}

/// Which of the two errors an engine gives depends on how soon it sees the process end.
#[track_caller]
fn assert_lost_its_provider(outcome: &Outcome) {
    let errors = ["Error: Plugin did not respond", "Error: Request cancelled"];
    assert!(errors.iter().any(|error| outcome.fails().mentions(error)), "{outcome}");
}

fn a_crash_is_reported_and_loses_no_state(context: &CliContext) {
    prepare(context, 6, &server_and_disk("panic = \"out of its mind\""));
    let (crashed, expected) =
        (ours(context, APP, "apply -auto-approve"), native(context, "apply -auto-approve"));
    crashed.relayed().fails().says("panic: out of its mind").says("ApplyResourceChange(");
    assert_eq!(comparison::report(&crashed.stdout), comparison::report(&expected.fails().stdout));
    assert_lost_its_provider(&expected);
    assert_lost_its_provider(&crashed);
    assert_eq!(crashed.processes.count("ApplyResourceChange"), 2, "the apply was repeated");
    assert_same_state(context);
    assert!(context.remote.state("app").unwrap().contains("sample_server"));
    assert!(!context.remote.is_locked("app"));
}

/// Starts an apply in a new process group, and waits until the provider is creating the disk.
fn start_apply(context: &CliContext, make: impl Fn(&str) -> Command) -> Child {
    let line = format!("{} apply -auto-approve", processes::start_log(context));
    let child = start_in_own_group(make(&line));
    wait_until("the slow resource", || Processes::read(context).count("waiting") == 1);
    child
}

fn an_interrupt_stops_the_provider_and_a_kill_does_not(context: &CliContext) {
    let go = context.home.path().join("go");
    prepare(context, 5, &server_and_disk(&format!("wait_for = {go:?}")));
    let our_command = |line: &str| context.binary(APP, line);
    let native_command = |line: &str| native_command(context, line);

    // A terminal sends it to the whole group, and a CI job to the one process.
    for to_group in [true, false] {
        let child = start_apply(context, native_command);
        send(&child, SIGINT, to_group);
        let expected = outcome_of(child);
        let child = start_apply(context, our_command);
        send(&child, SIGINT, to_group);
        let interrupted = outcome_of(child);
        interrupted.fails().says("The provider was stopped").never_says("Two interrupts");
        assert_same_output(&interrupted, &expected);
        assert_same_state(context);
        Processes::read(context).assert_relayed();
    }

    let mut child = start_apply(context, our_command);
    send(&child, SIGKILL, false);
    child.wait().unwrap();
    fs_err::write(&go, "").unwrap();
    outcome_of(child).says("Apply complete! Resources: 1 added");
    Processes::read(context).assert_relayed();
    native(context, "apply -auto-approve").passes();
    assert_same_state(context);
    assert!(!context.remote.is_locked("app"));

    // Without its engine, the relay ends the provider in the middle of its call.
    fs_err::remove_file(&go).unwrap();
    change(
        context,
        &context.read("app/main.tf").replace("\"sample_disk\" \"a\"", "\"sample_disk\" \"b\""),
    );
    let mut child = start_apply(context, our_command);
    send(&child, SIGKILL, true);
    child.wait().unwrap();
    Processes::read(context).assert_relayed();
}

/// As when the machine runs out of memory.
fn a_killed_provider_or_relay_loses_no_state(context: &CliContext) {
    let never = context.home.path().join("never");
    prepare(context, 6, &server_and_disk(&format!("wait_for = {never:?}")));
    let kill_during_apply = |make: &dyn Fn(&str) -> Command, kills_parent: bool| {
        let child = start_apply(context, make);
        let processes = Processes::read(context);
        let waiting = processes.0.iter().find(|process| process.has("waiting")).unwrap();
        let id = if kills_parent { &waiting.parent_id } else { &waiting.id };
        // SAFETY: the process descends from our child, and waits for a file that never comes.
        assert_eq!(unsafe { libc::kill(id.parse().unwrap(), SIGKILL) }, 0);
        let outcome = outcome_of(child);
        assert_lost_its_provider(&outcome);
        outcome
    };
    kill_during_apply(&|line| native_command(context, line), false).says("2 to add");
    for kills_relay in [true, false] {
        let outcome = kill_during_apply(&|line| context.binary(APP, line), kills_relay);
        assert_eq!(outcome.mentions("The relay to the providers was killed"), kills_relay);
        Processes::read(context).assert_relayed();
        assert_same_state(context);
        assert!(!context.remote.is_locked("app"));
    }
}
