//! Interrupts, kills and terminals.

use super::{BACKEND, RESOURCE, build_app, follow_advice, left_behind};
use crate::bed::{Bed, Outcome, without_colour};
use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use std::{
    fs::File,
    io::{Read, Write},
    os::{fd::FromRawFd, unix::process::CommandExt},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

with_both_engines!(
    one_signal_is_one_interrupt_however_it_arrives,
    a_terminal_works_as_it_does_natively,
    a_killed_run_is_rescued_by_the_next
);

/// Creates one resource, and then waits in a second for as long as the file `running` exists.
fn slow_module(bed: &Bed) -> String {
    let command = format!(
        "touch {0}; for i in $(seq 600); do [ -e {0} ] && sleep 0.1; done; true",
        bed.path("running").display()
    );
    format!(
        "{RESOURCE}resource \"null_resource\" \"slow\" {{\n depends_on = [null_resource.a]\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    )
}

#[track_caller]
fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Starts an apply as the leader of a new process group, and waits until it is in the slow resource.
fn start_apply(bed: &Bed) -> Child {
    bed.remove("running");
    let mut command = bed.binary("app/run", "apply -auto-approve");
    let child = command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the provisioner", || bed.path("running").exists());
    child
}

fn send(child: &Child, signal: i32, to_group: bool) {
    let id = child.id().cast_signed();
    // SAFETY: the child is ours and has not been reaped, and it leads its own group.
    assert_eq!(unsafe { libc::kill(if to_group { -id } else { id }, signal) }, 0);
}

#[track_caller]
fn assert_stopped_gracefully(bed: &Bed) {
    assert!(
        bed.remote.state("app").unwrap().contains("null_resource") && !bed.remote.is_locked("app")
    );
    assert_eq!(left_behind(bed), [""; 0]);
}

fn one_signal_is_one_interrupt_however_it_arrives(bed: &Bed) {
    build_app(bed, &format!("{BACKEND}{}", slow_module(bed)), "");
    // A slow save gives a second interrupt the time to do its harm.
    bed.remote.intercept(|request| {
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
        let child = start_apply(bed);
        ways.iter().for_each(|&to_group| send(&child, signal, to_group));
        let outcome = Outcome::from_output(
            &format!("signal {signal} {ways:?}"),
            &child.wait_with_output().unwrap(),
        );
        outcome.exits(1).says("Interrupt received").never_says("Two interrupts");
        assert_stopped_gracefully(bed);
    }
}

fn a_killed_run_is_rescued_by_the_next(bed: &Bed) {
    build_app(bed, &slow_module(bed), "");
    // Only the runner dies, so the engine goes on in its stage, which no other run may touch.
    let child = start_apply(bed);
    send(&child, SIGKILL, false);
    let meanwhile = bed.run("plan");
    meanwhile.passes().never_says("from an earlier run");
    // The engine may not have saved anything yet.
    assert_eq!(
        meanwhile.mentions("which is kept in"),
        meanwhile.mentions("One of its processes lives on")
    );
    bed.remove("running");
    Outcome::from_output("the orphaned engine", &child.wait_with_output().unwrap())
        .says("Apply complete");

    let next = bed.run("plan");
    next.passes().says("from an earlier run, which was killed");
    follow_advice(bed, &next.after("to go on with it: ")).passes().says("No changes");
    assert!(left_behind(bed).iter().all(|file| file.contains("/kept/")));
}

#[test]
fn a_daemon_that_outlives_a_killed_run_does_not_hide_its_state() {
    let bed = Bed::new("terraform");
    let waiting = format!(
        "for i in $(seq 600); do [ -e {} ] && sleep 0.1; done",
        bed.path("daemon").display()
    );
    let command =
        format!("(setsid sh -c '{waiting}' >/dev/null 2>&1 &); echo saved > early.tfstate");
    bed.write("daemon", "");
    let first = format!(
        "resource \"null_resource\" \"a\" {{\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    );
    build_app(&bed, &slow_module(&bed).replace(RESOURCE, &first), "");
    let mut child = start_apply(&bed);
    send(&child, SIGKILL, true);
    child.wait().unwrap();
    let next = bed.run("workspace show");
    ["daemon", "running"].iter().for_each(|name| bed.remove(name));
    next.passes().says("early.tfstate").says("One of its processes lives on");
}

/// A program on a pseudo-terminal of its own.
struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<String>>,
}

impl Terminal {
    fn start(mut command: Command) -> Self {
        let (mut master, mut slave) = (0, 0);
        let mut size = libc::winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: `openpty` fills in two new descriptors, which nothing else owns.
        let [master, slave] = unsafe {
            assert_eq!(
                libc::openpty(
                    &mut master,
                    &mut slave,
                    std::ptr::null_mut(),
                    std::ptr::null_mut(),
                    &raw mut size
                ),
                0
            );
            // The copies are closed on exec, so no other case's programs keep the terminal open.
            [master, slave].map(|descriptor| File::from_raw_fd(descriptor).try_clone().unwrap())
        };
        command
            .env("TERM", "xterm")
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap())
            .stderr(slave);
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let terminal = Self {
            child: command.spawn().unwrap(),
            keyboard: master.try_clone().unwrap(),
            screen: Arc::default(),
        };
        let screen = Arc::clone(&terminal.screen);
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = (&master).read(&mut buffer) {
                screen.lock().unwrap().push_str(&String::from_utf8_lossy(&buffer[..count]));
            }
        });
        terminal
    }

    fn shows(&self, text: &str) -> bool {
        let screen = self.screen.lock().unwrap();
        screen.contains(text) || without_colour(&screen).contains(text)
    }

    #[track_caller]
    fn answer(&mut self, prompt: &str, keys: &str) {
        wait_until(prompt, || self.shows(prompt));
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

fn a_terminal_works_as_it_does_natively(bed: &Bed) {
    build_app(bed, &format!("{BACKEND}{}", slow_module(bed)), "");
    let mut apply = Terminal::start(bed.command(bed.server().program(), "run //app:run -- apply"));
    apply.answer("Enter a value:", "yes\n");
    wait_until("the provisioner", || bed.path("running").exists());
    apply.answer("Provisioning", "\u{3}");
    assert_eq!(apply.child.wait().unwrap().code(), Some(1));
    assert!(apply.shows("Interrupt received") && !apply.shows("Two interrupts"));
    assert_stopped_gracefully(bed);

    let mut console = Terminal::start(bed.binary("app/run", "console"));
    console.answer("> ", "upper(\"typed\")\r");
    console.answer("TYPED", "exit\r");
    assert!(console.child.wait().unwrap().success());
}
