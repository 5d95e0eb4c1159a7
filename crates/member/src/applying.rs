//! Tells whether the members of a stack are still applying. They go on when the stack is killed.
//!
//! Each holds a shared lock on the workspace's directory, which leaves nothing behind.

use std::{fs::TryLockError, path::Path};
use tf_base::{Context, Result};

/// `None` if the directory cannot be locked, which is no reason not to apply.
pub fn hold(workspace: &Path) -> Option<fs_err::File> {
    let lock = fs_err::File::open(workspace).ok()?;
    lock.file().try_lock_shared().ok()?;
    Some(lock)
}

pub fn is_held(workspace: &Path) -> Result<bool> {
    match fs_err::File::open(workspace)?.file().try_lock() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", workspace.display()))
        }
    }
}
