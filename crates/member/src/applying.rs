//! Tells whether the members of a stack are still applying. They go on when the stack is killed.
//!
//! Each holds a shared lock on one file, which stands for the checkout.

use std::{
    fs::TryLockError,
    path::{Path, PathBuf},
};
use tf_base::{Context, Result, digest, files, os};

pub fn lock_file(workspace: &Path) -> Option<PathBuf> {
    let name = digest::fingerprint(&[&files::slashed(workspace)]);
    Some(os::user_state_dir()?.join("rules_terraform").join("applying").join(name))
}

/// `None` if the file cannot be locked. A home that cannot be written is no reason not to apply.
pub fn hold(file: &Path) -> Option<fs_err::File> {
    files::create_parent(file).ok()?;
    let lock = fs_err::OpenOptions::new().create(true).read(true).append(true).open(file).ok()?;
    lock.file().lock_shared().ok()?;
    Some(lock)
}

pub fn is_held(file: &Path) -> Result<bool> {
    let lock = match fs_err::OpenOptions::new().read(true).append(true).open(file) {
        Err(error) if files::is_absence(&error) => return Ok(false),
        lock => lock?,
    };
    match lock.file().try_lock() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", file.display()))
        }
    }
}
