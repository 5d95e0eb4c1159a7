//! The command `wait`. A CI system kills a cancelled stack within seconds, and its machine must last until the
//! applies have saved their state.

use std::time::{Duration, Instant};
use tf_base::{Result, console, problem};
use tf_member::applying;
use tf_workspace::Launch;

const POLL: Duration = Duration::from_millis(100);

pub fn wait(launch: &Launch, timeout: Option<Duration>) -> Result<i32> {
    let Some(file) = applying::lock_file(&launch.require_workspace()?) else {
        return Err(problem!("there is no home directory in which applies are noted")
            .fix("set HOME, for the apply too"));
    };
    if applying::is_held(&file)? {
        console::note("waiting for the applies that were started in this checkout");
    }
    let start = Instant::now();
    while applying::is_held(&file)? {
        if timeout.is_some_and(|timeout| start.elapsed() > timeout) {
            return Err(problem!("an apply is still running after -timeout").fix(
                "if this machine ends before it does, look for resources that its state lacks, and use force-unlock",
            ));
        }
        std::thread::sleep(POLL);
    }
    Ok(0)
}
