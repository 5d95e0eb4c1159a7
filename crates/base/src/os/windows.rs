use super::{Exit, Family, INTERRUPTED, Interrupt, has_been_interrupted};
use crate::files::path_from_environment;
use std::{
    fs::{File, Metadata},
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::Arc,
};
use tempfile::TempPath;

pub const FAMILY: Family = Family::Windows;

pub const NULL_DEVICE: &str = "NUL";

pub fn is_executable(_: &Metadata) -> bool {
    false
}

pub fn mode(_: &Metadata) -> u32 {
    0o644
}

/// Windows has no modes. A user's own directories are private by inheritance.
pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

/// A copy keeps its time by itself here.
pub fn set_modified(_: &Path, _: std::time::SystemTime) -> io::Result<()> {
    Ok(())
}

pub fn last_change(metadata: &Metadata) -> io::Result<std::time::SystemTime> {
    metadata.modified()
}

pub fn is_path_in_memory(_: &Path) -> bool {
    false
}

pub fn identity(_: &Metadata) -> Option<super::FileIdentity> {
    None
}

/// The standard library cannot tell here.
pub fn has_other_names(_: &Metadata) -> bool {
    false
}

/// Needs Developer Mode or the right to create links.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    use fs_err::os::windows::fs::{symlink_dir, symlink_file};
    if target.is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs_err::create_dir_all(path)
}

pub fn is_private_dir(path: &Path) -> io::Result<bool> {
    Ok(fs_err::symlink_metadata(path)?.is_dir())
}

pub fn user_state_dir() -> Option<PathBuf> {
    path_from_environment("LOCALAPPDATA")
}

pub fn user_cache_dir() -> Option<PathBuf> {
    path_from_environment("LOCALAPPDATA")
}

pub fn fixed_temporary_dir() -> PathBuf {
    std::env::temp_dir().join("rules_terraform")
}

/// Providers listen on TCP here, so the length of the path does not matter.
pub fn short_link_to(_: &Path) -> Option<TempPath> {
    None
}

/// A lock belongs to one process here. A directory that an engine still runs in cannot be removed.
pub fn share_with_children(_: &File) {}

pub fn memory_file() -> Option<(File, File)> {
    None
}

pub fn path_in_memory(_: &[u8]) -> Option<PathBuf> {
    None
}

pub fn is_locked(path: &Path) -> io::Result<bool> {
    Ok(fs_err::File::open(path)?.file().try_lock_shared().is_err())
}

pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

pub fn hand_over(command: &mut Command) -> io::Result<i32> {
    let mut supervisor = Supervisor::start()?;
    Ok(supervisor.wait(&mut command.spawn()?)?.code)
}

pub fn interrupt_group(_child: &Child) {}

/// The console sends Ctrl-C to the engine itself, so we only have to outlive it.
pub struct Supervisor;

impl Supervisor {
    pub fn start() -> io::Result<Self> {
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&INTERRUPTED))?;
        Ok(Self)
    }

    pub fn is_interrupted(&mut self) -> bool {
        has_been_interrupted()
    }

    /// The console tells every child itself, so there is nothing to pass on.
    pub fn has_new_interrupt(&mut self) -> bool {
        false
    }

    pub fn watch(mut self, tell: impl Fn(Interrupt) + Send + 'static) {
        std::thread::spawn(move || {
            while !self.is_interrupted() {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            tell(Interrupt::Received);
        });
    }

    pub fn wait(&mut self, engine: &mut Child) -> io::Result<Exit> {
        Ok(exit_of(engine.wait()?))
    }
}

pub fn exit_of(status: std::process::ExitStatus) -> Exit {
    Exit { code: status.code().unwrap_or(1), killed_by: None }
}

pub fn spawn_sheltered(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

pub fn has_lost_reader() -> bool {
    false
}

pub struct Helper {
    pub child: Child,
}

impl Helper {
    pub fn spawn(command: &mut Command, _may_ask: bool) -> io::Result<Self> {
        Ok(Self { child: command.spawn()? })
    }

    /// The console sends Ctrl-C to all that it has started.
    pub fn end(mut self) -> io::Result<()> {
        kill_group(&mut self.child)
    }
}

pub fn spawn_as_group(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// Ends only the child itself.
pub fn kill_group(child: &mut Child) -> io::Result<()> {
    child.kill()?;
    child.wait().map(drop)
}

pub fn interrupt(_: &mut Child) {}

pub fn serve_as_witness_if_asked() {}
