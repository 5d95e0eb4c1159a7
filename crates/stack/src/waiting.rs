//! The command `wait`. A CI system kills a cancelled stack within seconds, and its machine must last until the
//! applies have saved their state.

use std::time::{Duration, Instant};
use tf_base::{Result, console, problem};
use tf_member::applying;
use tf_workspace::Launch;

const POLL: Duration = Duration::from_millis(100);

pub fn wait(launch: &Launch, timeout: Option<Duration>) -> Result<i32> {
    let workspace = launch.require_workspace()?;
    if applying::is_held(&workspace)? {
        console::note("waiting for the applies that were started in this checkout");
    }
    let start = Instant::now();
    while applying::is_held(&workspace)? {
        if timeout.is_some_and(|timeout| start.elapsed() > timeout) {
            return Err(problem!("an apply is still running after -timeout").fix(
                "if this machine ends before it does, look for resources that its state lacks, and use force-unlock",
            ));
        }
        std::thread::sleep(POLL);
    }
    Ok(0)
}
