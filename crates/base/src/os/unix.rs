use super::{Family, FileIdentity};
use crate::files::path_from_environment;
use std::{
    fs::{DirBuilder, File, Metadata, Permissions},
    io,
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::{
            fs::{DirBuilderExt, MetadataExt, PermissionsExt},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::{TempDir, TempPath};

/// A socket's path may have about 104 bytes, and providers add up to 17 to `TMPDIR`.
const LONGEST_TMPDIR: usize = 80;

pub const FAMILY: Family = Family::Unix;

/// A file that is always empty.
pub const NULL_DEVICE: &str = "/dev/null";

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o777
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_modified(path: &Path, time: std::time::SystemTime) -> io::Result<()> {
    fs_err::File::open(path)?.file().set_modified(time)
}

/// When the file was last written, or moved to where it is.
pub fn last_change(metadata: &Metadata) -> io::Result<std::time::SystemTime> {
    let seconds = metadata.ctime().try_into().unwrap_or(0);
    let nanoseconds = metadata.ctime_nsec().try_into().unwrap_or(0);
    Ok(std::time::UNIX_EPOCH + std::time::Duration::new(seconds, nanoseconds))
}

pub fn identity(metadata: &Metadata) -> Option<FileIdentity> {
    Some(FileIdentity {
        changed: [metadata.ctime() as u32, metadata.ctime_nsec() as u32],
        inode: metadata.ino() as u32,
        owner: [metadata.uid(), metadata.gid()],
    })
}

/// Whether a hard link to the file exists.
pub fn has_other_names(metadata: &Metadata) -> bool {
    metadata.nlink() > 1
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

/// Creates whichever directories are missing, for the user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display()))
    })
}

/// Whether `path` is a real directory that nobody else can enter or could have prepared.
pub fn is_private_dir(path: &Path) -> io::Result<bool> {
    let metadata = fs_err::symlink_metadata(path)?;
    Ok(metadata.is_dir() && metadata.uid() == user_id() && metadata.mode() & 0o077 == 0)
}

/// Where programs keep what must survive a restart.
pub fn user_state_dir() -> Option<PathBuf> {
    path_from_environment("XDG_STATE_HOME")
        .or_else(|| Some(path_from_environment("HOME")?.join(".local/state")))
}

/// Where programs keep what they can make again.
pub fn user_cache_dir() -> Option<PathBuf> {
    path_from_environment("XDG_CACHE_HOME")
        .or_else(|| Some(path_from_environment("HOME")?.join(".cache")))
}

/// A directory with the same path in every shell and sandbox, which `TMPDIR` is not.
pub fn fixed_temporary_dir() -> PathBuf {
    format!("/tmp/rules_terraform-{}", user_id()).into()
}

/// A short link to the temporary directory, if providers could not open their sockets in it.
pub fn short_link_to(temporary_dir: &Path) -> Option<TempPath> {
    if temporary_dir.as_os_str().len() <= LONGEST_TMPDIR {
        return None;
    }
    let link =
        tempfile::Builder::new().prefix("tf").make_in("/tmp", |link| symlink(temporary_dir, link));
    // Without the link the engine still runs, and reports it if a socket's path is too long.
    Some(link.ok()?.into_temp_path())
}

/// A directory that nobody else can enter, with a path that is short enough for providers' sockets.
pub fn directory_for_sockets() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("tf").permissions(Permissions::from_mode(0o700));
    let dir = builder.tempdir()?;
    if dir.path().as_os_str().len() <= LONGEST_TMPDIR {
        Ok(dir)
    } else {
        builder.tempdir_in("/tmp")
    }
}

/// Raises this process's limit of open files to `wanted`, if it is lower. Fails if that is not allowed.
pub fn allow_open_files(wanted: u16) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the first call only fills in the value, and the second only reads it.
    let has_succeeded = unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 && {
            limit.rlim_cur = limit.rlim_cur.max(wanted.into());
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) == 0
        }
    };
    if has_succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The program of this process. A build may have replaced the file, but Linux still offers the one that runs.
pub fn own_program() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.to_owned()) } else { std::env::current_exe() }
}

/// Lets this command's process hold the descriptor too. It must still be open when that starts.
pub fn hand_down(command: &mut Command, descriptor: BorrowedFd) {
    let descriptor = descriptor.as_raw_fd();
    // SAFETY: `fcntl` is safe between `fork` and `exec`, and this only clears a close-on-exec flag.
    unsafe {
        command.pre_exec(move || match libc::fcntl(descriptor, libc::F_SETFD, 0) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        });
    }
}

/// Lets the engine hold this file's lock too, so that the lock outlives a killed runner.
pub fn share_with_children(file: &File) {
    // SAFETY: the descriptor is open, and this only clears its close-on-exec flag.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
}

/// Has the system kill the command's process as soon as the thread that starts it ends.
#[cfg(target_os = "linux")]
pub fn end_with_this_thread(command: &mut Command) {
    let parent = std::process::id();
    // SAFETY: both calls are safe between `fork` and `exec`, and neither touches memory.
    unsafe {
        command.pre_exec(move || {
            let is_asked = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == 0;
            // The parent may have ended just before.
            if is_asked && libc::getppid() as u32 == parent {
                Ok(())
            } else {
                Err(io::ErrorKind::Other.into())
            }
        });
    }
}

/// Only Linux can do that.
#[cfg(not(target_os = "linux"))]
pub fn end_with_this_thread(_: &mut Command) {}

/// A file that lives in memory, so that a full disk cannot cut it short. This gives one handle to
/// write with and one to read with.
#[cfg(target_os = "linux")]
pub fn memory_file() -> Option<(File, File)> {
    use std::os::fd::FromRawFd;
    // The system call is made by number, because glibc has a function for it only since 2.27.
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    let reader = unsafe {
        match libc::syscall(libc::SYS_memfd_create, c"output".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return None,
            descriptor => File::from_raw_fd(descriptor.try_into().ok()?),
        }
    };
    let writer = fs_err::OpenOptions::new()
        .append(true)
        .open(format!("/proc/self/fd/{}", reader.as_raw_fd()));
    Some((writer.ok()?.into_parts().0, reader))
}

#[cfg(not(target_os = "linux"))]
pub fn memory_file() -> Option<(File, File)> {
    None
}

/// Puts `content` in memory, and gives a path by which other processes of this user can read and
/// write it. It lasts exactly as long as this process. `None` where the system has no such files.
pub fn path_in_memory(content: &[u8]) -> Option<PathBuf> {
    use std::{io::Write, os::fd::IntoRawFd};
    let (mut writer, reader) = memory_file()?;
    writer.write_all(content).ok()?;
    // In a container, the number by which /proc knows us need not be our own process id.
    let process = Path::new("/proc/self").canonicalize().ok()?;
    Some(process.join("fd").join(reader.into_raw_fd().to_string()))
}

/// Whether [`path_in_memory`] may have given this path.
pub fn is_path_in_memory(path: &Path) -> bool {
    path.starts_with("/proc") && path.parent().is_some_and(|dir| dir.ends_with("fd"))
}

/// Whether another process holds the kind of lock that the engines take on local state.
pub fn is_locked(path: &Path) -> io::Result<bool> {
    let file = fs_err::File::open(path)?;
    // SAFETY: all zeroes is a valid `flock`, which then covers the whole file. `fcntl` only fills it in.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        if libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &raw mut lock) == -1 {
            return Err(io::Error::last_os_error());
        }
        Ok(lock.l_type != libc::F_UNLCK as libc::c_short)
    }
}

/// Whether the file may give its content only once, or differently to another process, as a pipe,
/// `/dev/stdin` and `/dev/fd/3` do.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/fd", "/dev/stdin", "/proc/self"].iter().any(|dir| path.starts_with(dir));
    is_descriptor || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Becomes `command`, and returns only if that fails.
pub fn hand_over(command: &mut Command) -> io::Result<i32> {
    Err(command.exec())
}

fn user_id() -> u32 {
    // SAFETY: this call has no preconditions and cannot fail.
    unsafe { libc::geteuid() }
}

/// Whether our stdout is a pipe whose reader has gone.
pub fn has_lost_reader() -> bool {
    let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one valid entry.
    unsafe { libc::poll(&mut stdout, 1, 0) };
    stdout.revents & (libc::POLLERR | libc::POLLHUP) != 0
}
