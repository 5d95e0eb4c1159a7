//! Everything that differs between operating systems. Each side offers the same items.

#[cfg(unix)]
mod helper;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use {helper::*, signals::*, unix::*};

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

/// For the few names of files that the engines spell differently on Windows.
pub enum Family {
    Unix,
    Windows,
}

/// What tells a file from its copy, in the 32 bits that git keeps of each number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileIdentity {
    /// Seconds and nanoseconds.
    pub changed: [u32; 2],
    pub inode: u32,
    /// The user and the group.
    pub owner: [u32; 2],
}

/// How a process ended.
pub struct Exit {
    /// As a shell would give it.
    pub code: i32,
    /// The name of the signal, if one ended it.
    pub killed_by: Option<String>,
}

pub enum Interrupt {
    /// Told at once.
    Received,
    /// Told a moment later, if the signal was sent to this process alone.
    MissedChildren,
}

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Since the first `Supervisor` was started.
pub fn has_been_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// The platform that this program runs on, as the engines spell it.
pub fn host_platform() -> String {
    let arch = match std::env::consts::ARCH {
        "aarch64" => "arm64",
        "x86" => "386",
        "x86_64" => "amd64",
        other => other,
    };
    format!("{}_{arch}", std::env::consts::OS.replace("macos", "darwin"))
}
