//! A program that has nothing to save, and so can be ended at once together with all that it has started.

use super::{end_group, spawn_without_terminal};
use std::{
    io,
    process::{Child, Command},
    time::{Duration, Instant},
};

/// Enough to remove a lock file, or to turn the terminal's echo back on.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(1);

pub struct Helper {
    pub child: Child,
    has_own_group: bool,
}

impl Helper {
    /// It leads a process group of its own, unless it may ask on a terminal: only our group can read from that.
    pub fn spawn(command: &mut Command, may_ask: bool) -> io::Result<Self> {
        let has_own_group = !may_ask || fs_err::File::open("/dev/tty").is_err();
        let child = if has_own_group { spawn_without_terminal(command) } else { command.spawn() }?;
        Ok(Self { child, has_own_group })
    }

    /// Each process first gets a Ctrl-C. The child must not have been waited for.
    pub fn end(mut self) -> io::Result<()> {
        if self.has_own_group {
            return end_group(&mut self.child, TIME_TO_CLEAN_UP);
        }
        // SAFETY: an id is forgotten within milliseconds of its process's end, long before it is used again.
        let send = |id: &i32, signal| unsafe { libc::kill(*id, signal) } == 0;
        let (mut running, start) =
            (with_descendants(self.child.id().cast_signed()), Instant::now());
        running.retain(|id| send(id, libc::SIGINT));
        while !running.is_empty() && start.elapsed() < TIME_TO_CLEAN_UP {
            std::thread::sleep(Duration::from_millis(5));
            self.child.try_wait()?;
            running.retain(|id| send(id, 0));
        }
        running.retain(|id| send(id, libc::SIGKILL));
        self.child.wait().map(drop)
    }
}

/// On a system that has no `ps`, this finds none.
fn with_descendants(id: i32) -> Vec<i32> {
    let listed = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let ids = Vec::from_iter(listed.split_whitespace().filter_map(|word| word.parse::<i32>().ok()));
    let (mut found, mut pending) = (Vec::new(), vec![id]);
    while let Some(parent) = pending.pop() {
        found.push(parent);
        let children = ids.chunks_exact(2).filter(|pair| pair[1] == parent).map(|pair| pair[0]);
        pending.extend(children.filter(|child| !found.contains(child)));
    }
    found
}
