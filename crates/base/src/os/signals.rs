//! Turns the first signal, and each Ctrl-C, into one interrupt of the engine. One makes it save and
//! unlock state; a second makes it abort.
//!
//! The engine stays in our process group, so that prompts, `/dev/tty` and job control work as they
//! do natively. A signal to the whole group therefore reaches it already, and only one sent to us
//! alone must be passed on. A witness process in the group tells the two apart by dying or not.

use super::{Exit, INTERRUPTED, Interrupt, has_been_interrupted};
use libc::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

const WITNESS: &str = "signal-witness";

/// Long enough for a sender such as `timeout` to signal us and then the group.
const SETTLING_TIME: Duration = Duration::from_millis(200);

/// Once one has been started, no interrupt ends this process before it has cleaned up.
pub struct Supervisor {
    signals: Signals,
    interrupted: bool,
}

impl Supervisor {
    pub fn start() -> io::Result<Self> {
        // SAFETY: no other thread handles signals yet, and ignoring one runs no code.
        static UNDER_NOHUP: LazyLock<bool> =
            LazyLock::new(|| unsafe { libc::signal(SIGHUP, libc::SIG_IGN) } == libc::SIG_IGN);
        let interrupts = [SIGINT, SIGTERM].into_iter().chain((!*UNDER_NOHUP).then_some(SIGHUP));
        for signal in interrupts.clone() {
            signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
        }
        let signals = Signals::new(interrupts.chain([SIGCHLD]))?;
        Ok(Self { signals, interrupted: has_been_interrupted() })
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.has_new_interrupt();
        self.interrupted
    }

    /// Whether one has come that nothing has seen yet.
    pub fn has_new_interrupt(&mut self) -> bool {
        let has_come = self.signals.pending().filter(|&signal| signal != SIGCHLD).count() > 0;
        self.interrupted |= has_come;
        has_come
    }

    /// Waits for the engine.
    pub fn wait(&mut self, engine: &mut Child) -> io::Result<Exit> {
        let mut witness = Witness::start();
        loop {
            if let Some(status) = engine.try_wait()? {
                return Ok(exit_of(status));
            }
            let received = self.next_signals();
            if !received.is_empty() && self.must_pass_on(received, &mut witness) {
                interrupt(engine);
            }
        }
    }

    /// For a program with many children. From now on, another thread tells of each interrupt.
    pub fn watch(mut self, tell: impl Fn(Interrupt) + Send + 'static) {
        let mut witness = Witness::start();
        std::thread::spawn(move || {
            loop {
                let received = self.next_signals();
                if !received.is_empty() {
                    tell(Interrupt::Received);
                    if self.must_pass_on(received, &mut witness) {
                        tell(Interrupt::MissedChildren);
                    }
                }
            }
        });
    }

    /// Empty if only a child has ended.
    fn next_signals(&mut self) -> Vec<i32> {
        self.signals.wait().filter(|&signal| signal != SIGCHLD).collect()
    }

    fn must_pass_on(&mut self, mut received: Vec<i32>, witness: &mut Witness) -> bool {
        std::thread::sleep(SETTLING_TIME);
        received.extend(self.signals.pending().filter(|&signal| signal != SIGCHLD));
        let killed_by = witness.killed_by();
        if killed_by.is_some() {
            *witness = Witness::start();
        }
        // Only a second Ctrl-C means "abort". A closing terminal hangs up more than once, and a CI system
        // follows its SIGINT with a SIGTERM.
        let is_same_interrupt = self.interrupted && !received.contains(&SIGINT);
        self.interrupted = true;
        !matches!(killed_by, Some(SIGINT | SIGTERM)) && !is_same_interrupt
    }
}

pub fn exit_of(status: ExitStatus) -> Exit {
    match status.signal() {
        Some(signal) => {
            let name = signal_hook::low_level::signal_name(signal);
            Exit {
                code: 128 + signal,
                killed_by: Some(name.map_or(format!("signal {signal}"), str::to_owned)),
            }
        }
        None => Exit { code: status.code().unwrap_or(1), killed_by: None },
    }
}

/// Starts a child that ignores hangups, which would kill an engine before it saves state.
pub fn spawn_sheltered(command: &mut Command) -> io::Result<Child> {
    // SAFETY: `signal` is async-signal-safe, so it may run between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(SIGHUP, libc::SIG_IGN);
            Ok(())
        })
    };
    command.spawn()
}

/// Starts a child that [`kill_group`] can end together with all that it starts.
pub fn spawn_as_group(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// Like [`spawn_as_group`], but neither the child nor what it starts can open our terminal.
pub fn spawn_without_terminal(command: &mut Command) -> io::Result<Child> {
    // SAFETY: `setsid` is async-signal-safe, so it may run between fork and exec.
    unsafe {
        command.pre_exec(|| match libc::setsid() {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        })
    };
    command.spawn()
}

/// The child must come from [`spawn_as_group`], and must not have been waited for.
pub fn kill_group(child: &mut Child) -> io::Result<()> {
    // SAFETY: the child has not been reaped, so the id of its group is still its own.
    unsafe { libc::kill(-child.id().cast_signed(), libc::SIGKILL) };
    child.wait().map(drop)
}

/// The child must come from [`spawn_as_group`], and must not have been waited for.
pub fn interrupt_group(child: &Child) {
    // SAFETY: the child has not been reaped, so the id of its group is still its own.
    unsafe { libc::kill(-child.id().cast_signed(), SIGINT) };
}

/// Like [`kill_group`], but each process first gets a Ctrl-C, and this much time to clean up.
pub fn end_group(child: &mut Child, time_to_clean_up: Duration) -> io::Result<()> {
    let (group, start) = (-child.id().cast_signed(), Instant::now());
    interrupt_group(child);
    loop {
        child.try_wait()?;
        // SAFETY: no process is given the id of a group for as long as that has a member.
        if unsafe { libc::kill(group, 0) } == -1 {
            return Ok(());
        }
        if start.elapsed() >= time_to_clean_up {
            // SAFETY: as above.
            unsafe { libc::kill(group, libc::SIGKILL) };
            return child.wait().map(drop);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn interrupt(child: &mut Child) {
    if matches!(child.try_wait(), Ok(None)) {
        // SAFETY: the child has not been reaped, so the id is still its own.
        unsafe { libc::kill(child.id().cast_signed(), SIGINT) };
    }
}

/// Absent if it could not start, in which case every signal is passed on.
struct Witness(Option<Child>);

impl Witness {
    fn start() -> Self {
        let spawn = |program| {
            Command::new(program)
                .arg0(WITNESS)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        };
        Self(super::own_program().and_then(spawn).ok())
    }

    fn killed_by(&mut self) -> Option<i32> {
        self.0.as_mut()?.try_wait().ok()??.signal()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// A witness only waits: for a signal, or for the runner to go away.
pub fn serve_as_witness_if_asked() {
    if std::env::args_os().next().is_some_and(|name| name == WITNESS) {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(0);
    }
}
