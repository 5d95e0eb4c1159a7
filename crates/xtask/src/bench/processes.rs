//! What Linux tells in `/proc` about processes that still run.

use anyhow::{Context, Result, ensure};
use std::{
    collections::BTreeSet,
    io::{self, Seek},
    process::{Command, Stdio},
    time::Duration,
};

const PAUSE_BETWEEN_SAMPLES: Duration = Duration::from_millis(10);

/// The unit of the times in `stat`.
const TICKS_PER_SECOND: f64 = 100.0;

/// The processor's seconds so far, for a process and the children that it has waited for.
pub fn processor_time(process: u32) -> Result<f64> {
    let ticks = (14..=17).map(|field| stat(process, field)).sum::<Option<u32>>();
    Ok(f64::from(ticks.with_context(|| format!("process {process} is gone"))?) / TICKS_PER_SECOND)
}

/// Runs the command, and gives the most MiB that it and all that it starts have held at one time.
/// A page that several of them share counts once.
pub fn peak_memory(command: &mut Command) -> Result<f64> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn()?;
    // A process stays in here when its parent ends.
    let mut tree = BTreeSet::from([child.id()]);
    let mut peak = 0;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        peak = peak.max(tree.iter().copied().filter_map(proportional_kibibytes).sum::<u32>());
        // A child counts only after the pause. Until it has started its program, it shows all of its
        // parent's memory as its own.
        add_children(&mut tree)?;
        std::thread::sleep(PAUSE_BETWEEN_SAMPLES);
    };
    log.rewind()?;
    let program = command.get_program().display();
    ensure!(status.success(), "{program} failed:\n{}", io::read_to_string(log)?);
    ensure!(peak > 0, "/proc tells nothing about the memory of {program}");
    Ok(f64::from(peak) / 1024.0)
}

fn add_children(tree: &mut BTreeSet<u32>) -> Result<()> {
    for entry in fs_err::read_dir("/proc")? {
        if let Ok(process) = entry?.file_name().to_string_lossy().parse()
            && stat(process, 4).is_some_and(|parent| tree.contains(&parent))
        {
            tree.insert(process);
        }
    }
    Ok(())
}

/// A field of `stat`, by its number in `man proc_pid_stat`. The second, a name, may hold anything.
fn stat(process: u32, field: usize) -> Option<u32> {
    let text = fs_err::read_to_string(format!("/proc/{process}/stat")).ok()?;
    text.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()
}

fn proportional_kibibytes(process: u32) -> Option<u32> {
    let text = fs_err::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
    let size = text.lines().find_map(|line| line.strip_prefix("Pss:"))?;
    size.trim_end_matches("kB").trim().parse().ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_the_sum_over_all_descendants() {
        // Each `dd` holds its block for as long as nobody reads it.
        let holder = "(dd if=/dev/zero bs=32M count=1 | sleep 2)";
        let line = format!("{holder} & {holder} & wait");
        let peak = peak_memory(Command::new("sh").args(["-c", &line])).unwrap();
        assert!((64.0..96.0).contains(&peak), "{peak}");
    }
}
