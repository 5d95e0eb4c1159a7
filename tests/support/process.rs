//! Programs that are still running: signals, waiting and terminals.

use crate::without_colour;
use std::{
    fs::File,
    io::{Read, Write},
    os::{fd::FromRawFd, unix::process::CommandExt},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

#[track_caller]
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A program inherits the signals that its parent ignores. `nohup` ignores SIGHUP, and a shell script
/// ignores SIGINT and SIGQUIT for a job that it starts with `&`.
fn restore_default_signals(command: &mut Command) {
    // SAFETY: `signal` is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
}

/// Its output is for `wait_with_output`.
pub fn start_in_own_group(mut command: Command) -> Child {
    restore_default_signals(&mut command);
    command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

pub fn send(child: &Child, signal: i32, to_group: bool) {
    let id = child.id().cast_signed();
    // SAFETY: the child is ours and has not been reaped, and it leads its own group.
    assert_eq!(unsafe { libc::kill(if to_group { -id } else { id }, signal) }, 0);
}

/// `command` with these words before it, such as `bash -c '"$@" <(echo)' -`.
pub fn prefixed(words: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(words[0]);
    outer.args(&words[1..]).arg(command.get_program()).args(command.get_args());
    outer.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer.current_dir(command.get_current_dir().unwrap());
    outer
}

/// A program on a pseudo-terminal of its own.
pub struct Terminal {
    pub child: Child,
    keyboard: File,
    screen: Arc<Mutex<String>>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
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
        restore_default_signals(&mut command);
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

    pub fn shows(&self, text: &str) -> bool {
        let screen = self.screen.lock().unwrap();
        screen.contains(text) || without_colour(&screen).contains(text)
    }

    #[track_caller]
    pub fn answer(&mut self, prompt: &str, keys: &str) {
        wait_until(prompt, || self.shows(prompt));
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}
