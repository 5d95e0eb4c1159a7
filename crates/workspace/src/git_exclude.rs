//! Keeps local state out of commits. The repository's `info/exclude` does that without a change to the
//! checkout. It holds for all linked worktrees, and has no effect on a file that git tracks.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tf_base::{Context, Result, console, files, problem};

/// Has git ignore this state file, its backups and its lock, if they lie in a checkout.
pub fn ignore_state_in_git(state: &Path) {
    // The native CLI needs no git, so a run must not fail for it.
    if let Err(cause) = add_patterns(state) {
        console::warn(
            cause
                .context(format!("git could not be told to ignore {}", state.display()))
                .fix("list it and its backups in a .gitignore, since state holds secrets"),
        );
    }
}

fn add_patterns(state: &Path) -> Result<()> {
    // Git is asked in the nearest directory that exists.
    let Some(existing) = state.ancestors().skip(1).find(|dir| dir.is_dir()) else { return Ok(()) };
    let dir = fs_err::canonicalize(existing)?;
    if !dir.ancestors().any(|above| above.join(".git").exists()) {
        return Ok(());
    }
    let own_name = state.file_name().unwrap_or_default().to_string_lossy();
    let lock = format!(".{}.lock.info", own_name.strip_prefix('.').unwrap_or(&own_name));
    let below = state.strip_prefix(existing)?.components().collect::<PathBuf>();
    let (name, lock) = (files::slashed(&below), files::slashed(&below.with_file_name(lock)));
    let samples = [&name, &format!("{name}.backup"), &format!("{name}.1.backup"), &lock];
    let [file, backup, dated_backup, lock_file] = samples.map(|name| format!("./{name}"));
    let ignored = git(&dir, &["check-ignore", &file, &backup, &dated_backup, &lock_file])?;
    if ignored.lines().count() == samples.len() {
        return Ok(());
    }

    let exclude = git(&dir, &["rev-parse", "--git-path", "info/exclude"])?;
    let (exclude, prefix) = (dir.join(exclude), git(&dir, &["rev-parse", "--show-prefix"])?);
    let pattern = |name: &str| escape(&format!("/{prefix}{name}"));
    let so_far = files::read_if_present(&exclude)?.unwrap_or_default();
    let so_far = String::from_utf8_lossy(&so_far);
    let mut missing = vec![pattern(&name), pattern(&name) + ".*backup", pattern(&lock)];
    missing.retain(|pattern| !so_far.lines().any(|line| line == pattern));
    if missing.is_empty() {
        return Ok(());
    }
    let line_end = if so_far.is_empty() || so_far.ends_with('\n') { "" } else { "\n" };
    files::create_parent(&exclude)?;
    // One write at the end, because the roots of a stack do this at the same time.
    let mut appended = fs_err::OpenOptions::new().append(true).create(true).open(&exclude)?;
    Ok(appended.write_all(format!("{line_end}{}\n", missing.join("\n")).as_bytes())?)
}

/// A pattern that matches this path. A line break cannot be spelled, so any character stands for it.
fn escape(path: &str) -> String {
    let mut pattern = String::new();
    for character in path.chars() {
        match character {
            '\n' | '\r' => pattern.push('?'),
            '\\' | '*' | '?' | '[' | ' ' => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    pattern
}

fn git(dir: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    command.args(["-c", "core.fsmonitor=false"]).args(arguments);
    let output =
        command.current_dir(dir).stdin(Stdio::null()).output().context("cannot start git")?;
    // `check-ignore` exits with 1 if it finds nothing.
    if !matches!(output.status.code(), Some(0 | 1)) {
        return Err(problem!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
